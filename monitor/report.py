"""What a baseline learned, which limits it sets, and the smallest change that it detects."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from monitor.charts import Limits
from monitor.images import Image, preview
from monitor.pipeline import Baseline, analyse
from srpm.evidence import Model
from srpm.reference import Reference

SIDES = (3, 6, 12, 24, 48, 96)  # Of the planted squares, in pixels.
PLACEMENTS = 10
# Contrasts are searched between this share of the frame's range and all of it, to within 12%.
FAINTEST = 1e-3
BISECTIONS = 6
NOTABLE_DISCOUNT, MOST_PLACES = 4.0, 8


class Sensitivity(NamedTuple):
    """The least contrast, in the file's units, at which a square fails its frame.

    It is infinite where no contrast within the frame's range is enough.
    """

    side: int
    half_of_places: float
    most_places: float  # Nine in ten.


class Discounted(NamedTuple):
    box: tuple[int, ...]  # Left, top, width and height.
    factor: float  # How many times stronger a change must be. Infinite if none is judged.


@dataclass(frozen=True)
class Report:
    text: str
    picture: bytes  # A PNG file.
    sensitivities: list[Sensitivity]


def baseline_report(
    baseline: Baseline, limits: Limits, frames: Sequence[Image], names: Sequence[str]
) -> Report:
    """`frames` are a few in-control images to plant changes in; `names` are the baseline's."""
    sensitivities = measure_sensitivity(baseline, frames)
    text = "\n".join(_describe(baseline, limits, names, sensitivities))
    return Report(text, _draw(baseline, limits, sensitivities), sensitivities)


