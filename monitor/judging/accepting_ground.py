"""A baseline of scenes to which the new look of an alert's ground has been added."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from math import ceil

from monitor.baseline import Baseline
from monitor.charts import Place
from monitor.charts.tracking import QUIET_SHARE
from monitor.judging.scene_learning import Opener
from monitor.judging.scene_reading import acquisition_of
from srpm.runlength import Runs
from srpm.scenes.accepting import accept_ground
from srpm.scenes.reference import SceneReference


def with_ground(
    baseline: Baseline, as_judged: Baseline, scenes: Sequence[Opener], ground: Runs | Place
) -> Baseline | None:
    """None if the first scene, which is the one shown, would still show change there.

    `as_judged` has the stream's own settings. Alerts of release 0.1.0 have only a box.
    """
    start, criteria = as_judged.reference, as_judged.settings.criteria()._replace(min_area=0.0)
    assert isinstance(start, SceneReference)
    with ExitStack() as stack:
        shown = [
            acquisition_of(stack.enter_context(each()), start, baseline.grid) for each in scenes
        ]

        def changed(reference: SceneReference) -> Runs:
            findings = reference.compare_tiles(shown[0], criteria).findings
            return Runs.union([findings.changed, findings.veiled] if findings else [])

        if isinstance(ground, Place):
            (rows, columns), (left, top, right, bottom) = start.ground.size, ground
            box = (
                slice(int(top * rows), ceil(bottom * rows)),
                slice(int(left * columns), ceil(right * columns)),
            )
            ground = changed(start).within(Runs.box(box))
        for some in (shown, shown[:1]):
            reference = accept_ground(start, some, ground)
            if changed(reference).within(ground).size <= QUIET_SHARE * ground.size:
                assert isinstance(baseline.reference, SceneReference)
                learned = replace(baseline.reference, variants=reference.variants)
                return replace(baseline, reference=learned)
    return None
