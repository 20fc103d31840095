import cmath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage

from srpm.preprocess.light import learn_photometry
from srpm.preprocess.motion import STILL, Motion, warp
from srpm.preprocess.planes import binned_planes
from srpm.preprocess.registration import learn_registration
from tests.naive import filters as naive

RANDOM = np.random.default_rng(0)
SCENE = 120 + 150 * ndimage.gaussian_filter(RANDOM.standard_normal((1000, 200)), 2)


def shot(motion=STILL, top=0, seed=0):
    """128 × 128 of the scene, as a camera with that motion sees it."""
    view = warp(np.float32(SCENE[None, top : top + 200]), motion.inverse())[0, 36:-36, 36:-36]
    return np.float32(np.random.default_rng(seed).normal(view, 2))


def undo(photometry, frame):
    light = photometry.measure(frame)
    light.undo(frame, photometry.template)
    return light.ratio


@pytest.fixture(scope="module")
def registration():
    return learn_registration([shot(seed=seed) for seed in range(12)])


@given(
    st.integers(1, 19),
    st.integers(1, 35),
    st.integers(1, 4),
    st.sampled_from([1, 2, 4]),
    st.sampled_from(["u1", "u2", ">i2", "f8"]),
)
def test_binning(height, width, channels, binning, dtype):
    pixels = np.random.default_rng(0).integers(0, 250, (height, width, channels)).astype(dtype)
    assert_allclose(binned_planes(pixels, binning), naive.bin_pixels(pixels, binning), rtol=1e-6)


@given(
    st.sampled_from([1, 1.05, 0.9 + 0.1j, 1j, -1.01 + 0.013j]),
    st.floats(-20, 20),
    st.floats(-12, 12),
)
def test_warping(turn, across, down):
    rows, columns = np.indices((40, 50), np.float32)
    points = turn * (columns - 24.5 + 1j * (rows - 19.5)) + complex(across, down)
    moved = warp(
        np.stack([columns - 24.5, rows - 19.5]), Motion(complex(turn), complex(across, down))
    )
    inside = (abs(points.real) < 22) & (abs(points.imag) < 17)
    assert_allclose((moved[0] + 1j * moved[1])[inside], points[inside], atol=0.1)
    assert np.isnan(moved[:, (abs(points.real) > 25.5) | (abs(points.imag) > 20.5)]).all()


@given(st.floats(-0.1, 0.1), st.floats(0.96, 1.04), st.floats(-8, 8), st.floats(-8, 8))
def test_motion_is_found_to_a_fraction_of_a_pixel_in_other_light(
    registration, angle, scale, across, down
):
    true = Motion(cmath.rect(scale, angle), complex(across, down))
    found = registration.locate(shot(true, seed=99) * np.float32(0.8) + 10)
    assert abs(found.shift - true.shift) < 0.15
    assert abs(found.rotation - true.rotation) * 64 < 0.3


def test_a_still_frame_is_not_resampled(registration):
    assert registration.locate(shot(seed=99)) == STILL


def test_a_large_defect_does_not_pull_the_alignment(registration):
    frame = shot(Motion(shift=3.3 - 2j), seed=99)
    frame[:, :50] = shot(top=500)[:, :50]
    assert abs(registration.locate(frame).shift - (3.3 - 2j)) < 0.2


@pytest.mark.parametrize(
    "frame", [shot(top=500), shot(Motion(shift=25 + 0j)), np.zeros((128, 128), "f4")]
)
def test_another_view_is_not_aligned(registration, frame):
    assert registration.locate(frame) is None


def test_parts_at_any_angle():
    rows, columns = np.indices((128, 128)) - 63.5
    part = np.hypot(rows, columns) < 55
    turns = np.exp(1j * np.random.default_rng(1).uniform(0, 7, 17))
    frames = [np.where(part, shot(Motion(turn), seed=seed), 20) for seed, turn in enumerate(turns)]
    registration = learn_registration(frames[:14])
    offsets = [
        registration.locate(frame).rotation / turn
        for frame, turn in zip(frames[14:], turns[14:], strict=True)
    ]
    assert_allclose(offsets, offsets[0], atol=0.01)


def test_moving_material_and_plain_noise_are_not_registered():
    assert learn_registration([shot(top=45 * step, seed=step) for step in range(16)]) is None
    assert learn_registration(list(np.float32(RANDOM.normal(100, 3, (16, 128, 128))))) is None


@pytest.mark.parametrize("defect_columns", [0, 45])
def test_light_is_undone_and_a_defect_is_not(defect_columns):
    photometry = learn_photometry([np.stack([shot(seed=seed)] * 3) for seed in range(12)], 255.0)
    clean = np.stack([shot(seed=99)] * 3)
    clean[..., :defect_columns] *= 0.7
    shading = 1 + 0.1 * np.linspace(-1, 1, 128)[:, None]
    frame = np.float32(clean * shading * np.reshape([0.7, 0.8, 0.9], (3, 1, 1)) + 6)
    assert undo(photometry, frame) == pytest.approx(0.85, abs=0.02)
    assert np.abs(frame - clean)[..., defect_columns:].mean() < 0.6
    assert (frame[..., :defect_columns] < 0.9 * photometry.template[..., :defect_columns]).all()


def test_saturated_pixels_stay_as_expected_in_brighter_light():
    frames = [np.minimum(1.6 * shot(seed=seed)[None], 255) for seed in range(13)]
    photometry = learn_photometry(frames[:12], 255.0)
    frame = np.minimum(1.15 * frames[12], 255)
    undo(photometry, frame)
    assert np.abs(frame - frames[12]).max() < 20


@given(st.floats(-9, 9), st.floats(-9, 9))
def test_a_plain_shift_is_warped_as_any_other_motion(across, down):
    planes = np.random.default_rng(0).random((2, 30, 40), np.float32)
    shifted, rotated = (
        warp(planes, Motion(each, complex(across, down))) for each in (1, 1 + 1e-9j)
    )
    both = np.isfinite(shifted + rotated)
    assert both.mean() > 0.35
    assert_allclose(shifted[both], rotated[both], atol=0.03)
