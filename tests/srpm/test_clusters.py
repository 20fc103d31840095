import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from srpm.clusters.partition import Partition
from srpm.clusters.predictive import Layers, locations

GRID = (1, 12, 20)
LEFT = locations(GRID)[1] < 10


def descriptors(random, variant):
    """The left half comes in two variants, and the right half is always the same."""
    centres = np.where(LEFT, np.reshape([(1, 0), (0, 1)][variant], (2, 1)), -1)
    return np.float32(random.normal(centres, np.where(LEFT, 0.05, 0.1)))


@pytest.fixture(scope="module")
def partition():
    random = np.random.default_rng(0)
    frames = [np.vstack([locations(GRID), descriptors(random, index % 2)]) for index in range(20)]
    folds = np.arange(20).repeat(LEFT.size) % 2  # One for each variant.
    return Partition(GRID, np.hstack(frames), folds, 8, random, standardised=False)


def test_known_variants_are_no_surprise_but_a_blend_or_a_misplaced_one_is(partition):
    clusters, random = partition.clusters(), np.random.default_rng(1)
    first, second = (descriptors(random, variant) for variant in (0, 1))
    usual = max(clusters.surprise(each).max() for each in (first, second))
    assert usual < 25
    assert clusters.surprise((first + second) / 2).ravel()[LEFT].min() > 2 * usual
    assert clusters.surprise(first[:, ::-1].copy())[..., -1].min() > usual


def test_a_held_out_fold_is_not_in_the_posteriors(partition):
    second = descriptors(np.random.default_rng(1), 1)
    assert partition.clusters(without=0).surprise(second).max() < 25
    assert partition.clusters(without=1).surprise(second).ravel()[LEFT].min() > 100


def test_the_rows_give_the_surprise(partition):
    clusters = partition.clusters()
    rows, values = list(Layers([clusters]).rows()), descriptors(np.random.default_rng(2), 0)
    assert sum(row.size for row in rows) == pytest.approx(LEFT.size)

    def log_density(mean, scale, nu, points):
        return stats.multivariate_normal(mean, np.divide(scale, nu)).logpdf(points.T)

    near = [
        np.log(row.size)
        + log_density(row.location_mean, row.location_scale, row.location_nu, locations(GRID))
        for row in rows
    ]
    like = [
        log_density(row.intensity_mean, row.intensity_scale, row.intensity_nu, values)
        for row in rows
    ]
    expected = -2 * (np.add(near, like).max(axis=0) - np.max(near, axis=0))
    found = clusters.surprise(values).ravel()
    offsets = (found - expected)[found > 0]
    assert np.mean(np.abs(offsets - np.median(offsets)) < 0.01) > 0.95
    assert_allclose(
        np.median(offsets),
        2
        * max(
            stats.multivariate_normal(cov=np.divide(r.intensity_scale, r.intensity_nu)).logpdf(
                [0, 0]
            )
            for r in rows
        ),
        atol=0.01,
    )
