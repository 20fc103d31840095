"""The folder for compiled kernels, named by a hash of their source.

numba looks at a kernel's own file alone, and would keep a callee's old code after an upgrade.
"""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

PACKAGES = ("srpm", "monitor")
# Other installs may share the place, and an upgrade may be rolled back.
FOLDERS_KEPT = 4

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^(?:from ([\w.]+) )?import (\([^)]*|.*)", re.MULTILINE)


@cache
def cache_folder() -> Path:
    """In the first place that can be written to."""
    name = f"kernels-{_digest()}"
    for place in _places():
        with suppress(OSError):
            (place / name).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=place / name).close()
            _drop_unused(place / name)
            return place / name
    raise OSError("no folder can hold compiled kernels; set NUMBA_CACHE_DIR")


def _digest() -> str:
    """Of the modules that hold kernels, and all of the project's that they import."""
    paths = (path for package in PACKAGES for path in (_ROOT / package).rglob("[!.]*.py"))
    sources = {
        ".".join(path.relative_to(_ROOT).parts)[:-3].removesuffix(".__init__"): path.read_bytes()
        for path in paths
    }
    reached = [
        module
        for module, source in sources.items()
        if b"jit" in source and "srpm.kernels.jit" in _imports(source)
    ]
    for module in reached:
        reached += (sources.keys() & _imports(sources[module])).difference(reached)
    digest = hashlib.sha256()
    for module in sorted(reached):
        digest.update(module.encode() + b"\0" + sources[module])
    return digest.hexdigest()[:16]


def _imports(source: bytes) -> Iterator[str]:
    """Dotted names, of which some are modules. A kernel sees only what is imported at the top."""
    for origin, names in _IMPORT.findall(source):
        yield origin.decode()
        for name in re.findall(r"[\w.]+", names.decode()):
            yield f"{origin.decode()}.{name}".lstrip(".")


def _places() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen)
    yield Path(__file__).with_name("__pycache__")
    with suppress(RuntimeError):  # There is no home.
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "srpm")
    yield _private_folder()


def _private_folder() -> Path:
    """A cache holds code, so a folder that another user could write to is not used."""
    folder = Path(tempfile.gettempdir(), f"srpm-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        return Path(tempfile.mkdtemp(prefix="srpm-kernels-"))
    return folder


def _drop_unused(folder: Path) -> None:
    with suppress(OSError):
        os.utime(folder)
        others = set(folder.parent.glob("kernels-" + "[0-9a-f]" * 16)) - {folder}
        for old in sorted(others, key=lambda each: -each.stat().st_mtime)[FOLDERS_KEPT - 1 :]:
            shutil.rmtree(old)
