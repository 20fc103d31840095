"""Comparing a scene of any size in fixed tiles, with one noise model for all of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, cast

import numpy as np

from srpm.arrays import Array, Float32, Float64
from srpm.clusters import Clusters, fit_clusters
from srpm.evidence.pair.model import weigh_sites, weighing_of
from srpm.evidence.pair.noise import HALO, Noise, Pair
from srpm.evidence.pair.outline import Extent
from srpm.evidence.weighing import Outline
from srpm.lazy import map_in_order
from srpm.moves import FEWEST_ROUNDS, FLAT_COUPLING, Moves, sample_moves
from srpm.prepare.preparer import Geometry
from srpm.prepare.warp import STILL
from srpm.result import ChangeMap, Result

Window = tuple[slice, slice]

TILE = 1024  # Sites along a side: a multiple of the clusters' tiles and of the windows' cells.
# A scene larger than a tile is sampled in so many patches along each side, of so many sites.
PATCHES, PATCH = 10, 96
MOST_THREADS = 8  # Each holds a tile's working arrays.


class Part(NamedTuple):
    """One window of a scene and of the reference."""

    pair: Pair
    typical: Float32  # The reference's clusters describe this, whatever the season.


class Tile(NamedTuple):
    """What one window adds to a scene's result. Both maps are in half precision."""

    window: Window
    probability: Array
    scores: Array
    movers: Float64  # Sites that moved, in each draw.
    valid: int
    inexact_draws: int


def tiles(rows: int, columns: int) -> list[Window]:
    downs, acrosses = (
        [slice(start, min(start + TILE, length)) for start in range(0, length, TILE)]
        for length in (rows, columns)
    )
    return list(product(downs, acrosses))


def mosaic(read: Callable[[Window], Float32], rows: int, columns: int, threads: int) -> Float32:
    """A fair sample of a scene, as one picture: all of it, or evenly spaced patches."""
    downs, acrosses = _patches(rows), _patches(columns)
    parts = iter(map_in_order(read, product(downs, acrosses), threads))
    return np.block([[next(parts) for _ in acrosses] for _ in downs])


def _patches(length: int) -> list[slice]:
    if length <= TILE:
        return [slice(0, length)]
    starts = np.linspace(0, length - PATCH, 2 * PATCHES + 1)[1::2].astype(int).tolist()
    return [slice(start, start + PATCH) for start in starts]


@dataclass(frozen=True)
class TiledComparison:
    """What a scene's tiles share. It holds no pixels, so that it is cheap to send along.

    Without `clusters`, they are fitted tile by tile, only where the evidence is open.
    """

    geometry: Geometry
    noise: Noise
    extent: Extent
    floor: Array
    clusters: Clusters | None
    seed: int
    sweeps: int | None

    def with_halo(self, window: Window) -> Window:
        """The sites that a tile depends on."""
        rows, columns = (
            slice(max(span.start - HALO, 0), min(span.stop + HALO, length))
            for span, length in zip(window, self.geometry.grid[1:], strict=True)
        )
        return rows, columns

    def compare(self, window: Window, part: Part) -> Tile:
        """`part` covers the window with its halo."""
        moves, scores = self._sample(window, part)
        valid = int(np.count_nonzero(moves.probability >= 0))
        return Tile(
            window,
            moves.probability.astype(np.float16),
            np.minimum(scores, 6e4).astype(np.float16),
            np.nan_to_num(moves.draws) * valid,
            valid,
            moves.inexact_draws,
        )

    def join(
        self, compared: Iterable[Tile], progress: Callable[[float], None]
    ) -> tuple[Result, Float32]:
        """The result and each site's score, from every tile in order."""
        grid = self.geometry.grid
        probability, scores = (cast(Float32, np.empty(grid, np.float16)) for _ in range(2))
        count, done = len(tiles(*grid[1:])), []
        for tile in compared:
            probability[:, *tile.window], scores[:, *tile.window] = tile.probability, tile.scores
            done.append((tile.movers, tile.valid, tile.inexact_draws))
            progress(len(done) / count)
        movers, valid, inexact = zip(*done, strict=True)
        rounds = max(map(len, movers))
        draws = np.sum([np.resize(each, rounds) for each in movers], axis=0) / (
            sum(valid) or np.nan
        )
        not_kept = np.empty((0, 0, 0), np.float32)  # Log odds and energy go with their tile.
        weighing = weighing_of(scores, Outline(not_kept, scores), not_kept)
        sites = ChangeMap(self.geometry, STILL, probability)
        return Result(draws, weighing, sites, sum(valid) / scores.size, 1.0, sum(inexact)), scores

    def _sample(self, window: Window, part: Part) -> tuple[Moves, Float32]:
        down, across = (
            slice(span.start - outer.start, span.stop - outer.start)
            for span, outer in zip(window, self.with_halo(window), strict=True)
        )
        core = (..., down, across)
        pair, typical = part
        scores, odds, energy = weigh_sites(pair, self.noise, self.extent)
        if odds is None or not (opened := odds[core] > -np.inf).any():
            stay = np.where(energy[core] > 0, np.float32(0), np.float32(np.nan))
            return Moves(np.zeros(self.sweeps or FEWEST_ROUNDS), stay, 0), scores[core]
        seed = (self.seed + window[0].start * self.geometry.grid[2] + window[1].start) % 2**63
        clusters = self.clusters
        if clusters is None:
            clusters = fit_clusters(typical[core][None], floor=self.floor, seed=seed, wanted=opened)
        values = pair.after[core] - pair.before[core] + typical[core]
        moves = sample_moves(
            clusters, values, _cut(odds, down, across), seed=seed, sweeps=self.sweeps
        )
        return moves, scores[core]


def _cut(odds: Float32, rows: slice, columns: slice) -> Float32:
    """A tile's log odds. Neighbours beyond its border pull as their own odds would have them."""
    inside = odds[:, rows, columns].copy()
    for whole, part, span, along in (
        (odds, inside, rows, columns),
        (odds.mT, inside.mT, columns, rows),
    ):
        for edge, beyond in (0, span.start - 1), (-1, span.stop):
            if 0 <= beyond < whole.shape[1]:
                spins = np.nan_to_num(np.tanh(whole[:, beyond, along] / 2))
                part[:, edge] += np.float32(2 * FLAT_COUPLING) * spins
    return inside
