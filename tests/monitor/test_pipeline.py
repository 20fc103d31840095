import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

import srpm
from monitor.errors import FrameRejectedError, UserError
from monitor.images import Image, write_image
from monitor.pipeline import Baseline, analyse, learn
from monitor.settings import AnalysisSettings
from monitor.simulate import Conditions, Defect, LineCamera

REGIONS = {"hub": (40, 40, 48, 48), "corner": (0, 0, 30, 30)}
CHIP = Defect(top=50, left=60, height=12, width=16, contrast=-6)


@pytest.fixture(scope="module")
def line():
    camera = LineCamera(Conditions(128, 128, channels=3), seed=2)
    frames = camera.frames(40)
    return camera, frames, learn(frames, AnalysisSettings(regions=REGIONS))


def test_the_library_gives_the_same_numbers(line):
    camera, frames, baseline = line
    image = camera.shoot(CHIP)
    result = srpm.fit([frame.values for frame in frames]).compare(image.values)
    analysis = analyse(baseline, image)
    assert (analysis.psi, analysis.score) == (result.psi, result.score)


def test_changed_regions_are_boxed_in_the_frames_own_pixels(line):
    camera, _, baseline = line
    moved = np.roll(camera.shoot(CHIP).values, (4, -6), (0, 1))
    region = analyse(baseline, Image(moved)).changed_regions[0]
    assert region.box == pytest.approx((54, 54, 16, 12), abs=3)
    assert region.area == pytest.approx(12 * 16, rel=0.3)
    assert region.strength > 3


def test_named_regions_have_their_own_readings(line):
    camera, _, baseline = line
    readings = analyse(baseline, camera.shoot(CHIP)).observation.regions
    assert readings["hub"].psi == pytest.approx(12 * 16 / 48**2, rel=0.3)
    assert readings["hub"].score > 3
    assert readings["corner"].psi == 0
    assert readings["corner"].score < 1.5
    assert [spot.regions for spot in analyse(baseline, camera.shoot(CHIP)).observation.spots] == [
        ("hub",)
    ]


def test_the_light_is_recorded(line):
    camera, _, baseline = line
    analysis = analyse(baseline, camera.shoot(gain=0.75))
    assert analysis.observation.light == pytest.approx(0.75, abs=0.01)
    assert analysis.psi < 0.002


def test_what_cannot_be_judged_is_unknown(line):
    camera, _, baseline = line
    values = camera.shoot().values
    moved = analyse(baseline, Image(np.roll(values, 40, 1)))
    assert (moved.status, moved.psi, moved.observation.fault) == ("unknown", None, "camera_moved")
    valid = np.zeros((128, 128), bool)
    valid[:8] = True
    hidden = analyse(baseline, Image(values, valid))
    assert (hidden.status, hidden.psi, hidden.observation.fault) == ("unknown", None, None)


def test_another_size_is_rejected_with_both_sizes(line):
    with pytest.raises(FrameRejectedError, match=r"100 × 90 .* 128 × 128") as caught:
        analyse(line[2], Image(np.zeros((90, 100, 3), np.uint8)))
    assert caught.value.kind == "wrong_shape"


def test_a_grey_frame_saved_as_colour_gives_the_same_numbers():
    camera = LineCamera(Conditions(64, 64))
    baseline, grey = learn(camera.frames(12), AnalysisSettings()), camera.shoot()
    colour = np.repeat(grey.values, 3, axis=-1)
    assert analyse(baseline, Image(colour)).score == analyse(baseline, grey).score
    colour[5, 5, 0] += 1
    with pytest.raises(FrameRejectedError):
        analyse(baseline, Image(colour))


def test_vitals_tell_repeats_and_blur(line):
    camera, _, baseline = line
    values = camera.shoot().values
    touched = values.copy()
    touched[77, 5, 1] += 1
    blurred = ndimage.gaussian_filter(values, (2, 2, 0))
    first, again, other, soft = (
        analyse(baseline, Image(each)).observation.vitals
        for each in (values, values.copy(), touched, blurred)
    )
    assert first.fingerprint == again.fingerprint != other.fingerprint
    assert first.brightness == pytest.approx(values.mean(), rel=0.05)
    assert soft.sharpness < 0.7 * first.sharpness


