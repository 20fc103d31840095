"""Learning a camera's reference from in-control frames."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from srpm.arrays import Array, Bools, Float32, Float64
from srpm.calibration import Peaks, calibrate, peaks_of
from srpm.descriptors.choice import Kind, kind_of
from srpm.descriptors.description import Description, describe
from srpm.descriptors.learned import LearnedDescriptor, learn_descriptor
from srpm.descriptors.pixels import PixelDescriptor
from srpm.errors import AlignmentError, BaselineError
from srpm.evidence import Model
from srpm.lazy import Cached, Mapped, map_in_order, spread
from srpm.noise.baseline import FOLDS, SAMPLED_FRAMES, Passes, fit_models, pixel_descriptors
from srpm.noise.drift import NOTABLE_DRIFT, coarse_view, drift_of, margin_of
from srpm.noise.pair import PairPrior
from srpm.noise.template import Template
from srpm.options import Options
from srpm.preprocess.bayer import mosaic_of
from srpm.preprocess.geometry import Geometry
from srpm.preprocess.motion import STILL, Motion
from srpm.preprocess.planes import median_frame, quantisation
from srpm.preprocess.preprocessor import Frame, Preprocessor, learn_preprocessor
from srpm.reference import Reference
from srpm.verdict import FAR_OUT, GROSS, MOST_OUTLIERS, GoodScores, fence_of, outliers

FEWEST_FRAMES = 4  # To learn how frames vary. With fewer, noise comes from the pair compared.
PASSES = 5
NETWORK_SITES = 448  # Parts are binned down to no fewer sites along a side.
MOST_BYTES = 12e9
CACHED_BYTES = 128 << 20  # Of prepared frames, and as many of their descriptions.


@dataclass(frozen=True)
class HeldOut:
    """A baseline frame, as seen by a model that did not learn from its fold."""

    index: int
    fold: int
    score: float
    light: float
    places: Float32 | None  # Of a fixed scene that does not drift.


class _Fit(NamedTuple):
    model: Model
    held_out: list[HeldOut]  # Of every frame that is kept.
    scores: Float64  # Of the same, with nothing discounted.
    drift: float


class Fitting:
    """A reference, and its frames' held-out scores.

    `frames` have their channels last. `left_out` gives the reason for each frame not used.
    """

    def __init__(
        self,
        frames: Sequence[Array],
        seed: int,
        options: Options,
        ignore: Bools | None = None,
        threads: int = 1,
        progress: Callable[[float], None] = lambda share: None,
    ) -> None:
        if not len(frames):
            raise BaselineError("a reference needs at least one image")
        self._frames, self._shape = frames, frames[0].shape
        self._seed, self._options, self._threads = seed, options, threads
        ticks = count(1)
        self._tick: Callable[[], None] = lambda: progress(
            min(next(ticks) / (PASSES * len(frames)), 1.0)
        )
        size, mosaic = self._shape[:-1], mosaic_of(frames[0])
        geometry = Geometry(size, options.binning_for(size), mosaic)
        _check_size(geometry, self._shape[-1], len(frames))
        self._floor = quantisation(frames[0]).repeat(1 if mosaic is None else 3) / geometry.binning
        self._steps, self._kind = self._survey(geometry, ignore)
        if self._kind == "parts" and self._uses_network("parts") and not options.binning:
            # What the network does not see need not be registered.
            coarser = 1 << max(int(np.log2(np.prod(size) ** 0.5 / NETWORK_SITES)), 0)
            if coarser > geometry.binning:
                geometry = replace(geometry, binning=min(coarser, 8))
                self._steps, self._kind = self._survey(geometry, ignore, "parts")
        self._motions = list(map_in_order(self._locate, range(len(frames)), threads))
        self.left_out = {
            index: "it cannot be aligned with the other frames"
            for index, motion in enumerate(self._motions)
            if motion is None
        }
        if not self._kept:
            raise BaselineError("no frame lines up with the others")
        self._lights: dict[int, float] = {}
        # A network's features are kept in place of the frames, which it needs only once.
        room = CACHED_BYTES if self._uses_pixels else 0
        self._prepared = Cached(self._prepare, len(frames), lambda frame: frame.planes.nbytes, room)
        self.typical = median_frame([self._prepared[at].planes for at in spread(self._kept, 6)])
        self.held_out: list[HeldOut] = []
        if len(self._kept) >= FEWEST_FRAMES:
            model, self.held_out, _, drift = self._learn()
            scores = np.array([each.score for each in self.held_out])
            good = GoodScores(
                np.sort(scores[~outliers(scores, FAR_OUT)]), margin_of(drift, len(scores))
            )
            self.reference = Reference(self._steps, self._shape[-1], model, good)
        else:
            template = Template(
                self.typical, PairPrior(geometry.grid, self._floor, options.band + 1)
            )
            self.reference = Reference(self._steps, self._shape[-1], template)

    @property
    def _kept(self) -> list[int]:
        return [index for index in range(len(self._frames)) if index not in self.left_out]

    @property
    def _uses_pixels(self) -> bool:
        return self._kind == "material" or not self._uses_network(self._kind)

    def _uses_network(self, kind: Kind) -> bool:
        options, (*size, channels) = self._options, self._shape
        if options.features == "learned" and len(size) > 2:
            raise BaselineError("learned features take pictures, not volumes")
        wanted = kind != "scene" and channels in (1, 3)
        return options.features == "learned" or (options.features == "auto" and wanted)

    def _frame(self, index: int) -> Array:
        frame = self._frames[index]
        if frame.shape != self._shape:
            raise BaselineError(
                f"image {index} has shape {frame.shape} and the first {self._shape}"
            )
        return frame

    def _survey(
        self, geometry: Geometry, ignore: Bools | None, known: Kind | None = None
    ) -> tuple[Preprocessor, Kind]:
        """How frames are to be prepared, and what they show."""
        options, total = self._options, len(self._frames)
        if total < FEWEST_FRAMES:
            return learn_preprocessor([self._frame(0)], geometry, options, ignore), "scene"
        chosen = spread(range(total), SAMPLED_FRAMES)
        steps = learn_preprocessor(Mapped(self._frame, chosen), geometry, options, ignore)

        def planes_of(index: int) -> Array:
            planes = geometry.to_sites(self._frame(index))
            return steps.prepare(planes, replace(steps, fixed=False).locate(planes)).planes

        beside = [index + 1 if index + 1 < total else index - 1 for index in chosen]
        kind: Kind = known or "scene"
        if options.texture and not known:
            kind = kind_of(Mapped(planes_of, chosen), Mapped(planes_of, beside), self._floor)
        # A network minds no shift, and a weave lines up with itself while its flaws do not.
        rotates = steps.registration and steps.registration.rotates
        if steps.registration and (
            kind == "material" or (self._uses_network(kind) and kind == "parts" and not rotates)
        ):
            unaligned = replace(options, align=False)
            steps = learn_preprocessor(Mapped(self._frame, chosen), geometry, unaligned, ignore)
        return replace(
            steps, fixed=kind == "scene", normalises=kind == "scene" or not self._uses_network(kind)
        ), kind

    def _locate(self, index: int) -> Motion | None:
        self._tick()
        if self._steps.registration:
            with suppress(AlignmentError):
                return self._steps.locate(self._steps.geometry.to_sites(self._frame(index)))
            # One picture may be too plain to match even itself.
            return None if len(self._frames) >= FEWEST_FRAMES else STILL
        return STILL

    def _prepare(self, index: int) -> Frame:
        planes = self._steps.geometry.to_sites(self._frame(index))
        frame = self._steps.prepare(planes, self._motions[index])
        self._lights[index] = frame.light
        return frame

    def _learn(self) -> _Fit:
        learned = None
        if self._uses_network(self._kind):
            sample = Mapped(self._prepared.__getitem__, spread(self._kept, 2 * SAMPLED_FRAMES))
            learned = learn_descriptor(
                self._options.backbone, sample, self._steps.ceiling, self._threads
            )
        described = Cached(
            lambda index: describe(self._prepared[index], None, learned),
            len(self._frames),
            lambda description: description.nbytes,
            CACHED_BYTES,
        )
        fit = partial(self._fit, learned, described, with_pixels=self._uses_pixels)
        first = fit(self._kept)
        if learned and first.model.pixels and not first.model.scale.is_plain(slice(-1)):
            fit = partial(fit, with_pixels=False)  # Their tail would hide what the network finds.
            first = fit(self._kept)
        scores = first.scores
        if not (self._options.clean and outliers(scores, FAR_OUT).any()):
            return first
        # Bad frames vouch for one another, so all are scored again without the worst.
        trimmed = np.compress(scores <= np.quantile(scores, 1 - MOST_OUTLIERS), self._kept).tolist()
        if len(trimmed) >= FEWEST_FRAMES:
            scores = fit(trimmed).scores
        if self._kind == "scene" and np.mean(scores > fence_of(scores, GROSS)) > MOST_OUTLIERS:
            return first  # It is a state of the scene, which widens its own place.
        gross = np.compress(outliers(scores, GROSS), self._kept).tolist()
        self.left_out |= dict.fromkeys(gross, "it differs grossly from the other frames")
        return fit(self._kept) if gross else first

    def _fit(
        self,
        learned: LearnedDescriptor | None,
        described: Sequence[Description],
        used: list[int],
        with_pixels: bool,
    ) -> _Fit:
        # A scene's neighbouring frames are alike, so they are held out together. Parts come in
        # batches, and holding out a whole batch would make a known variant look like a defect.
        kept, is_scene = self._kept, self._kind == "scene"
        folds = {
            index: rank * FOLDS // len(kept) if is_scene else rank % FOLDS
            for rank, index in enumerate(kept)
        }
        passes = Passes({index: folds[index] for index in used}, self._threads, self._tick)
        pixels: dict[int | None, PixelDescriptor] = {}
        if with_pixels:
            signed = self._options.band + 1
            pixels = pixel_descriptors(self._prepared, passes, self._floor, signed, self._kind)

        def without(fold: int | None, index: int) -> Description:
            own = pixels.get(fold, pixels.get(None))
            found = describe(self._prepared[index], own, None) if own else described[index]
            if own and learned:
                return replace(found, learned_layers=described[index].learned_layers)
            return found

        descriptions = Cached(
            lambda index: without(folds[index], index),
            len(self._frames),
            lambda description: description.nbytes,
            CACHED_BYTES,
        )
        models = fit_models(pixels, learned, descriptions, passes, self._seed)

        def measure(index: int) -> tuple[Peaks, Float32 | None, Float32 | None]:
            description = descriptions[index]
            held = models.get(folds[index], models[None]).distances(description)
            own = None if learned else models[None].distances(without(None, index))
            view = coarse_view(self._prepared[index].planes) if is_scene else None
            return peaks_of(held, own), view, description.places

        seen = (each for _, each in replace(passes, folds=folds).over(measure))
        peaks, views, places = zip(*seen, strict=True)
        drift = drift_of(np.array(views), np.array([*folds.values()])) if is_scene else 0.0
        scale, raw, scores = calibrate(
            peaks, np.isin(kept, used), bool(learned), drift > NOTABLE_DRIFT
        )
        if not is_scene or drift > NOTABLE_DRIFT:
            places = (None,) * len(kept)
        lights = map(self._lights.__getitem__, kept)
        held_out = list(map(HeldOut, kept, folds.values(), scores.tolist(), lights, places))
        return _Fit(replace(models[None], scale=scale), held_out, raw, drift)


def _check_size(geometry: Geometry, channels: int, frames: int) -> None:
    """Refuse before memory is taken. Each site holds about 80 values a channel."""
    needed = 4 * np.prod(geometry.grid) * channels * (80 if frames >= FEWEST_FRAMES else 8)
    if needed > MOST_BYTES:
        raise BaselineError(
            f"these frames would take {needed / 1e9:.0f} GB to learn, and the limit is "
            f"{MOST_BYTES / 1e9:.0f} GB: use fewer channels or more binning"
        )
