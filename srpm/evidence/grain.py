"""A view of moving material, where no frame lines up with another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from srpm.arrays import Float32
from srpm.kernels.grain import CENTRE_AND_RING, DIRECTIONS, RING_REACH, grain_features
from srpm.kernels.quantile import rough_quantile
from srpm.prepare.planes import grey

# Light moves a frame's activity and lines by up to this factor, by no rule that can be known.
LIGHT_FACTOR = 1.5
# Below this correlation of neighbouring pixels, frames differ by sensor noise alone.
LEAST_CORRELATION = 0.3


@dataclass(frozen=True)
class Grain:
    """What a pixel's surroundings fail to predict, how busy they are, and their strongest line."""

    weights: Float32  # Of the centre and the ring.
    line_weights: Float32  # One over each direction's usual deviation: brushed metal has its own.
    unit: float  # The usual surprise, which gives the other two features a like size.
    medians: tuple[float, ...] = ()  # Of those two, in a good frame.

    def look(self, planes: Float32) -> Float32:
        features = self.features(grey(planes[:, 0]))
        for feature, usual in zip(features[1:], self.medians, strict=True):
            level = min(max(_median(feature), usual / LIGHT_FACTOR), usual * LIGHT_FACTOR)
            feature *= np.float32(self.unit / level)
        return features[:, None]

    def features(self, plane: Float32) -> Float32:
        return grain_features(np.ascontiguousarray(plane), self.weights, self.line_weights)


def _median(feature: Float32) -> float:
    return rough_quantile(feature.ravel()[:: feature.size // 5000 | 1].copy(), 0.5)


def learn_grain(frames: Sequence[Float32]) -> Grain | None:
    """Least squares for a pixel from the ring around it. None if the frames show no material.

    The nearest neighbours are left out, or a scratch would predict itself.
    """
    planes = [grey(frame[:, 0]) for frame in frames]
    if not _has_grain(np.nan_to_num(planes[0] - planes[-1])):
        return None
    patches = []
    for plane in planes:
        windows = np.lib.stride_tricks.sliding_window_view(plane, [2 * RING_REACH + 1] * 2)
        stride = max(int(np.sqrt(plane.size / 2000)), 1)
        patches.append(windows[::stride, ::stride][..., *(CENTRE_AND_RING.T + RING_REACH)])
    known = np.concatenate(patches).reshape(-1, len(CENTRE_AND_RING)).astype(float)
    known = known[np.isfinite(known).all(axis=1)]
    # Steps from one pixel of the ring, so that the weights add up to 0 and brightness drops out.
    steps = known - known[:, -1:]
    fitted = np.linalg.lstsq(steps[:, 1:-1], steps[:, 0], rcond=1e-4)[0]
    weights = np.concatenate([[1], -fitted, [fitted.sum() - 1]]).astype(np.float32)
    plain = Grain(weights, np.zeros(DIRECTIONS, np.float32), 1.0)
    singly = (replace(plain, line_weights=only) for only in np.eye(DIRECTIONS, dtype=np.float32))
    squares = np.array([_median(grain.features(planes[0])[2]) for grain in singly], np.float32)
    grain = replace(plain, line_weights=np.sqrt(squares.min() / squares))
    surprise, *others = grain.features(planes[0])
    return replace(grain, unit=_median(np.abs(surprise)), medians=tuple(map(_median, others)))


def _has_grain(difference: Float32) -> bool:
    centred = difference - difference.mean()
    alike = max(
        abs(np.mean(centred[step:] * centred[:-step]))
        + abs(np.mean(centred[:, step:] * centred[:, :-step]))
        for step in (1, 2)
    )
    return bool(alike > 2 * LEAST_CORRELATION * centred.var())
