import pickle
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import pytest

from benchmarks.measures import confusion, kappa
from benchmarks.simulated_pairs import planted, scene, speckled, texture
from monitor.charts import ChartSettings, advance, set_limits, start
from monitor.errors import FrameRejectedError
from monitor.images import Grid, Image, open_scene, write_image
from monitor.pipeline import Baseline, analyse, learn
from monitor.settings import AnalysisSettings
from srpm import tiling

SATELLITE, RADAR = AnalysisSettings(preset="satellite"), AnalysisSettings(preset="radar")
SQUARE = np.s_[20:40, 50:70]


def grid(shape, east=0, pixel=10):
    return Grid("EPSG:32633", (pixel, 0, 500_000 + east, 0, -pixel, 5_000_000), *shape[:2])


def look(random, ground, day=None, noise=2):
    values = np.atleast_3d(ground + random.normal(0, noise, ground.shape)).astype(np.float32)
    acquired = None if day is None else datetime(2020, 1, 1, tzinfo=UTC) + timedelta(int(day))
    return Image(values, None, grid(values.shape), acquired)


def felled(ground, step=40):
    ground = ground.copy()
    ground[SQUARE] += step
    return ground


@pytest.fixture
def random():
    return np.random.default_rng(2)


@pytest.fixture
def ground(random):
    return scene(random, (100, 100))


def test_gain_and_offset_are_not_change_and_area_comes_in_hectares(random, ground):
    baseline = learn([look(random, ground)], SATELLITE)
    assert analyse(baseline, look(random, 1.4 * ground - 30)).psi == 0
    analysis = analyse(baseline, look(random, 1.4 * felled(ground) - 30))
    assert analysis.changed_regions[0].box == (50, 20, 20, 20)
    low, area, high = (analysis.extras[f"hectares{end}"] for end in ("_low", "", "_high"))
    assert low <= area <= high
    assert area == pytest.approx(4, abs=0.1)


@pytest.mark.parametrize("share", [0.2, 0.4])
def test_a_wide_flood_does_not_drag_the_normalisation(random, ground, share):
    water = planted(random, ground.shape, "box", share)
    baseline = learn([look(random, ground)], SATELLITE)
    analysis = analyse(baseline, look(random, np.where(water, 20, ground)))
    assert kappa(confusion(analysis.change_map() > 0.5, water)) > 0.9


def test_clouds_leave_the_denominator_until_too_little_is_left(random, ground):
    baseline, image = learn([look(random, ground)], SATELLITE), look(random, felled(ground))
    rows = np.indices(ground.shape)[0]
    half = analyse(baseline, replace(image, valid=rows < 50))
    assert half.psi == pytest.approx(0.08, abs=0.005)
    assert half.extras["hectares"] == pytest.approx(4, abs=0.2)
    assert np.isnan(half.change_map()[50:]).all()
    for clear in (0, 9):
        assert analyse(baseline, replace(image, valid=rows < clear)).status == "unknown"


def test_the_map_comes_back_on_the_scenes_own_grid(random, ground):
    baseline = learn([look(random, ground)], SATELLITE)
    finer = np.kron(felled(ground)[:, 30:], np.ones((2, 2)))
    analysis = analyse(baseline, replace(look(random, finer), grid=grid(finer.shape, 300, 5)))
    truth = np.zeros(finer.shape, bool)
    truth[40:80, 40:80] = True
    assert kappa(confusion(pickle.loads(pickle.dumps(analysis.change_map))() > 0.5, truth)) > 0.95
    assert analysis.changed_regions[0].box == pytest.approx((40, 40, 40, 40), abs=2)
    assert analysis.changed_regions[0].area == pytest.approx(1600, rel=0.05)
    assert analysis.valid_share == pytest.approx(0.7)


def test_a_scene_that_does_not_fit_is_rejected(random, ground):
    baseline = learn([look(random, ground)], SATELLITE)
    with pytest.raises(FrameRejectedError, match="does not overlap"):
        analyse(baseline, replace(look(random, ground), grid=grid(ground.shape, 5000)))
    with pytest.raises(FrameRejectedError, match="2 channels"):
        analyse(baseline, look(random, np.dstack([ground, ground])))


def test_binning_and_the_ignore_mask_keep_the_inputs_pixels(random, ground, tmp_path):
    np.save(tmp_path / "mask.npy", np.indices(ground.shape)[1] >= 60)
    options = SATELLITE.model_copy(update={"binning": 2, "ignore_mask": tmp_path / "mask.npy"})
    analysis = analyse(learn([look(random, ground)], options), look(random, felled(ground)))
    assert analysis.changed_regions[0].box == (50, 20, 10, 20)
    assert np.nansum(analysis.change_map()) == pytest.approx(200, abs=10)


@pytest.mark.parametrize("looks", [1, 4])
def test_radar_reads_power_and_decibels_alike(random, looks):
    power = 10 ** (scene(random, (160, 160)) / 100 - 2.5)
    truth = planted(random, power.shape, "ball", 0.1)
    scenes = [speckled(random, each, looks)[..., None] for each in (power, power, power / 6**truth)]
    found = []
    for before, same, flooded in scenes, 10 * np.log10(scenes):
        baseline = learn([Image(before)], RADAR)
        assert analyse(baseline, Image(same)).psi < 0.002
        found.append(analyse(baseline, Image(flooded)).change_map() > 0.5)
    assert kappa(confusion(found[0], truth)) > 0.9
    assert kappa(confusion(*found)) > 0.99


