"""How the grid of sites relates to an image's pixels."""

from dataclasses import dataclass

import cv2

from srpm.arrays import Array, Float32, GridShape
from srpm.filters import resize
from srpm.preprocess.bayer import demosaic
from srpm.preprocess.motion import STILL, Motion, warp
from srpm.preprocess.planes import binned_planes


@dataclass(frozen=True)
class Geometry:
    """A site is a square bin of pixels."""

    shape: tuple[int, ...]  # (height, width) or (depth, height, width).
    binning: int = 1
    mosaic: int | None = None  # Of raw Bayer frames, whose sites have three channels.

    @property
    def grid(self) -> GridShape:
        depth, height, width = (1, *self.shape)[-3:]
        return depth, -(-height // self.binning), -(-width // self.binning)

    def to_sites(self, pixels: Array) -> Float32:
        """New planes, (channels, depth × rows, columns), of pixels with their channels last."""
        if self.mosaic is not None:
            pixels = demosaic(pixels, self.mosaic)
        return binned_planes(pixels, self.binning)

    def to_pixels(self, sites: Float32, motion: Motion = STILL) -> Float32:
        """A map over sites, in the pixels of a frame that had this motion."""
        sites = warp(sites, motion.inverse(), cv2.INTER_LINEAR)
        depth, rows, columns = self.grid
        pixels = resize(sites, (depth, rows * self.binning, columns * self.binning))
        return pixels[:, : self.shape[-2], : self.shape[-1]].reshape(self.shape)
