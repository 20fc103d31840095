import json

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.comparing.evaluation import Evaluation, Judged
from monitor.errors import UserError
from monitor.images import Image
from monitor.pipeline import analyse, learn
from monitor.settings import AnalysisSettings
from monitor.simulate import Conditions, Defect, LineCamera
from tests.monitor.daemon.rig import rig  # noqa: F401


def output(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_folder_an_export_and_a_daemons_baseline_evaluate_alike(rig):  # noqa: F811
    rig.shoot(30)
    rig.run_once()
    rig.cli("baseline", "export", exported := rig.root / "line.baseline")
    parts = []
    for name in ("good", "bad"):
        (folder := rig.root / name).mkdir()
        parts += [f"--{name}", folder]
        for number in range(8):
            (folder / f"{number}.png").write_bytes(rig.picture(bad=name == "bad"))
    references = rig.folder, exported, rig.state, rig.write_config()
    first, *others = (json.loads(output("evaluate", each, *parts, "--json")) for each in references)
    assert others == [first] * 3
    assert (first["caught"], first["wrongly_failed"], first["auroc"]) == (8, 0, 1)
    lax = output("evaluate", exported, *parts, "--limit", 500, "--plot", plot := rig.root / "a.png")
    assert "caught          0 of 8" in lax and "Choose limit: " in lax and plot.stat().st_size
    compared = [
        output("compare", each, rig.root / "bad/0.png", "--json") for each in references[:2]
    ]
    assert len({json.loads(each)["score"] for each in compared}) == 1
    with pytest.raises(UserError, match="learned with seed = 0"):
        output("compare", exported, rig.root / "bad", "--seed", 4)


def test_a_limit_that_is_set_directly_holds_for_verdicts_and_alerts(rig):  # noqa: F811
    rig.stream["limit"] = 500
    rig.with_open_alert()
    assert rig.column("verdict")[30:] == ["pass"] * 8 and rig.column("limit")[-1] == 500
    assert "score" not in rig.column("chart", "alerts")


def test_the_recommended_limit_makes_the_fewest_mistakes():
    good, bad = (
        [Judged(None, "pass", each) for each in scores]
        for scores in ([1] * 7 + [1.1, 1.2, 1.6], [1.3, 1.4, 1.5, 2])
    )
    found = Evaluation(good, [*bad, Judged(None, "unknown")], 1.7, {20: 1.22, 100: 1.7})
    assert found.recommended == (1.25, 20, 4, 1)
    assert found.auroc == 37 / 40 and found.fields()["unknown_bad"] == 1


def test_line_scan_frames_of_varying_length_are_judged_in_their_own_pixels():
    camera, random = LineCamera(Conditions(200, 96)), np.random.default_rng(0)

    def scan(length, *defects):
        return Image(cv2.resize(camera.shoot(*defects).values, (96, length))[..., None])

    baseline = learn(
        [scan(int(each)) for each in random.integers(192, 209, 40)], AnalysisSettings()
    )
    assert not baseline.left_out
    assert (
        sum(analyse(baseline, scan(length)).verdict == "pass" for length in range(192, 209)) >= 15
    )
    found = analyse(baseline, scan(210, Defect(160, 30, 20, 20, 6)))
    assert found.changed_regions[0].box == pytest.approx((30, 168, 20, 21), abs=2)
    assert found.change_map().shape == (210, 96)
    with pytest.raises(UserError, match="the reference is"):
        analyse(baseline, scan(150))
