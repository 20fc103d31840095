"""What `fit` may be told."""

from dataclasses import dataclass

UNBINNED_PIXELS = 1_200_000


@dataclass(frozen=True)
class Options:
    """The defaults suit a camera. Volumes are compared as they come, voxel by voxel.

    align: find each frame's shift, turn and scale, unless the baseline shows moving material.
    correct_light: undo gain, offset, colour balance and smooth shading.
    texture: weigh gradients and grain beside the channels themselves.
    clean: leave out the few baseline frames that differ grossly from the rest.
    binning: pixels along a side of one site. By default 1, and 2 above 1.2 megapixels.
    """

    align: bool = True
    correct_light: bool = True
    texture: bool = True
    clean: bool = True
    binning: int | None = None

    def binning_for(self, shape: tuple[int, ...]) -> int:
        if len(shape) > 2:
            return 1
        return self.binning or (1 if shape[0] * shape[1] <= UNBINNED_PIXELS else 2)
