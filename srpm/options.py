"""What `fit` may be told."""

from dataclasses import dataclass
from typing import Literal

Features = Literal["auto", "pixels", "learned"]

DEFAULT_BACKBONE = "timm/mobilenetv3_large_100.ra_in1k"
FRAMES_PER_FALSE_REJECT = 100
# Above each of these counts of pixels, the binning doubles.
BINNING_STEPS = (1_200_000, 12_000_000, 48_000_000)


@dataclass(frozen=True)
class Options:
    """The defaults suit a camera. Volumes are compared as they come, voxel by voxel.

    align: register each frame's shift, rotation and scale, where the baseline's frames line up.
    correct_light: undo gain, offset, colour balance and smooth shading.
    texture: recognise moving material and separate parts. If not, frames are of one fixed scene.
    clean: leave out the few baseline frames that score far above the rest.
    binning: pixels along a side of one site. By default 1, 2 above 1.2 megapixels, 4 above 12
        and 8 above 48; learned descriptors scale the frame to about 256 × 256.
    band: one less than the number of channels that get a full covariance. Further ones count by
        their energy alone.
    features: the descriptors. "auto" takes pixels if they line up from frame to frame.
    backbone: the network of learned descriptors, as a Hugging Face name or a folder.
    """

    align: bool = True
    correct_light: bool = True
    texture: bool = True
    clean: bool = True
    binning: int | None = None
    band: int = 31
    features: Features = "auto"
    backbone: str = DEFAULT_BACKBONE

    def binning_for(self, shape: tuple[int, ...]) -> int:
        if len(shape) > 2:
            return 1
        return self.binning or 1 << sum(shape[0] * shape[1] > step for step in BINNING_STEPS)
