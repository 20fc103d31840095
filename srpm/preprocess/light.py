"""Photometric normalisation: undoing gain, offset, colour balance and smooth shading.

Each channel of a frame is regressed, on a coarse grid, as gain(place) × reference + offset.
Outlying cells get no weight, so a change cannot drag the fit unless it covers about half the image.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from srpm.arrays import Array, Float32, Float64
from srpm.kernels.jit import gil_kernel, jitable, kernel
from srpm.kernels.least_squares import normal_equations, solve_symmetric
from srpm.kernels.pooling import cell_means
from srpm.kernels.quantile import rough_quantile
from srpm.preprocess.planes import median_frame

MOST_CELLS = 600
MOST_ROUNDS = 12
SATURATED = 0.98  # Of the ceiling. A brighter pixel or cell does not follow the light.
# In control the median misfit stays under the first, and every cell's under the second.
USUAL_MISFIT, FAR_MISFIT = 0.5, 2.5
GAIN_LIMIT = 4.0  # A frame darker or brighter than this is no longer the same scene in other light.
# A fit's terms: offset, gain, then gain times x, y, x², xy and y². So many of them are free:
GAIN_AND_OFFSET, SHADING = 2, 7
OFFSET, GAIN = 0, 1


@jitable
def _misfits(designs: Float32, cells: Float32, terms: Float64, scales: Float32) -> Float32:
    """Each cell's root mean square over channels."""
    channels, count = cells.shape
    misfits, rest = np.empty(count, np.float32), np.empty(count, np.float32)
    for channel in range(channels):
        for i in range(count):
            rest[i] = cells[channel, i]
        for term in range(SHADING):
            weight, row = np.float32(terms[channel, term]), designs[channel, term]
            for i in range(count if weight else 0):
                rest[i] -= weight * row[i]
        for i in range(count):
            square = (rest[i] * scales[channel, i]) ** 2 / np.float32(channels)
            misfits[i] = square + (misfits[i] if channel else np.float32(0))
    for i in range(count):
        misfits[i] = np.sqrt(misfits[i])
    return misfits


@gil_kernel
def _start(designs: Float32, cells: Float32, scales: Float32) -> Float64:
    """The median difference or, if that fits better, the median ratio."""
    channels, count = cells.shape
    offsets, gains = np.zeros((channels, SHADING)), np.zeros((channels, SHADING))
    values = np.empty(count, np.float32)
    for channel in range(channels):
        usual, lowest = designs[channel, GAIN], np.float32(np.inf)
        for i in range(count):
            values[i] = cells[channel, i] - usual[i]
        for i in range(count):
            lowest = values[i] if values[i] < lowest else lowest
        for i in range(count):
            values[i] -= lowest
        offsets[channel, OFFSET], offsets[channel, GAIN] = lowest + rough_quantile(values, 0.5), 1
        for i in range(count):
            values[i] = cells[channel, i] / usual[i]
        gains[channel, GAIN] = rough_quantile(values, 0.5)
    by_offset = rough_quantile(_misfits(designs, cells, offsets, scales), 0.5)
    return (
        gains
        if rough_quantile(_misfits(designs, cells, gains, scales), 0.5) < by_offset
        else offsets
    )


@gil_kernel
def _fit_robustly(
    designs: Float32, cells: Float32, scales: Float32, terms: Float64, free: int
) -> float:
    """Tukey's biweight for the first `free` terms, in place. Returns the median misfit.

    While the fit is far off, only the better half of the cells counts, so that it settles on the
    unchanged part of the image and not between that and a change. The channels trust the same
    cells, or their disagreement would show as a change of colour.
    """
    misfits = _misfits(designs, cells, terms, scales)
    misfit, zero = rough_quantile(misfits, 0.5), np.float32(0)
    weights, change = np.empty(misfits.size, np.float32), np.empty(misfits.size, np.float32)
    for _ in range(MOST_ROUNDS):
        reach = np.float32(1 / max(1.3 * misfit, min(6 * misfit, FAR_MISFIT)))
        for channel in range(len(cells)):
            for i in range(misfits.size):
                trust = np.float32(1) - (misfits[i] * reach) ** 2
                weights[i] = (trust * scales[channel, i]) ** 2 if trust > 0 else zero
                change[i] = cells[channel, i] - designs[channel, GAIN, i] if trust > 0 else zero
            matrix, vector = normal_equations(designs[channel, :free], weights, change)
            # On a flat scene offset and gain look alike. Light is the likelier cause.
            matrix[OFFSET, OFFSET] *= 1.0002
            for term, value in enumerate(solve_symmetric(matrix, vector)):
                terms[channel, term] = value + (term == GAIN)
        misfits = _misfits(designs, cells, terms, scales)
        before, misfit = misfit, rough_quantile(misfits, 0.5)
        if misfit > 0.98 * before:
            break
    return misfit


@kernel
def _lit_cells(planes: Float32, side: int, chosen: Array, saturation: float) -> tuple[Float32, int]:
    """The chosen cells' means, NaN where any channel is saturated or invalid, and how many not."""
    means, count = cell_means(planes, side), 0
    cells = np.empty((len(planes), chosen.size), np.float32)
    for i in range(chosen.size):
        is_lit = True
        for channel in range(len(planes)):
            is_lit &= means[channel, chosen[i]] < saturation
        for channel in range(len(planes)):
            cells[channel, i] = means[channel, chosen[i]] if is_lit else np.nan
        count += is_lit
    return cells, count


