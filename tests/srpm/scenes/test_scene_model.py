from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from scipy import ndimage

import srpm
from benchmarks.measures import confusion, kappa
from benchmarks.simulated_pairs import planted, scene, speckled, texture
from srpm.kernels.loadings import FREEDOM, ROUNDS, solve_loadings
from srpm.scenes.registration import shift_of

SHAPE, CUT = (96, 96), np.s_[20:32, 50:62]
# Blue, green, red, near infrared.
BARE, LEAVES, FELLING = np.array(
    [[500, 700, 800, 2000], [-200, -100, -500, 1800], [150, 150, 450, -1200]]
)


@pytest.fixture
def random():
    return np.random.default_rng(3)


def day(number):
    return datetime(2020, 1, 1, tzinfo=UTC) + timedelta(number)


class Forest:
    """Evergreen and deciduous stands on hills, which a low sun shades."""

    def __init__(self, random):
        self.random, self.relief = random, scene(random, SHAPE)[..., None] / 128 - 1
        self.deciduous = texture(random, SHAPE, 6)[..., None] > 0

    def on(self, number, late=0):
        winter = 0.5 + 0.5 * np.cos(2 * np.pi * (number - late) / 365)
        ground = (1 + (0.2 + 0.3 * winter) * self.relief) * (
            BARE + (1 - self.deciduous * winter) * LEAVES
        )
        return self.random.uniform(0.95, 1.05) * ground + self.random.normal(0, 20, ground.shape)


@pytest.fixture(scope="module")
def forest():
    made, days = Forest(np.random.default_rng(1)), range(0, 720, 30)
    scenes = [made.on(each) for each in days]
    for each in scenes:
        each[planted(made.random, SHAPE, "blobs", 0.15)] = np.nan
    scenes[7][40:80, 10:50] += 900  # Haze that the mask missed.
    made.reference = srpm.fit(scenes, preset="satellite", acquired=[*map(day, days)])
    return made


def test_the_kernel_is_reweighted_ridge_regression(random):
    factors, truth = random.normal(0, 3, (9, 2, 3)), random.normal(size=(3, 150))
    values = factors @ truth + random.standard_t(3, (9, 2, 150))
    values[np.repeat(random.random((9, 1, 150)) < 0.3, 2, 1)], values[..., 0] = np.nan, np.nan
    found = solve_loadings(*(each.astype("f4") for each in (values, factors, np.eye(3))))
    assert np.isnan(found[:3, 0]).all()
    for site in range(1, 150, 7):
        seen = np.isfinite(values[:, 0, site])
        design, target, weights = factors[seen], values[seen, :, site], np.ones(seen.sum())
        for _ in range(ROUNDS):
            inverse = np.linalg.inv(np.einsum("d,dbi,dbj->ij", weights, design, design) + np.eye(3))
            loadings = inverse @ np.einsum("d,dbi,db->i", weights, design, target)
            weights = (FREEDOM + 2) / (FREEDOM + np.square(target - design @ loadings).sum(axis=1))
        np.testing.assert_allclose(found[:3, site], loadings, atol=1e-3)
        assert found[4, site] == pytest.approx(np.trace(inverse), rel=1e-2)


@pytest.mark.parametrize(
    ("number", "late"), [(740, 0), (830, 20), (830, -20), (910, 0), (1010, 15)]
)
def test_the_seasons_are_no_change_even_when_they_come_late(forest, number, late):
    assert forest.reference.compare(forest.on(number, late), acquired=day(number)).verdict == "pass"


def test_a_cut_is_outlined_with_its_direction_and_size(forest):
    values, truth = forest.on(910), np.zeros(SHAPE, bool)
    values[CUT], truth[CUT] = values[CUT] + FELLING, True
    result = forest.reference.compare(values, acquired=day(910))
    assert kappa(confusion(result.change_map > 0.5, truth)) > 0.95
    assert np.median(result.findings.changed.values[:, 0]) == pytest.approx(FELLING[3], rel=0.25)


def test_haze_and_snow_that_the_mask_missed_are_not_judged(forest):
    values = forest.on(910)
    values[CUT] += 1500
    result = forest.reference.compare(values, acquired=day(910))
    assert (result.verdict, np.isnan(result.change_map[CUT]).all()) == ("pass", True)
    snow = forest.on(740) + 5000 * (1 + 0.2 * texture(forest.random, SHAPE, 4))[..., None]
    assert forest.reference.compare(snow, acquired=day(740)).verdict == "unknown"


@pytest.mark.parametrize("share", [0.6, 0.8, 1.0])
def test_most_or_all_of_a_scene_can_change(forest, share):
    values, water = forest.on(910), np.indices(SHAPE)[0] < share * SHAPE[0]
    values[water] = forest.random.normal([400, 450, 300, 200], 10, (water.sum(), 4))
    result = forest.reference.compare(values, acquired=day(910))
    assert np.mean((result.change_map > 0.5) == water) > 0.97
    assert result.throughout == (share == 1)


