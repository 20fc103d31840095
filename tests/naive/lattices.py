"""The Ising model by enumeration, and the autonormal posterior by quadrature."""

import itertools

import numpy as np


def roughness(image):
    """Σ (x_i − x_j)² over nearest neighbours, leaving out NaN."""
    return sum(np.nansum(np.diff(image, axis=axis) ** 2) for axis in range(image.ndim))


def ising_weights(field, beta):
    def weight(state):
        image = np.reshape(state, field.shape)
        return np.exp(np.sum(field * image) - beta * roughness(image))

    return {state: weight(state) for state in itertools.product((0, 1), repeat=field.size)}


def autonormal_weights(observed, beta, kappa, bins, steps):
    """Each cell's mass, by the midpoint rule, when every pixel's range is cut into `bins`."""
    nodes = np.ix_(*[(np.arange(bins * steps) + 0.5) / (bins * steps)] * observed.size)
    pixels = dict(zip(np.ndindex(observed.shape), nodes, strict=True))
    energy = sum((observed[at] - value) ** 2 / (2 * kappa) for at, value in pixels.items())
    for one, other in itertools.combinations(pixels, 2):
        if np.abs(np.subtract(one, other)).sum() == 1:
            energy = energy + beta * (pixels[one] - pixels[other]) ** 2
    density = np.exp(energy.min() - energy).reshape((bins, steps) * observed.size)
    return dict(np.ndenumerate(density.sum(axis=tuple(range(1, density.ndim, 2)))))
