"""Parts that do not line up, on learned descriptors."""

import json

import cv2
import numpy as np
import pytest

import srpm
from benchmarks import ablations
from benchmarks.measures import auc
from benchmarks.planted import moving_material, smooth_noise
from monitor.simulate import Conditions, LineCamera
from srpm.accepting import accept
from srpm.networks import features, weights
from srpm.options import DEFAULT_BACKBONE
from tests.storing import stored

SIDE = 128


def part(random, cracked=False):
    """A key of either finish, at any angle, and the mask of its crack."""
    picture, crack = np.full((SIDE, SIDE), 40, np.float32), np.zeros((SIDE, SIDE), np.float32)
    finish = int(random.choice([150, 210]))
    cv2.circle(picture, (42, 64), 24, finish, -1, cv2.LINE_AA)
    cv2.rectangle(picture, (60, 55), (108, 73), finish, -1)
    cv2.circle(picture, (36, 64), 7, 40, -1, cv2.LINE_AA)
    if cracked:
        cv2.line(
            crack, (int(random.integers(70, 100)), 55), (int(random.integers(70, 100)), 73), 1, 3
        )
    picture = picture * (1 - 0.6 * crack) * (1 + 0.04 * smooth_noise(random, picture.shape, 2))
    motion = cv2.getRotationMatrix2D((64, 64), random.uniform(0, 360), 1)
    motion[:, 2] += random.uniform(-5, 5, 2)
    picture, crack = (
        cv2.warpAffine(each, motion, None, borderMode=cv2.BORDER_REFLECT)
        for each in (picture, crack)
    )
    return np.uint8(random.normal(picture, 2).clip(0, 255)), crack > 0.5


@pytest.fixture(scope="module")
def keys():
    random = np.random.default_rng(0)
    reference = srpm.fit([part(random)[0] for _ in range(60)])
    return reference, [part(random)[0] for _ in range(20)], [part(random, True) for _ in range(20)]


def ranking(reference, good, cracked):
    return auc(
        *(
            [reference.compare(each).score for each in group]
            for group in (good, [c for c, _ in cracked])
        )
    )


def test_parts_that_rotate_and_come_in_variants(keys):
    reference, good, cracked = keys
    assert reference.normal.learned
    assert sum(reference.compare(each).verdict == "pass" for each in good) >= 18
    results = [(reference.compare(picture), crack) for picture, crack in cracked]
    failed = [(result, crack) for result, crack in results if result.verdict == "fail"]
    assert len(failed) >= 16
    assert all(result.psi > 0 for result, _ in failed)
    assert np.median([np.nanmean(result.change_map[crack]) for result, crack in failed]) > 0.7


def test_the_clusters_do_the_detecting(keys):
    reference, *tested = keys
    assert (
        ranking(reference, *tested)
        > ranking(ablations.with_clusters_of_noise(reference), *tested) + 0.15
    )


def test_a_part_that_cannot_be_aligned_is_still_judged(keys):
    other = LineCamera(Conditions(SIDE, SIDE)).shoot().values
    assert keys[0].compare(other).verdict == "fail"


def test_storing_and_threads_change_no_number():
    random = np.random.default_rng(1)
    frames, bad = [part(random)[0] for _ in range(12)], part(random, True)[0]
    one, other = (
        each.compare(bad) for each in (srpm.fit(frames), stored(srpm.fit(frames, threads=3)))
    )
    assert (one.score, one.psi, one.p_value) == (other.score, other.psi, other.p_value)


def test_a_weave_in_motion_is_material_though_it_lines_up():
    frames = moving_material(np.random.default_rng(0), "fabric", 40, SIDE)
    reference = srpm.fit(frames, options=srpm.Options(features="pixels"))
    assert reference.steps.registration is None
    assert reference.normal.pixels.residuals.autoregression is not None


@pytest.fixture
def no_network(monkeypatch):
    def refuse(*_, **__):
        raise OSError("no route")

    weights.find_weights.cache_clear()
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)


