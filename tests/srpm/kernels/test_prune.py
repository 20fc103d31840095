import numba
import numpy as np
import pytest
from scipy.special import softmax

import srpm
from srpm.kernels.prune import prepare_bounds, score_candidates
from srpm.potts import Potts
from srpm.published import reference as reference_module
from srpm.published.chain import Chain

IMAGES = Potts().simulate(0)


@numba.njit
def candidates(state):
    kept = np.zeros((len(state.labels), len(state.mixture.mass)), np.bool_)
    prepare_bounds(state.mixture, state.pruner)
    for block in range(len(kept)):
        for row in range(score_candidates(state.points, block, state.mixture, state.pruner)):
            kept[block, int(state.pruner.names[row])] = True
    return kept


def dense_probabilities(state):
    """(blocks, clusters, lanes)."""
    scores = state.mixture.log_peak[:, None].astype(float)
    for points, gaussians in zip(state.points[:2], state.mixture[:2], strict=True):
        extended = np.insert(points.astype(float), 0, 1, axis=1)
        scores = scores - np.square(gaussians.whitening @ extended[:, None]).sum(axis=2) / 2
    return softmax(scores, axis=1)


@pytest.mark.parametrize("omitted_mass", [1e-6, 0.01])
@pytest.mark.parametrize("last_level", [None, -np.inf, 1e9])
def test_the_omitted_mass_is_under_its_bound_at_every_pixel(monkeypatch, omitted_mass, last_level):
    chains = []
    monkeypatch.setattr(
        reference_module, "Chain", lambda *given: chains.append(Chain(*given)) or chains[-1]
    )
    colour = np.dstack([IMAGES.reference, -IMAGES.similar])
    reference = srpm.fit_published(colour, omitted_mass=omitted_mass, burn_in=30, sweeps=5)
    reference.compare(np.dstack([IMAGES.different, -IMAGES.different]), sweeps=5, chains=1)
    state = chains[0].state
    if last_level is not None:
        state.pruner.level[:] = last_level
    kept = candidates(state)
    assert (dense_probabilities(state) * ~kept[..., None]).sum(axis=1).max() < omitted_mass
    assert kept.mean() < 0.4


def test_the_pruned_sampler_follows_the_dense_one():
    dense, pruned = (
        srpm.fit_published(IMAGES.reference, omitted_mass=mass, seed=0).compare(IMAGES.similar)
        for mass in (0.0, 1e-6)
    )
    assert pruned.psi == pytest.approx(dense.psi, abs=0.02)
