"""The steps that make a frame comparable with the reference, and the way back to its pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from srpm.arrays import Array, Bools, Float32
from srpm.kernels.pyramid import enlarge
from srpm.options import Options
from srpm.prepare.align import FEWEST_FRAMES, Aligner, learn_aligner
from srpm.prepare.light import LightCorrector, learn_light
from srpm.prepare.planes import binned_planes, grey
from srpm.prepare.warp import STILL, Motion, forgive_resampling, warp

RIM = 1


class AlignmentError(ValueError):
    """The frame does not show the reference's scene, or lies too far from it."""


@dataclass(frozen=True)
class Prepared:
    planes: Float32  # (channels, depth, rows, columns) on the reference's grid of sites.
    motion: Motion
    light: float


@dataclass(frozen=True)
class Geometry:
    """How sites relate to an image's pixels."""

    shape: tuple[int, ...]  # (height, width) or (depth, height, width).
    binning: int

    @property
    def grid(self) -> tuple[int, int, int]:
        depth, height, width = (1, *self.shape)[-3:]
        return depth, -(-height // self.binning), -(-width // self.binning)

    def to_pixels(self, sites: Float32, motion: Motion = STILL) -> Float32:
        """A map over sites, in the pixels of a frame that had this motion."""
        sites = warp(sites, motion.inverse())
        binning = self.binning
        while binning > 1:
            binning //= 2
            sites = enlarge(sites[None], replace(self, binning=binning).grid)[0]
        return sites.reshape(self.shape)


@dataclass(frozen=True)
class Preparer:
    geometry: Geometry
    ignored: Bools | None = None  # Sites, as (depth × rows, columns).
    aligner: Aligner | None = None
    light: LightCorrector | None = None
    # A steady baseline was hardly resampled, and knows nothing of those errors. A shaky one is
    # resampled softly throughout. Of a single picture neither is known.
    mount: Literal["steady", "shaky"] | None = None

    @cached_property
    def watched_sites(self) -> int:
        ignored = 0 if self.ignored is None else np.count_nonzero(self.ignored)
        return max(int(np.prod(self.geometry.grid) - ignored), 1)

    @property
    def ceiling(self) -> float:
        """The value at which the sensor saturates, if that is known."""
        return self.light.ceiling if self.light else np.inf

    def locate(self, planes: Float32) -> Motion | None:
        return STILL if self.aligner is None else self.aligner.locate(grey(planes))

    def prepare(self, planes: Float32) -> Prepared:
        """From `binned_planes`, which may be overwritten."""
        motion = self.locate(planes)
        if motion is None:
            raise AlignmentError("camera moved: the frame cannot be aligned with the reference")
        planes = self.line_up(planes, motion)
        if self.ignored is not None:
            np.copyto(planes, np.nan, where=self.ignored)
        light = 1.0 if self.light is None else self.light.correct(planes)
        if self.mount == "steady" and self.light and any(smear := motion.smear()):
            forgive_resampling(planes, self.light.template, *smear)
        return Prepared(planes.reshape(-1, *self.geometry.grid), motion, light)

    def line_up(self, planes: Float32, motion: Motion) -> Float32:
        soft = self.mount == "shaky"
        if motion == STILL and not soft:
            return planes
        return _without_rim(warp(_without_rim(planes), motion, soft))


def _without_rim(planes: Float32) -> Float32:
    """Many sensors have a dark line at the edge, which does not move with the scene."""
    planes[:, :RIM] = planes[:, -RIM:] = planes[..., :RIM] = planes[..., -RIM:] = np.nan
    return planes


def _ceiling(frames: Sequence[Array]) -> float:
    """Where the sensor saturates: 12-bit data in 16-bit files stop at 4095."""
    highest = max(float(np.fmax.reduce(frame, axis=None, initial=0)) for frame in frames)
    if highest > 0 and np.log2(highest + 1).is_integer():
        return highest
    return float(np.iinfo(frames[0].dtype).max) if frames[0].dtype.kind in "iu" else np.inf


def learn_preparer(frames: Sequence[Array], options: Options, ignore: Bools | None) -> Preparer:
    """From a few frames spread over the baseline, with the channels last."""
    shape = frames[0].shape[:-1]
    geometry = Geometry(shape, options.binning_for(shape))
    ignored = None
    if ignore is not None:
        ignored = binned_planes(ignore.astype(np.uint8)[..., None], geometry.binning)[0] > 0
    preparer = Preparer(geometry, ignored)
    if len(shape) > 2:
        return preparer
    samples = [
        preparer.prepare(binned_planes(frame, geometry.binning)).planes[:, 0] for frame in frames
    ]
    aligner = learn_aligner([grey(planes) for planes in samples]) if options.align else None
    motions = [aligner.match(grey(planes))[0] if aligner else STILL for planes in samples]
    if len(frames) >= FEWEST_FRAMES:
        shaky = np.mean([any(motion.smear()) for motion in motions]) > 0.25
        preparer = replace(preparer, mount="shaky" if shaky else "steady")
        if aligner and shaky:
            aligner = replace(aligner, rounds=False)
            motions = [aligner.match(grey(planes))[0] for planes in samples]
    for index, motion in enumerate(motions):
        samples[index] = preparer.line_up(samples[index], motion)
    # Values about zero are no amount of light.
    lit = options.correct_light and np.mean(samples[0] < 0) < 0.05
    light = learn_light(samples, _ceiling(frames)) if lit else None
    return replace(preparer, aligner=aligner, light=light)