@pytest.mark.parametrize(
    "settings", [{}, {"preset": "published", "sweeps": 20}, {"features": "learned"}]
)
def test_a_stored_baseline_gives_the_same_numbers(settings):
    camera = LineCamera(Conditions(96, 96), seed=1)
    baseline = learn(camera.frames(20), AnalysisSettings(**settings))
    good, bad = camera.shoot(), camera.shoot(Defect(20, 20, 40, 40, -12))
    expected = analyse(baseline, bad)
    assert expected.psi > analyse(baseline, good).psi + 0.05
    assert expected.change_map()[20:60, 20:60].mean() > 0.5
    for copy in (Baseline.from_bytes(baseline.to_bytes()), pickle.loads(pickle.dumps(baseline))):
        found = pickle.loads(pickle.dumps(analyse(copy, bad)))
        assert (found.psi, found.score) == (expected.psi, expected.score)
        assert np.array_equal(found.change_map(), expected.change_map(), equal_nan=True)
        assert list(copy.cluster_rows()) == list(baseline.cluster_rows())


def test_a_damaged_baseline_is_refused(line):
    with pytest.raises(UserError, match="damaged"):
        Baseline.from_bytes(line[2].to_bytes()[:-500])


def test_unfit_baseline_frames_are_named(line):
    frames = list(line[1])
    frames[0] = Image(np.zeros((64, 64, 3), np.uint8))
    frames[5] = Image(np.zeros((128, 128, 3), np.uint8))
    frames[10:15] = [frames[10]] * 5
    frames[20] = frames[21]
    left_out = learn(frames, AnalysisSettings()).left_out
    assert sorted(left_out) == [0, 5, 11, 12, 13, 14, 21]
    assert "64 × 64" in left_out[0]
    assert "blank" in left_out[5]
    assert "repeats" in left_out[11]


@pytest.mark.parametrize("name", ["mask.png", "mask.jpg"])
def test_an_ignore_mask_hides_a_change(line, tmp_path, name):
    camera, frames, _ = line
    mask = np.zeros((128, 128), np.uint8)
    mask[44:68, 54:82] = 255
    write_image(tmp_path / name, mask)
    baseline = learn(frames, AnalysisSettings(ignore_mask=tmp_path / name))
    assert analyse(baseline, camera.shoot(CHIP)).score < 1.5
    assert analyse(baseline, camera.shoot(Defect(90, 30, 12, 12, -6))).score > 3


def test_settings_that_do_not_fit_the_frames_are_named(line, tmp_path):
    write_image(tmp_path / "small.png", np.zeros((10, 10), np.uint8))
    for settings, named in (
        ({"regions": {"edge": (120, 0, 20, 20)}}, "edge"),
        ({"ignore_mask": tmp_path / "small.png"}, "10 × 10"),
        ({"features": "learned", "preset": "radar"}, "radar"),
    ):
        with pytest.raises(UserError, match=named):
            learn(line[1], AnalysisSettings(**settings))


def test_after_warming_up_a_defect_needs_no_further_kernel(line, tmp_path):
    camera, _, baseline = line
    (tmp_path / "baseline").write_bytes(baseline.to_bytes())
    np.save(tmp_path / "frame", camera.shoot(Defect(40, 40, 20, 20, -8)).values)
    script = """
from pathlib import Path
import numpy as np
from numba.core import event
from monitor.images import Image
from monitor.pipeline import Baseline, analyse, missed_share

baseline = Baseline.from_bytes(Path("baseline").read_bytes())
missed_share(baseline)
with event.install_recorder("numba:compiler_lock") as loads:
    analysis = analyse(baseline, Image(np.load("frame.npy")))
    analysis.change_map()
print(analysis.psi > 0, len(loads.buffer))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == ["True", "0"]