def test_a_class_of_cover_that_vanishes_is_not_taken_for_a_season(random):
    land, lake = scene(random, SHAPE), planted(random, SHAPE, "ball", 0.1)
    full = [random.normal(np.where(lake, 20, land), 2) for _ in range(10)]
    for reference in full, full[0]:
        found = srpm.fit(reference, preset="satellite").compare(random.normal(land, 2)).change_map
        assert kappa(confusion(found > 0.5, lake)) > 0.95


def test_the_stored_clusters_allow_for_meadows_that_are_mown(random):
    meadow = np.indices(SHAPE)[1] < 24
    land = scene(random, SHAPE) / 8 + np.where(meadow, 200, 120)

    def mown(*plots):
        values = random.normal(land, 1)
        for plot in plots:
            values[12 * plot : 12 * plot + 12, :24] -= 12
        return values

    # The last plots were never mown in the baseline, so only their kind of cover speaks for them.
    reference = srpm.fit(
        [mown(*random.choice(6, 2, replace=False)) for _ in range(24)], preset="satellite"
    )
    blind = replace(
        reference, history=replace(reference.history, reach=0 * reference.history.reach + 1)
    )
    values = mown(7)
    assert reference.compare(values).score < blind.compare(values).score / 1.5


@pytest.mark.parametrize("shift", [0.2 + 0.1j, -0.5 + 0.4j, 1.3 - 0.7j, 4.4 + 2.5j])
def test_a_shift_is_found_to_a_fraction_of_a_pixel_and_is_no_change(random, shift):
    land = ndimage.gaussian_filter(scene(random, (140, 140)), 1)
    moved = ndimage.shift(land, (shift.imag, shift.real))
    before, after = (
        random.normal(each[10:-10, 10:-10], 0.3).astype("f4") for each in (land, moved)
    )
    assert abs(shift_of(after[None, None], before[None, None]) - shift) < 0.06
    reference = srpm.fit(before, preset="satellite")
    assert reference.compare(after).psi == 0
    after[CUT] += 15
    assert reference.compare(after).psi == pytest.approx(0.01, rel=0.2)


@pytest.mark.parametrize("looks", [1, 5])
@pytest.mark.parametrize("share", [0.7, 1.0])
def test_a_flood_over_most_of_a_radar_pair_is_not_mapped_inside_out(random, looks, share):
    power, water = (
        10 ** (scene(random, (160, 160)) / 100 - 2.3),
        np.indices((160, 160))[0] < share * 160,
    )
    before, after = (speckled(random, each, looks) for each in (power, power / 12**water))
    found = srpm.fit(before, preset="radar").compare(after).change_map > 0.5
    assert np.mean(found == water) > 0.97


@pytest.mark.parametrize("scale", [10, 100, 1000])
def test_decibels_in_scaled_integers_are_read_as_decibels(random, scale):
    power = 10 ** (scene(random, (128, 128)) / 100 - 2.5)
    water = planted(random, power.shape, "ball", 0.1)
    before, after = (speckled(random, each, 4) for each in (power, power / 6**water))
    stored = [np.rint(10 * scale * np.log10(each)).astype(np.int32) for each in (before, after)]
    found, exact = (
        srpm.fit(a, preset="radar").compare(b).change_map > 0.5
        for a, b in (stored, (before, after))
    )
    assert kappa(confusion(found, exact)) > 0.98
    assert kappa(confusion(found, water)) > 0.9


def test_two_sensors_are_compared_whatever_their_units(random):
    land, burnt = scene(random, (160, 160)), planted(random, (160, 160), "ball", 0.15)
    before = random.normal(land, 2).clip(0, 255).astype(np.uint8)
    after = (random.normal(land - 30 * burnt, 2) * 80 + 3000).astype(np.uint16)
    found = srpm.fit(before, preset="satellite").compare(after).change_map
    assert kappa(confusion(found > 0.5, burnt)) > 0.95


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("preset", ["satellite", "radar"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 7, 2), (3, 2, 5), (12, 9, 1)])
@pytest.mark.parametrize("dates", [1, 2, 9])
def test_tiny_flat_and_empty_scenes_get_a_verdict(random, preset, shape, dates):
    scenes = [*random.uniform(1, 2, (dates, *shape))]
    if shape == (1, 1, 1):
        scenes = scenes[:1]
    reference = srpm.fit(scenes, preset=preset)
    assert reference.compare(np.full(shape, np.nan)).verdict == "unknown"
    for values in scenes[0], np.zeros(shape), np.ones(shape):
        result = reference.compare(values)
        assert result.verdict == "unknown" or 0 <= result.psi <= 1
