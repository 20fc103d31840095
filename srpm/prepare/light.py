"""Undoing changes of gain, offset, colour balance and smooth shading.

Each channel of a frame is fitted, on a coarse grid, as gain(place) × reference + offset. The fit
starts from the median ratio and gives outlying cells no weight, so a defect cannot drag it along
unless it covers about half the image.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from srpm.arrays import Float32, Float64
from srpm.kernels.jit import kernel
from srpm.kernels.least_squares import normal_equations, solve_symmetric
from srpm.kernels.quantile import rough_quantile

MOST_CELLS = 600
MOST_ROUNDS = 12
NEAR = 2.5  # A misfit that in-control cells stay under, in the units that `scales` give.
GAIN_LIMIT = 4.0  # A frame darker or brighter than this is no longer the same scene in other light.
# A fit's terms: offset, then gain times 1, x, y, x², xy and y². The first two make the plain fit.
TERMS, PLAIN_TERMS = 7, 2


@kernel
def cell_means(planes: Float32, side: int) -> Float32:
    """(channels, cells): means over whole squares, taken from every other row."""
    channels, rows, columns = planes.shape
    means = np.empty((channels, rows // side, columns // side), np.float32)
    sums = np.empty(columns, np.float32)
    for channel in range(channels):
        for cell_row in range(rows // side):
            sums[:] = 0
            for y in range(cell_row * side, (cell_row + 1) * side, 2):
                row = planes[channel, y]
                for x in range(columns):
                    sums[x] += row[x]
            for cell in range(columns // side):
                total, part = np.float32(0), sums[cell * side :]
                for x in range(side):
                    total += part[x]
                means[channel, cell_row, cell] = total / (side * ((side + 1) // 2))
    return means.reshape(channels, -1)


@kernel
def _misfits(design: Float32, target: Float32, terms: Float64, scale: Float32) -> Float32:
    misfits = target.copy()
    for term in range(len(design)):
        weight, row = np.float32(terms[term]), design[term]
        for i in range(misfits.size):
            misfits[i] -= weight * row[i]
    for i in range(misfits.size):
        misfits[i] = abs(misfits[i]) * scale[i]
    return misfits


@kernel
def _fit_robustly(design: Float32, target: Float32, scale: Float32, terms: Float64) -> float:
    """Tukey's biweight, updating `terms` in place. Returns the median misfit.

    While the fit is far off, only the better half of the cells counts, so that it settles on the
    unchanged part of the image and not between that and a defect.
    """
    weights = np.empty_like(target)
    misfits = _misfits(design, target, terms, scale)
    misfit = rough_quantile(misfits, 0.5)
    for _ in range(MOST_ROUNDS):
        reach = np.float32(1 / max(1.3 * misfit, min(6 * misfit, NEAR)))
        for i in range(weights.size):
            weight = max(np.float32(1) - (misfits[i] * reach) ** 2, np.float32(0)) * scale[i]
            weights[i] = weight * weight
        matrix, vector = normal_equations(design, weights, target)
        # On a flat scene offset and gain look alike. Light is the likelier cause.
        matrix[0, 0] *= 1.0002
        terms[: len(design)] = solve_symmetric(matrix, vector)
        misfits = _misfits(design, target, terms, scale)
        before, misfit = misfit, rough_quantile(misfits, 0.5)
        if misfit > 0.98 * before:
            break
    return misfit


@kernel
def _fit_light(cells: Float32, designs: Float32, scales: Float32, ceiling: float) -> Float64:
    terms = np.zeros((len(cells), TERMS))
    for channel in range(len(cells)):
        design, target = np.empty_like(designs[channel]), np.empty_like(cells[channel])
        scale, ratios, count = np.empty_like(target), np.empty_like(target), 0
        for i in range(target.size):
            if cells[channel, i] < 0.97 * ceiling and scales[channel, i] > 0:
                for term in range(TERMS):
                    design[term, count] = designs[channel, term, i]
                target[count], scale[count] = cells[channel, i], scales[channel, i]
                ratios[count] = target[count] / design[1, count] if design[1, count] else 1
                count += 1
        terms[channel, 1] = 1
        if count < 4 * TERMS:
            continue
        design, target, scale = design[:, :count].copy(), target[:count], scale[:count]
        terms[channel, 1] = rough_quantile(ratios[:count], 0.5)
        plain = _fit_robustly(design[:PLAIN_TERMS], target, scale, terms[channel])
        shaded = terms[channel].copy()
        # Shading must explain most of the image better, not soak up one faint stain.
        if plain > 0.5 and _fit_robustly(design, target, scale, shaded) < 0.8 * plain:
            terms[channel] = shaded
    return terms


@kernel
def _undo(planes: Float32, terms: Float64, template: Float32, ceiling: float) -> None:
    channels, rows, columns = planes.shape
    across = np.linspace(-1, 1, columns).astype(np.float32)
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
                if row[x] >= np.float32(0.985) * top and value < expected[x]:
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
        gains = cells[:, None] * np.stack([np.ones_like(x), x, y, x * x, x * y, y * y])
        return np.concatenate([np.ones_like(cells)[:, None], gains], axis=1).astype(np.float32)

    @cached_property
    def _mean_design(self) -> Float64:
        mean: Float64 = self.designs.mean(axis=2, dtype=np.float64)
        return mean

    def correct(self, planes: Float32) -> float:
        """Correct `planes` in place, and return their brightness over the reference's."""
        terms = _fit_light(cell_means(planes, self.side), self.designs, self.scales, self.ceiling)
        _undo(planes, terms, self.template, self.ceiling)
        expected = self._mean_design[:, 1].sum()
        return float(np.vdot(terms, self._mean_design) / expected) if expected > 0 else 1.0


def _cell_side(planes: Float32) -> int:
    rows, columns = planes.shape[1:]
    return min(int(np.ceil(np.sqrt(rows * columns / MOST_CELLS))), rows, columns)


def median_frame(frames: Sequence[Float32]) -> Float32:
    """Per pixel, over the frames in which it is valid."""
    median = np.empty_like(frames[0])
    for channel in range(len(median)):
        ordered = np.sort([frame[channel] for frame in frames], axis=0)
        seen = np.isfinite(ordered).sum(axis=0, keepdims=True)
        lower, upper = (
            np.take_along_axis(ordered, rank, 0)[0] for rank in ((seen - 1) // 2, seen // 2)
        )
        median[channel] = (lower + upper) / 2
    return median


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
            usual < 0.97 * ceiling, 1 / (deviations + np.median(deviations) + floor), 0
        )
        corrector = LightCorrector(template, scales.astype(np.float32), ceiling)
        if not weighed:
            for frame in frames:
                corrector.correct(frame)
    return corrector
