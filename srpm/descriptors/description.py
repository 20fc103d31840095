"""A stream's descriptors, and what they make of a frame."""

from dataclasses import dataclass, field

import numpy as np

from srpm.arrays import Bools, Float32
from srpm.descriptors.learned import LearnedDescriptor
from srpm.descriptors.pixels import PixelDescriptor, Windows
from srpm.preprocess.preprocessor import Frame


@dataclass(frozen=True)
class Description:
    """A layer is (dimensions, depth, rows, columns). Those of each kind go from fine to coarse."""

    valid: Bools  # The frame's sites that can be judged.
    windows: Windows | None = None
    learned_layers: list[Float32] = field(default_factory=list)

    @property
    def places(self) -> Float32 | None:
        return self.windows.places if self.windows else None

    @property
    def pixel_layers(self) -> list[Float32]:
        return self.windows.pyramid.split(self.windows.features) if self.windows else []

    @property
    def layers(self) -> list[Float32]:
        return self.pixel_layers + self.learned_layers

    @property
    def nbytes(self) -> int:
        return self.valid.nbytes + sum(layer.nbytes for layer in self.layers)


def describe(
    frame: Frame, pixels: PixelDescriptor | None, learned: LearnedDescriptor | None
) -> Description:
    learned_layers = learned.describe(frame) if learned else []
    if pixels is None:
        return Description(np.isfinite(frame.planes[0]), None, learned_layers)
    windows = pixels.describe(frame.planes)
    return Description(windows.valid, windows, learned_layers)
