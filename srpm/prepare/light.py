"""Undoing changes of gain, offset, colour balance and smooth shading.

Each channel of a frame is fitted, on a coarse grid, as gain(place) × reference + offset. The fit
starts from the median ratio and gives outlying cells no weight, so a defect cannot drag it along
unless it covers about half the image.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from srpm.arrays import Bools, Float32, Float64
from srpm.kernels.jit import brief, kernel
from srpm.kernels.lanes import LANES, fill
from srpm.kernels.least_squares import normal_equations, solve_symmetric
from srpm.kernels.quantile import rough_quantile
from srpm.kernels.runs import read, write
from srpm.lazy import spread
from srpm.prepare.planes import median_frame

MOST_CELLS = 600
MOST_ROUNDS = 12
BLACK = 0.12  # Of the brightest cells.
UNSATURATED = 0.97  # Of the ceiling. A brighter cell does not follow the light.
SATURATED = 0.985  # Likewise, of a pixel.
# In control the median misfit stays under the first, and every cell's under the second.
USUAL, NEAR = 0.5, 2.5
GAIN_LIMIT = 4.0  # A frame darker or brighter than this is no longer the same scene in other light.
# A fit's terms: gain, offset, then gain times x, y, x², xy and y². The first two need no shading.
TERMS, PLAIN_TERMS, OFFSET = 7, 2, 1


@kernel
def cell_means(planes: Float32, side: int) -> Float32:
    """(channels, cells): means over whole squares, taken from every other row."""
    channels, rows, columns = planes.shape
    means = np.empty((channels, rows // side, columns // side), np.float32)
    sums, weight = np.empty(columns, np.float32), 1 / (side * ((side + 1) // 2))
    for channel in range(channels):
        for cell_row in range(rows // side):
            top = channel * rows + cell_row * side
            for x in range(0, columns, LANES):
                down = fill(0.0)
                for y in range(top, top + side, 2):
                    down += read(planes, y * columns + x, columns - x)
                write(sums, x, columns - x, down * weight)
            target = means[channel, cell_row]
            target[:] = 0
            # Cells side by side, so that no addition waits for the last.
            for x in range(side):
                for cell in range(target.size):
                    target[cell] += sums[np.uint64(cell * side + x)]
    return means.reshape(channels, -1)


@kernel
def _misfits(designs: Float32, cells: Float32, terms: Float64, scales: Float32) -> Float32:
    """Each cell's root mean square over channels."""
    squares = np.zeros(cells.shape[1], np.float32)
    for channel in range(len(cells)):
        rest = cells[channel].copy()
        for term in range(TERMS):
            weight, row = np.float32(terms[channel, term]), designs[channel, term]
            for i in range(rest.size if weight else 0):
                rest[i] -= weight * row[i]
        for i in range(rest.size):
            squares[i] += (rest[i] * scales[channel, i]) ** 2 / np.float32(len(cells))
    return np.sqrt(squares)


@kernel
def _fit_robustly(
    designs: Float32, cells: Float32, scales: Float32, terms: Float64, free: np.int64
) -> float:
    """Tukey's biweight for the first `free` terms, in place. Returns the median misfit.

    While the fit is far off, only the better half of the cells counts, so that it settles on the
    unchanged part of the image and not between that and a defect. The channels trust the same
    cells, or their disagreement would show as a change of colour.
    """
    misfits = _misfits(designs, cells, terms, scales)
    misfit = rough_quantile(misfits, 0.5)
    for _ in range(MOST_ROUNDS):
        reach = np.float32(1 / max(1.3 * misfit, min(6 * misfit, NEAR)))
        trust = np.maximum(np.float32(1) - (misfits * reach) ** 2, np.float32(0))
        for channel in range(len(cells)):
            weights = (trust * scales[channel]) ** 2
            matrix, vector = normal_equations(designs[channel, :free], weights, cells[channel])
            # On a flat scene offset and gain look alike. Light is the likelier cause.
            matrix[OFFSET, OFFSET] *= 1.0002
            for term, value in enumerate(solve_symmetric(matrix, vector)):
                terms[channel, term] = value
        misfits = _misfits(designs, cells, terms, scales)
        before, misfit = misfit, rough_quantile(misfits, 0.5)
        if misfit > 0.98 * before:
            break
    return misfit


@brief
def _fit_light(cells: Float32, designs: Float32, scales: Float32) -> Float64:
    """Shading must explain most of the image clearly better, not soak up one faint stain."""
    terms = np.zeros((len(cells), TERMS))
    for channel in range(len(cells)):
        terms[channel, 0] = rough_quantile(cells[channel] / designs[channel, 0], 0.5)
    # For each constant count of terms, numba would compile the fit again.
    few, all_terms = np.int64(PLAIN_TERMS), np.int64(TERMS)
    plain = _fit_robustly(designs, cells, scales, terms, few)
    shaded = terms.copy()
    if plain > USUAL and _fit_robustly(designs, cells, scales, shaded, all_terms) < 0.75 * plain:
        return shaded
    return terms


@kernel
def _kept_cells(values: Float32, usable: Bools) -> Float32:
    kept = np.empty((len(values), np.count_nonzero(usable)), np.float32)
    for row in range(len(values)):
        count = 0
        for cell in range(len(usable)):
            if usable[cell]:
                kept[row, count], count = values[row, cell], count + 1
    return kept


