"""Whether the paths and the extra that a stream names can be used."""

import os
from pathlib import Path

from monitor.config.models import StreamConfig
from srpm.errors import BackboneError
from srpm.networks.weights import find_weights


def folder_problem(folder: Path) -> str | None:
    try:
        os.scandir(folder).close()
    except OSError as error:
        return f"cannot read the folder {folder}: {error.strerror}"
    return None


def path_problems(stream: StreamConfig) -> list[str]:
    folders = None if stream.is_grabbed else stream.folder, stream.baseline
    problems = [folder_problem(folder) for folder in folders if folder]
    for name in ("video", "ignore_mask", "ca_file"):
        if (path := getattr(stream, name)) and not os.access(path, os.R_OK):
            problems.append(f"cannot read the {name} {path}")
    if stream.features == "learned":
        try:
            find_weights(stream.backbone)
        except BackboneError as error:
            problems.append(str(error))
    return [f"stream {stream.name}: {problem}" for problem in problems if problem]


def state_problem(state: Path) -> str | None:
    """Whether the state folder could be written, or made."""
    nearest = next(each for each in (state, *state.parents) if os.access(each, os.F_OK))
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        return None
    return f"state: cannot write to {nearest}"
