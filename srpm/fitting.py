"""Learning a reference from in-control frames."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from srpm.arrays import Array, Bools, Float32
from srpm.clusters import fit_clusters
from srpm.evidence.calibrate import Calibration, Passes
from srpm.evidence.grain import learn_grain
from srpm.evidence.pair.model import PairEvidence
from srpm.evidence.pair.preparer import PairPreparer
from srpm.evidence.tails import MOST_LEFT_OUT, gross_outliers
from srpm.evidence.views import Channels, Components, Gradients, View
from srpm.kernels.grain import RING_REACH
from srpm.lazy import Mapped, map_in_order, spread
from srpm.options import Options
from srpm.prepare.align import FEWEST_FRAMES
from srpm.prepare.planes import binned_planes, channels_last, median_frame
from srpm.prepare.preparer import Prepared, learn_preparer
from srpm.reference import Reference

PREPARER_FRAMES, CLUSTER_FRAMES = 24, 6
PASSES = 5
MOST_BYTES = 12e9
UNALIGNED = "it cannot be aligned with the other frames"


class BaselineError(ValueError):
    """The frames cannot serve as a baseline."""


def fit(
    images: ArrayLike | Sequence[ArrayLike],
    seed: int = 0,
    *,
    channel_axis: int | None = -1,
    options: Options = Options(),  # noqa: B008
    ignore: Bools | None = None,
    threads: int = 1,
) -> Reference:
    """Learn the default model from one array or a sequence of them, in the order they were taken.

    A 2-D array is grey; otherwise `channel_axis` holds the channels, and None makes a grey volume.
    NaN marks an invalid pixel, and `ignore` is true for pixels that are never to be judged. The
    sequence is read several times and never held whole, so it may load its frames on access.
    """
    many = isinstance(images, Sequence) and (not len(images) or np.ndim(images[0]) > 1)
    sequence = cast(Sequence[ArrayLike], images if many else [images])
    frames = Mapped(lambda image: channels_last(image, channel_axis), sequence)
    fitting = Fitting(frames, seed, options, ignore, threads)
    return replace(fitting.reference, channel_axis=channel_axis)


@dataclass(frozen=True)
class HeldOut:
    """A block of the baseline, and a reference that did not see it."""

    indices: list[int]
    reference: Reference


class Fitting:
    """A reference together with what only its baseline can tell: held-out blocks and wander.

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
        self._frames, self._threads = frames, threads
        ticks = count(1)
        self._tick: Callable[[], None] = lambda: progress(
            min(next(ticks) / (PASSES * len(frames)), 1.0)
        )
        self._shape = frames[0].shape
        if len(frames) >= FEWEST_FRAMES:
            _check_size(self._shape, options)
        sample = Mapped(self._frame, spread(range(len(frames)), PREPARER_FRAMES))
        self._preparer = learn_preparer(sample, options, ignore)
        self._floor = quantisation(sample[0]) / self._preparer.geometry.binning
        self.left_out = self._unaligned()
        if not self._kept and len(frames) < FEWEST_FRAMES:  # Too plain to match even itself.
            self._preparer, self.left_out = replace(self._preparer, aligner=None), {}
        if not self._kept:
            raise BaselineError("no frame lines up with the others")
        self._calibration = self._calibrate(options) if len(self._kept) >= FEWEST_FRAMES else None
        if options.clean and (outliers := self._outliers()):
            self.left_out |= dict.fromkeys(outliers, "it differs grossly from the other frames")
            self._calibration = self._calibrate(options)
        samples = self._samples()
        self.typical = median_frame(samples)
        clusters = fit_clusters(np.stack(samples), floor=self._floor, seed=seed)
        if self._calibration:
            self.reference = Reference(self._preparer, self._calibration.evidence(), clusters, -1)
        else:
            evidence = PairEvidence(self.typical, self._floor)
            self.reference = Reference(
                PairPreparer.of(self._preparer, evidence), evidence, clusters, -1
            )

    def held_out(self) -> Iterator[HeldOut]:
        if self._calibration is None:
            return
        kept = self._kept
        for block, positions in enumerate(self._calibration.blocks):
            reference = replace(self.reference, evidence=self._calibration.evidence(without=block))
            yield HeldOut([kept[position] for position in positions], reference)

    def wander(self) -> float:
        return self._calibration.wander if self._calibration else 1.0

    @property
    def _kept(self) -> list[int]:
        return [index for index in range(len(self._frames)) if index not in self.left_out]

    def _frame(self, index: int) -> Array:
        frame = self._frames[index]
        if frame.shape != self._shape:
            raise BaselineError(
                f"image {index} has shape {frame.shape} and the first {self._shape}"
            )
        return frame

    def _planes(self, index: int) -> Float32:
        return binned_planes(self._frame(index), self._preparer.geometry.binning)

    def _prepared(self, index: int) -> Prepared:
        return self._preparer.prepare(self._planes(index))

    def _samples(self) -> list[Float32]:
        return [self._prepared(index).planes for index in spread(self._kept, CLUSTER_FRAMES)]

    def _unaligned(self) -> dict[int, str]:
        def aligns(index: int) -> bool:
            self._tick()
            return self._preparer.locate(self._planes(index)) is not None

        if self._preparer.aligner is None:
            return {}
        aligned = map_in_order(aligns, range(len(self._frames)), self._threads)
        return {index: UNALIGNED for index, ok in enumerate(aligned) if not ok}

    def _calibrate(self, options: Options) -> Calibration:
        samples = self._samples()
        typical = median_frame(samples)
        many = len(typical) > options.band + 1
        views: list[View] = [
            Components.learn(samples, typical, self._floor) if many else Channels()
        ]
        depth, rows, columns = self._preparer.geometry.grid
        if options.texture and depth == 1 and min(rows, columns) > 4 * RING_REACH:
            views.append(Gradients())
            if options.align and self._preparer.aligner is None:
                views += filter(None, [learn_grain(samples)])
        frames = Mapped(lambda index: self._prepared(index).planes, self._kept)
        passes = Passes(frames, self._threads, self._tick)
        return Calibration(passes, views, typical, self._floor, options.band)

    def _outliers(self) -> list[int]:
        if self._calibration is None:
            return []
        gross = np.any([gross_outliers(peaks) for peaks in self._calibration.peaks], axis=0)
        return np.compress(gross, self._kept).tolist() if gross.mean() <= MOST_LEFT_OUT else []


