"""Image restoration by the autonormal posterior."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from srpm.arrays import Float32, Float64
from srpm.kernels.autonormal import tallied_sweep
from srpm.layout import from_planes, to_planes
from srpm.perfect.autonormal import MAX_SWEEPS, Autonormal, sweep_keys
from srpm.perfect.errors import check_request
from srpm.perfect.smoothness import best_beta, noise_variance

SWEEPS = 128


@dataclass(frozen=True, eq=False)
class Restoration:
    """One exact `draw` and the posterior's `mean` and standard `deviation`, shaped as the image.

    `beta` and `kappa` hold the value used for each channel.
    """

    draw: Float32
    mean: Float32
    deviation: Float32
    beta: tuple[float, ...]
    kappa: tuple[float, ...]


def restore(
    image: ArrayLike,
    *,
    channel_axis: int | None = -1,
    beta: float | None = None,
    kappa: float | None = None,
    seed: int = 0,
    sweeps: int = SWEEPS,
    progress: Callable[[float], None] = lambda share: None,
) -> Restoration:
    """Restore each channel of an image on [0, 1], picking κ and β from it unless they are given.

    The mean and deviation are averages over an exact draw and the `sweeps` Gibbs sweeps that
    follow it, so they need no burn-in. NaN pixels stay NaN. `progress` is told the share done.
    """
    check_request(beta or 0.0, sweeps)
    planes = to_planes(image, channel_axis)
    results = np.empty((3, *planes.shape), np.float32)
    betas, kappas = [], []
    for channel, plane in enumerate(planes):
        observed = plane.astype(float)
        kappas.append(noise_variance(observed) if kappa is None else kappa)
        if not 0 < kappas[-1] < np.inf:
            raise ValueError(f"kappa must be positive and finite, not {kappa}")
        betas.append(best_beta(observed, kappas[-1]) if beta is None else beta)
        model = Autonormal(observed, betas[-1], kappas[-1])
        tick = _ticker(progress, channel, len(planes), sum(model.block) + sweeps)
        results[:, channel] = _summarise(model, sweep_keys(seed, channel), sweeps, tick)
    draw, mean, deviation = (
        from_planes(result, np.ndim(image), channel_axis) for result in results
    )
    return Restoration(draw, mean, deviation, tuple(betas), tuple(kappas))


def _ticker(
    progress: Callable[[float], None], channel: int, channels: int, expected: int
) -> Callable[[], None]:
    """A function to call after each of about `expected` sweeps of a channel."""
    counts = itertools.count(1)
    return lambda: progress((channel + min(next(counts) / expected, 1.0)) / channels)


def _summarise(
    model: Autonormal, keys: Iterator[int], sweeps: int, tick: Callable[[], None]
) -> list[Float64]:
    draw = model.draw(keys, MAX_SWEEPS, tick)
    state, sites = draw.copy(), model.posterior.sites
    moments = np.stack([draw[0, sites], draw[0, sites] ** 2])
    for _ in range(sweeps):
        tallied_sweep(model.posterior, state, next(keys), moments)
        tick()
    mean, squares = np.zeros((2, draw.size))
    mean[sites], squares[sites] = moments / (sweeps + 1)
    deviation = np.sqrt(np.maximum(squares - mean**2, 0))
    return [model.image(summary) for summary in (draw, mean, deviation)]
