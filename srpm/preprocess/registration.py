"""Registration: finding the similarity transform that lays a frame on the reference.

Lucas-Kanade tracking of landmarks, coarse to fine, finds small motions. Where that fails, the
starts come from cross-correlation with the template, at every angle if the baseline's parts rotate.
"""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import cv2
import numpy as np
from scipy import fft

from srpm.arrays import Array, Float32
from srpm.filters import halve
from srpm.preprocess.landmarks import agreement, choose_landmarks, refine, visibility
from srpm.preprocess.motion import STILL, Motion, warp
from srpm.preprocess.planes import median_frame

SMALLEST_LEVEL = 24  # Pixels along the shorter side.
NEGLIGIBLE = 0.1  # Of the noise's variance, on the strongest edges. Not worth resampling for.
MATCHED = 0.5  # The agreement at which two frames show the same structure.
# Shares of the usual agreement: tracking has settled; it needs a search; the scene is another.
SETTLED, DOUBTFUL, LOST = 0.9, 0.7, 0.25
SAME_VIEW = 0.95  # The correlation of thumbnails at which the camera has not moved.
FARTHEST = 0.1  # Of the longer side, unless the baseline itself moves farther.
SEARCHED_ANGLES, SEARCH_STARTS = 36, 4


def _pyramid(plane: Float32, levels: int) -> list[Float32]:
    planes = [plane]
    for _ in range(levels - 1):
        planes.append(halve(planes[-1][None])[0])
    return planes


def _spectrum(planes: Float32) -> Array:
    """Of (planes, rows, columns) less their mean, partly whitened so that edges count."""
    seen = np.isfinite(planes)
    mean = planes[seen].sum() / max(seen.sum(), 1)
    taper = np.sqrt(np.outer(np.hanning(planes.shape[1]), np.hanning(planes.shape[2])))
    spectrum = fft.rfft2((np.where(seen, planes - mean, 0) * taper).astype(np.float32))
    return np.asarray(spectrum / (np.abs(spectrum) ** 0.25 + np.float32(1e-20)))


@dataclass(frozen=True)
class Registration:
    """A template's landmarks at each level of a pyramid, finest first."""

    landmarks: list[Float32]
    thumbnail: Float32  # The coarsest level, for the search.
    finest: int = 0  # Finer levels differ too much between good frames to be of use.
    usual_agreement: float = 1.0
    farthest: float = np.inf
    rotates: bool = False  # Whether frames come at any angle.

    def locate(self, plane: Float32) -> Motion | None:
        """The motion of a grey frame, or None if it does not show the reference's scene."""
        motion, match = self.match(plane)
        if match < LOST * self.usual_agreement or abs(motion.shift) > self.farthest:
            # A short baseline takes landmarks on ripples and leaves, which do not last.
            if self._correlation(_pyramid(plane, len(self.landmarks))[-1], STILL) > SAME_VIEW:
                return STILL
            # With most of the frame missing, there is no telling whether the camera moved.
            return STILL if np.isnan(plane).mean() > 0.5 else None
        return motion

    def match(self, plane: Float32) -> tuple[Motion, float]:
        """The best motion found, and its agreement."""
        if self.rotates:
            motion, match = self._search(_pyramid(plane, len(self.landmarks)))
            return self._simplify(motion), match
        # Most frames have hardly moved, and the finest level alone settles those.
        motion, match = self._track(_pyramid(plane, self.finest + 1), STILL, steps=2)
        travel = abs(motion.shift) + abs(motion.rotation - 1) * max(plane.shape) / 2
        if match < SETTLED * self.usual_agreement or travel > 2**self.finest:
            planes = _pyramid(plane, len(self.landmarks))
            motion, match = _better((motion, match), self._track(planes, STILL), -0.05)
            if match < DOUBTFUL * self.usual_agreement:
                motion, match = _better((motion, match), self._search(planes), 0.1)
        return self._simplify(motion), match

    def _track(self, planes: list[Float32], start: Motion, steps: int = 12) -> tuple[Motion, float]:
        """From the coarsest of `planes` down to the finest level of use."""
        rotation, shift = start
        for level in range(len(planes) - 1, self.finest - 1, -1):
            # A coarser level only has to come within reach of the next.
            precision = 0.03 if level == self.finest else 0.1
            rotation, shift = refine(
                planes[level], self.landmarks[level], rotation, shift / 2**level, steps, precision
            )
            shift *= 2**level
        if not 0.7 < abs(rotation) < 1.4:
            return STILL, 0.0
        match = agreement(planes[level], self.landmarks[level], rotation, shift / 2**level)
        return Motion(rotation, shift), match

    @cached_property
    def _rotated_spectra(self) -> tuple[list[complex], Array]:
        angles = SEARCHED_ANGLES if self.rotates else 1
        rotations = [cmath.exp(2j * cmath.pi * step / angles) for step in range(angles)]
        views = [
            warp(self.thumbnail[None], Motion(1 / rotation), cv2.INTER_LINEAR)
            for rotation in rotations
        ]
        return rotations, _spectrum(np.concatenate(views)).conj()

    def _search(self, planes: list[Float32]) -> tuple[Motion, float]:
        (rotations, spectra), (rows, columns) = self._rotated_spectra, planes[-1].shape
        surfaces = fft.irfft2(_spectrum(planes[-1][None]) * spectra, (rows, columns))
        heights, scale = surfaces.max(axis=(1, 2)), 2 ** (len(planes) - 1)
        peaks = np.flatnonzero(heights >= np.maximum(np.roll(heights, 1), np.roll(heights, -1)))
        starts = []
        for angle in peaks[np.argsort(-heights[peaks])][:SEARCH_STARTS]:
            row, column = divmod(int(surfaces[angle].argmax()), columns)
            shift = complex(
                column - columns * (2 * column > columns), row - rows * (2 * row > rows)
            )
            starts.append(
                Motion(*refine(planes[-1], self.landmarks[-1], rotations[angle], shift, 12, 0.1))
            )
        # Edges alone hardly tell a long part from itself end for end.
        best = max(starts, key=partial(self._correlation, planes[-1]), default=STILL)
        return self._track(planes, Motion(best.rotation, best.shift * scale))

    def _correlation(self, thumbnail: Float32, motion: Motion) -> float:
        moved = warp(thumbnail[None], motion, cv2.INTER_LINEAR)[0]
        seen = np.isfinite(moved + self.thumbnail)
        one, other = (
            each - each.sum() / max(each.size, 1) for each in (moved[seen], self.thumbnail[seen])
        )
        return float(one @ other / (np.sqrt((one @ one) * (other @ other)) + 1e-20))

    def _simplify(self, motion: Motion) -> Motion:
        """The plainest motion that the landmarks cannot tell from this one."""
        whole = complex(round(motion.shift.real), round(motion.shift.imag))
        for plainer in (STILL, Motion(shift=whole), Motion(shift=motion.shift)):
            shift = (motion.shift - plainer.shift) / 2**self.finest
            if visibility(self.landmarks[self.finest], motion.rotation - 1, shift) < NEGLIGIBLE:
                return plainer
        return motion


