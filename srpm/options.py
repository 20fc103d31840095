"""What `fit` may be told."""

from dataclasses import dataclass

# Above each of these counts of pixels, the binning doubles.
BINNING_STEPS = (1_200_000, 12_000_000, 48_000_000)


@dataclass(frozen=True)
class Options:
    """The defaults suit a camera. Volumes are compared as they come, voxel by voxel.

    align: find each frame's shift, turn and scale, unless the baseline shows moving material.
    correct_light: undo gain, offset, colour balance and smooth shading.
    texture: weigh gradients and grain beside the channels themselves.
    clean: leave out the few baseline frames that differ grossly from the rest.
    binning: pixels along a side of one site. By default 1, 2 above 1.2 megapixels, 4 above 12
        and 8 above 48.
    band: how many of the features before it predict each one at a site. So up to eight channels
        have a full covariance. More are turned into their noise's principal components first.
    """

    align: bool = True
    correct_light: bool = True
    texture: bool = True
    clean: bool = True
    binning: int | None = None
    band: int = 7

    def binning_for(self, shape: tuple[int, ...]) -> int:
        if len(shape) > 2:
            return 1
        return self.binning or 1 << sum(shape[0] * shape[1] > step for step in BINNING_STEPS)
