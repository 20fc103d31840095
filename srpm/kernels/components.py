"""The connected parts of a mask, found by joining its runs along rows."""

import numpy as np

from srpm.arrays import Array, Bools
from srpm.kernels.jit import inline, jitable, kernel


@jitable
def _runs(mask: Bools) -> tuple[Array, Array]:
    """The first and the stop column of each run of (lines, columns), and each line's first run."""
    lines, columns = mask.shape
    edges, first_run, count = (
        np.empty(lines * (columns + 1) + 1, np.int32),
        np.zeros(lines + 1, np.int64),
        0,
    )
    for line in range(lines):
        inside = False
        for x in range(columns):
            if mask[line, x] != inside:
                edges[count], count, inside = x, count + 1, not inside
        edges[count] = columns
        count += inside
        first_run[line + 1] = count // 2
    return edges[:count].reshape(-1, 2), first_run


@inline
def _root(parent: Array, run: int) -> int:
    while parent[run] != run:
        parent[run] = parent[parent[run]]
        run = parent[run]
    return run


@inline
def _join(runs: Array, first_run: Array, lines: tuple[int, int], gap: int, parent: Array) -> None:
    """Join the runs of two lines that overlap, or with a `gap` of 1 touch at a corner."""
    one, other = first_run[lines[0]], first_run[lines[1]]
    while one < first_run[lines[0] + 1] and other < first_run[lines[1] + 1]:
        if runs[one, 0] < runs[other, 1] + gap and runs[other, 0] < runs[one, 1] + gap:
            roots = _root(parent, one), _root(parent, other)
            parent[max(roots)] = min(roots)
        if runs[one, 1] < runs[other, 1]:
            one += 1
        else:
            other += 1


@kernel
def components(mask: Bools) -> tuple[Array, Array]:
    """Each part's count of sites, and its (top, bottom, left, right).

    Parts are in the order of their first sites. Those of a picture join at corners, and those of a
    volume at faces.
    """
    depth, rows, columns = mask.shape
    runs, first_run = _runs(mask.reshape(-1, columns))
    parent = np.arange(len(runs))
    for line in range(depth * rows):
        if line % rows:
            _join(runs, first_run, (line, line - 1), int(depth == 1), parent)
        if line >= rows:
            _join(runs, first_run, (line, line - rows), 0, parent)
    counts, boxes = np.zeros(len(runs), np.int64), np.empty((len(runs), 4), np.int64)
    part_of, parts = np.empty_like(parent), 0
    for line in range(depth * rows):
        y = line % rows
        for run in range(first_run[line], first_run[line + 1]):
            left, right, root = runs[run, 0], runs[run, 1], _root(parent, run)
            if root == run:
                part_of[run], parts = parts, parts + 1
            part = part_of[root]
            box = boxes[part]
            if root == run:
                box[0], box[1], box[2], box[3] = y, y, left, right
            box[0], box[1] = min(box[0], y), max(box[1], y + 1)
            box[2], box[3] = min(box[2], left), max(box[3], right)
            counts[part] += right - left
    return counts[:parts], boxes[:parts]
