"""Moving sites between their grid and the patches of a `Lattice`."""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.jit import inline, jitable, kernel
from srpm.kernels.runs import read, write
from srpm.kernels.simd import LANES, aligned_rows, filled_bits, less_bits, where_less
from srpm.lattice import Lattice


@inline
def _mark(lattice: Lattice, line: int, lines: int, x: int, run: np.uint64, words: Array) -> None:
    """Set the bits of a run in the words of its patches. Each slice has so many `lines`."""
    if not run:
        return
    depth, rows, columns = lattice.patch[0], lattice.patch[1], lattice.patch[2]
    z, y = divmod(line, lines)
    first = z // depth * lattice.steps[0] + y // rows * lattice.steps[1] + x // columns
    number, lane = lattice.origin + first, (z % depth * rows + y % rows) * columns
    while run:
        words[number] |= np.int64(run & filled_bits(columns)) << lane
        run, number = run >> np.uint64(columns - 1) >> np.uint64(1), number + 1


@kernel
def survey(lattice: Lattice, log_odds: Float32, values: Float32) -> tuple[Array, Array, Float32]:
    """Each patch's valid and open bits, and a map that is 0 where valid and NaN elsewhere.

    A site is open unless its log odds are NaN or −inf. With a value that is not finite, an open
    site is invalid.
    """
    depth, rows, columns = log_odds.shape
    invalid, opened = np.zeros_like(lattice.inside), np.zeros_like(lattice.inside)
    blank = np.empty_like(log_odds)
    for line in range(depth * rows):
        for x in range(0, columns, LANES):
            site, count = line * columns + x, columns - x
            odds, in_row = read(log_odds, site, count), filled_bits(min(count, LANES))
            if less_bits(-np.inf, odds) & in_row:
                for at in range(site, values.size, log_odds.size):
                    odds += where_less(-np.inf, odds, 0.0 * read(values, at, count), 0.0)
            known = where_less(odds, np.inf, 0.0, where_less(0.0, odds, 0.0, np.nan))
            write(blank, site, count, known)
            _mark(lattice, line, rows, x, ~less_bits(known, 1.0) & in_row, invalid)
            _mark(lattice, line, rows, x, less_bits(-np.inf, odds) & in_row, opened)
    return lattice.inside & ~invalid, opened, blank


@inline
def _site(position: Array, grid: tuple[int, int, int]) -> int:
    return int((position[0] * grid[1] + position[1]) * grid[2] + position[2])


@jitable
def _lane_sites(lattice: Lattice, grid: tuple[int, int, int]) -> Array:
    return np.array([_site(lattice.places[:, lane], grid) for lane in range(LANES)])


@kernel
def gather(lattice: Lattice, patches: Array, chosen: Array, planes: Float32) -> Float32:
    """(patches, planes, LANES) of `planes` at the `chosen` bits, and 0 in the other lanes."""
    grid, count = planes.shape[1:], len(planes)
    blocks = aligned_rows(len(patches) * count).reshape(len(patches), count, LANES)
    lanes, flat = _lane_sites(lattice, grid), planes.reshape(count, -1)
    for block, patch in enumerate(patches):
        first, bits = _site(lattice.corners[patch], grid), chosen[patch]
        for plane in range(count):
            source, target = flat[plane, first:], blocks[block, plane]
            for lane in range(LANES):
                target[lane] = source[np.uint64(lanes[lane])] if bits >> lane & 1 else 0
    return blocks


@kernel
def scatter(
    lattice: Lattice, patches: Array, chosen: Array, blocks: Float32, plane: Float32
) -> None:
    """Put (patches, LANES) back in `plane` at the `chosen` bits."""
    lanes, flat = _lane_sites(lattice, plane.shape), plane.reshape(-1)
    for block, patch in enumerate(patches):
        target, bits = flat[_site(lattice.corners[patch], plane.shape) :], chosen[patch]
        for lane in range(LANES):
            if bits >> lane & 1:
                target[np.uint64(lanes[lane])] = blocks[block, lane]