def _better(
    first: tuple[Motion, float], second: tuple[Motion, float], margin: float
) -> tuple[Motion, float]:
    return second if second[1] > first[1] + margin else first


def register_to(planes: Sequence[Float32]) -> Registration:
    """A registration whose template is the mean of grey frames that already line up."""
    levels = max(int(np.log2(min(planes[0].shape) / SMALLEST_LEVEL)) + 1, 1)
    landmarks = []
    for level in zip(*(_pyramid(plane, levels) for plane in planes), strict=True):
        seen = np.isfinite(level)
        count = seen.sum(axis=0, dtype=np.float32)
        with np.errstate(invalid="ignore"):
            template = np.sum(level, axis=0, where=seen) / count
        variance = np.sum((level - template) ** 2, axis=0, where=seen) / np.maximum(count, 1)
        # A floor, since a few frames say little of one pixel's noise.
        floor = np.median(variance) + 1e-4 * np.var(template, where=count > 0) + 1e-20
        landmarks.append(choose_landmarks(template, variance + floor))
    return Registration(landmarks, template, farthest=FARTHEST * max(planes[0].shape))


def learn_registration(planes: Sequence[Float32]) -> Registration | None:
    """From grey frames spread over the baseline. None for moving material or a blank scene."""
    if min(planes[0].shape) < SMALLEST_LEVEL or not np.isfinite(planes[0]).any():
        return None
    if len(planes) == 1:
        return replace(register_to(planes), usual_agreement=SETTLED)
    typical = median_frame([plane[None] for plane in planes])[0]
    anchor = min(planes[::2], key=lambda plane: float(np.nanmean(np.abs(plane - typical))))
    fixed = _learn(planes, anchor, rotates=False)
    if fixed and fixed[1] > SETTLED:
        return fixed[0]
    # Rotation must earn its place: a round part matches at any angle, but its highlights do not.
    free = _learn(planes, anchor, rotates=True)
    best = free if free and (not fixed or SETTLED * free[1] > fixed[1]) else fixed
    return best[0] if best else None


def _learn(
    planes: Sequence[Float32], anchor: Float32, rotates: bool
) -> tuple[Registration, float] | None:
    """At the finest level where most frames match, with their agreement at the coarsest."""
    # Half the frames make the template and half judge it: a frame always matches its own noise.
    makers, judges = planes[::2], planes[1::2]
    first = replace(register_to([anchor]), rotates=rotates)
    coarsest = len(first.landmarks) - 1
    for finest in sorted({max(coarsest - 1, 0), min(1, coarsest)}, reverse=True):
        first = replace(first, finest=finest, usual_agreement=MATCHED / DOUBTFUL)
        lined_up = [warp(plane[None], first.match(plane)[0])[0] for plane in makers]
        first = replace(register_to(lined_up), rotates=rotates)
    rough = replace(first, finest=coarsest)
    quality = float(np.quantile([rough.match(plane)[1] for plane in judges], 0.25))
    for finest in range(max(coarsest, 1)):
        found = replace(first, finest=finest)
        motions, matches = zip(*map(found.match, judges), strict=True)
        if np.quantile(matches, 0.25) >= MATCHED:
            travel = 2 * float(np.quantile([abs(motion.shift) for motion in motions], 0.9))
            usual, farthest = float(np.median(matches)), max(found.farthest, travel)
            return replace(found, usual_agreement=usual, farthest=farthest), quality
    return None
