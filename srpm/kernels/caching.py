"""Where compiled kernels are kept, and when they are out of date."""

import hashlib
import os
import re
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching

_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(r"^from (srpm[\w.]*) import (\w*)", re.MULTILINE)


@cache
def _digest(path: Path) -> str:
    """Of a module and all of `srpm` that it imports.

    numba looks at a kernel's own file alone, and would keep a callee's old code after an upgrade.
    """
    source = path.read_text(encoding="utf-8")
    digest = hashlib.sha256(source.encode())
    for module, first_name in _OWN_IMPORT.findall(source):
        stem = _ROOT.joinpath(*module.split("."))
        for imported in (stem.with_suffix(".py"), stem / f"{first_name}.py"):
            if imported.is_file():
                digest.update(_digest(imported).encode())
    return digest.hexdigest()


class _Stamped:
    _py_file: str

    def get_source_stamp(self) -> str:
        return _digest(Path(self._py_file))


class Provided(_Stamped, caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """In NUMBA_CACHE_DIR."""


class InTree(_Stamped, caching.InTreeCacheLocator):  # type: ignore[misc]
    """Beside the source."""


class UserWide(_Stamped, caching.UserWideCacheLocator):  # type: ignore[misc]
    """In the user's cache folder."""


class Temporary(UserWide):
    """For a read-only install without a home."""

    def __init__(self, function: Any, file: str) -> None:
        super().__init__(function, file)
        self._cache_path = str(_private_folder() / self.get_suitable_cache_subpath(file))


@cache
def _private_folder() -> Path:
    """A cache holds code, so a folder that another user could write to is not used."""
    folder = Path(tempfile.gettempdir(), f"srpm-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        return Path(tempfile.mkdtemp(prefix="srpm-kernels-"))
    return folder


LOCATORS = ",".join(
    f"{__name__}.{kind.__name__}" for kind in (Provided, InTree, UserWide, Temporary)
)
