"""Pick the autonormal model's κ and β from an image on [0, 1]."""

import numpy as np
from scipy import fft, ndimage

from srpm.arrays import Float64

# The rounding of a 16-bit image.
LEAST_VARIANCE = 2.0**-32 / 12
MEDIAN_ABSOLUTE_NORMAL = 0.67449  # Φ⁻¹(3 / 4)
# Candidates for 2βκ. The sweeps that an exact draw takes grow in proportion to it.
STRENGTHS = np.append(0.0, np.geomspace(0.01, 6.0, 29))


def noise_variance(image: Float64) -> float:
    """Estimate κ from the median size of the finest detail, away from clipped pixels if any is."""
    for candidate in (np.where((image == 0) | (image == 1), np.nan, image), image):
        if len(sizes := _finest_detail(candidate)) > image.size // 100:
            return max(float(np.median(sizes) / MEDIAN_ABSOLUTE_NORMAL) ** 2, LEAST_VARIANCE)
    return LEAST_VARIANCE


def best_beta(image: Float64, kappa: float) -> float:
    """The β that minimises Stein's unbiased estimate of the posterior mean's squared error.

    But for the cut at 0 and 1, that mean divides each cosine coefficient by 1 + 2βκλ, where λ is
    the eigenvalue of the grid's Laplacian.
    """
    if not len(detail := _finest_detail(image)):
        return 0.0
    # Clipped areas hold less noise than κ says, so smoothing gains less there.
    noise = min(kappa, float(np.mean(detail**2)))
    if np.isnan(image).any():
        nearest = ndimage.distance_transform_edt(
            np.isnan(image), return_distances=False, return_indices=True
        )
        image = image[tuple(nearest)]
    power = fft.dctn(image, norm="ortho") ** 2
    angles = np.ix_(*(np.arange(length) * np.pi / length for length in image.shape))
    eigenvalue = sum(2 - 2 * np.cos(angle) for angle in angles)
    kept = (1 / (1 + strength * eigenvalue) for strength in STRENGTHS)
    risks = [np.sum((1 - share) ** 2 * power + 2 * noise * share) for share in kept]
    return float(STRENGTHS[np.argmin(risks)] / (2 * kappa))


def _finest_detail(image: Float64) -> Float64:
    """Sizes of second differences along two axes, scaled to have the variance of white noise."""
    axes = np.flatnonzero(np.array(image.shape) > 2)[-2:]
    for axis in axes:
        image = np.diff(image, 2, axis=axis) / np.sqrt(6)
    return np.abs(image[np.isfinite(image)]) if len(axes) else np.empty(0)
