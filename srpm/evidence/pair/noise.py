"""What two pictures of one scene differ by where nothing changed, learned from the pair itself.

The difference is given slack at edges, scaled by the local unrest, whitened and bounded, and then
averaged in windows that double in size. Every size has its own robust covariance, so noise that is
correlated in space or across channels is not taken for change. All of that is scene-wide: once it
is learned, a site's measures depend only on the sites within `HALO` of it.
"""

from dataclasses import dataclass, replace

import numpy as np

from srpm.arrays import Array, Bools, Float32, Float64
from srpm.evidence.pair.likeness import ALIKE, ALIKE_A_BLEND, are_related
from srpm.evidence.pair.slack import Slack, learn_slack
from srpm.evidence.pair.spread import Spread, deviations, fit_spread, sample_of
from srpm.evidence.pair.unrest import Unrest, learn_unrest, lively_sites
from srpm.evidence.scales import RESIDUAL_MARGIN
from srpm.kernels.pyramid import halve, smooth
from srpm.kernels.quantile import median
from srpm.kernels.whiten import bound_residuals

HALVINGS = 3
CELL = 2**HALVINGS
HALO = 96
FEWEST_WINDOWS = 250  # Overlapping ones, to learn a size of window from.
# The score of a smallest window whose sites are all at their bound. A scratch one site wide then
# passes the limit. Where edges are ragged or lone spikes common, it takes over two thirds of one.
HEADROOM, TIGHT_HEADROOM = 5.0, 2.25
SPIKE_SHARE = 3e-4
# However alike the channels' noise is, each is taken to have this share of its own.
OWN_NOISE = 0.05
# A small picture is judged as if it had this many sites, since its noise is less well known.
FEWEST_SITES = 50_000


@dataclass(frozen=True)
class Pair:
    """Planes (channels, depth, rows, columns), NaN where invalid."""

    before: Float32
    after: Float32
    leeway: Float32 | None = None  # For each site, a known multiple of the scene's noise.

    def padded(self) -> tuple["Pair", tuple[slice, ...]]:
        """In a margin of invalid sites, so that no window repeats an edge; and the way back."""
        grid = self.before.shape[1:]
        margins = [(CELL, CELL + -length % CELL) for length in grid]
        if grid[0] == 1:
            margins[0] = (0, 0)
        before, after = (
            np.pad(planes, [(0, 0), *margins], constant_values=np.nan)
            for planes in (self.before, self.after)
        )
        leeway = None if self.leeway is None else np.pad(self.leeway, margins, constant_values=1)
        inside = (slice(at, at + length) for (at, _), length in zip(margins, grid, strict=True))
        return Pair(before, after, leeway), tuple(inside)


@dataclass(frozen=True)
class Sizes:
    """How many deviations the pair differs by. Zero where invalid."""

    valid: Bools
    sites: Float32
    windows: list[Float32]  # Three cells wide, with cells of 1, 2, 4 and 8 sites.


@dataclass(frozen=True)
class Noise:
    slack: Slack
    unrest: Unrest | None
    site: Spread
    reach: float
    windows: list[Spread]
    chance: float  # One over the number of sites in the scene.
    related: bool  # If not, the pictures share too little, and only their fine detail is noise.

    def measure(self, pair: Pair) -> Sizes:
        """Of a padded pair."""
        difference = _difference(pair, self.slack)
        if self.unrest:
            difference /= self.unrest.factors(pair.before, pair.after, difference)
        cells, sites = _bounded(difference, self.site, self.reach)
        valid, windows = cells[-1] > 0, []
        for level, spread in enumerate(self.windows):
            cells = halve(cells) if level else cells
            means = _window_means(cells)[0]
            squares = spread.whiten(means.reshape(len(means), -1))[1]
            windows.append(spread.sizes(squares).reshape(means.shape[1:]))
        return Sizes(valid, sites, windows)


