"""Gather the sites whose evidence is open into blocks, tile by tile, and link their neighbours.

A *slot* is block × LANES + lane.
"""

import numpy as np

from srpm.arrays import Array, Float32
from srpm.kernels.jit import borrowing, kernel
from srpm.kernels.lanes import LANES
from srpm.mixture import Points
from srpm.tile_priors import Units

# A value further than this many spreads from its tile's mean is as foreign as it can be.
FARTHEST = 1e3


@kernel
def survey(log_odds: Float32, probability: Float32) -> tuple[int, int]:
    """Write 0, or NaN where invalid, and count the valid and the open sites of flat arrays."""
    valid = opened = 0
    for site in range(len(log_odds)):
        odds = log_odds[site]
        probability[site] = odds if np.isnan(odds) else np.float32(0)
        valid += not np.isnan(odds)
        opened += odds > -np.inf
    return valid, opened


@borrowing
def _position(site: int, grid: Array) -> tuple[int, int, int]:
    # Unsigned division is the quicker.
    line = np.int64(np.uint64(site) // np.uint64(grid[2]))
    depth = np.int64(np.uint64(line) // np.uint64(grid[1]))
    return int(depth), int(line - depth * grid[1]), int(site - line * grid[2])


@kernel
def assign_slots(sites: Array, grid: Array, tile: Array) -> tuple[Array, Array]:
    """Return the slot of each of the flat indices `sites`, and the count of them in each tile.

    A tile's black sites come before its white ones, so that no Ising update waits for the last.
    """
    across, down = -(-grid[2] // tile[2]), -(-grid[1] // tile[1])
    tiles = across * down * -(-grid[0] // tile[0])
    slots = np.empty(len(sites), np.int64)
    cursor = np.zeros(2 * tiles, np.int64)
    for index, site in enumerate(sites):
        depth, row, column = _position(site, grid)
        number = (depth // tile[0] * down + row // tile[1]) * across + column // tile[2]
        slots[index] = 2 * number + ((depth + row + column) & 1)
        cursor[slots[index]] += 1
    counts = np.empty(tiles, np.int64)
    start = 0
    for number in range(tiles):
        counts[number] = cursor[2 * number] + cursor[2 * number + 1]
        cursor[2 * number + 1] = start + cursor[2 * number]
        cursor[2 * number] = start
        start += -(-counts[number] // LANES) * LANES
    for index in range(len(sites)):
        group = slots[index]
        slots[index] = cursor[group]
        cursor[group] += 1
    return slots, counts


@kernel
def gather_points(
    values: Float32, sites: Array, slots: Array, grid: Array, units: Units, points: Points
) -> None:
    """Fill `points` from `values`, (channels, all sites). `units` has a row for each block."""
    dimensions = points.location.shape[1]
    for index, site in enumerate(sites):
        block, lane = slots[index] // LANES, slots[index] % LANES
        position = _position(site, grid)
        for axis in range(dimensions):
            offset = position[3 - dimensions + axis] - units.origin[block, axis]
            points.location[block, axis, lane] = offset / units.unit[block, axis]
        for channel in range(len(values)):
            offset = values[channel, site] - units.origin[block, dimensions + channel]
            standard = offset / units.unit[block, dimensions + channel]
            points.intensity[block, channel, lane] = min(max(standard, -FARTHEST), FARTHEST)


@kernel
def link_sites(
    log_odds: Float32, sites: Array, slots: Array, grid: Array, beta: float, neighbours: Array
) -> Float32:
    """Fill in `neighbours`, and return each slot's log odds when no neighbour moves."""
    slot_of = np.empty(len(log_odds), np.uint32)
    for index, site in enumerate(sites):
        slot_of[site] = slots[index]
    field = np.full(len(neighbours), -np.inf, np.float32)
    strides = (grid[1] * grid[2], grid[2], 1)
    for index, site in enumerate(sites):
        position = _position(site, grid)
        degree = 0
        for side in range(neighbours.shape[1]):
            axis, step = 2 - side // 2, 2 * (side % 2) - 1
            if 0 <= position[axis] + step < grid[axis]:
                other = site + step * strides[axis]
                degree += not np.isnan(log_odds[other])
                if log_odds[other] > -np.inf:
                    neighbours[slots[index], side] = slot_of[other]
        field[slots[index]] = log_odds[site] - beta * degree
    return field
