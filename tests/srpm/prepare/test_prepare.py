import cmath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage

from srpm.prepare.align import learn_aligner
from srpm.prepare.light import learn_light
from srpm.prepare.planes import binned_planes
from srpm.prepare.warp import STILL, Motion, warp
from tests.naive import filters as naive

RANDOM = np.random.default_rng(0)
SCENE = 120 + 150 * ndimage.gaussian_filter(RANDOM.standard_normal((1000, 200)), 2)


def shot(motion=STILL, top=0, seed=0):
    """128 × 128 of the scene, as a camera with that motion sees it."""
    view = warp(np.float32(SCENE[None, top : top + 200]), motion.inverse())[0, 36:-36, 36:-36]
    return np.float32(np.random.default_rng(seed).normal(view, 2))


@pytest.fixture(scope="module")
def aligner():
    return learn_aligner([shot(seed=seed) for seed in range(12)])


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
@pytest.mark.parametrize("soft", [False, True])
def test_warping(soft, turn, across, down):
    plane, shift = np.float32(SCENE[:9, :14]), complex(across + 0.0123, down + 0.0456)
    moved = warp(plane[None], Motion(complex(turn), shift), soft)[0]
    assert_allclose(moved, naive.warp(plane, turn, shift, soft), atol=1e-2)


@given(st.floats(-0.08, 0.08), st.floats(0.95, 1.05), st.floats(-3, 3), st.booleans())
def test_warping_long_rows_under_a_small_turn(angle, scale, across, soft):
    planes = np.float32([SCENE[:5, :150], SCENE[5:10, :150]])
    motion = Motion(cmath.rect(scale, angle), complex(across + 0.0123, 0.0456))
    assert_allclose(warp(planes, motion, soft)[1], naive.warp(planes[1], *motion, soft), atol=1e-2)


@given(st.floats(-0.1, 0.1), st.floats(0.96, 1.04), st.floats(-8, 8), st.floats(-8, 8))
def test_motion_is_found_to_a_fraction_of_a_pixel_in_other_light(
    aligner, angle, scale, across, down
):
    true = Motion(cmath.rect(scale, angle), complex(across, down))
    found = aligner.locate(shot(true, seed=99) * np.float32(0.8) + 10)
    assert abs(found.shift - true.shift) < 0.15
    assert abs(found.turn - true.turn) * 64 < 0.3


def test_a_still_frame_is_not_resampled(aligner):
    assert aligner.locate(shot(seed=99)) == STILL


def test_a_large_defect_does_not_pull_the_alignment(aligner):
    frame = shot(Motion(shift=3.3 - 2j), seed=99)
    frame[:, :50] = shot(top=500)[:, :50]
    assert abs(aligner.locate(frame).shift - (3.3 - 2j)) < 0.2


@pytest.mark.parametrize(
    "frame", [shot(top=500), shot(Motion(shift=25 + 0j)), np.zeros((128, 128), "f4")]
)
def test_another_view_is_not_aligned(aligner, frame):
    assert aligner.locate(frame) is None


def test_parts_at_any_angle():
    rows, columns = np.indices((128, 128)) - 63.5
    part = np.hypot(rows, columns) < 55
    turns = np.exp(1j * np.random.default_rng(1).uniform(0, 7, 17))
    frames = [np.where(part, shot(Motion(turn), seed=seed), 20) for seed, turn in enumerate(turns)]
    aligner = learn_aligner(frames[:14])
    offsets = [
        aligner.locate(frame).turn / turn
        for frame, turn in zip(frames[14:], turns[14:], strict=True)
    ]
    assert_allclose(offsets, offsets[0], atol=0.01)


def test_moving_material_and_plain_noise_get_no_aligner():
    assert learn_aligner([shot(top=45 * step, seed=step) for step in range(16)]) is None
    assert learn_aligner(list(np.float32(RANDOM.normal(100, 3, (16, 128, 128))))) is None
    rows, columns = np.indices((128, 128))
    weave = [30 * np.sin(0.6 * (rows + 45 * step)) * np.sin(0.7 * columns) for step in range(16)]
    fabric = [np.float32(0.3 * shot(top=45 * step, seed=step) + weave[step]) for step in range(16)]
    assert learn_aligner(fabric) is None
    # Most frames of this one lie a whole number of threads on.
    nearly_still = [weave[step in (3, 9)] for step in range(16)]
    fabric = [np.float32(0.3 * shot(top=45 * n, seed=n) + nearly_still[n]) for n in range(16)]
    assert learn_aligner(fabric) is None


@pytest.mark.parametrize("defect_columns", [0, 45])
def test_light_is_undone_and_a_defect_is_not(defect_columns):
    corrector = learn_light([np.stack([shot(seed=seed)] * 3) for seed in range(12)], 255.0)
    clean = np.stack([shot(seed=99)] * 3)
    clean[..., :defect_columns] *= 0.7
    shading = 1 + 0.1 * np.linspace(-1, 1, 128)[:, None]
    frame = np.float32(clean * shading * np.reshape([0.7, 0.8, 0.9], (3, 1, 1)) + 6)
    assert corrector.correct(frame) == pytest.approx(0.85, abs=0.02)
    assert np.abs(frame - clean)[..., defect_columns:].mean() < 0.6
    assert (frame[..., :defect_columns] < 0.9 * corrector.template[..., :defect_columns]).all()


def test_saturated_pixels_stay_as_expected_in_brighter_light():
    frames = [np.minimum(1.6 * shot(seed=seed)[None], 255) for seed in range(13)]
    corrector = learn_light(frames[:12], 255.0)
    frame = np.minimum(1.15 * frames[12], 255)
    corrector.correct(frame)
    assert np.abs(frame - frames[12]).max() < 20
