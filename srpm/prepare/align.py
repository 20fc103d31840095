"""Finding how a frame sits against the reference."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft

from srpm.arrays import Float32
from srpm.kernels.pyramid import halve
from srpm.prepare.landmarks import agreement, choose_landmarks, refine, visibility
from srpm.prepare.planes import median_frame
from srpm.prepare.warp import STILL, Motion, warp

FEWEST_FRAMES = 4  # To learn how each site varies. With fewer, noise comes from the pair compared.
SMALLEST_LEVEL = 24  # Pixels along the shorter side.
NEGLIGIBLE = 0.1  # Of the noise's variance, on the strongest edges. Not worth resampling for.
LEAST_TURN = 0.1  # Pixels at the edge of the image.
FAR_TURN = 0.3  # Radians. Unless parts often turn this far, a match there is a round part's.
ROUND = 0.01  # A turn shows this much less than a change of scale does.
MATCHED = 0.5  # The agreement at which two frames show the same structure.
FARTHEST = 0.1  # Of the longer side, unless the baseline itself moves farther.
SEARCHED_TURNS = 24


def _pyramid(plane: Float32, levels: int) -> list[Float32]:
    planes = [plane]
    for _ in range(levels - 1):
        planes.append(halve(planes[-1][None, None])[0, 0])
    return planes


def _tapered_spectrum(plane: Float32) -> Float32:
    window = np.outer(np.hanning(plane.shape[0]), np.hanning(plane.shape[1]))
    seen = np.isfinite(plane)
    centred = np.where(seen, plane - plane[seen].sum() / max(seen.sum(), 1), 0)
    spectrum: Float32 = fft.rfft2((centred * window).astype(np.float32))
    return spectrum


@dataclass(frozen=True)
class Aligner:
    """A template's landmarks at each level of a pyramid, finest first."""

    landmarks: list[Float32]
    thumbnail: Float32  # The coarsest level but one, for a search when tracking fails.
    finest: int = 0  # Finer levels differ too much between good frames to be of use.
    usual_agreement: float = MATCHED
    farthest: float = np.inf
    any_turn: bool = True
    rounds: bool = True  # Whether to round a motion off, which spares a steady camera resampling.

    @cached_property
    def _is_round(self) -> bool:
        turned, scaled = (
            visibility(self.landmarks[self.finest], step, 0j) for step in (1j, 1 + 0j)
        )
        return not self.any_turn and turned < ROUND * scaled

    def locate(self, plane: Float32) -> Motion | None:
        """The motion of a grey frame, or None if it does not show the reference's scene."""
        motion, match = self.match(plane)
        if match < 0.25 * self.usual_agreement or abs(motion.shift) > self.farthest:
            # With most of the frame missing, there is no telling whether the camera moved.
            return STILL if np.isnan(plane).mean() > 0.5 else None
        return motion

    def match(self, plane: Float32) -> tuple[Motion, float]:
        """The best motion found, and its agreement."""
        planes = _pyramid(plane, self.finest + 1)
        # Most frames have hardly moved, and the finest level alone settles those.
        motion, match = self._track(planes, STILL, self.finest, steps=2)
        travel = abs(motion.shift) + abs(motion.turn - 1) * max(plane.shape) / 2
        if match < 0.9 * self.usual_agreement or travel > 2**self.finest:
            planes = _pyramid(plane, len(self.landmarks))
            tracked = self._track(planes, STILL, len(planes) - 1)
            if tracked[1] > match - 0.05:
                motion, match = tracked
        if match < 0.7 * self.usual_agreement:
            searched = self._search(planes)
            if searched[1] > match + 0.1:
                motion, match = searched
            elif match < 0.25 * self.usual_agreement:
                motion = STILL
        return self._simplify(motion, max(plane.shape) / 2), match

    def repeats(self, plane: Float32) -> bool:
        """Whether a frame that lines up matches about as well when moved some way off."""
        planes = _pyramid(plane, self.finest + 1)
        starts = [
            reach * cmath.exp(1j * reach) for reach in np.linspace(0.06, 0.2, 24) * min(plane.shape)
        ]
        tracked = [self._track(planes, Motion(shift=start), self.finest) for start in starts]
        far = 0.04 * min(plane.shape)
        return (
            sum(
                match > 0.95 * self.usual_agreement and abs(motion.shift) > far
                for motion, match in tracked
            )
            > 3
        )

    def _track(
        self, planes: list[Float32], start: Motion, coarsest: int, steps: int = 12
    ) -> tuple[Motion, float]:
        turn, shift = start
        for level in range(coarsest, self.finest - 1, -1):
            # A coarser level only has to come within reach of the next.
            precision = 0.03 if level == self.finest else 0.1
            turn, shift = refine(
                planes[level], self.landmarks[level], turn, shift / 2**level, steps, precision
            )
            shift *= 2**level
        if not 0.7 < abs(turn) < 1.4:
            return STILL, 0.0
        level = self.finest
        match = agreement(planes[level], self.landmarks[level], turn, shift / 2**level)
        return Motion(turn, shift), match

    def _search(self, planes: list[Float32]) -> tuple[Motion, float]:
        """Track from the best peaks of the correlation over shifts and, for parts, turns."""
        level = max(len(planes) - 2, 0)
        plane, expected = planes[level], _tapered_spectrum(self.thumbnail).conj()
        rows, columns = plane.shape
        peaks = []
        for step in range(SEARCHED_TURNS if self.any_turn else 1):
            turn = cmath.exp(2j * cmath.pi * step / SEARCHED_TURNS)
            cross = _tapered_spectrum(warp(plane[None], Motion(turn))[0]) * expected
            cross /= np.sqrt(np.abs(cross)) + np.float32(1e-20)
            surface = fft.fftshift(fft.irfft2(cross, plane.shape))
            row, column = divmod(int(surface.argmax()), columns)
            shift = turn * complex(column - columns // 2, row - rows // 2) * 2**level
            peaks.append((-surface.max(), step, Motion(turn, shift)))
        coarsest = max(level, self.finest)
        tracked = [self._track(planes, start, coarsest) for *_, start in sorted(peaks)[:4]]
        return max(tracked, key=lambda found: found[1])

    def _simplify(self, motion: Motion, radius: float) -> Motion:
        """The plainest motion that the landmarks cannot tell from this one."""
        if abs(motion.turn - 1) * radius < LEAST_TURN:
            motion = Motion(shift=motion.shift)
        # A round part matches at any angle, while the highlights on it stay with the lamp.
        if motion.turn != 1 and self._is_round:
            motion = Motion(complex(abs(motion.turn)), motion.shift)
        if not self.rounds:
            return motion
        whole = complex(round(motion.shift.real), round(motion.shift.imag))
        for plainer in (STILL, Motion(shift=whole), Motion(shift=motion.shift)):
            shift = (motion.shift - plainer.shift) / 2**self.finest
            if visibility(self.landmarks[self.finest], motion.turn - 1, shift) < NEGLIGIBLE:
                return plainer
        return motion


def _aligner_for(planes: Sequence[Float32]) -> Aligner:
    """An aligner whose template is the mean of frames that already line up."""
    levels = max(int(np.log2(min(planes[0].shape) / SMALLEST_LEVEL)) + 1, 1)
    landmarks, templates = [], []
    for level in zip(*(_pyramid(plane, levels) for plane in planes), strict=True):
        seen = np.isfinite(level)
        count = seen.sum(axis=0, dtype=np.float32)
        with np.errstate(invalid="ignore"):
            templates.append(np.sum(level, axis=0, where=seen) / count)
        variance = np.sum((level - templates[-1]) ** 2, axis=0, where=seen) / np.maximum(count, 1)
        # A floor, since a few frames say little of one pixel's noise.
        floor = np.median(variance) + 1e-4 * np.var(templates[-1], where=count > 0) + 1e-20
        landmarks.append(choose_landmarks(templates[-1], variance + floor))
    return Aligner(landmarks, templates[max(levels - 2, 0)])


def _matching_aligner(
    template: Sequence[Float32], others: Sequence[Float32]
) -> tuple[Aligner, list[Motion]] | None:
    """At the finest level where most `others` match the template: the aligner and their motions."""
    aligner = _aligner_for(template)
    for finest in range(min(len(aligner.landmarks), 3)):
        aligner = replace(aligner, finest=finest, usual_agreement=1.0)
        motions, matches = zip(*(aligner.match(plane) for plane in others), strict=True)
        reach = np.abs([motion.shift for motion in motions]) / max(others[0].shape)
        if np.quantile(matches, 0.25) >= MATCHED and np.quantile(reach, 0.75) < 2 * FARTHEST:
            return replace(aligner, usual_agreement=float(np.median(matches))), list(motions)
    return None


def learn_aligner(planes: Sequence[Float32]) -> Aligner | None:
    """From grey frames spread over the baseline. None for moving material or a blank scene."""
    side = max(planes[0].shape)
    if min(planes[0].shape) < SMALLEST_LEVEL or not np.isfinite(planes[0]).any():
        return None
    if len(planes) < FEWEST_FRAMES:
        aligner = _aligner_for(planes[:1])
        return replace(aligner, usual_agreement=0.9, farthest=FARTHEST * side)
    # Half the frames make the template and half judge it: a frame always matches its own noise.
    makers, judges = planes[::2], planes[1::2]
    typical = median_frame([plane[None] for plane in planes])[0]
    anchor = min(makers, key=lambda plane: float(np.nanmean(np.abs(plane - typical))))
    first = _aligner_for([anchor])
    first = replace(first, finest=min(1, len(first.landmarks) - 1), usual_agreement=MATCHED / 0.7)
    lined_up = [warp(plane[None], first.match(plane)[0])[0] for plane in makers]
    found = _matching_aligner(lined_up, judges)
    if found is None:
        return None
    aligner, motions = found
    # A weave in motion lines up with itself a thread further on, but its flaws do not.
    # It may travel so near a whole number of threads that only a few frames stray.
    travels = np.mean([abs(motion.shift) > 1 for motion in motions]) > 1 / 8
    if travels and aligner.repeats(warp(judges[0][None], motions[0])[0]):
        return None
    return replace(
        aligner,
        farthest=max(FARTHEST * side, 2 * float(np.quantile([abs(m.shift) for m in motions], 0.9))),
        any_turn=bool(
            np.mean(np.abs(np.angle([motion.turn for motion in motions])) > FAR_TURN) > 0.25
        ),
    )
