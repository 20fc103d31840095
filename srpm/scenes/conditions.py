"""What holds for a whole scene, learned from its sample so that tiles agree."""

from dataclasses import dataclass

import numpy as np

from srpm.arrays import Bools, Float32, Float64
from srpm.filters import valid_blur
from srpm.kernels.quantile import median
from srpm.noise.pair import PairNoise, PairPrior, learn_noise
from srpm.noise.robust import deviations, sample_of
from srpm.scenes.normalisation import WIDE
from srpm.scenes.outline import Outline, amplitudes_of, learn_outline, with_appearance
from srpm.scenes.scaling import NoiseScaling, Pair, learn_scaling

LEAST_AMPLITUDE = 0.12  # That white noise has in one band.
# As shares of the scene's level: harmless differences in any band, in all together, and the patchy
# noise from which they count in full.
HARMLESS, SHADING, PATCHY = 0.015, 0.06, 0.003
WHITE = 0.15  # At most this share of white noise is left by a Gaussian of three sites.


@dataclass(frozen=True)
class SceneConditions:
    map: Float64
    scaling: NoiseScaling
    noise: PairNoise
    outline: Outline
    throughout: bool  # Whether no ground looks as expected.

    @property
    def least_step(self) -> float:
        """About the smallest magnitude that is outlined, in the noisiest band."""
        deviations = np.linalg.norm(np.linalg.inv(self.noise.whitening), axis=1)
        return self.outline.threshold * float(deviations.max())


def learn_conditions(
    pair: Pair,
    mapping: Float64,
    unchanged: Bools | None,
    prior: PairPrior,
    usual: Float32,
    shading: float | None,
) -> SceneConditions:
    """With `shading` None, nothing is taken to be harmless beyond the noise."""
    calm, chosen = pair, np.isfinite(pair.expected[0] + pair.observed[0])
    if unchanged is None:  # Only the fine detail is noise.
        calm = pair._replace(
            observed=pair.observed - valid_blur(pair.observed - pair.expected, WIDE)
        )
    else:
        chosen &= unchanged
    scaling = learn_scaling(calm, chosen, prior.floor, usual)
    quiet = scaling.residuals(calm)
    noise = learn_noise(quiet, chosen, prior, by_window=True)
    if shading is not None and chosen.any():
        noise = noise.allowing(_harmless(pair.expected, quiet, chosen, shading))
    amplitudes = amplitudes_of(noise.whitened(quiet))
    typical = float(median(amplitudes[chosen])) if chosen.any() else 0.0
    if unchanged is None:
        amplitudes = amplitudes_of(noise.whitened(scaling.residuals(pair)))
    outline = learn_outline(amplitudes, max(typical, LEAST_AMPLITUDE))
    outline = with_appearance(outline, amplitudes, pair)
    return SceneConditions(mapping, scaling, noise, outline, unchanged is None)


def _harmless(expected: Float32, residuals: Float32, chosen: Bools, shading: float) -> Float64:
    """The covariance of what moisture, growth and thin shadow do here and there.

    That is too rare for one scene to show. It is taken to come with the patchy noise of real
    ground, and a scene whose noise is all its sensor's is spared it.
    """
    level = np.abs(sample_of(expected, chosen)).mean(axis=1, dtype=float)
    size = np.linalg.norm(level) + 1e-30
    fine, broad = (
        np.linalg.norm(deviations(sample_of(each, chosen)))
        for each in (residuals, valid_blur(residuals, 3.0))
    )
    patchy = min(max(broad - WHITE * fine, 0) / (PATCHY * size), 1)
    shade = shading * level
    return np.asarray(
        patchy**2 * ((HARMLESS * size) ** 2 * np.eye(len(level)) + np.outer(shade, shade))
    )
