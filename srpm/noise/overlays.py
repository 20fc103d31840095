"""Text that is burnt into frames and ticks, such as a clock or a counter.

A baseline sees only its last digits change. The others will in time, so the whole line is found:
strokes that stand still, as strong as those that tick, in a row beside them.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage

from srpm.arrays import Array, Bools, Float32
from srpm.filters import dilate

FEWEST_FRAMES = 3
# A stroke's edge is at least this share of the frame's range, and a steady one varies by less than
# this share of itself.
LEAST_INK, STEADY = 0.2, 0.25
LOWEST_TEXT, HIGHEST_TEXT = 5, 1 / 6  # In sites, and as a share of the frame's height.
WIDEST_GAP, SHORTEST_LINE, MARGIN = 1.5, 2.0, 0.4  # In the text's heights.
# The share of a line's sites that steady strokes cover, and how many times that beside the line.
DENSITY, CONTRAST = 0.08, 3.0
STEADY_COLUMNS = 0.4  # A fence has a stroke here and there, and text one every few columns.


def ticking_text(frames: Sequence[Float32]) -> Bools:
    """The sites of such lines, from registered planes spread over time."""
    found: Bools = np.zeros(frames[0].shape[1:], bool)
    if len(found) > 1 or len(frames) < FEWEST_FRAMES or frames[0].shape[3] < 3:
        return found
    for channel in range(min(len(frames[0]), 3)):  # Coloured text may show in one alone.
        for rows, columns in _lines(np.array([planes[channel, 0] for planes in frames])):
            found[0, rows, columns] = True
    return found


def _lines(pictures: Array) -> Iterator[tuple[slice, slice]]:
    edges = np.zeros_like(pictures)
    edges[..., 1:-1] = np.nan_to_num(pictures[..., 2:] - pictures[..., :-2])
    ink, swing = LEAST_INK * np.ptp(np.nan_to_num(pictures[0])), np.ptp(edges, axis=0)
    strength = np.abs(edges.mean(axis=0))
    steady = (strength > ink) & (swing < 2 * STEADY * strength)
    ticks = (swing > 1.5 * ink) & ~steady
    labels = ndimage.label(dilate(ticks[None].view(np.uint8), 1)[0])[0] * ticks
    for rows, columns in ndimage.find_objects(labels):
        if LOWEST_TEXT <= rows.stop - rows.start <= HIGHEST_TEXT * len(ticks):
            yield _line_through(steady, ticks, rows, columns)


def _line_through(steady: Array, ticks: Array, rows: slice, columns: slice) -> tuple[slice, slice]:
    """The box of the characters that run on from these. It is empty if none do."""
    height = rows.stop - rows.start
    strokes, reach = steady[rows].sum(axis=0) > 1, int(MARGIN * height) + 1
    written = np.union1d(np.flatnonzero(strokes), np.r_[columns])
    bridged = np.union1d(written, np.flatnonzero(ticks[rows].sum(axis=0) > 1))
    words = np.split(bridged, np.flatnonzero(np.diff(bridged) > WIDEST_GAP * height) + 1)
    word = next(word for word in words if word[-1] >= columns.start)
    line = slice(int(word[0]), int(word[-1]) + 1)
    top, bottom = max(rows.start - reach, 0), rows.stop + reach
    beside = np.concatenate([steady[max(top - height, 0) : top], steady[bottom : bottom + height]])
    density = steady[rows, line].mean()
    is_text = (
        line.stop - line.start >= columns.stop - columns.start + SHORTEST_LINE * height
        and strokes[line].mean() > STEADY_COLUMNS
        and density > max(DENSITY, CONTRAST * beside[:, line].mean())
    )
    if not is_text:
        return slice(0), slice(0)
    return slice(top, bottom), slice(max(line.start - reach, 0), line.stop + reach)
