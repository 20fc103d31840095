"""A baseline as a file: a ZIP archive of its model and of where it came from."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import Connection

from monitor.errors import UserError
from monitor.images.writing import replacing
from monitor.pipeline import Baseline
from monitor.store.baselines import Member, NewBaseline, baseline_members, baseline_model
from monitor.store.ground import tiles_of
from monitor.store.tables import Record
from monitor.versions.stored import describe
from srpm.lazy import LazyMapping
from srpm.scenes.reference import SceneReference

MANIFEST, MODEL, TILES = "manifest.json", "model.npz", "tiles/"


class Manifest(BaseModel):
    format_version: Literal[1]
    name: str | None
    origin: str
    reading: dict[str, Any]
    analysis: dict[str, Any]
    members: list[Member]


def export_baseline(connection: Connection, baseline: Record, path: Path) -> None:
    key = (connection, baseline.stream_id, baseline.version)
    manifest = Manifest(
        format_version=1,
        name=baseline.name,
        origin=baseline.origin,
        members=baseline_members(*key),
        **baseline.settings,
    )
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
        archive.writestr(MODEL, baseline_model(*key))
        for name, tile in tiles_of(*key):
            archive.writestr(TILES + name, tile)


def read_export(path: Path) -> tuple[Baseline, Manifest]:
    """A baseline of scenes goes on reading its tiles from the file."""

    def tile(name: str) -> bytes:
        with _opened(path) as archive:
            return _read(archive, TILES + name)

    with _opened(path) as archive:
        manifest = Manifest.model_validate_json(_read(archive, MANIFEST))
        model, entries = _read(archive, MODEL), archive.namelist()
        with zipfile.ZipFile(io.BytesIO(model)) as arrays:
            _refuse_compressed(arrays.infolist())
    names = [each.removeprefix(TILES) for each in entries if each.startswith(TILES)]
    baseline = Baseline.from_bytes(model, LazyMapping(names, tile))
    if isinstance(baseline.reference, SceneReference) and not baseline.reference.ground.is_whole:
        raise UserError(f"{path} is damaged: it lacks some of its tiles")
    return baseline, manifest


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except (zipfile.BadZipFile, KeyError, ValueError, RuntimeError, EOFError):
        raise UserError(
            f"{path} is damaged, or not from this release's `baseline export`"
        ) from None


def import_baseline(path: Path) -> NewBaseline:
    baseline, manifest = read_export(path)
    return describe(
        baseline,
        members=manifest.members,
        settings={"reading": manifest.reading, "analysis": manifest.analysis},
        origin=f"the file {path.name}, learned from {manifest.origin}",
        name=manifest.name,
    )


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    _refuse_compressed([archive.getinfo(name)])
    return archive.read(name)


def _refuse_compressed(entries: list[zipfile.ZipInfo]) -> None:
    """Ours never are, so a file cannot take more memory than its size."""
    if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries):
        raise ValueError