def learn_noise(sample: Pair, floor: Array, sites: int, *, even: bool = False) -> Noise:
    """From a pair that is, or is a fair sample of, a scene of so many `sites`.

    `floor` is each channel's least deviation. With `even`, no area counts as noisier than the rest.
    """
    pair = sample.padded()[0]
    chosen = lively_sites(pair.before, pair.after, floor)
    alike = ALIKE if pair.leeway is None else ALIKE_A_BLEND
    related = are_related(pair.before, pair.after, chosen, floor, alike)
    slack = learn_slack(pair.before, pair.after, chosen, floor) if related else Slack(0.0, floor)
    difference = _difference(pair, slack)
    if not related:
        difference -= smooth(difference)
        chosen &= np.isfinite(difference[0])
    unrest = None if even else learn_unrest(pair.before, pair.after, difference, chosen, floor)
    if unrest:
        difference /= unrest.factors(pair.before, pair.after, difference)
    samples = sample_of(difference, chosen)
    floor = np.maximum(floor, OWN_NOISE * deviations(samples))
    least = floor
    if slack.ragged:  # Forgiven differences are zero, which says nothing of the noise.
        least, floor = slack.noise, np.maximum(floor, slack.noise / 2)
    site = fit_spread(samples, np.diag(least**2))[0]
    chance = 1 / max(sites, FEWEST_SITES)
    # Rounding errors are shared by neighbours, so the floor stays however wide the window.
    rounding = np.linalg.solve(np.linalg.cholesky(site.covariance), np.diag(floor))
    rounding = rounding @ rounding.T
    whitened, sizes = _bounded(difference, site, 1e12)
    window = fit_spread(sample_of(smooth(whitened)[:-1], chosen), rounding)[0]
    stands_out = max(np.diag(window.covariance).max() ** 0.5, 1 / 3) * site.size_at(chance)
    reach = float(max(TIGHT_HEADROOM * stands_out, site.freedom**0.5 + RESIDUAL_MARGIN))
    if not slack.ragged and _lone_share(sizes > 1.25 * reach, chosen) < SPIKE_SHARE:
        reach *= HEADROOM / TIGHT_HEADROOM
    windows = _learn_windows(_bounded(difference, site, reach)[0], chosen, rounding)
    return Noise(slack, unrest, site, reach, windows, chance, related)


def _difference(pair: Pair, slack: Slack) -> Float32:
    difference = slack.difference(pair.before, pair.after)
    if pair.leeway is not None:
        difference /= pair.leeway
    return difference


def _bounded(difference: Float32, site: Spread, reach: float) -> tuple[Float32, Float32]:
    """Whitened differences of at most `reach` above a row of validity, and the unbounded sizes."""
    whitened, squares = site.whiten(difference.reshape(len(difference), -1))
    bound_residuals(whitened, squares, reach)
    sizes = site.sizes(np.fmin(np.fmax(squares, 0), np.float32(1e12)))
    return whitened.reshape(-1, *difference.shape[1:]), sizes.reshape(difference.shape[1:])


def _window_means(cells: Float32) -> tuple[Float32, Float32]:
    """Scaled so that a window that is partly invalid varies no more; and its valid share."""
    means = smooth(cells)
    means[:-1] /= np.sqrt(np.maximum(means[-1], np.float32(1e-3)))
    return means[:-1], means[-1]


def _lone_share(high: Bools, chosen: Bools) -> float:
    around = smooth(high[None].astype(np.float32))[0] * (9 if len(high) == 1 else 27)
    return int(np.count_nonzero(high & (around < 1.5))) / max(int(np.count_nonzero(chosen)), 1)


def _learn_windows(cells: Float32, chosen: Bools, rounding: Float64) -> list[Spread]:
    spreads: list[Spread] = []
    lively = chosen[None].astype(np.float32)
    for level in range(HALVINGS + 1):
        if level:
            cells, lively = halve(cells), halve(lively)
        share = smooth(lively)[0]
        fullest = median(sample_of(share[None], share > 0)[0]) if share.any() else 1.0
        samples = sample_of(_window_means(cells)[0], share >= 0.9 * fullest)
        if level and samples.shape[1] < FEWEST_WINDOWS * len(samples) ** 0.5:
            break
        spread = fit_spread(samples, rounding)[0]
        # A window varies at least as much as if its sites were independent.
        independent = (3.0 * 2**level) ** -(2 if len(share) == 1 else 3)
        least = independent * (np.eye(len(samples)) - rounding)
        shortfall = max(1 - np.trace(spread.covariance) / max(np.trace(least), 1e-12), 0)
        spreads.append(replace(spread, covariance=spread.covariance + shortfall * least))
    return spreads
