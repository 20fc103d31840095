"""A baseline as a file: a ZIP archive of its model and of where it came from."""

import io
import zipfile
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import Connection

from monitor.errors import UserError
from monitor.images.writing import replacing
from monitor.pipeline import Baseline
from monitor.store.baselines import Member, NewBaseline, baseline_members, baseline_model
from monitor.store.tables import Record
from monitor.versions.stored import describe

MANIFEST, MODEL = "manifest.json", "model.npz"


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


def read_export(path: Path) -> tuple[Baseline, Manifest]:
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = Manifest.model_validate_json(_read(archive, MANIFEST))
            model = _read(archive, MODEL)
        with zipfile.ZipFile(io.BytesIO(model)) as arrays:
            _refuse_compressed(arrays.infolist())
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except (zipfile.BadZipFile, KeyError, ValueError, RuntimeError, EOFError):
        raise UserError(
            f"{path} is damaged, or not from this release's `baseline export`"
        ) from None
    return Baseline.from_bytes(model), manifest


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
