"""The ways of looking at a frame: its own channels, its gradients, and its grain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from srpm.arrays import Float32
from srpm.kernels.jit import kernel
from srpm.kernels.pyramid import halve
from srpm.prepare.planes import grey

GRAIN_REACH = 4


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
        return _sobel(halve(grey(planes[:, 0])[None, None])[0, 0])


@dataclass(frozen=True)
class Grain:
    """For moving material: what a pixel's surroundings fail to predict, and how busy they are."""

    weights: Float32

    def look(self, planes: Float32) -> Float32:
        return _grain(np.pad(grey(planes[:, 0]), GRAIN_REACH, constant_values=np.nan), self.weights)


View = Channels | Gradients | Grain


def learn_grain(frames: Sequence[Float32]) -> Grain:
    """Least squares for a pixel from the ring around it.

    The nearest neighbours are left out, or a scratch would predict itself.
    """
    side = 2 * GRAIN_REACH + 1
    ring = np.abs(np.indices((side, side)) - GRAIN_REACH).max(axis=0) > 1
    patches = []
    for planes in frames:
        windows = np.lib.stride_tricks.sliding_window_view(grey(planes[:, 0]), (side, side))
        stride = max(int(np.sqrt(windows[..., 0, 0].size / 2000)), 1)
        patches.append(windows[::stride, ::stride].reshape(-1, side, side))
    known = np.concatenate(patches).astype(float)
    known = known[np.isfinite(known).all(axis=(1, 2))]
    known -= known.sum() / max(known.size, 1)
    weights = np.zeros((side, side), np.float32)
    weights[ring] = -np.linalg.lstsq(
        known[:, ring], known[:, GRAIN_REACH, GRAIN_REACH], rcond=1e-4
    )[0]
    weights[GRAIN_REACH, GRAIN_REACH] = 1
    return Grain(weights)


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


@kernel
def _grain(padded: Float32, weights: Float32) -> Float32:
    side = len(weights)
    rows, columns = padded.shape[0] - side + 1, padded.shape[1] - side + 1
    grain = np.zeros((2, 1, rows, columns), np.float32)
    for y in range(rows):
        surprise, activity = grain[0, 0, y], grain[1, 0, y]
        for down in range(side):
            for across in range(side):
                weight, source = weights[down, across], padded[y + down, across:]
                for x in range(columns):
                    surprise[x] += weight * source[x]
        above, below = (
            padded[y + GRAIN_REACH - 1, GRAIN_REACH:],
            padded[y + GRAIN_REACH + 1, GRAIN_REACH:],
        )
        row = padded[y + GRAIN_REACH, GRAIN_REACH - 1 :]
        for x in range(columns):
            activity[x] = np.sqrt(abs(row[x + 2] - row[x]) + abs(below[x] - above[x]))
    return grain
