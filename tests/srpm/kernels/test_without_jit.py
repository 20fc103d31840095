"""Every sampler and model gives the same numbers as plain Python, where indices are checked."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

import srpm


def scene(random, shape):
    return 100 + 150 * ndimage.gaussian_filter(random.normal(size=shape), 1.5)


def camera(random):
    still = scene(random, (40, 70, 3))
    *good, frame = ((still + random.normal(0, 2, still.shape)).astype(np.uint8) for _ in range(6))
    frame[10:20, 30:44] += 30
    result = srpm.fit(good).compare(np.roll(frame, 2, 1))
    return [result.score, result.psi, *result.interval]


def scenes(random):
    ground = scene(random, (40, 40, 2))
    *quiet, later = (ground * gain + random.normal(0, 1, ground.shape) for gain in range(5, 11))
    later[10:20, 10:20] -= 300
    result = srpm.fit(quiet, preset="satellite").compare(later)
    return [result.score, result.psi]


def published(random):
    image = np.kron(random.normal(size=(2, 2)), np.ones((6, 6))) + random.normal(0, 0.1, (12, 12))
    reference = srpm.fit_published(image, sweeps=3, burn_in=3)
    return reference.compare(image[::-1], sweeps=3, burn_in=1).draws.ravel().tolist()


def ising(random):
    return srpm.sample_ising(random.normal(size=(9, 11)), beta=0.5).ravel().tolist()


def autonormal(random):
    return srpm.sample_autonormal(random.random((5, 6)), beta=2.0, kappa=3.0).ravel().tolist()


@pytest.mark.parametrize("study", [camera, scenes, published, ising, autonormal])
def test_plain_python_gives_the_compiled_numbers(study):
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    plain = subprocess.check_output([sys.executable, __file__, study.__name__], env=environment)
    compiled = study(np.random.default_rng(0))
    assert any(compiled)
    # Rounding differs, and may flip a few sites.
    np.testing.assert_allclose(json.loads(plain), compiled, rtol=0.03)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](np.random.default_rng(0))))
