"""A camera's reference of one picture, for a baseline too short to show how frames vary."""

from dataclasses import dataclass

import numpy as np

from srpm.arrays import Array, Bools, Float32
from srpm.evidence import Evidence
from srpm.filters import box_mean, dilate, halve, resize, valid_mean
from srpm.kernels.residuals import CELL
from srpm.noise.likeness import are_related
from srpm.noise.pair import FEWEST_WINDOWS, PairNoise, PairPrior, learn_noise
from srpm.noise.tolerance import learn_tolerance

# Under the noise that a pair shows, few cells outside a change score over the first: about a tenth
# of the second share.
NEAR_FAILING, MOST_NEAR = 0.7, 0.007
MARGINAL = 2.5  # Up to this many times the limit, what is outlined may be that tail itself.
MOST_SKEW = 1.65  # The cells' 80th percentile over their median. Gaussian noise has 1.4 to 1.5.
# A change stands out if it scores so many times the next peaks, past the first so many.
OUTSTANDING, OWN_PEAKS = 8.0, 8
LEAST_DETAIL, MOST_UNEVEN, SPIKE = 0.4, 1.25, 10.0  # White noise of unit variance has 0.9 and 1.15.
PEAK_REACH = 4  # In cells.
DOUBT = (
    "it differs from the one reference picture in many places, and that cannot tell which "
    "differences are harmless; learn from four or more good pictures"
)


@dataclass(frozen=True)
class Template:
    planes: Float32
    prior: PairPrior

    def difference(self, planes: Float32) -> tuple[Float32, PairNoise]:
        """What registration tolerance leaves of it, and its noise."""
        before, floor = self.planes, self.prior.floor
        chosen = _noisy_sites(before, planes, floor)
        if not are_related(before, planes, chosen, floor):  # Only their fine detail is noise.
            difference = planes - before
            return difference, learn_noise(difference - valid_mean(difference), chosen, self.prior)
        tolerance = learn_tolerance(before, planes, chosen, floor)
        difference = tolerance.difference(before, planes)
        # Forgiven differences are zero, which says nothing of the noise.
        least = tolerance.noise * (tolerance.shift > 1)
        return difference, learn_noise(difference, chosen, self.prior, least)


def is_in_doubt(evidence: Evidence, residuals: Float32, probability: Float32, limit: float) -> bool:
    """Whether a failing frame's differences grade smoothly into its noise, as good parts' do."""
    scores = evidence.scores[0]
    changed = dilate(resize(box_mean(np.nan_to_num(probability), CELL + 1), scores.shape), 1) > 0.1
    rest = scores[~changed & (scores > 0)]
    has_tail = bool(rest.size) and np.mean(rest > NEAR_FAILING) > MOST_NEAR
    if not (has_tail or evidence.score < MARGINAL * limit) or _is_sensor_noise(residuals):
        return False
    middle, high = np.quantile(scores[scores > 0], [0.5, 0.8])
    peaks = np.sort(scores[scores == dilate(scores, PEAK_REACH)])
    others = max(peaks[:-OWN_PEAKS].max(initial=0), limit)
    return bool(high > MOST_SKEW * middle and evidence.score < OUTSTANDING * others)


def _is_sensor_noise(residuals: Float32) -> bool:
    """Whether their finest detail, which a change hardly touches, is white and even all over."""
    squares = np.nan_to_num(np.square(residuals - valid_mean(residuals)).mean(axis=0))
    cells = np.sqrt(halve(halve(halve(np.minimum(squares, np.float32(SPIKE))))))
    middle, high = np.quantile(cells, [0.5, 0.9])
    return bool(middle > LEAST_DETAIL and high < MOST_UNEVEN * middle)


def _noisy_sites(before: Float32, after: Float32, floor: Array) -> Bools:
    """The sites that can show noise. Where a picture is saturated or blank, none could show."""
    valid: Bools = np.isfinite(before[0] + after[0])
    noisy = valid.copy()
    for planes in (before, after):
        steps = np.abs(np.diff(planes, append=planes[..., -1:])) > floor.reshape(-1, 1, 1, 1)
        noisy &= dilate(np.asarray(steps.any(axis=0), np.uint8), 2) > 0
    return noisy if np.count_nonzero(noisy) >= 2 * FEWEST_WINDOWS else valid
