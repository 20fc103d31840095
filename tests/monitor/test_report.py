import io

import PIL.Image
import pytest

from monitor import pipeline
from monitor.charts import ChartSettings, set_limits
from monitor.report import baseline_report
from monitor.settings import AnalysisSettings
from monitor.simulate import Conditions, Defect, LineCamera


@pytest.fixture(scope="module")
def learned():
    camera = LineCamera(Conditions(64, 64))
    frames = camera.frames(60)
    frames[7] = LineCamera(Conditions(32, 32)).shoot()
    baseline = pipeline.learn(frames, AnalysisSettings())
    limits = set_limits(baseline.phase_one, ChartSettings(), "camera")
    names = [f"part_{index}.png" for index in range(len(frames))]
    return camera, baseline, limits, baseline_report(baseline, limits, camera.frames(4), names)


def test_the_report_names_frames_left_out_limits_and_advice(learned):
    _, _, limits, report = learned
    assert "part_7.png" in report.text and "part_8.png" not in report.text
    assert f"{limits.by_chart['score']:.2f}" in report.text
    assert limits.notes[0] in report.text
    assert PIL.Image.open(io.BytesIO(report.picture)).format == "PNG"


def test_the_reported_contrast_is_where_the_verdict_turns(learned):
    camera, baseline, _, report = learned
    [contrast] = [each.half_of_places for each in report.sensitivities if each.side == 12]
    for factor, expected in (0.3, False), (2, True):
        frame = camera.shoot(Defect(12, 20, 12, 12, factor * contrast / camera.conditions.noise))
        assert (pipeline.analyse(baseline, frame).verdict == "fail") == expected
