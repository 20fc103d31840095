"""Both stages against enumeration, on designs of a few pixels."""

import numpy as np
import pytest

import srpm
from srpm.kernels import published_gibbs
from srpm.kernels.random import new_stream
from srpm.mixture import Points
from srpm.published import chain as chain_module
from srpm.published import log_attraction, log_partition_density
from srpm.published.chain import Chain
from srpm.published.stage_one import start_chain
from srpm.published.stage_two import conditional_prior, seed_new_clusters
from tests.naive import partitions
from tests.naive.monte_carlo import AGREES, DISAGREES, discrepancy, with_planted_error
from tests.naive.partitions import Belief, Component, canonical


def standardised(rows):
    """The priors then mean the same to the sampler and to the oracle."""
    return (rows - np.mean(rows, axis=0)) / np.std(rows, axis=0)


LOCATIONS = standardised([[0, 0], [1, 0.2], [0.3, 1], [2, 1.5], [2.4, 0.9]])
VALUES = standardised([[0.1, 0.0], [0.3, 0.4], [-0.4, 0.2], [1.2, 0.9], [0.8, 1.5]])
SECOND = VALUES + np.array([[0.1, 0], [0.9, 1], [0, -0.2], [-0.3, 0], [0.6, -1.4]])
BASE = Component(
    Belief(np.array([0.2, -0.1]), 0.4, 4.5, np.array([[1.5, 0.4], [0.4, 1.0]])),
    np.array([0.6, -0.3]),
    np.array([[1.0, 0.0], [0.0, 1.5]]),
)
PRIORS = {
    "mass": 1.3,
    **{f"location_{name}": value for name, value in BASE.location._asdict().items()},
    "intensity_mean": BASE.mean,
    "intensity_covariance": BASE.covariance,
    "noise_nu": 5.0,
    "noise_variance": 0.3,
    "spare_components": 3,
}


def partitions_of(chain, fixed=0, draws=20_000):
    for _ in range(draws):
        chain.run(2)
        yield canonical(chain.labels.tolist(), fixed)


def stage_one_error(components, oracle_components):
    settings = srpm.Hyperparameters(components=components, **PRIORS)
    chain = start_chain(Points.pack(LOCATIONS, VALUES), settings, seed=0, burn_in=50)
    exact = partitions.published_posterior(
        LOCATIONS, VALUES, [], BASE, sizes=[], mass=1.3, spares=oracle_components, noise=(5, 1.5)
    )
    return discrepancy(partitions_of(chain), exact)


def fitted(**changes):
    return srpm.fit_published(VALUES, coordinates=LOCATIONS, components=3, **PRIORS | changes)


def stage_two_posterior(reference, base=BASE):
    """The oracle takes only Dahl's labels and σ²'s posterior from stage 1."""
    noise = reference.posterior.intensity[2:]
    known = []
    for cluster in range(len(reference)):
        inside, location = reference.labels == cluster, base.location
        for point in LOCATIONS[inside]:
            location = location.after(point)
        precision, weight = np.linalg.inv(base.covariance), noise[0] / noise[1]
        covariance = np.linalg.inv(precision + weight * inside.sum() * np.eye(2))
        mean = covariance @ (precision @ base.mean + weight * VALUES[inside].sum(axis=0))
        known.append(Component(location, mean, covariance))
    sizes = np.bincount(reference.labels)
    return partitions.published_posterior(
        LOCATIONS, SECOND, known, base, sizes=sizes, mass=1.3, spares=3, noise=noise
    )


def stage_two_error(reference):
    points = Points.pack(LOCATIONS, SECOND)
    prior = conditional_prior(reference.posterior, reference.hyperparameters, points)
    chain = Chain(points, prior, 1e-6, new_stream(0))
    seed_new_clusters(chain, len(reference))
    return discrepancy(partitions_of(chain, len(reference)), stage_two_posterior(reference))


def test_stage_one_matches_enumeration():
    assert stage_one_error(components=4, oracle_components=4) < AGREES


def test_with_the_default_truncation_stage_one_matches_equation_3_itself():
    assert stage_one_error(components=96, oracle_components=np.inf) < AGREES


def test_stage_two_matches_enumeration():
    assert stage_two_error(fitted()) < AGREES


def test_a_wrong_sign_is_caught_in_both_stages(monkeypatch):
    reference = fitted()
    planted = with_planted_error(published_gibbs, "* prior.mean[", "* -prior.mean[")
    monkeypatch.setattr(chain_module, "run_sweeps", planted.run_sweeps)
    assert stage_one_error(components=4, oracle_components=4) > DISAGREES
    assert stage_two_error(reference) > DISAGREES


def test_compare_reports_the_exact_posterior_of_both_psi():
    base = BASE._replace(covariance=np.array([[1.5, 0.9], [0.9, 1.0]]))
    reference = fitted(intensity_covariance=base.covariance)
    exact = stage_two_posterior(reference, base)
    labels, weights = np.array(list(exact)), np.array(list(exact.values()))
    result = reference.compare(SECOND, sweeps=100_000)
    changed, new = labels != reference.labels, labels >= len(reference)
    for draws, pixels in ((result.draws, changed), (result.new_draws, new)):
        counts = dict(enumerate(np.bincount(pixels.sum(axis=1), weights)))
        assert discrepancy(np.rint(5 * draws).astype(int), counts) < AGREES
    assert result.change_map == pytest.approx(np.average(changed, 0, weights), abs=0.015)


def test_the_attraction_function_is_a_product_of_predictives():
    prior = srpm.Hyperparameters(**PRIORS).location_prior(2)
    assert np.exp(log_attraction(LOCATIONS, prior)) == pytest.approx(
        BASE.location.evidence(LOCATIONS)
    )


@pytest.mark.parametrize("earlier", [None, np.array([0, 0, 0, 1, 1])], ids=["(3)", "(7)"])
def test_the_partition_density_is_the_urn_times_the_attractions(earlier):
    prior = srpm.Hyperparameters(**PRIORS).location_prior(2)
    sizes, beliefs = [] if earlier is None else [3, 2], [BASE.location] * 8
    for point, label in zip(LOCATIONS, [] if earlier is None else earlier, strict=False):
        beliefs[label] = beliefs[label].after(point)
    ratios = []
    for labels in partitions.labellings(5, len(sizes))[::7]:
        exact = partitions.partition_prior(labels, sizes, 1.3, np.inf)
        for name in set(labels):
            exact *= beliefs[name].evidence(LOCATIONS[np.equal(labels, name)])
        ratios.append(log_partition_density(LOCATIONS, labels, prior, 1.3, earlier) - np.log(exact))
    assert np.ptp(ratios) < 1e-9
