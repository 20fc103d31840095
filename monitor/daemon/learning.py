"""Learning a baseline from a folder or from a stream's past frames."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from monitor.config import StreamConfig
from monitor.config.models import MOST_BASELINE_FRAMES
from monitor.errors import FrameRejectedError, UserError
from monitor.images import ReadSettings, Source, decode, list_frames, load, open_source
from monitor.images.source import locate
from monitor.ingest.folder import position
from monitor.judging.scene_learning import Opener
from monitor.logs import stream_log
from monitor.pipeline import Baseline, analyse, learn
from monitor.settings import AnalysisSettings
from monitor.store.baselines import (
    Member,
    NewBaseline,
    acceptances,
    baseline_members,
    baseline_model,
)
from monitor.store.columns import disk_path, stored_path
from monitor.store.database import Store
from monitor.store.frames import frame_range
from monitor.store.ground import sites_of
from monitor.store.sources import LARGEST_COPY, PastFrames
from monitor.store.tables import BASELINE_FORMAT, Record
from monitor.versions.accepting import with_acceptance
from monitor.versions.stored import describe
from srpm.lazy import Mapped

# A frame's stored path, and its digest if it has been recorded.
Candidate = tuple[str, str | None]
# A baseline is learned again only if this share of its frames is still there. One of an earlier
# format is otherwise converted, which costs more than a few frames do.
RELEARNING_SHARE, UPGRADE_SHARE = 0.95, 0.8


class FramesGoneError(UserError):
    """A baseline learned from what is left would be weaker than the one that it replaces."""


@dataclass(frozen=True)
class Material:
    """What to learn from."""

    origin: str
    candidates: Sequence[Candidate]
    folder: Path | None = None  # Where the paths start, if not in the stream's own folder.
    checked: bool = False  # The daemon has decoded them all before.
    replaces: Record | None = None  # The baseline that they are of, and whose acceptances hold.


def material_from_folder(folder: Path, config: StreamConfig) -> Material:
    paths = list_frames(folder, config.group(ReadSettings))
    if not paths:
        raise UserError(f"there are no images in the baseline folder {folder}")
    candidates = [(stored_path(path.relative_to(folder).as_posix()), None) for path in paths]
    return Material(f"the folder {stored_path(folder)}", candidates, folder)


def material_from_frames(origin: str, rows: Sequence[Record]) -> Material:
    return Material(origin, [(frame.path, frame.digest) for frame in rows], checked=True)


def material_from_baseline(connection: Connection, baseline: Record) -> Material:
    members = baseline_members(connection, baseline.stream_id, baseline.version)
    return Material(
        f"the frames of version {baseline.version}",
        [(member.path, member.digest) for member in members],
        Path(disk_path(baseline.folder)) if baseline.folder else None,
        replaces=baseline,
    )


def completed(own: Material, more: Material) -> Material:
    """A baseline's frames, and then more from the stream's folder."""
    start = own.folder or Path()
    found = [(stored_path(start / disk_path(path)), digest) for path, digest in own.candidates]
    origin = f"{own.origin} and {len(more.candidates)} that passed"
    return Material(origin, [*found, *more.candidates], checked=True, replaces=own.replaces)


def read_anew(material: Material, before: StreamConfig) -> Material:
    """A digest covers a frame's bands and mask too, so under other reading options it differs.

    The files that are as they were under the options `before` are taken as they are now.
    """
    folder, reading = material.folder or before.folder, before.group(ReadSettings)

    def candidate(path: str, digest: str | None) -> Candidate:
        with suppress(OSError, FrameRejectedError):
            if load(folder / disk_path(path), reading).digest == digest:
                return path, None
        return path, digest

    return replace(material, candidates=[candidate(*each) for each in material.candidates])


def material_from_range(
    connection: Connection, stream_id: int, first: str | None, last: str | None
) -> Material:
    """Rejected frames count too: after a changeover they may have been of another size."""
    query = frame_range(connection, stream_id, first, last).limit(MOST_BASELINE_FRAMES + 1)
    rows = connection.execute(query).all()
    if not 0 < len(rows) <= MOST_BASELINE_FRAMES:
        raise UserError(f"the range must hold 1 to {MOST_BASELINE_FRAMES:,} frames, first to last")
    candidates = [(frame.path, frame.digest) for frame in rows]
    return Material(f"the frames {rows[0].path} to {rows[-1].path}", candidates)


def _source(past: PastFrames, member: Member) -> Source:
    source = past.source(member.path, member.digest)
    if source is None:
        raise UserError(f"{member.path} changed or vanished while the baseline was learned")
    return source


def _frames(past: PastFrames, members: list[Member], config: StreamConfig) -> Sequence[Any]:
    """Each is decoded on access, so that memory stays flat."""
    if not config.from_orbit:
        return Mapped(lambda member: decode(_source(past, member), past.reading), members)

    def opener(member: Member) -> Opener:
        """A scene is opened for every tile, so a large one is hashed only once."""
        is_large = _source(past, member).size > LARGEST_COPY
        large = locate(past.folder / disk_path(member.path), past.reading) if is_large else None
        return lambda: open_source(large or _source(past, member), past.reading)

    return [*map(opener, members)]


@dataclass
class Learner:
    store: Store
    stream_id: int
    config: StreamConfig
    threads: int = 1
    # Is told the share done, and may raise to stop the work.
    progress: Callable[[float], None] = lambda share: None
    # After `learn`: the frames that the baseline could not score, by digest.
    misfits: dict[str, FrameRejectedError] = field(default_factory=dict)

    def learn(self, material: Material) -> NewBaseline:
        folder, reading = material.folder or self.config.folder, self.config.group(ReadSettings)
        past = PastFrames(self.store, self.stream_id, folder, reading)
        members = self._usable(past, material)
        accepted = acceptances(old) if (old := material.replaces) else []
        own = replace(past, folder=self.config.folder)
        shown = [[own.source(*frame) for frame in each.frames] for each in accepted]
        missing, total = len(material.candidates) - len(members), max(len(material.candidates), 1)
        if old and old.format < BASELINE_FORMAT:
            if 1 - missing / total < UPGRADE_SHARE:
                return self._converted(old)
        elif old and 1 - missing / total < RELEARNING_SHARE:
            raise FramesGoneError(f"{missing} of {material.origin} are gone")
        if any(sources and not sources[0] for sources in shown):
            raise FramesGoneError("the frames of an accepted alert are gone")
        if not members:
            raise UserError(f"none of {material.origin} can be read")
        log = stream_log(self.config.name)
        log.info("learning a baseline from %s (%d frames)", material.origin, len(members))
        images = _frames(past, members, self.config)
        settings = self.config.group(AnalysisSettings)
        baseline = learn(images, settings, progress=self.progress, threads=self.threads)
        for index, reason in sorted(baseline.left_out.items()):
            members[index] = members[index]._replace(left_out=reason)
            log.warning("left %s out of the baseline: %s", members[index].path, reason)
            try:
                with open_source(_source(past, members[index]), reading) as scene:
                    analyse(baseline, scene, threads=self.threads)
            except FrameRejectedError as error:
                self.misfits[members[index].digest] = error
        for acceptance, sources in zip(accepted, shown, strict=True):
            if there := [source for source in sources if source]:
                with self.store.reading() as connection:
                    ground = sites_of(connection, self.stream_id, acceptance.alert_id)
                baseline = with_acceptance(baseline, acceptance, there, self.config, ground=ground)
        return describe(
            baseline,
            accepted=accepted,
            members=members,
            settings=self.config.learned_with(),
            origin=material.origin,
            folder=stored_path(material.folder) if material.folder else None,
        )

    def _converted(self, stored: Record) -> NewBaseline:
        with self.store.reading() as connection:
            key = connection, self.stream_id, stored.version
            model, members = baseline_model(*key), baseline_members(*key)
        stream_log(self.config.name).warning(
            "the frames of baseline version %d are gone, so it is converted from what it stores; "
            "one learned from good frames would find more",
            stored.version,
        )
        origin = f"version {stored.version}, converted"
        described = {"settings": stored.settings, "folder": stored.folder}
        return describe(Baseline.from_bytes(model), members=members, origin=origin, **described)

    def _usable(self, past: PastFrames, material: Material) -> list[Member]:
        log = stream_log(self.config.name)

        def check(candidate: Candidate) -> tuple[bytes, Member] | None:
            self.progress(0.0)
            path, digest = candidate
            source = past.source(path, digest)
            with suppress(FrameRejectedError):
                if source:
                    return self._place(path, source, past, material), Member(path, source.digest)
            if not material.replaces:
                log.warning("cannot learn from %s: gone or unreadable", path)
            return None

        with ThreadPoolExecutor(self.threads) as pool:
            usable = list(filter(None, pool.map(check, material.candidates)))
        return [member for _, member in sorted(usable, key=lambda each: each[0])]

    def _place(self, path: str, source: Source, past: PastFrames, material: Material) -> bytes:
        """Where the frame sorts; empty to keep the given order. Raises if it does not decode."""
        if material.checked:
            return b""
        with open_source(source, past.reading) as scene:
            acquired = scene.acquired if self.config.from_orbit else scene.read().acquired
        by_time = self.config.by_acquisition or self.config.time_pattern
        return position(path, acquired) if by_time and material.folder else b""