def quantisation(pixels: Array) -> Array:
    """Each channel's least deviation: half the step between its values, or next to nothing."""
    floors = []
    for channel in np.moveaxis(pixels, -1, 0):
        values = np.unique(channel.ravel()[:: channel.size // 100_000 | 1]).astype(float)
        values = values[np.isfinite(values)]
        largest = np.abs(values).max(initial=0) or 1.0
        step = np.diff(values).min(initial=np.inf)
        # A picture of a few flat tones says nothing of its sensor's step.
        floors.append(
            max(min(step, max(largest / 255, pixels.dtype.kind == "u")) / 2, 1e-5 * largest)
        )
    return np.array(floors)


def _check_size(shape: tuple[int, ...], options: Options) -> None:
    """Refuse before memory is taken. Each site holds some 25 covariances and 50 frames' values."""
    *size, channels = shape
    sites = np.prod(size) / options.binning_for(tuple(size)) ** 2
    entries = (min(options.band + 1, channels) + 1) * channels
    needed = 4 * sites * (25 * entries + 50 * channels)
    if needed > MOST_BYTES:
        raise BaselineError(
            f"these frames would take {needed / 1e9:.0f} GB to learn, and the limit is "
            f"{MOST_BYTES / 1e9:.0f} GB: use fewer channels or more binning"
        )
