"""Learning a camera's reference from in-control frames."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from srpm.arrays import Array, Bools, Float64
from srpm.descriptors.choice import Kind, kind_of
from srpm.descriptors.description import Description, describe
from srpm.descriptors.learned import LearnedDescriptor, learn_descriptor
from srpm.descriptors.pixels import PixelDescriptor
from srpm.errors import AlignmentError, BaselineError
from srpm.evidence import Model
from srpm.lazy import Cached, Mapped, map_in_order, spread
from srpm.noise.baseline import FOLDS, SAMPLED_FRAMES, Passes, fit_models, pixel_descriptors
from srpm.noise.pair import PairPrior
from srpm.options import Options
from srpm.preprocess.geometry import Geometry
from srpm.preprocess.motion import STILL, Motion
from srpm.preprocess.planes import median_frame, quantisation
from srpm.preprocess.preprocessor import Frame, Preprocessor, learn_preprocessor
from srpm.reference import Reference, Template
from srpm.verdict import FAR_OUT, GROSS, GoodScores, outliers

FEWEST_FRAMES = 4  # To learn how frames vary. With fewer, noise comes from the pair compared.
PASSES = 5
MOST_BYTES = 12e9
CACHED_BYTES = 128 << 20  # Of prepared frames, and as many of their descriptions.
# A video's later frames score up to this share higher than its held-out ones.
VIDEO_MARGIN = 0.6


@dataclass(frozen=True)
class HeldOut:
    """A baseline frame, and a reference that did not see its fold."""

    index: int
    fold: int
    reference: Reference


class Fitting:
    """A reference, with the held-out references that only its baseline can give.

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
        geometry = Geometry(self._shape[:-1], options.binning_for(self._shape[:-1]))
        _check_size(geometry, self._shape[-1], len(frames))
        self._floor = quantisation(frames[0]) / geometry.binning
        self._steps, self._kind = self._survey(geometry, ignore)
        self._motions = list(map_in_order(self._locate, range(len(frames)), threads))
        self.left_out = {
            index: "it cannot be aligned with the other frames"
            for index, motion in enumerate(self._motions)
            if motion is None
        }
        if not self._kept:
            raise BaselineError("no frame lines up with the others")
        self._prepared = Cached(self._prepare, len(frames), lambda f: f.planes.nbytes, CACHED_BYTES)
        self.typical = median_frame([self._prepared[at].planes for at in spread(self._kept, 6)])
        self._folds: dict[int, int] = {}
        if len(self._kept) >= FEWEST_FRAMES:
            self._models, good = self._learn()
            self.reference = Reference(self._steps, self._shape[-1], self._models[None], good)
        else:
            template = Template(
                self.typical, PairPrior(geometry.grid, self._floor, options.band + 1)
            )
            self.reference = Reference(self._steps, self._shape[-1], template)

    def held_out(self) -> Iterator[HeldOut]:
        for index, fold in self._folds.items():
            yield HeldOut(index, fold, replace(self.reference, normal=self._models[fold]))

    @property
    def _kept(self) -> list[int]:
        return [index for index in range(len(self._frames)) if index not in self.left_out]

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

    def _survey(self, geometry: Geometry, ignore: Bools | None) -> tuple[Preprocessor, Kind]:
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
        kind: Kind = "scene"
        if options.texture:
            kind = kind_of(Mapped(planes_of, chosen), Mapped(planes_of, beside), self._floor)
        # A network minds no shift, and a weave lines up with itself while its flaws do not.
        rotates = steps.registration and steps.registration.rotates
        if steps.registration and (
            kind == "material" or (self._uses_network(kind) and kind == "parts" and not rotates)
        ):
            unaligned = replace(options, align=False)
            steps = learn_preprocessor(Mapped(self._frame, chosen), geometry, unaligned, ignore)
        return replace(
            steps, fixed=kind == "scene", relights=kind == "scene" or not self._uses_network(kind)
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
        return self._steps.prepare(planes, self._motions[index])

    def _learn(self) -> tuple[dict[int | None, Model], GoodScores]:
        learned = None
        if self._uses_network(self._kind):
            sample = Mapped(self._prepared.__getitem__, spread(self._kept, 2 * SAMPLED_FRAMES))
            learned = learn_descriptor(self._options.backbone, sample, self._steps.ceiling)
        with_pixels = not learned or self._kind == "material"
        models, scores = self._fit(learned, with_pixels)
        if learned and with_pixels and not models[None].scale.is_plain(slice(-1)):
            with_pixels = False  # Their own tail would hide what the network finds.
            models, scores = self._fit(learned, with_pixels)
        if self._options.clean and (gross := outliers(scores[0], GROSS)).any():
            reason = "it differs grossly from the other frames"
            self.left_out |= dict.fromkeys(np.compress(gross, self._kept).tolist(), reason)
            models, scores = self._fit(learned, with_pixels)
        margin = 1 + VIDEO_MARGIN * _autocorrelation(scores[0]) * (self._kind == "scene")
        good = GoodScores(np.sort(scores[1][~outliers(scores[0], FAR_OUT)]), margin)
        return models, good

    def _fit(
        self, learned: LearnedDescriptor | None, with_pixels: bool
    ) -> tuple[dict[int | None, Model], Float64]:
        # A scene's neighbouring frames are alike, so they are held out together. Parts come in
        # batches, and holding out a whole batch would make a known variant look like a defect.
        kept, is_scene = self._kept, self._kind == "scene"
        self._folds = {
            index: rank * FOLDS // len(kept) if is_scene else rank % FOLDS
            for rank, index in enumerate(kept)
        }
        passes = Passes(self._folds, self._threads, self._tick)
        pixels: dict[int | None, PixelDescriptor] = {}
        if with_pixels:
            signed, moving = self._options.band + 1, self._kind == "material"
            pixels = pixel_descriptors(self._prepared, passes, self._floor, signed, moving)

        def held_out(index: int) -> Description:
            return describe(self._prepared[index], pixels.get(self._folds[index]), learned)

        descriptions = Cached(held_out, len(self._frames), lambda d: d.nbytes, CACHED_BYTES)
        return fit_models(pixels, learned, descriptions, passes, self._seed)


def _autocorrelation(scores: Float64) -> float:
    """Of successive ranks, less what chance gives."""
    ranks = np.argsort(np.argsort(scores)) - (len(scores) - 1) / 2
    return max(float(ranks[1:] @ ranks[:-1] / (ranks @ ranks)) - 2 / len(scores) ** 0.5, 0.0)


def _check_size(geometry: Geometry, channels: int, frames: int) -> None:
    """Refuse before memory is taken. Each site holds about 80 values a channel."""
    needed = 4 * np.prod(geometry.grid) * channels * (80 if frames >= FEWEST_FRAMES else 8)
    if needed > MOST_BYTES:
        raise BaselineError(
            f"these frames would take {needed / 1e9:.0f} GB to learn, and the limit is "
            f"{MOST_BYTES / 1e9:.0f} GB: use fewer channels or more binning"
        )
