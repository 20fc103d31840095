"""A stream's own settings, such as its mask, laid over a baseline that was learned with others."""

from dataclasses import replace

import numpy as np

from monitor.baseline import Baseline
from monitor.images import Source
from monitor.judging.pixels import ignored_pixels
from monitor.settings import STREAMS_OWN, AnalysisSettings
from srpm.arrays import Bools
from srpm.mixture import NO_CLUSTER
from srpm.preprocess.preprocessor import ignored_sites
from srpm.published.reference import PublishedReference
from srpm.scenes.reference import SceneReference


def for_stream(
    baseline: Baseline, settings: AnalysisSettings, mask: Source | None = None
) -> tuple[Baseline, bool]:
    """Also whether the baseline knows nothing of some place that the stream does not mask."""
    reference, own = baseline.reference, {name: getattr(settings, name) for name in STREAMS_OWN}
    changed = replace(baseline, settings=baseline.settings.model_copy(update=own))
    if isinstance(reference, PublishedReference):
        pixels = ignored_pixels(settings, reference.labels.shape, mask)
        was_masked = baseline.settings.ignore_mask or baseline.settings.ignore_boxes
        unlearned = (reference.labels == NO_CLUSTER) if was_masked else None
        return replace(changed, mask=pixels), _uncovered(unlearned, pixels)
    geometry = (
        reference.geometry if isinstance(reference, SceneReference) else reference.steps.geometry
    )
    sites = ignored_sites(geometry, ignored_pixels(settings, geometry.shape, mask, baseline.grid))
    if isinstance(reference, SceneReference):  # It learns the ground under a mask too.
        return replace(changed, reference=replace(reference, ignored=sites)), False
    unlearned = reference.steps.ignored
    both = sites if unlearned is None else unlearned if sites is None else unlearned | sites
    reference = replace(reference, steps=replace(reference.steps, ignored=both))
    return replace(changed, reference=reference), _uncovered(unlearned, sites)


def _uncovered(unlearned: Bools | None, masked: Bools | None) -> bool:
    if unlearned is None:
        return False
    return bool(np.any(unlearned if masked is None else unlearned & ~masked))
