"""The dates of a satellite baseline, on one grid and one radiometric scale."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from monitor.errors import FrameRejectedError, UserError
from monitor.images import Image
from monitor.prepare.looks import Layout, Look, Pixels, day_of, reader_of, shape_of
from monitor.prepare.pixels import describe_shape, ignored_pixels
from monitor.scorers.lesson import Lesson
from monitor.scorers.summary import LEAST_VALID_SHARE
from monitor.settings import AnalysisSettings
from srpm.arrays import Array, Bools, Float32
from srpm.evidence.pair.seasons import FEWEST_DATES, SEASONS, level_dates
from srpm.evidence.pair.tiled import TILE
from srpm.fitting import BaselineError
from srpm.lazy import map_in_order
from srpm.prepare.planes import binned_planes

# Values of four bytes. The dates are held together, and the seasons must fit one database field.
MOST_HELD, MOST_STORED = 500_000_000, 200_000_000
DECODED_BYTES = 2**31  # Of whole scenes at a time, however many threads there are.
FOLDS = 5
FEWEST_FOLDED = 8
THUMBNAIL = 2048


def check_baseline_size(shape: tuple[int, ...], dates: int, settings: AnalysisSettings) -> None:
    """Refuse so many dates of this shape if they would not fit in memory."""
    *size, bands = shape
    pixels, binning = math.prod(size), settings.binning or 1
    stored = (SEASONS + 1) * (bands + 1) if dates >= FEWEST_DATES else bands
    most_sites = min(MOST_HELD // (dates * bands), MOST_STORED // stored)
    fitting = [side for side in (1, 2, 4, 8) if pixels <= most_sites * side**2]
    if binning not in fitting:
        remedy = f"Set binning to {fitting[0]}, or use" if fitting else "Use"
        raise UserError(
            f"a baseline of {dates} scene{'s' * (dates > 1)} of {describe_shape(shape)} is too "
            f"large: the limit for it is {most_sites:,} pixels after binning. "
            f"{remedy} fewer dates, fewer bands or a smaller area"
        )


class Dates:
    """`planes` and `days` are of the frames in `kept`; `left_out` says why the rest went."""

    def __init__(self, lesson: Lesson) -> None:
        frames = lesson.frames
        self.threads = min(lesson.threads, max(DECODED_BYTES // frames[0].values.nbytes, 1))
        first = _on_usual_grid(frames, self.threads)
        self.layout = layout = Layout.of(first, lesson.settings)
        self.floor = Look(first, layout).floor()
        del first
        planes = np.empty((len(frames), layout.bands, *layout.geometry.grid), np.float32)
        self.kept: list[int] = []
        self.left_out: dict[int, str] = {}
        days, shares = [], []
        read = map_in_order(lambda at: self._read(frames[at]), range(len(frames)), self.threads)
        for index, date in enumerate(read):
            lesson.progress(0.4 * index / len(frames))
            if isinstance(date, str):
                self.left_out[index] = date
                continue
            planes[len(self.kept)] = date[0]
            self.kept.append(index)
            days.append(date[1])
            shares.append(np.isfinite(date[0][0]).mean())
        if not self.kept:
            raise BaselineError("; ".join(sorted(set(self.left_out.values()))))
        self.planes, self.days = planes[: len(self.kept)], np.array(days, float)
        level_dates(self.planes, self.floor, gains=not layout.radar)
        self.picture = thumbnail(frames[self.kept[int(np.argmax(shares))]], 1)

    def folds(self) -> Iterator[Bools]:
        """Dates to hold out together: pairs of neighbours, spread so that no season is lost."""
        if len(self.kept) >= FEWEST_FOLDED:
            folds = np.arange(len(self.kept)) // 2 % FOLDS
            yield from (folds == fold for fold in np.unique(folds))

    def _read(self, image: Image) -> tuple[Float32, float | None] | str:
        try:
            planes = Look(image, self.layout).planes(self.layout.whole)
        except FrameRejectedError as error:
            return str(error)
        if (share := np.isfinite(planes[0]).mean()) < LEAST_VALID_SHARE:
            return f"only {share:.0%} of it is valid"
        return planes, day_of(image.acquired)


def _on_usual_grid(frames: Sequence[Image], threads: int) -> Image:
    """The first frame on the grid that most share."""
    grids = list(map_in_order(lambda index: frames[index].grid, range(len(frames)), threads))
    return frames[grids.index(Counter(grids).most_common(1)[0][0])]


def ignored_sites(settings: AnalysisSettings, layout: Layout) -> Bools | None:
    ignored = ignored_pixels(settings, layout.geometry.shape)
    if ignored is None or layout.geometry.binning == 1:
        return ignored
    sites: Bools = (
        binned_planes(ignored.astype(np.uint8)[..., None], layout.geometry.binning)[0] > 0
    )
    return sites


def thumbnail(pixels: Pixels, threads: int) -> Image:
    """Every pixel, or every so many of a large scene. All are read, so that damage shows."""
    height, width, _ = shape_of(pixels)
    step, read = -(-max(height, width) // THUMBNAIL), reader_of(pixels)
    rows = step * max(TILE // 4 // step, 1)

    def strip(top: int) -> tuple[Array, Array]:
        part = read((slice(top, min(top + rows, height)), slice(0, width)))
        values = part.values[::step, ::step].copy()
        known = (
            np.ones(values.shape[:2], bool) if part.valid is None else part.valid[::step, ::step]
        )
        return values, known.copy()

    strips = list(map_in_order(strip, range(0, height, rows), threads))
    values, valid = (np.concatenate(parts) for parts in zip(*strips, strict=True))
    return Image(values, None if valid.all() else valid)
