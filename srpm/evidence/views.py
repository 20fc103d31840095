"""The ways of looking at a frame: its own channels, its gradients, and its grain."""

from dataclasses import dataclass

import numpy as np

from srpm.arrays import Float32
from srpm.evidence.grain import Grain
from srpm.kernels.jit import kernel
from srpm.prepare.planes import halved_grey


@dataclass(frozen=True)
class Channels:
    """The prepared frame as it is."""

    def look(self, planes: Float32) -> Float32:
        return planes


@dataclass(frozen=True)
class Gradients:
    """Signed gradients at half size.

    Along an edge that wobbles they vary in one direction only, so a crack across it stands out.
    """

    def look(self, planes: Float32) -> Float32:
        return _sobel(halved_grey(planes[:, 0]))


View = Channels | Gradients | Grain


@kernel
def _sobel(plane: Float32) -> Float32:
    rows, columns = plane.shape
    gradients = np.empty((2, 1, rows, columns), np.float32)
    sums, steps = np.empty(columns + 2, np.float32), np.empty(columns + 2, np.float32)
    quarter = np.float32(0.25)
    for y in range(rows):
        above, row, below = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, rows - 1)]
        for x in range(columns):
            sums[x + 1] = above[x] + row[x] + row[x] + below[x]
            steps[x + 1] = below[x] - above[x] + np.float32(0) * row[x]
        sums[0], sums[-1], steps[0], steps[-1] = sums[1], sums[-2], steps[1], steps[-2]
        across, down = gradients[0, 0, y], gradients[1, 0, y]
        for x in range(columns):
            down[x] = (steps[x] + steps[x + 1] + steps[x + 1] + steps[x + 2]) * quarter
            # The products with zero make both gradients NaN wherever either is.
            across[x] = (sums[x + 2] - sums[x]) * quarter + np.float32(0) * down[x]
    return gradients