@brief
def _usable(
    cells: Float32, designs: Float32, scales: Float32, brightest: float
) -> tuple[Float32, Float32, Float32]:
    """Only the cells that follow the light."""
    usable = np.ones(cells.shape[1], np.bool_)
    for channel in range(len(cells)):
        for cell in range(len(usable)):
            usable[cell] &= (cells[channel, cell] < brightest) & (scales[channel, cell] > 0)
    count = np.count_nonzero(usable)
    if count < usable.size:
        cells, scales = _kept_cells(cells, usable), _kept_cells(scales, usable)
        kept = _kept_cells(designs.reshape(-1, usable.size), usable)
        designs = kept.reshape(len(cells), TERMS, count)
    return cells, designs, scales


@kernel
def _undo(planes: Float32, terms: Float64, template: Float32, ceiling: float) -> None:
    channels, rows, columns = planes.shape
    across = np.empty(columns, np.float32)
    for x in range(columns):
        across[x] = 2 * x / max(columns - 1, 1) - 1
    least, most, top = np.float32(1 / GAIN_LIMIT), np.float32(GAIN_LIMIT), np.float32(ceiling)
    one = np.float32(1)
    for channel in range(channels):
        gain, offset, by_x, by_y, by_xx, by_xy, by_yy = terms[channel].astype(np.float32)
        for y in range(rows):
            down = np.float32(2 * y / max(rows - 1, 1) - 1)
            level, slope = gain + down * (by_y + down * by_yy), by_x + down * by_xy
            row, expected = planes[channel, y], template[channel, y]
            for x in range(columns):
                local = min(max(level + across[x] * (slope + across[x] * by_xx), least), most)
                # A dim frame's departures are not scaled up: that would amplify the sensor's noise.
                value = expected[x] + (row[x] - offset - local * expected[x]) / max(local, one)
                # A saturated pixel says only "at least this bright".
                if row[x] >= np.float32(SATURATED) * top and value < expected[x]:
                    value = expected[x]
                row[x] = top if value > top else value


@dataclass(frozen=True)
class LightCorrector:
    template: Float32  # (channels, rows, columns)
    scales: Float32  # (channels, cells): one over each cell's in-control deviation; 0 if unusable.
    ceiling: float  # The value at which the sensor saturates.

    @cached_property
    def side(self) -> int:
        return _cell_side(self.template)

    @cached_property
    def designs(self) -> Float32:
        """(channels, terms, cells)."""
        y, x = (
            2
            * (np.arange(length // self.side) * self.side + (self.side - 1) / 2)
            / max(length - 1, 1)
            - 1
            for length in self.template.shape[1:]
        )
        y, x = (axis.ravel() for axis in np.meshgrid(y, x, indexing="ij"))
        cells = np.nan_to_num(cell_means(self.template, self.side))
        designs = cells[:, None] * np.stack([x * 0 + 1, x * 0, x, y, x * x, x * y, y * y])
        designs[:, OFFSET] = 1
        return designs.astype(np.float32)  # type: ignore[no-any-return]

    @cached_property
    def _is_lit(self) -> bool:
        return bool(self.designs[:, 0].sum() > 0)

    @cached_property
    def _brightness_by_term(self) -> Float64:
        mean: Float64 = self.designs.mean(axis=2, dtype=np.float64)
        return mean / float(mean[:, 0].sum())

    def correct(self, planes: Float32) -> float:
        """Correct `planes` in place, and return their brightness over the reference's."""
        cells, designs, scales = _usable(
            cell_means(planes, self.side), self.designs, self.scales, UNSATURATED * self.ceiling
        )
        if cells.shape[1] < 4 * TERMS:
            return 1.0
        terms = _fit_light(cells, designs, scales)
        _undo(planes, terms, self.template, self.ceiling)
        return float(np.vdot(terms, self._brightness_by_term)) if self._is_lit else 1.0


def _cell_side(planes: Float32) -> int:
    rows, columns = planes.shape[1:]
    return min(int(np.ceil(np.sqrt(rows * columns / MOST_CELLS))), rows, columns)


def _subdue_black(scales: Float32, cells: Float32) -> Float32:
    """Black looks the same in any light. It pins the offset, but must not outvote the rest."""
    brightness = np.where(scales.all(axis=0), cells.mean(axis=0), 0)
    black = np.flatnonzero(
        (brightness < BLACK * np.quantile(brightness, 0.98)) & scales.all(axis=0)
    )
    allowed = (int(np.count_nonzero(scales.all(axis=0))) - len(black)) // 2
    if len(black) <= allowed or allowed < 2 * TERMS:
        return scales
    factors = np.ones(len(brightness), np.float32)
    factors[black] = 0
    factors[spread(black.tolist(), allowed)] = 0.2
    return scales * factors


def learn_light(frames: Sequence[Float32], ceiling: float) -> LightCorrector:
    """From aligned frames, which are left corrected."""
    side = _cell_side(frames[0])
    # First every cell counts alike; then each by how steady it is once light is taken out.
    for weighed in (False, True):
        template = median_frame(frames)
        usual = cell_means(template, side)
        floor = 1e-3 * np.abs(np.nan_to_num(usual)).mean() + 1e-20
        deviations = np.zeros_like(usual)
        if weighed:
            misfits = np.nan_to_num([cell_means(frame, side) - usual for frame in frames])
            deviations = np.sqrt(np.mean(misfits**2, axis=0))
        scales = np.where(
            usual < UNSATURATED * ceiling, 1 / (deviations + np.median(deviations) + floor), 0
        )
        corrector = LightCorrector(
            template, _subdue_black(scales, usual).astype(np.float32), ceiling
        )
        if not weighed:
            for frame in frames:
                corrector.correct(frame)
    return corrector
