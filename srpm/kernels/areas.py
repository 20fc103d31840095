"""Cutting a failed frame's scores into areas; see `srpm.areas`."""

import numpy as np

from srpm.arrays import Array, Bools, Float32, Float64, GridShape
from srpm.kernels.jit import kernel

PEAK_ODDS = 1e4  # An area is open because something in it moved: its peak.


@kernel
def follow_peaks(highest: Float32, labels: Array, least: Float64) -> tuple[Array, Float64]:
    """Each change's first peak, and its score in each layer. The arguments are by layer and cell.

    A connected part whose top reaches its layer's `least` adds to the strongest change that it
    holds, or is a new one.
    """
    layers, size = highest.shape
    parts = 1
    for label in labels.ravel():
        parts = max(parts, label + 1)
    cells, found, count = np.empty(layers * parts, np.int64), np.zeros((layers * parts, layers)), 0
    tops, owners = np.empty(parts, np.int64), np.empty(parts, np.int64)
    for layer in range(layers):
        scores, own = highest[layer], labels[layer]
        for part in range(parts):
            tops[part] = owners[part] = -1
        for cell in range(size):
            if scores[cell] >= least[layer]:
                top = tops[own[cell]]
                tops[own[cell]] = cell if top < 0 or scores[cell] > scores[top] else top
        for peak in range(count):
            found[peak, layer], rival = found[peak, layer - 1], owners[own[cells[peak]]]
            if rival < 0 or found[peak, layer] >= found[rival, layer]:
                owners[own[cells[peak]]] = peak
        for part in range(parts):
            if tops[part] >= 0:
                if owners[part] < 0:
                    owners[part], cells[count], count = count, tops[part], count + 1
                found[owners[part], layer] = scores[tops[part]]
    return cells[:count], found[:count]


@kernel
def share_out(labels: Array, peaks: Array, layers: Array) -> Array:
    """The index of the peak that each cell goes to, or −1. Earlier peaks choose first.

    A peak takes its own part in its layer and the faint ones around it, as far as its part in the
    last layer reaches. It leaves those that hold other peaks.
    """
    widest, owner = labels[-1], np.full(labels.shape[1], -1, np.int32)
    is_taken = np.zeros((len(labels), labels.shape[1] + 1), np.bool_)
    for layer in range(len(labels)):
        is_taken[layer, 0] = True
        for peak in peaks:
            is_taken[layer, labels[layer, peak]] = True
    for index, peak in enumerate(peaks):
        own, taken = labels[layers[index]], is_taken[layers[index]]
        for cell in range(owner.size if owner[peak] < 0 else 0):
            is_free = widest[cell] == widest[peak] and owner[cell] < 0
            if is_free and (own[cell] == own[peak] or not taken[own[cell]]):
                owner[cell] = index
    return owner


@kernel
def bounds_of(labels: Array, chosen: Bools, count: int) -> Array:
    """(count, 3, 2): the span of each label's `chosen` sites along each axis. Empty if none."""
    bounds = np.zeros((count, 3, 2), np.int64)
    depth, rows, columns = labels.shape
    for z in range(depth):
        for y in range(rows):
            line, marks, any_marked = labels[z, y], chosen[z, y], False
            for x in range(columns):
                any_marked |= marks[x]
            for x in range(columns if any_marked else 0):
                if marks[x]:
                    own = line[x]
                    if not bounds[own, 0, 1]:
                        bounds[own, 0, 0], bounds[own, 1, 0], bounds[own, 2, 0] = z, y, x
                    bounds[own, 0, 1] = z + 1
                    for axis, at in (1, y), (2, x):
                        bounds[own, axis, 0] = min(bounds[own, axis, 0], at)
                        bounds[own, axis, 1] = max(bounds[own, axis, 1], at + 1)
    return bounds


@kernel
def open_area(
    maps: tuple[Array, Float32, Float32],
    label: int,
    corner: GridShape,
    inside: Bools,
    amplitudes: Float32,
) -> bool:
    """Enter the valid sites `inside` a box in the maps of `Areas`. False if there are none."""
    labels, shares, log_odds = maps
    depth, rows, columns = amplitudes.shape
    highest, peak = np.float32(-1), corner
    for z in range(depth):
        for y in range(rows):
            odds = log_odds[corner[0] + z, corner[1] + y, corner[2] :]
            for x in range(columns):
                if inside[z, y, x] and odds[x] == odds[x] and amplitudes[z, y, x] > highest:
                    highest, peak = (
                        amplitudes[z, y, x],
                        (corner[0] + z, corner[1] + y, corner[2] + x),
                    )
    if highest < 0:
        return False
    for z in range(depth):
        for y in range(rows):
            at = corner[0] + z, corner[1] + y
            odds, own, share = (
                log_odds[at][corner[2] :],
                labels[at][corner[2] :],
                shares[at][corner[2] :],
            )
            for x in range(columns):
                if inside[z, y, x] and odds[x] == odds[x]:
                    odds[x], own[x] = 0, label
                    share[x] = amplitudes[z, y, x] / highest if highest else 0
    log_odds[peak] = PEAK_ODDS
    return True
