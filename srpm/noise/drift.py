"""How far a fixed scene will go on drifting, beyond what its baseline shows."""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.pooling import cell_means
from srpm.preprocess.planes import grey

CELLS = 20  # Along the longer side.
DRIFTING_CELLS = 0.1  # The share of them that decides.
# A scene drifts notably from the first, and from the second its baseline cannot say how far.
NOTABLE_DRIFT, FULL_DRIFT = 0.15, 0.3
# Later frames then score this share higher than the held-out frames of a baseline of this length.
# The share falls with the length by this power.
MARGIN, MARGIN_FRAMES, MARGIN_POWER = 0.4, 200, 0.55


def coarse_view(planes: Float32) -> Float32:
    picture = grey(planes).mean(axis=0)[None]
    return cell_means(picture, min(-(-max(picture.shape) // CELLS), *picture.shape[1:])).ravel()


def drift_of(views: Array, folds: Array) -> float:
    """From 0 for independent frames to 1 for a random walk.

    It is the cells' correlation between successive frames, times the squared share of their
    variance that lies between consecutive folds.
    """
    views = views[:, np.isfinite(views).all(axis=0)]
    views = views[:, views.std(axis=0) > 0]
    if not views.size:
        return 0.0
    variance = views.var(axis=0)
    correlation = 1 - np.median(np.mean(np.diff(views, axis=0) ** 2, axis=0) / 2 / variance)
    between = np.var([views[folds == fold].mean(axis=0) for fold in np.unique(folds)], axis=0)
    share = min(float(np.quantile(between / variance, 1 - DRIFTING_CELLS)), 1.0)
    return max(float(correlation), 0.0) * share**2


def margin_of(drift: float, frames: int) -> float:
    return float(1 + MARGIN * min(drift / FULL_DRIFT, 1) * (MARGIN_FRAMES / frames) ** MARGIN_POWER)
