"""The outline works only where a rule could open a site, which must change nothing."""

import numpy as np
import pytest

import srpm
from monitor.simulate import Conditions, Defect, LineCamera
from srpm.evidence import outline

MARKS = [
    [Defect(40, 50, 30, 30, -8)],
    [Defect(0, 0, 14, 25, 6), Defect(70, 100, 20, 24, 3, "stain")],
    [Defect(20, 30, 60, 70, 10, "scratch"), Defect(90, 8, 2, 2, 20)],
    [Defect(30, 30, 50, 50, 1)],
]


@pytest.mark.parametrize("heavy_tails", [False, True])
def test_log_odds_are_those_of_the_rules_at_every_site(monkeypatch, heavy_tails):
    camera = LineCamera(Conditions(101, 135, channels=3, heavy_tails=heavy_tails), seed=3)
    reference = srpm.fit([image.values for image in camera.frames(30)])
    frames = [camera.shoot(*marks).values for marks in MARKS]
    cropped = [reference.compare(frame).weighing.outline.log_odds for frame in frames]
    monkeypatch.setattr(outline, "bounds", lambda mask: tuple(slice(0, n) for n in mask.shape))
    for frame, odds in zip(frames, cropped, strict=True):
        assert (odds > 0).any()
        np.testing.assert_allclose(
            odds, reference.compare(frame).weighing.outline.log_odds, atol=1e-4
        )


@pytest.mark.parametrize("contrast", [-0.7, -1.5])
def test_a_faint_change_is_not_outlined_by_windows_wider_than_it_needs(contrast):
    camera = LineCamera(Conditions(240, 320, channels=3), seed=7)
    reference = srpm.fit([image.values for image in camera.frames(40)])
    frame = camera.shoot(Defect(80, 106, 62, 62, contrast)).values
    assert reference.compare(frame).psi == pytest.approx(62**2 / (240 * 320), rel=0.15)
