"""The ways of looking at a frame: its channels or their components, its gradients, its grain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from srpm.arrays import Array, Float32
from srpm.evidence.grain import Grain
from srpm.evidence.site_model import sample_sites
from srpm.kernels.jit import kernel
from srpm.prepare.planes import halved_grey
from srpm.projection import Projection


@dataclass(frozen=True)
class Channels:
    """The prepared frame as it is."""

    def look(self, planes: Float32) -> Float32:
        return planes


@dataclass(frozen=True)
class Components:
    """In place of many channels: the principal components of their noise, all of them.

    The scene's correlations are then gone, and a site's own lie mostly among the first few. So a
    band of its covariance finds what the whole would.
    """

    projection: Projection

    @classmethod
    def learn(cls, frames: Sequence[Float32], typical: Float32, floor: Array) -> "Components":
        usual, *others = (sample_sites(each.reshape(len(each), -1)) for each in (typical, *frames))
        noise = np.hstack([each - usual for each in others], dtype=float)
        noise, usual = (each[:, np.isfinite(each[0])] for each in (noise, usual))
        covariance = noise @ noise.T / max(noise.shape[1], 1) + np.diag(floor**2)
        return cls(Projection.principal(usual.sum(axis=1) / max(usual.shape[1], 1), covariance))

    def look(self, planes: Float32) -> Float32:
        return self.projection.of_points(planes.reshape(1, len(planes), -1)).reshape(planes.shape)


@dataclass(frozen=True)
class Gradients:
    """Signed gradients at half size.

    Along an edge that wobbles they vary in one direction only, so a crack across it stands out.
    """

    def look(self, planes: Float32) -> Float32:
        return _sobel(halved_grey(planes[:, 0]))


View = Channels | Components | Gradients | Grain


def least_deviations(view: View, floor: Array) -> Array:
    """Of a view's features, given those of the channels."""
    if isinstance(view, Components):
        return np.asarray(np.linalg.norm(view.projection.matrix * floor, axis=1))
    return floor if isinstance(view, Channels) else np.asarray(floor.mean() / 2)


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
