"""Exact draws from the autonormal posterior.

The past is a sequence of *blocks*: Gibbs sweeps that bring all states close, then Metropolis
sweeps that make them equal. The sampler goes back block by block until one sends every state to
the same image, and carries that image through the later blocks with their own random numbers.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from srpm.arrays import Array, Float64
from srpm.kernels.autonormal import Posterior, gibbs_sweep, metropolis_sweep
from srpm.kernels.random import new_stream
from srpm.perfect.errors import CoalescenceError, check_request

MAX_SWEEPS = 20_000
# An observation this many noise deviations outside [0, 1] is not on that scale.
FARTHEST = 30.0
# Proposals reach this many conditional deviations, and then about this share is refused.
REACH, REFUSED = 0.2, 0.1
# The chance that a block fails, for each of its two ways to fail.
FAILURE = 0.03


class Block(NamedTuple):
    gibbs_sweeps: int
    metropolis_sweeps: int


class Autonormal:
    """The posterior ∝ exp(−β Σ_edges (x_i − x_j)² − Σ (y_i − x_i)² / 2κ) on [0, 1].

    `observed` is a grid of any dimension. Its NaN pixels are left out, and are NaN in every draw.
    """

    def __init__(self, observed: ArrayLike, beta: float, kappa: float) -> None:
        image = np.asarray(observed, float)
        _check(image, kappa)
        valid = np.pad(~np.isnan(image), 1)
        black = np.asarray(sum(np.indices(valid.shape, sparse=True))) % 2 == 0
        sites = np.concatenate([np.flatnonzero(valid & black), np.flatnonzero(valid & ~black)])
        strides = np.cumprod([1, *valid.shape[:0:-1]])
        degree = np.zeros(len(sites))
        for offset in (*strides, *-strides):
            degree += valid.flat[sites + offset]
        values = np.pad(image, 1).flat[sites]
        precision = 2 * beta * degree + 1 / kappa
        # An observation outside [0, 1] presses its pixel against the edge, in a narrower band.
        steepness = np.sqrt(precision) + np.abs(values - values.clip(0, 1)) / kappa
        self.valid = valid
        self.posterior = Posterior(
            sites,
            strides,
            values / kappa / precision,
            2 * beta / precision,
            1 / np.sqrt(precision),
            np.minimum(REACH / steepness, 0.5),
        )
        self.block = _plan_block(self.posterior, degree)

    def draw(
        self, keys: Iterator[int], max_sweeps: int, tick: Callable[[], None] = lambda: None
    ) -> Float64:
        """One exact state, (1, cells). Takes a key for each sweep, and calls `tick` after it."""
        length = sum(self.block)
        failed: list[list[int]] = []
        for _ in range(max_sweeps // length):
            block_keys = [next(keys) for _ in range(length)]
            chains = np.zeros((2, self.valid.size))
            chains[1, self.posterior.sites] = 1.0
            if self.run_block(chains, block_keys, tick) and np.array_equal(*chains):
                for later_keys in reversed(failed):
                    self.run_block(chains[:1], later_keys, tick)
                return chains[:1]
            failed.append(block_keys)
        raise CoalescenceError(
            f"no exact autonormal draw within {max_sweeps} sweeps, when one try takes {length}: "
            "lower beta or kappa, or raise max_sweeps"
        )

    def run_block(self, chains: Float64, keys: list[int], tick: Callable[[], None]) -> bool:
        """Return whether `chains` still bound every state. One chain alone always does."""
        for sweep, key in enumerate(keys):
            if sweep < self.block.gibbs_sweeps:
                gibbs_sweep(self.posterior, chains, key)
            elif not metropolis_sweep(self.posterior, chains, key):
                return False
            tick()
        return True

    def image(self, state: Array) -> Float64:
        bordered = np.where(self.valid, state.reshape(self.valid.shape), np.nan)
        return bordered[(slice(1, -1),) * bordered.ndim]


def sample_autonormal(
    observed: ArrayLike,
    *,
    beta: float,
    kappa: float,
    draws: int = 1,
    seed: int = 0,
    max_sweeps: int = MAX_SWEEPS,
) -> Float64:
    """Draw x in [0, 1] with density ∝ exp(−β Σ_edges (x_i − x_j)² − Σ (y_i − x_i)² / 2κ).

    Edges join nearest neighbours of the grid `observed`, whose NaN pixels are left out. The result
    has shape (draws, *grid). Raises CoalescenceError if a draw would need to start more than
    `max_sweeps` back; the sweeps needed grow with β κ and with the log of the number of pixels.
    """
    check_request(beta, draws)
    model = Autonormal(observed, beta, kappa)
    keys = sweep_keys(seed)
    result = np.empty((draws, *np.shape(observed)))
    for index in range(draws):
        result[index] = model.image(model.draw(keys, max_sweeps))
    return result


def sweep_keys(seed: int, *purpose: int) -> Iterator[int]:
    random = np.random.default_rng(new_stream(seed, *purpose).view(np.uint64))
    while True:
        yield from random.integers(2**63, size=256).tolist()


def _check(image: Float64, kappa: float) -> None:
    if not 0 < kappa < math.inf:
        raise ValueError(f"kappa must be positive and finite, not {kappa}")
    if image.ndim == 0 or image.size == 0:
        raise ValueError(f"observed must be a grid with pixels, not shape {image.shape}")
    if (np.abs(image - 0.5) > 0.5 + FARTHEST * math.sqrt(kappa)).any():
        raise ValueError(
            f"observed runs from {np.nanmin(image):g} to {np.nanmax(image):g}, too far outside "
            f"[0, 1] for noise of variance {kappa:g}: scale it to [0, 1]"
        )


def _plan_block(posterior: Posterior, degree: Float64) -> Block:
    """Choose lengths that make most blocks succeed. Any fixed choice gives exact draws.

    A site's gap after a Gibbs update is at most ρ = weight × degree times its neighbours' widest,
    so a sweep over black and then white sites shrinks all gaps by ρ².
    """
    pixels = max(len(degree), 1)
    gap = FAILURE * posterior.reach.min(initial=0.5) / pixels
    shrinkage = np.clip((posterior.weight * degree).max(initial=0.0), 1e-9, 1 - 1e-12)
    return Block(
        math.ceil((math.log(gap) / math.log(shrinkage) + 1) / 2),
        math.ceil(math.log(FAILURE / pixels) / math.log(REFUSED)),
    )
