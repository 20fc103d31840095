"""Each site's mean and deviation, from any choice of the baseline's folds."""

import numpy as np

from srpm.arrays import Array, Float32, GridShape
from srpm.descriptors.pixels import Standard
from srpm.filters import blur

# Scenes go on wandering after the baseline, so what differs between its folds counts extra.
BETWEEN_FOLDS = 6.0
# Added to every variance, as a share of its dimension's median. The second is over the frames.
RIDGE, RIDGE_FRAMES = 0.15, 3.0
# A site's variance is at most half its own, and that from this many frames. The rest is its
# neighbourhood's.
OWN_FRAMES, NEAR, FAR = 10, 1.5, 4.0


class Moments:
    """Weighted sums by fold about `centre`, (dimensions, depth, rows, columns)."""

    def __init__(self, centre: Float32, folds: int) -> None:
        self.grid: GridShape = centre.shape[1:]
        self._centre = np.nan_to_num(centre)
        self._count, self._weight = np.zeros((2, folds, *centre.shape[1:]), np.float32)
        self._sums, self._squares = np.zeros((2, folds, *centre.shape), np.float32)

    def add(self, values: Float32, weights: Array, fold: int) -> None:
        """A site's variance is taken to fall as its weight rises."""
        offsets = np.where(weights > 0, values - self._centre, np.float32(0))
        weighted = weights * offsets
        self._count[fold] += weights > 0
        self._weight[fold] += weights
        self._sums[fold] += weighted
        self._squares[fold] += weighted * offsets

    def standard(self, without: int | None, floor: Array) -> Standard:
        """Each site's variance is shrunk towards its neighbourhood's, and has a ridge added.

        `floor` is the least deviation. The gain is 0 where too little was seen.
        """
        folds = [fold for fold in range(len(self._count)) if fold != without]
        count, weight = (each[folds].sum(axis=0) for each in (self._count, self._weight))
        offset = self._sums[folds].sum(axis=0) / (weight + np.float32(1e-9))
        scatter, between = -weight * offset**2, np.zeros_like(offset)
        for fold in folds:
            drift = self._sums[fold] - self._weight[fold] * offset
            scatter += self._squares[fold]
            between += drift**2 / (self._weight[fold] + np.float32(1e-9))
        freedom = np.maximum(count - 1, 0)

        def nearby(sums: Float32, reach: float) -> Float32:
            around = np.maximum(blur(freedom, reach), np.float32(1e-3))
            return np.asarray(np.stack([blur(each, reach) for each in sums]) / around)

        own = np.minimum(freedom / OWN_FRAMES, 1) / 2
        variance = own * scatter / np.maximum(freedom, 1) + (1 - own) * nearby(scatter, NEAR)
        variance = np.maximum(variance, 0) + BETWEEN_FOLDS * nearby(between, FAR)
        seen = count > max(min(2, count.max() - 0.5), 0)
        sample = (
            variance[:, seen][:, :: seen.sum() // 5000 | 1] if seen.any() else variance[:, 0, 0]
        )
        usual = np.median(sample, axis=1).reshape(-1, 1, 1, 1)
        variance += (RIDGE + RIDGE_FRAMES / np.maximum(count, 1)) * usual
        variance += np.square(floor, dtype=np.float32)
        return Standard(self._centre + offset, seen / np.sqrt(variance))
