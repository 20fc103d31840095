"""The steps that lay a camera's frame on the reference's sites, in the reference's light."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from srpm.arrays import Array, Bools, Float32
from srpm.errors import AlignmentError
from srpm.filters import dilate
from srpm.kernels.least_squares import normal_equations, solve_symmetric
from srpm.options import Options
from srpm.preprocess.geometry import Geometry
from srpm.preprocess.light import Photometry, learn_photometry
from srpm.preprocess.motion import STILL, Motion, warp
from srpm.preprocess.planes import grey
from srpm.preprocess.registration import Registration, learn_registration

MOST_BLUR = 0.25  # Of a difference: twice what linear interpolation half-way adds.
ALIASING = 1 / 3  # Of a second difference: the most that resampling gets wrong at a sharp edge.
SHARP = 3.0  # Times the median second difference, which is the template's noise.
FULL_SCALES = tuple(2.0**bits - 1 for bits in (8, 10, 12, 14, 16))
SIGNED_SHARE = 0.05  # With more negative values than this, data are no amount of light.


@dataclass(frozen=True)
class Frame:
    planes: Float32  # (channels, depth, rows, columns) on the reference's grid; NaN if invalid.
    motion: Motion = STILL
    light: float = 1.0


@dataclass(frozen=True)
class Preprocessor:
    geometry: Geometry
    ceiling: float = np.inf  # Where the sensor saturates, for all that the baseline shows.
    ignored: Bools | None = None  # Sites, as (depth × rows, columns).
    registration: Registration | None = None
    photometry: Photometry | None = None
    fixed: bool = True  # Whether frames must line up. A part that does not is taken as it comes.
    normalises: bool = True  # If not, the light is only measured.
    steady: bool = False  # Whether the baseline was hardly resampled, and knows nothing of that.

    @cached_property
    def watched_sites(self) -> int:
        ignored = 0 if self.ignored is None else np.count_nonzero(self.ignored)
        return max(int(np.prod(self.geometry.grid) - ignored), 1)

    @cached_property
    def _derivatives(self) -> Float32:
        """The template's first and second differences, of which resampling adds a little."""
        assert self.photometry
        template = self.photometry.template
        bends = [np.diff(template, 2, axis, np.nan, np.nan) for axis in (1, 2)]
        return np.nan_to_num([*bends, *np.gradient(template, axis=(1, 2))]).astype(np.float32)

    @cached_property
    def _edges(self) -> tuple[Array, Float32]:
        """The flat indices of sites at sharp edges, and how far resampling may be off at each."""
        bends = np.abs(self._derivatives[:2]).max(axis=0)
        near = np.concatenate([dilate(each[None], 1) for each in bends]).ravel()
        sharp = np.flatnonzero(near > SHARP * np.median(near))
        return sharp, np.float32(ALIASING) * near[sharp]

    def _undo_resampling(self, planes: Float32, template: Float32) -> None:
        """Take out the blur and shift that a fit on some rows finds, and forgive aliasing."""
        errors = (planes[:, ::8] - template[:, ::8]).ravel()
        design = self._derivatives[:, :, ::8].reshape(4, -1)
        seen = np.isfinite(errors)
        fitted = normal_equations(design, seen.astype(np.float32), np.where(seen, errors, 0))
        amounts = solve_symmetric(*fitted).clip(-MOST_BLUR, MOST_BLUR).astype(np.float32)
        planes -= np.einsum("i,i...", amounts, self._derivatives)
        sharp, slack = self._edges
        values = planes.take(sharp)
        planes.put(sharp, values - (values - template.take(sharp)).clip(-slack, slack))

    def ceiling_of(self, planes: Float32) -> float:
        """A dim baseline does not show all the sensor's bits, and a brighter frame shows more."""
        if self.ceiling >= FULL_SCALES[-1]:
            return self.ceiling
        return _full_scale(float(np.fmax.reduce(planes[:, ::8], axis=None, initial=self.ceiling)))

    def locate(self, planes: Float32) -> Motion:
        motion = self.registration.locate(grey(planes)) if self.registration else STILL
        if motion is None and self.fixed:
            raise AlignmentError("camera moved: the frame cannot be aligned with the reference")
        return motion or STILL

    def prepare(self, planes: Float32, motion: Motion | None = None) -> Frame:
        """From `geometry.to_sites`, which may be overwritten."""
        motion, ceiling = motion or self.locate(planes), self.ceiling_of(planes)
        if motion != STILL:
            planes = _without_rim(warp(_without_rim(planes), motion))
        if self.ignored is not None:
            np.copyto(planes, np.nan, where=self.ignored)
        ratio = 1.0
        if self.photometry:
            light = self.photometry.measure(planes, ceiling=ceiling)
            ratio = light.ratio
            if self.normalises:
                light.undo(planes, self.photometry.template)
            if self.normalises and self.steady and motion.interpolates:
                self._undo_resampling(planes, self.photometry.template)
        return Frame(planes.reshape(-1, *self.geometry.grid), motion, ratio)


def _without_rim(planes: Float32) -> Float32:
    """Many sensors have a dark line at the edge, which does not move with the scene."""
    planes[:, 0] = planes[:, -1] = planes[..., 0] = planes[..., -1] = np.nan
    return planes


def _full_scale(value: float) -> float:
    return next((each for each in FULL_SCALES if value <= each), np.inf)


def _ceiling(frames: Sequence[Array]) -> float:
    """The lowest level at which the sensor may saturate: 12 bits in 16-bit files stop at 4095."""
    highest = max(float(np.fmax.reduce(frame, axis=None, initial=0)) for frame in frames)
    if frames[0].dtype.kind == "u" or highest in FULL_SCALES:
        return _full_scale(highest)
    return np.inf


def ignored_sites(geometry: Geometry, ignore: Bools | None) -> Bools | None:
    if ignore is None:
        return None
    sites: Bools = geometry.to_sites(ignore.astype(np.float32)[..., None])[0] > 0
    return sites


def learn_preprocessor(
    frames: Sequence[Array], geometry: Geometry, options: Options, ignore: Bools | None
) -> Preprocessor:
    """From frames spread over the baseline, with their channels last."""
    steps = Preprocessor(geometry, _ceiling(frames), ignored_sites(geometry, ignore), fixed=False)
    if len(geometry.shape) > 2:
        return replace(steps, fixed=True)
    samples = [steps.prepare(geometry.to_sites(frame)).planes[:, 0] for frame in frames]
    if options.align:
        steps = replace(steps, registration=learn_registration([grey(each) for each in samples]))
    if options.correct_light and np.mean(samples[0] < 0) < SIGNED_SHARE:
        lined_up = [steps.prepare(each) for each in samples]
        photometry = learn_photometry([each.planes[:, 0] for each in lined_up], steps.ceiling)
        steady = len(frames) > 1 and np.mean([each.motion.interpolates for each in lined_up]) < 0.25
        steps = replace(steps, photometry=photometry, steady=bool(steady))
    return replace(steps, fixed=True)
