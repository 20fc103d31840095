import json
from dataclasses import asdict

import numpy as np
import pytest

from srpm.cluster_rows import ClusterRow
from srpm.clusters import Clusters, fit_clusters

FLOOR = np.array([0.3, 0.3])


def stripes(frames=4):
    """The left tiles are flat; the right ones hold four levels, in stripes."""
    signal = np.full((frames, 2, 1, 40, 64), 100.0)
    signal[..., 32:] += 40 * (np.arange(32) // 8)
    return np.random.default_rng(0).normal(signal, 2).astype(np.float32)


@pytest.fixture(scope="module")
def clusters():
    return fit_clusters(stripes(), floor=FLOOR, seed=0)


def test_a_tile_weighs_one_frames_sites(clusters):
    assert np.bincount(clusters.tile, clusters.size) == pytest.approx([1024, 1024, 256, 256])


def test_clusters_find_the_stripes_in_the_grids_and_images_units(clusters):
    large = (clusters.tile == 1) & (clusters.size > 50)
    stripe = (clusters.location.mean[large, 1] - 32) // 8
    assert set(stripe) == {0, 1, 2, 3}
    assert clusters.intensity.mean[large, 0] == pytest.approx(100 + 40 * stripe, abs=2)


def test_the_number_of_clusters_follows_the_content():
    flat = np.random.default_rng(0).normal(100, 2, (2, 2, 1, 96, 96)).astype(np.float32)
    levels = np.random.default_rng(1).integers(0, 3, (2, 1, 12, 12)).repeat(8, 2).repeat(8, 3)
    busy = (flat + 60 * levels).astype(np.float32)
    few, many = (len(fit_clusters(each, floor=FLOOR, seed=0)) for each in (flat, busy))
    assert many > 1.4 * few


def test_a_constant_area_keeps_the_floor():
    clusters = fit_clusters(np.full((2, 2, 1, 32, 32), 255, np.float32), floor=FLOOR, seed=0)
    variance = np.average(clusters.intensity.covariance[:, 0, 0], weights=clusters.size)
    assert np.sqrt(variance) == pytest.approx(0.3, rel=0.25)


def test_wanted_tiles_get_the_clusters_of_a_full_fit(clusters):
    wanted = np.zeros((1, 40, 64), bool)
    wanted[0, 35, 3] = True
    some = fit_clusters(stripes(), floor=FLOOR, seed=0, wanted=wanted)
    assert set(some.tile) == {2}
    assert np.array_equal(some.intensity.scale, clusters.intensity.scale[clusters.tile == 2])
    assert not len(fit_clusters(stripes(), floor=FLOOR, seed=0, wanted=wanted & False))


def test_invalid_sites_carry_no_weight():
    samples = stripes()
    samples[:, 0, :, :, :48] = np.nan
    samples[0] = np.nan
    clusters = fit_clusters(samples, floor=FLOOR, seed=0)
    assert np.bincount(clusters.tile, clusters.size) == pytest.approx([0, 512, 0, 128])


def test_rows_and_arrays_lose_nothing(clusters):
    text = json.dumps([asdict(row) for row in clusters.rows()])
    rows = [ClusterRow(**fields) for fields in reversed(json.loads(text))]
    arrays = clusters.to_arrays()
    for copy in (
        Clusters.from_rows(rows, grid=(1, 40, 64), channels=2),
        Clusters.from_arrays(arrays),
    ):
        np.testing.assert_equal(copy.to_arrays(), arrays)


def test_a_later_format_is_refused(clusters):
    with pytest.raises(ValueError, match="format 99"):
        Clusters.from_arrays(clusters.to_arrays() | {"format_version": np.array(99)})
