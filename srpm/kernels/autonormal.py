"""Coupled steps for the autonormal posterior on [0, 1].

Arrays are flat views of a grid with a border. The border and invalid pixels hold zero and are
not among `sites`, so they add nothing to a sum of neighbours. `chains` is (1 or 2, cells): one
known state, or the lowest and the highest state that any start could have led to.
"""

import math
from typing import NamedTuple

from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address
from scipy import special

from srpm.arrays import Array, Float64
from srpm.kernels.jit import inline, kernel, native
from srpm.kernels.random import normal_of, random_bits, uniform_at

# Linking SciPy's function by name, unlike ctypes, leaves the kernels cacheable.
binding.add_symbol(
    "srpm_ndtri", get_cython_function_address("scipy.special.cython_special", "ndtri")
)
_ndtri = native(
    lambda chance, _: float(special.ndtri(chance)),
    types.ExternalFunction("srpm_ndtri", types.float64(types.float64, types.intc)),
)
# A normal tail this many deviations long, and as many more as the nearer one, is lost in rounding.
NEGLIGIBLE_TAIL = 9.0


class Posterior(NamedTuple):
    """Site i given the rest is N(pulled[i] + weight[i] × Σ neighbours, deviation[i]²) on [0, 1].

    `reach` is the half-width ε of each site's Metropolis proposal.
    """

    sites: Array
    strides: Array
    pulled: Float64
    weight: Float64
    deviation: Float64
    reach: Float64


@inline
def _tail(deviate: float) -> float:
    return 0.5 * math.erfc(deviate * math.sqrt(0.5))


@inline
def truncated_quantile(mean: float, deviation: float, chance: float) -> float:
    """The `chance` quantile of a normal that is cut to [0, 1]. It rises with `mean`."""
    # Mirroring leaves only upper tails, which keep their precision.
    mirrored = mean > 0.5
    if mirrored:
        mean, chance = 1 - mean, 1 - chance
    low, high = -mean / deviation, (1 - mean) / deviation
    above_low = _tail(low) if low > -NEGLIGIBLE_TAIL else 1.0
    above_high = _tail(high) if high < max(low, 0.0) + NEGLIGIBLE_TAIL else 0.0
    deviate = _ndtri(above_high + (1 - chance) * (above_low - above_high), 0)
    value: float = min(max(mean - deviation * deviate, 0.0), 1.0)
    return 1 - value if mirrored else value


@inline
def _conditional_mean(posterior: Posterior, chains: Float64, chain: int, index: int) -> float:
    site, total = posterior.sites[index], 0.0
    for axis in range(len(posterior.strides)):
        stride = posterior.strides[axis]
        total += chains[chain, site - stride] + chains[chain, site + stride]
    return float(posterior.pulled[index] + posterior.weight[index] * total)


@kernel
def gibbs_sweep(posterior: Posterior, chains: Float64, key: int) -> None:
    """Update every site by its inverse distribution function, which keeps the chains in order."""
    for index, site in enumerate(posterior.sites):
        # Far from both bounds, the quantile at a normal's own chance is that normal, moved.
        deviate, deviation = normal_of(random_bits(key, index)), posterior.deviation[index]
        for chain in range(len(chains)):
            mean = _conditional_mean(posterior, chains, chain, index)
            if min(mean, 1 - mean) > max(NEGLIGIBLE_TAIL, abs(deviate)) * deviation:
                chains[chain, site] = mean + deviation * deviate
            else:
                chains[chain, site] = truncated_quantile(mean, deviation, _tail(-deviate))


@kernel
def tallied_sweep(posterior: Posterior, state: Float64, key: int, moments: Float64) -> None:
    """A Gibbs sweep of one chain, whose values and their squares are added to `moments`.

    No order has to be kept, so a plain normal serves whenever it falls inside [0, 1].
    """
    for index, site in enumerate(posterior.sites):
        mean, bits = _conditional_mean(posterior, state, 0, index), random_bits(key, index)
        value = mean + posterior.deviation[index] * normal_of(bits)
        if not 0 <= value <= 1:
            value = truncated_quantile(mean, posterior.deviation[index], uniform_at(bits, -1))
        state[0, site] = value
        moments[0, index] += value
        moments[1, index] += value * value


@inline
def _propose(low: float, high: float, reach: float, key: int) -> float:
    """A point uniform on [x − ε, x + ε] ∩ [0, 1] that serves every x from low to high, or NaN.

    It is the nearest point of a randomly shifted lattice of spacing 2ε, tried until inside [0, 1].
    """
    attempt = 1
    while True:
        shift = uniform_at(key, attempt)
        cell = math.floor(low / (2 * reach) + shift)
        if cell != math.floor(high / (2 * reach) + shift):
            return math.nan
        proposal = (cell + 0.5 - shift) * 2 * reach
        if 0 <= proposal <= 1:
            return proposal
        attempt += 1


@inline
def _proposal_width(value: float, reach: float) -> float:
    return min(value + reach, 1.0) - max(value - reach, 0.0)


@kernel
def metropolis_sweep(posterior: Posterior, chains: Float64, key: int) -> bool:
    """Offer each site one value for all states; where it is accepted, the chains become equal.

    Returns False, leaving `chains` undefined, if states between the two might act differently.
    """
    last = len(chains) - 1
    for index, site in enumerate(posterior.sites):
        site_key, reach = random_bits(key, index), posterior.reach[index]
        value, other = chains[0, site], chains[last, site]
        proposal = _propose(value, other, reach, site_key)
        if math.isnan(proposal):
            return False
        mean = _conditional_mean(posterior, chains, 0, index)
        precision = 1 / posterior.deviation[index] ** 2
        hastings = _proposal_width(value, reach) / _proposal_width(proposal, reach)
        log_ratio = precision / 2 * (value - proposal) * (value + proposal - 2 * mean)
        margin = log_ratio + math.log(hastings / uniform_at(site_key, 0))
        # A bound on how much the log ratio varies over all states between the chains.
        gap = abs(other - value)
        mean_gap = abs(_conditional_mean(posterior, chains, last, index) - mean)
        slope = precision * (abs(value - mean) + gap + mean_gap) + 1 / reach
        if abs(margin) < slope * gap + precision * reach * mean_gap:
            return False
        if margin > 0:
            chains[0, site] = chains[last, site] = proposal
    return True
