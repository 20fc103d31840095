import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from srpm import moves
from srpm.clusters import fit_clusters
from srpm.moves import sample_moves


def scene(grid, channels=3, unit=1.0):
    """Clusters of two in-control frames, a third frame, and log odds that settle every site."""
    frames = (unit * np.random.default_rng(0).normal(100, 3, (3, channels, *grid))).astype(
        np.float32
    )
    clusters = fit_clusters(frames[:2], floor=np.full(channels, 0.3 * unit), seed=0)
    return clusters, frames[2], np.full(grid, -np.inf, np.float32)


def test_with_nothing_open_psi_is_zero_and_with_nothing_valid_unknown():
    clusters, values, odds = scene((1, 40, 50))
    odds[0, :4] = np.nan
    result = sample_moves(clusters, values, odds, seed=0)
    assert result.draws.tolist() == [0] * 4
    np.testing.assert_equal(result.probability, np.where(np.isnan(odds), np.nan, 0))
    assert np.isnan(sample_moves(clusters, values, odds * np.nan, seed=0).draws).all()


@pytest.mark.parametrize(
    ("grid", "channels", "unit"),
    [((1, 70, 90), 3, 1), ((1, 70, 90), 24, 1e-12), ((1, 70, 90), 1, 1e20), ((20, 45, 50), 2, 1)],
)
def test_psi_is_the_changed_share_of_valid_sites(grid, channels, unit):
    clusters, values, odds = scene(grid, channels, unit)
    odds[:, 15:45, 15:45] = -6
    odds[:, 20:40, 20:40] = 6
    values[:, :, 20:40, 20:40] *= 1.5
    odds[:, :10] = np.nan
    result = sample_moves(clusters, values, odds, seed=0)
    assert result.draws.mean() == pytest.approx(np.sum(odds == 6) / np.sum(odds == odds), rel=0.03)
    assert np.array_equal(result.probability > 0.5, odds == 6)
    assert result.inexact_draws == 0


def test_a_new_cluster_carries_weak_evidence_where_it_is_coherent():
    clusters, values, odds = scene((1, 64, 64))
    odds[:, :, :32] = -1.5
    values[:, :, :20, :20] += 60
    chances = sample_moves(clusters, values, odds, seed=0, sweeps=10).probability
    assert chances[0, :20, :20].mean() > 0.95
    assert chances[0, 32:, :32].mean() < 0.15


def test_many_channels_are_sampled_as_their_main_directions_would_be_alone():
    random = np.random.default_rng(0)
    spectra = np.linalg.qr(random.normal(size=(40, 20)))[0]
    sources = random.normal(0, 10, (3, 20, 1, 64, 64))
    sources[2, :, :, :20, :20] += 60
    odds = np.full((1, 64, 64), -np.inf, np.float32)
    odds[:, :, :32] = -1.5
    maps = []
    for frames in (sources, np.einsum("cs,fs...->fc...", spectra, sources)):
        frames = random.normal(frames, 1).astype(np.float32)
        clusters = fit_clusters(frames[:2], floor=np.full(frames.shape[1], 0.3), seed=0)
        assert clusters.priors.intensity.whitening.shape[1] == 20
        maps.append(sample_moves(clusters, frames[2], odds, seed=0, sweeps=20).probability[0])
    for chances in maps:
        assert chances[:20, :20].mean() > 0.95
    assert maps[1][32:, :32].mean() == pytest.approx(maps[0][32:, :32].mean(), abs=0.05)


def test_the_seed_fixes_the_draws_and_sweeps_their_number():
    clusters, values, odds = scene((1, 40, 50))
    odds[:] = 0
    one, again, other = (sample_moves(clusters, values, odds, seed=n, sweeps=9) for n in (1, 1, 2))
    assert len(one.draws) == 9
    assert np.array_equal(one.probability, again.probability)
    assert not np.array_equal(one.draws, other.draws)


def test_draws_past_the_bound_on_work_are_counted(monkeypatch):
    clusters, values, odds = scene((1, 40, 50))
    odds[:] = 0
    monkeypatch.setattr(moves, "HORIZON_LIMIT", 2)
    assert sample_moves(clusters, values, odds, seed=0, sweeps=3).inexact_draws == 3


def test_without_clusters_the_log_odds_decide():
    _, values, odds = scene((1, 40, 50))
    none = fit_clusters(values[None] * np.nan, floor=np.ones(3), seed=0)
    odds[:] = 1
    chances = sample_moves(none, values, odds, seed=0, coupling=0).probability
    assert chances == pytest.approx(1 / (1 + np.exp(-1)))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.tuples(st.integers(1, 10), st.integers(1, 40), st.integers(1, 40)), st.integers(0, 99))
def test_any_frame_gives_probabilities(grid, seed):
    clusters, values, _ = scene(grid, channels=2)
    random = np.random.default_rng(seed)
    odds = random.choice(np.float32([-np.inf, np.nan, -8, 0, 8]), grid)
    wild = random.choice(np.float32([np.nan, np.inf, 3e38, -3e38, 0]), values.shape)
    values = np.where(random.random(values.shape) < 0.1, wild, values)
    result = sample_moves(clusters, values, odds, seed=seed)
    invalid = np.isnan(odds) | (np.isfinite(odds) & ~np.isfinite(values).all(axis=0))
    assert np.array_equal(np.isnan(result.probability), invalid)
    assert not result.probability[odds == -np.inf].any()
    assert ((result.probability >= 0) & (result.probability <= 1))[~invalid].all()
    assert invalid.all() or ((result.draws >= 0) & (result.draws <= 1)).all()


def test_a_frame_of_another_shape_is_refused():
    clusters, values, odds = scene((1, 40, 50))
    with pytest.raises(ValueError, match="3 channels"):
        sample_moves(clusters, values[:2], odds, seed=0)