def test_without_a_network_the_message_names_the_ways_out(no_network):
    random = np.random.default_rng(0)
    frames = [part(random)[0] for _ in range(12)]
    with pytest.raises(srpm.BackboneError, match=r"in a folder .* `features: pixels`"):
        srpm.fit(frames)
    assert srpm.fit(frames, options=srpm.Options(features="pixels")).compare(frames[0]).score


@pytest.mark.parametrize(
    "conditions", [{}, {"channels": 3, "noise": 1, "shake": 2, "flicker": 0.05}]
)
def test_a_still_camera_needs_no_download(no_network, conditions):
    frames = LineCamera(Conditions(SIDE, SIDE, **conditions)).frames(30)
    assert srpm.fit([image.values for image in frames]).normal.learned is None


def test_weights_are_checked_by_their_hash(monkeypatch, tmp_path):
    known = weights.find_weights(DEFAULT_BACKBONE)
    (tmp_path / "config.json").write_text(json.dumps(known.config))
    (tmp_path / "model.safetensors").write_bytes(known.path.read_bytes()[:-4] + b"1234")
    options = srpm.Options(features="learned", backbone=str(tmp_path))
    frames = [image.values for image in LineCamera(Conditions(64, 64)).frames(5)]
    reference = srpm.fit(frames, options=options)
    (tmp_path / "model.safetensors").write_bytes(known.path.read_bytes())
    weights.find_weights.cache_clear()
    with pytest.raises(srpm.BackboneError, match="other weights"):
        reference.compare(frames[0])
    monkeypatch.setitem(weights.KNOWN_HASHES, DEFAULT_BACKBONE, "0")
    with pytest.raises(srpm.BackboneError, match="known hash"):
        weights.find_weights(DEFAULT_BACKBONE)


# The last 100 channels: their sum at one site and their deviation, from timm and transformers.
@pytest.mark.parametrize(
    ("backbone", "expected"),
    [
        (DEFAULT_BACKBONE, (-27.1723, 4.2121)),
        ("timm/resnet18.a1_in1k", (225.8778, 2.2565)),
        ("facebook/dinov2-small", (-1.2847, 0.2685)),
    ],
)
def test_the_graphs_compute_what_the_networks_authors_do(backbone, expected):
    picture = np.random.default_rng(0).standard_normal((3, 64, 96), np.float32)
    last = features.extract(backbone, picture)[1][-100:]
    assert (last[:, 0, 1, 2].sum(), last.std()) == pytest.approx(expected, rel=2e-3)


def test_an_accepted_mark_passes_on_other_parts_and_cracks_still_fail():
    random = np.random.default_rng(2)

    def disc(mark=None):
        picture = 60 + 25 * smooth_noise(random, (SIDE, SIDE), 3)
        cv2.circle(picture, (64, 64), 50, 180, -1)
        if mark:
            cv2.putText(picture := np.uint8(picture.clip(0, 255)), *mark, 0, 0.5, 60, 1)
        return np.uint8(random.normal(picture, 2).clip(0, 255))

    reference, shown = srpm.fit([disc() for _ in range(60)]), disc(("A1", (40, 60)))
    accepted = accept(
        reference, [shown[..., None]], reference.compare(shown).sites.probability > 0.5
    )
    assert reference.normal.learned and reference.compare(shown).verdict == "fail"
    assert [stored(accepted).compare(disc(("A1", (40, 60)))).verdict for _ in range(5)] == [
        "pass"
    ] * 5
    assert accepted.compare(disc(("/", (85, 90)))).verdict == "fail"


def test_frames_of_every_shape_share_one_copy_of_the_network():
    features._session.cache_clear()
    for size in (64, 96), (128, 32):
        fine, coarse = features.extract(DEFAULT_BACKBONE, np.zeros((3, *size), np.float32))
        assert (fine.shape[2] * 8, coarse.shape[3] * 16) == size
    assert features._session.cache_info().currsize == 1
