"""A baseline to which what an alert showed has been added."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from monitor.baseline import Baseline
from monitor.charts import Place
from monitor.images import Image
from monitor.judging.cameras import judge_frame
from monitor.judging.line_scan import stretched
from monitor.judging.pixels import pixels_of
from srpm.accepting import accept
from srpm.arrays import Bools
from srpm.comparison import Criteria
from srpm.filters import dilate
from srpm.lazy import Mapped
from srpm.preprocess.motion import warp
from srpm.reference import Reference
from srpm.result import Result

# Once a change's strong parts are accepted, its weaker ones are outlined. So many rounds at most.
ROUNDS = 4
# As shares of the image: around an alert's box, and around the window in which a change is faint.
MARGIN, FAINT_MARGIN = 1 / 64, 1 / 4
CLEARANCE = 8  # In sites, around another change.


def with_conditions(baseline: Baseline, images: Sequence[Image]) -> Baseline:
    """The light and the focus of these frames are no faults."""
    assert isinstance(baseline.reference, Reference)
    seen = [judge_frame(baseline.reference, each, baseline.settings).observation for each in images]
    accepted = [*baseline.phase_one.accepted, *(replace(each, places=None) for each in seen)]
    return replace(baseline, phase_one=replace(baseline.phase_one, accepted=accepted))


def with_change(
    baseline: Baseline, as_judged: Baseline, images: Sequence[Image], place: Place, faint: bool
) -> Baseline | None:
    """None if the first image, which is the one shown, would still fail in this place.

    `as_judged` is the same baseline with the stream's own settings.
    """
    start, learned = as_judged.reference, baseline.reference
    assert isinstance(start, Reference) and isinstance(learned, Reference)
    images = Mapped(partial(stretched, wanted=start.shape), images)
    # Without `min_area`, or the rest of a change would be taken for specks.
    criteria = as_judged.settings.criteria()._replace(min_area=0.0)
    result = _compare(start, images[0], criteria)
    box = _sites_of(place, result, MARGIN)
    area = box & (result.sites.probability > 0.5)
    if faint:  # It may reach far beyond its window. What is outlined out there is something else.
        area = _sites_of(place, result, FAINT_MARGIN)
        for image in images:
            others = (_compare(start, image, criteria).sites.probability > 0.5) & ~box
            area &= dilate(others.view(np.uint8), CLEARANCE) == 0
    if not area.any():
        return baseline
    for _ in range(ROUNDS):
        reference = accept(start, Mapped(lambda each: pixels_of(each, start.shape), images), area)
        rest = box & (_compare(reference, images[0], criteria).sites.probability > 0.5)
        if not rest.any():
            # The stream's mask is no part of a version.
            return replace(baseline, reference=replace(reference, steps=learned.steps))
        area = area | rest
    return with_change(baseline, as_judged, images[:1], place, faint) if images[1:] else None


def _compare(reference: Reference, image: Image, criteria: Criteria) -> Result:
    planes = reference.steps.geometry.to_sites(pixels_of(image, reference.shape))
    return reference.compare_sites(planes, criteria)


def _sites_of(place: Place, result: Result, margin: float) -> Bools:
    """A box on the frame, as sites of the reference."""
    depth, rows, columns = result.sites.geometry.grid
    widened = np.maximum(np.add(place, [-margin, -margin, margin, margin]), 0)
    left, top, right, bottom = map(round, widened * [columns, rows, columns, rows])
    box = np.zeros((1, rows, columns), np.float32)
    box[:, top:bottom, left:right] = 1
    return np.repeat(warp(box, result.sites.motion, cv2.INTER_NEAREST) > 0, depth, 0)