def test_a_gappy_year_learns_the_seasons_and_alerts_on_the_second_look(random, ground):
    crop = planted(random, ground.shape, "blobs", 0.15)

    def on(day, land):
        image = look(random, land + 30 * crop * np.cos(2 * np.pi * day / 365), day)
        return replace(image, valid=~planted(random, ground.shape, "blobs", 0.3))

    stored = learn([on(day, ground) for day in range(0, 440, 20)], SATELLITE).to_bytes()
    baseline = Baseline.from_bytes(stored)
    limits = set_limits(baseline.phase_one, ChartSettings(), "satellite")
    state, raised = start(limits), []
    for day in range(450, 900, 30):
        analysis = analyse(baseline, on(day, felled(ground, 60) if day >= 810 else ground))
        step = advance(state, limits, analysis.observation, day)
        state, raised = step.state, raised + step.raised
    assert [(episode.frame, episode.change_point) for episode in raised] == [(840, 810)]
    assert [row.tile for row in baseline.cluster_rows()][:4] == [0, 1, 2, 3]


def test_a_scene_that_shows_no_ground_is_unknown_and_has_no_hectares(random, ground):
    cloud = 200 + 20 * texture(random, ground.shape, 8)
    analysis = analyse(learn([look(random, ground)], SATELLITE), look(random, cloud))
    assert (analysis.verdict, analysis.psi, analysis.extras) == ("unknown", None, {})
    assert "ground" in analysis.reason


@pytest.mark.parametrize(("direction", "hectares"), [("loss", 1), ("gain", 4), ("both", 5)])
def test_direction_keeps_only_its_own_changes(random, ground, direction, hectares):
    changed = felled(ground)
    changed[60:70, 10:20] -= 40
    baseline = learn([look(random, ground)], SATELLITE.model_copy(update={"direction": direction}))
    found = analyse(baseline, look(random, changed)).extras["hectares"]
    assert found == pytest.approx(hectares, abs=0.1)
    only_gain = analyse(baseline, look(random, felled(ground)))
    assert only_gain.verdict == ("pass" if direction == "loss" else "fail")


@pytest.mark.parametrize(
    ("after", "direction"),
    [
        ((0.09, 0.29, 0.27), "loss"),  # Felled: the short-wave infrared rises most.
        ((0.015, 0.15, 0.07), "loss"),
        ((0.03, 0.03, 0.01), "loss"),
        ((0.025, 0.45, 0.16), "gain"),
    ],
    ids=["felled", "darkened", "flooded", "grown"],
)
def test_over_vegetation_a_loss_is_one_of_greenness(random, after, direction):
    forest = np.multiply.outer(random.uniform(0.9, 1.1, (100, 100)), (0.03, 0.3, 0.14))
    changed = forest.copy()
    changed[20:40, 30:50] = after
    before, after = (
        Image((each + random.normal(0, 0.002, each.shape)).astype(np.float32))
        for each in (forest, changed)
    )
    for way in "loss", "gain":
        baseline = learn([before], SATELLITE.model_copy(update={"direction": way}))
        assert analyse(baseline, after).psi == pytest.approx(0.04 * (way == direction), abs=0.005)


@pytest.mark.parametrize(("least", "verdict"), [(3.5, "fail"), (4.5, "pass")])
def test_min_area_is_in_hectares(random, ground, least, verdict):
    baseline = learn([look(random, ground)], SATELLITE.model_copy(update={"min_area": least}))
    assert analyse(baseline, look(random, felled(ground))).verdict == verdict


def test_tiles_leave_no_seams_and_threads_change_nothing(random, monkeypatch):
    land = scene(random, (400, 530))
    truth = planted(random, land.shape, "blobs", 0.1)
    before, after = look(random, land), look(random, land + 7 * truth)
    whole = analyse(learn([before], SATELLITE), after)
    # The whole scene stays the sample, so that only the tiling differs.
    monkeypatch.setattr(tiling, "TILE", 128)
    baseline = learn([before], SATELLITE)
    one, three = (analyse(baseline, after, threads=threads) for threads in (1, 3))
    np.testing.assert_array_equal(one.change_map(), three.change_map())
    np.testing.assert_array_equal(one.draws, three.draws)
    assert one.score == whole.score
    assert one.psi == pytest.approx(whole.psi, rel=0.01)
    differs = (one.change_map() > 0.5) != (whole.change_map() > 0.5)
    assert differs[:, (np.arange(530) + 2) % 128 < 4].mean() < 0.003


def test_a_date_that_turns_out_damaged_is_left_out(random, ground, tmp_path):
    for day in range(5):
        write_image(tmp_path / f"{day}.tif", look(random, ground).values, grid(ground.shape))
    (cut := tmp_path / "2.tif").write_bytes(cut.read_bytes()[:9000])
    scenes = [partial(open_scene, path) for path in sorted(tmp_path.iterdir())]
    baseline = learn(scenes, SATELLITE)
    assert list(baseline.left_out) == [2]
    assert analyse(baseline, look(random, felled(ground))).psi == pytest.approx(0.04, abs=0.002)
