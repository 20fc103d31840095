import os
import shutil
import subprocess
import sys
from pathlib import Path

import srpm

CALLER = """
from monitor.callee import value
from srpm.kernels.jit import kernel

@kernel
def call():
    return value()
"""
CALLEE = """
from monitor import (
    numbers,
)
from srpm.kernels.jit import inline

@inline
def value():
    return {} * numbers.FACTOR
"""


def install(folder):
    kernels = folder / "srpm" / "kernels"
    kernels.mkdir(parents=True)
    for name in ("jit.py", "caching.py"):
        shutil.copy(Path(srpm.__file__).parent / "kernels" / name, kernels)
    (folder / "srpm" / "__init__.py").touch()
    (monitor := folder / "monitor").mkdir()
    (monitor / "__init__.py").touch()
    (monitor / "caller.py").write_text(CALLER)
    (monitor / "callee.py").write_text(CALLEE.format(1))
    (monitor / "numbers.py").write_text("FACTOR = 1")
    return kernels


def run(folder, **environment):
    """What the kernel returns, and whether it had to be compiled."""
    done = subprocess.run(
        [sys.executable, "-B", "-c", "from monitor.caller import call; print(call())"],
        cwd=folder,
        env=os.environ | {"NUMBA_CACHE_DIR": ""} | environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return int(done.stdout), "Compiling" in done.stderr


def test_a_kernel_is_compiled_again_when_what_it_imports_changes_and_only_then(tmp_path):
    install(tmp_path)
    assert run(tmp_path) == (1, True)
    (tmp_path / "monitor/callee.py").write_text(CALLEE.format(2))
    assert run(tmp_path) == (2, True)
    (tmp_path / "monitor/numbers.py").write_text("FACTOR = 3")
    assert run(tmp_path) == (6, True)
    (tmp_path / "monitor/pages.py").write_text("from monitor.caller import call")
    assert run(tmp_path) == (6, False)


def test_only_the_last_few_versions_are_kept(tmp_path):
    install(tmp_path)
    for number in range(1, 7):
        (old := tmp_path / "cache" / f"kernels-{number:016}").mkdir(parents=True)
        os.utime(old, (number, number))
    run(tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    assert sorted(each.name[-1] for each in tmp_path.glob("cache/kernels-0000000*")) == [*"456"]


def test_kernels_are_cached_when_neither_install_nor_home_can_be_written(tmp_path):
    # A file where a folder should go stops root too, which permissions do not.
    blocked = install(tmp_path) / "__pycache__"
    blocked.touch()
    places = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked), "TMPDIR": str(tmp_path)}
    assert run(tmp_path, **places) == (1, True)
    assert run(tmp_path, **places) == (1, False)
