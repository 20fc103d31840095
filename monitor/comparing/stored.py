"""A reference that has been learned already: an exported file, or a daemon's baseline."""

import os
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from monitor.errors import UserError
from monitor.images import ReadSettings
from monitor.judging.masking import for_stream
from monitor.pipeline import Baseline
from monitor.settings import STREAMS_OWN, AnalysisSettings, Settings


def is_stored(reference: Path) -> bool:
    if os.path.isdir(reference):  # noqa: PTH112
        return (reference / "monitor.db").is_file()
    return reference.suffix.lower() in (".yaml", ".yml") or _is_exported(reference)


def load_stored(
    reference: Path,
    analysis: AnalysisSettings,
    reading: ReadSettings,
    stream: str | None,
    version: str | None,
) -> tuple[Baseline, ReadSettings]:
    """With the settings that it is stored with, under those that were given."""
    given = _given(analysis)
    own = {name: value for name, value in given.items() if name in STREAMS_OWN}
    if "frames_per_false_reject" in own:
        own.setdefault("limit", None)
    if _is_exported(reference):
        from monitor.versions.exchange import read_export

        baseline, manifest = read_export(reference)
        # Its mask is part of it, and the mask's file was on another machine.
        stored = baseline.settings.model_dump() | {"ignore_mask": None}
        if own.keys() & {"ignore_mask"}:
            baseline = for_stream(baseline, AnalysisSettings.model_validate(stored | own))[0]
        else:
            baseline = replace(baseline, settings=AnalysisSettings.model_validate(stored | own))
        learned_reading = manifest.reading
    else:
        baseline, learned_reading = _of_daemon(reference, own, stream, version)
    for name in given.keys() - own.keys():
        if given[name] != (value := getattr(baseline.settings, name)):
            raise UserError(
                f"{reference} was learned with {name} = {value}, which cannot be changed"
            )
    if problem := baseline.settings.conflict():
        raise UserError(problem)
    return baseline, ReadSettings.model_validate(learned_reading | _given(reading))


def _given(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(exclude_unset=True)


def _is_exported(path: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "manifest.json" in archive.namelist()
    return False


def _of_daemon(
    reference: Path, changes: dict[str, Any], stream: str | None, version: str | None
) -> tuple[Baseline, dict[str, Any]]:
    from monitor.cli.store_options import open_stream
    from monitor.daemon.replay import Replay

    state, file = (reference, None) if reference.is_dir() else (None, reference)
    with open_stream(state, file, stream) as (store, found):
        replay = Replay(store, found, found.settings_id, version, changes)
        return replay.load(), replay.config.stored(ReadSettings)