@kernel
def _undo(planes: Float32, terms: Float64, template: Float32, ceiling: float) -> None:
    channels, rows, columns = planes.shape
    across = np.empty(columns, np.float32)
    for x in range(columns):
        across[x] = 2 * x / max(columns - 1, 1) - 1
    least, most, top = np.float32(1 / GAIN_LIMIT), np.float32(GAIN_LIMIT), np.float32(ceiling)
    one = np.float32(1)
    for channel in range(channels):
        offset, gain, by_x, by_y, by_xx, by_xy, by_yy = terms[channel].astype(np.float32)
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
class Light:
    """How one frame is lit: `terms` is (channels, SHADING)."""

    terms: Float64
    ratio: float = 1.0  # Its brightness over the reference's.
    ceiling: float = np.inf

    def undo(self, planes: Float32, template: Float32) -> None:
        """In place, on (channels, rows, columns). Without shading, they may be any window."""
        _undo(planes, self.terms, template, self.ceiling)


@dataclass(frozen=True)
class Photometry:
    template: Float32  # (channels, rows, columns)
    scales: Float32  # (channels, cells): one over each cell's in-control deviation; 0 if unusable.
    ceiling: float  # The value at which the sensor saturates.

    @cached_property
    def _side(self) -> int:
        return _cell_side(self.template)

    @cached_property
    def _voters(self) -> tuple[Array, Float32, Float32]:
        """The cells of the fit, with their designs, (channels, terms, cells), and their scales.

        They are drawn in proportion to brightness, since black looks the same in any light.
        """
        side = self._side
        y, x = (
            ((np.arange(length // side) + 0.5) * side - 0.5) * 2 / max(length - 1, 1) - 1
            for length in self.template.shape[1:]
        )
        y, x = (axis.ravel() for axis in np.meshgrid(y, x, indexing="ij"))
        cells = np.nan_to_num(cell_means(self.template, side))
        designs = cells[:, None] * np.stack([0 * x, 0 * x + 1, x, y, x * x, x * y, y * y])
        designs[:, OFFSET] = 1
        usable, brightness = self.scales.all(axis=0), np.abs(cells).mean(axis=0, dtype=float)
        votes = np.cumsum(usable * np.minimum(brightness, np.quantile(brightness, 0.9)))
        count = 2 * int(np.count_nonzero(usable & (brightness > 0)))
        steps = (np.arange(count) + 0.5) / max(count, 1)
        chosen = np.searchsorted(votes, steps[:: len(steps) // (2 * MOST_CELLS) + 1] * votes[-1])
        return chosen, designs.take(chosen, 2).astype(np.float32), self.scales.take(chosen, 1)

    def measure(self, planes: Float32, ceiling: float = 0.0) -> Light:
        ceiling = max(ceiling, self.ceiling)
        chosen, designs, scales = self._voters
        cells, lit = _lit_cells(planes, self._side, chosen, SATURATED * ceiling)
        if lit < 8 * SHADING:
            return Light(np.eye(SHADING)[[GAIN] * len(cells)], 1.0, ceiling)
        terms = _start(designs, cells, scales)
        misfit = _fit_robustly(designs, cells, scales, terms, GAIN_AND_OFFSET)
        # Shading must explain most of the image clearly better, not soak up one faint stain.
        if misfit > USUAL_MISFIT:
            shaded = terms.copy()
            if _fit_robustly(designs, cells, scales, shaded, SHADING) < 0.75 * misfit:
                terms = shaded
        return Light(terms, float(np.vdot(terms, self._brightness_by_term)) or 1.0, ceiling)

    @cached_property
    def _brightness_by_term(self) -> Float64:
        mean: Float64 = self._voters[1].mean(axis=2, dtype=np.float64)
        return mean / total if (total := float(mean[:, GAIN].sum())) > 0 else 0 * mean


def _cell_side(planes: Float32) -> int:
    rows, columns = planes.shape[1:]
    return min(int(np.ceil(np.sqrt(rows * columns / MOST_CELLS))), rows, columns)


def photometry_of(
    template: Float32, ceiling: float = np.inf, frames: Sequence[Float32] = ()
) -> Photometry:
    """Each cell counts by how steady it is in `frames`, whose light is already undone."""
    side = _cell_side(template)
    usual = cell_means(template, side)
    misfits = np.nan_to_num([cell_means(frame, side) - usual for frame in frames] or [0 * usual])
    deviations = np.sqrt(np.mean(misfits**2, axis=0))
    floor = np.median(deviations) + 1e-3 * np.abs(np.nan_to_num(usual)).mean() + 1e-20
    scales = np.where(usual < SATURATED * ceiling, 1 / (deviations + floor), 0)
    return Photometry(template, scales.astype(np.float32), ceiling)


def learn_photometry(frames: Sequence[Float32], ceiling: float) -> Photometry:
    """From registered frames."""
    first = photometry_of(median_frame(frames), ceiling)
    evened = [frame.copy() for frame in frames]
    for frame in evened:
        first.measure(frame).undo(frame, first.template)
    return photometry_of(median_frame(evened), ceiling, evened)
