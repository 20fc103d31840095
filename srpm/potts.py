"""The Potts images of Guha and Qiu's simulation study."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import vq

from srpm.arrays import Array, Float64
from srpm.kernels.potts import sweep_potts

K_MEANS_ROUNDS = 10


class PottsSet(NamedTuple):
    """Three images, each standardised. The first two share `states` and differ in their noise."""

    reference: Float64
    similar: Float64
    different: Float64
    states: Array
    different_states: Array


@dataclass(frozen=True)
class Potts:
    """Hidden states start as k-means cells, then take Gibbs sweeps of an 8-neighbour model.

    Each agreeing neighbour adds `weight` to a state's log probability. Each state has a standard
    normal mean, and those means explain `r_squared` of an image's variance. A different image
    moves every centre by up to `shift` pixels on each axis, gives the share `reassigned` of pixels
    to their nearest centre, and sweeps again.
    """

    side: int = 100
    states: int = 46
    weight: float = 1.2
    sweeps: int = 10
    r_squared: float = 0.99
    shift: float = 25.0
    reassigned: float = 0.9

    def simulate(self, seed: int) -> PottsSet:
        random = np.random.default_rng(seed)
        pixels = np.indices((self.side, self.side), float).reshape(2, -1).T.copy()
        centres = self._k_means(pixels, random)
        states = self._relax(vq(pixels, centres)[0], random)
        moved = centres + random.uniform(-self.shift, self.shift, centres.shape)
        reassign = random.random(len(pixels)) < self.reassigned
        others = self._relax(np.where(reassign, vq(pixels, moved)[0], states.ravel()), random)
        means = random.standard_normal(self.states)
        reference, similar, different = (
            self._observe(means[hidden], random) for hidden in (states, states, others)
        )
        return PottsSet(reference, similar, different, states, others)

    def _k_means(self, pixels: Float64, random: np.random.Generator) -> Float64:
        centres = random.choice(pixels, self.states, replace=False)
        for _ in range(K_MEANS_ROUNDS):
            nearest, _ = vq(pixels, centres)
            counts = np.bincount(nearest, minlength=self.states)
            for axis in range(2):
                totals = np.bincount(nearest, pixels[:, axis], self.states)
                np.divide(totals, counts, out=centres[:, axis], where=counts > 0)
        return centres

    def _relax(self, start: Array, random: np.random.Generator) -> Array:
        states = start.astype(np.int64).reshape(self.side, self.side)
        for _ in range(self.sweeps):
            sweep_potts(states, self.states, float(self.weight), random.random(states.shape))
        return states

    def _observe(self, signal: Float64, random: np.random.Generator) -> Float64:
        noise = signal.std() * np.sqrt(1 / self.r_squared - 1)
        image = signal + noise * random.standard_normal(signal.shape)
        return np.asarray((image - image.mean()) / image.std(), float)
