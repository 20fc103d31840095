"""Pairs of pictures and volumes whose changes are known."""

import io

import numpy as np
import PIL.Image
from scipy import ndimage

NOISES = ("gaussian", "uniform", "heavy", "spikes", "correlated", "shot", "jpeg")
SHAPES = ("box", "ball", "blobs", "sheet")


def texture(random, shape, grain):
    """Smooth random values with a deviation of 1."""
    values = ndimage.gaussian_filter(random.standard_normal(shape, np.float32), grain, mode="wrap")
    return values / values.std()


def scene(random, shape):
    """Fields with sharp borders, slopes and fine texture, between about 40 and 200."""
    fields = np.digitize(texture(random, shape, 6), [-0.7, 0, 0.8]) - 1.5
    return 120 + 22 * fields + 10 * texture(random, shape, 12) + 4 * texture(random, shape, 1)


def photograph(random, clean, noise, level):
    """One look at `clean`, with noise of about this `level`."""
    normal = random.standard_normal(clean.shape, np.float32)
    if noise == "jpeg":
        file = io.BytesIO()
        pixels = (clean + level * normal).round().clip(0, 255).astype(np.uint8)
        PIL.Image.fromarray(pixels).save(file, "JPEG", quality=int(random.integers(60, 96)))
        return np.asarray(PIL.Image.open(file))
    draw = {
        "gaussian": lambda: normal,
        "uniform": lambda: random.uniform(-1.7, 1.7, clean.shape),
        "heavy": lambda: random.standard_t(3, clean.shape) / 1.3,
        "spikes": lambda: normal + 20 * (random.random(clean.shape) < 0.005),
        "correlated": lambda: texture(random, clean.shape, 2),
        "shot": lambda: normal * np.abs(clean) / 120,
    }[noise]
    return (clean + level * draw()).astype(np.float32)


def speckled(random, power, looks):
    return (power * random.gamma(looks, 1 / looks, power.shape)).astype(np.float32)


def planted(random, shape, kind, share):
    """A mask of about this share of the sites."""
    middle = random.uniform(0.4, 0.6, len(shape)) * shape
    offsets = np.abs(np.moveaxis(np.indices(shape), 0, -1) - middle)
    distance = {
        "box": lambda: offsets.max(axis=-1),
        "ball": lambda: np.linalg.norm(offsets, axis=-1),
        "blobs": lambda: texture(random, shape, 5),
        "sheet": lambda: offsets[..., 0],
    }[kind]()
    return distance <= np.quantile(distance, share)
