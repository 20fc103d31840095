"""Bringing two looks at the ground to one radiometric scale, and radar to a scale of even noise."""

from dataclasses import dataclass

import numpy as np

from srpm.arrays import Array, Float32, Float64
from srpm.evidence.pair.spread import deviations, fit_spread, sample_of
from srpm.kernels.pyramid import smooth

GAIN_LIMIT = 4.0
ROUNDS = 3
# Backscatter this far below the scene's median is the receiver's own noise.
NOISE_FLOOR = 0.02


@dataclass(frozen=True)
class Radiometry:
    """For each band, scene = gain × reference + offset where the ground did not change."""

    gain: Float64
    offset: Float64

    def undo(self, planes: Float32) -> Float32:
        gain, offset = (
            each.astype(np.float32).reshape(-1, 1, 1, 1) for each in (self.gain, self.offset)
        )
        return (planes - offset) / gain


def match_radiometry(before: Float32, after: Float32, floor: Array, *, gains: bool) -> Radiometry:
    """Equal means and, with `gains`, deviations over the sites that turn out unchanged.

    Unlike a regression, this does not flatten a reference that is noisy.
    """
    both = valid_mean(np.concatenate([before, after]))
    old, new = np.split(sample_of(both, np.isfinite(both[0])), 2)
    ones = np.ones(len(old))
    if not old.size:
        return Radiometry(ones, np.zeros(len(old)))
    # A large change misleads the first start, and a large gain the second.
    starts = [_ratio(deviations(new), deviations(old), floor), ones] if gains else [ones]
    fits = [_refined(old, new, start, floor, ROUNDS if gains else 0) for start in starts]
    return min(fits, key=lambda fit: fit[0])[1]


def _refined(
    old: Float32, new: Float32, gain: Float64, floor: Array, rounds: int
) -> tuple[float, Radiometry]:
    """The fit, after the log of the volume that its residuals fill."""
    for step in range(rounds + 1):
        root = np.sqrt(gain).astype(np.float32)[:, None]
        spread, kept = fit_spread(new / root - old * root, np.diag(floor**2))
        if step < rounds:
            gain = _ratio(new[:, kept].std(axis=1), old[:, kept].std(axis=1), floor)
    volume = float(np.linalg.slogdet(spread.covariance)[1])
    return volume, Radiometry(gain, spread.centre * np.sqrt(gain))


def _ratio(new: Array, old: Array, floor: Array) -> Float64:
    ratio: Float64 = np.clip((new + floor) / (old + floor), 1 / GAIN_LIMIT, GAIN_LIMIT)
    return ratio


def valid_mean(planes: Float32) -> Float32:
    """Over the valid sites of each window of three a side. An invalid site stays so."""
    valid = np.asarray(np.isfinite(planes).all(axis=0, keepdims=True))
    if valid.all():
        return smooth(planes)
    share = np.where(valid, smooth(valid.astype(np.float32)), np.float32(np.nan))
    return np.asarray(smooth(np.where(valid, planes, np.float32(0))) / share, np.float32)


@dataclass(frozen=True)
class Backscatter:
    """How a radar scene's values are to be read."""

    decibels: bool
    usual: Float64  # Each band's median, on the linear scale.

    @classmethod
    def of(cls, planes: Float32) -> "Backscatter":
        """Power is never negative, bar a few values after noise removal; decibels mostly are."""
        values = sample_of(planes, np.isfinite(planes[0]))
        decibels = bool(np.count_nonzero(values < 0) > values.size / 3)
        lit = [band[band > 0] for band in (_power(values) if decibels else values)]
        return cls(decibels, np.array([np.median(band) if band.size else 1.0 for band in lit]))

    def logarithm(self, planes: Float32) -> Float32:
        """Of the mean power over 3 × 3 sites. Speckle multiplies, so on this scale it is even."""
        power = valid_mean(_power(planes) if self.decibels else np.maximum(planes, 0))
        power += (NOISE_FLOOR * self.usual).astype(np.float32).reshape(-1, 1, 1, 1)
        return np.log(power)


def _power(decibels: Float32) -> Float32:
    return np.exp(np.minimum(decibels, 200) * np.float32(np.log(10) / 10))