def discounted_places(baseline: Baseline) -> list[Discounted]:
    """Where a camera's good frames vary so much that only a strong change counts, widest first."""
    reference = baseline.reference
    if not isinstance(reference, Reference) or not isinstance(reference.normal, Model):
        return []
    if (pixels := reference.normal.pixels) is None or not reference.steps.fixed:
        return []
    deviations = pixels.deviations().min(axis=0)
    if min(deviations.shape) < 3:
        return []
    # Registration leaves the rim unseen.
    deviations[[0, -1]] = deviations[:, [0, -1]] = 0
    factors = deviations / np.quantile(deviations[1:-1, 1:-1], 0.25, method="lower")
    labels, found = ndimage.label(factors > NOTABLE_DISCOUNT)[0], []
    down, across = np.divide(reference.shape[-3:-1], factors.shape)
    for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        size = (columns.stop - columns.start) * across, (rows.stop - rows.start) * down
        box = columns.start * across, rows.start * down, *size
        own = factors[rows, columns][labels[rows, columns] == label]
        found.append(Discounted(tuple(map(round, box)), float(np.sort(own)[len(own) // 2])))
    return sorted(found, key=lambda each: -each.box[2] * each.box[3])[:MOST_PLACES]


def measure_sensitivity(baseline: Baseline, frames: Sequence[Image]) -> list[Sensitivity]:
    """Plant squares of each size at random valid places, and find where the verdict turns."""

    def caught(frame: Image) -> bool:
        return analyse(baseline, frame).verdict == "fail"

    def least_contrast(frame: Image, side: int, random: np.random.Generator) -> float:
        box = _choose_box(frame, side, random)
        values = frame.values if frame.valid is None else frame.values[frame.valid]
        darkest, brightest = float(values.min()), float(values.max())
        # Towards the far end of the range, so that the change is not clipped away.
        sign = 1 if np.nanmean(frame.values[box]) < (darkest + brightest) / 2 else -1
        high = brightest - darkest
        low, found = FAINTEST * high, np.inf
        for _ in range(BISECTIONS):
            contrast = (low * high) ** 0.5
            if caught(_plant(frame, box, sign * contrast, random)):
                high = found = contrast
            else:
                low = contrast
        return found

    good = list(islice((frame for frame in frames if not caught(frame)), PLACEMENTS))
    random = np.random.default_rng(baseline.settings.seed)
    sensitivities = []
    for side in SIDES:
        if good and 2 * side <= min(good[0].values.shape[-3:-1]):
            trials = islice(cycle(good), PLACEMENTS)
            contrasts = [least_contrast(frame, side, random) for frame in trials]
            half, most = np.quantile(contrasts, [0.5, 0.9], method="inverted_cdf").tolist()
            sensitivities.append(Sensitivity(side, half, most))
    return sensitivities


def _choose_box(frame: Image, side: int, random: np.random.Generator) -> tuple[slice, ...]:
    shape = frame.values.shape[:-1]
    choices = np.prod(shape) if frame.valid is None else np.flatnonzero(frame.valid)
    centre = np.unravel_index(random.choice(choices), shape)
    starts = np.clip(np.subtract(centre, side // 2), 0, np.maximum(np.subtract(shape, side), 0))
    return tuple(slice(start, start + side) for start in starts)


def _plant(
    frame: Image, box: tuple[slice, ...], contrast: float, random: np.random.Generator
) -> Image:
    values = frame.values.copy()
    patch = values[box] + contrast
    if values.dtype.kind in "iu":
        # Rounding at random keeps a contrast of less than one level.
        patch = np.floor(patch + random.random(patch.shape))
        patch = patch.clip(np.iinfo(values.dtype).min, np.iinfo(values.dtype).max)
    values[box] = patch
    return replace(frame, values=values)


def _scores(baseline: Baseline) -> list[float]:
    return [each.whole.score if each.whole else np.nan for each in baseline.phase_one.observations]


def _describe(
    baseline: Baseline, limits: Limits, names: Sequence[str], sensitivities: list[Sensitivity]
) -> list[str]:
    lines = [f"Baseline of {len(names)} frames, {baseline.settings.preset} preset"]
    if scores := [score for score in _scores(baseline) if score >= 0]:
        lines.append(
            f"Phase I: {len(scores)} held-out scores, median {np.median(scores):.2f}, "
            f"highest {max(scores):.2f}; margin {baseline.phase_one.wander:.2f}"
        )
    lines.append(f"Frames left out: {len(baseline.left_out) or 'none'}")
    lines += [f"  {names[index]}: {reason}" for index, reason in baseline.left_out.items()]
    if isinstance(reference := baseline.reference, Reference):
        rarity, normal = baseline.settings.frames_per_false_reject, reference.normal
        kinds = [name for name in ("pixels", "learned") if getattr(normal, name, None)]
        lines.append(f"Descriptors: {' and '.join(kinds) or 'pixels, compared as a pair'}")
        limit = reference.good.limit(rarity)
        lines.append(f"A frame fails above a score of {limit:.2f}: one good one in {rarity:,}")
    if places := discounted_places(baseline):
        lines += ["", "Places that are discounted, as left, top, width and height"]
    for box, factor in places:
        needs = f"a change must be {factor:.0f} times as strong"
        lines.append(f"  {box}: {needs if factor < np.inf else 'not judged: a mask, or a clock'}")
    lines += ["", f"Limits for one false alarm in {limits.frames_per_false_alarm:,} frames"]
    lines += [f"  {chart:<12} {limit:.2f}" for chart, limit in limits.by_chart.items()]
    if limits.faults.dimmest is not None:
        lines.append(
            f"  {'light':<12} {limits.faults.dimmest:.2f} to {limits.faults.brightest:.2f}"
        )
    if sensitivities:
        lines += ["", "Least contrast at which a frame fails, in the file's units"]
        lines.append(f"  {'pixels':<12} {'half of places':>15} {'9 places in 10':>15}")
    for side, *contrasts in sensitivities:
        cells = [f"{each:.3g}" if each < np.inf else "not found" for each in contrasts]
        lines.append(f"  {f'{side} × {side}':<12} {cells[0]:>15} {cells[1]:>15}")
    for note in limits.notes:
        lines += ["", note]
    return lines


def _draw(baseline: Baseline, limits: Limits, sensitivities: list[Sensitivity]) -> bytes:
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    figure = Figure(figsize=(13, 3.8), layout="constrained")
    reference, phase_one, smallest = figure.subplots(1, 3, width_ratios=(1, 2, 1.2))
    reference.imshow(preview(baseline.picture), cmap="gray")
    for (left, top, *size), _ in (places := discounted_places(baseline)):
        reference.add_patch(Rectangle((left, top), *size, fill=False, color="tab:orange"))
    title = "Reference, with discounted places" if places else "Reference"
    reference.set(title=title, xticks=[], yticks=[])

    scores = _scores(baseline)
    phase_one.plot(range(1, len(scores) + 1), scores, ".-", linewidth=0.6, label="held-out score")
    if limit := limits.by_chart.get("score"):
        phase_one.axhline(limit, color="tab:red", label="limit for an alert")
        phase_one.set_ylim(0, 1.15 * np.nanmax([limit, *scores]))
    phase_one.set(title="Phase I", xlabel="Baseline frame, of those kept")
    phase_one.legend(loc="lower left", ncols=2, frameon=False)

    smallest.set(title="Smallest change detected", xlabel="Side, pixels", ylabel="Contrast")
    if any(each.half_of_places < np.inf for each in sensitivities):
        sides, half, most = zip(*sensitivities, strict=True)
        smallest.loglog(sides, most, "o-", label="9 places in 10")
        smallest.loglog(sides, half, "o--", label="half of places")
        smallest.set_xticks(sides, map(str, sides))
        smallest.set_xticks([], minor=True)
        smallest.yaxis.set_major_formatter("{x:g}")
        smallest.legend(frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()
