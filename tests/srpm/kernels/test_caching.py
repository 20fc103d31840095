import os
import shutil
import subprocess
import sys
from pathlib import Path

import srpm

CALLER = """
from srpm.kernels.callee import value
from srpm.kernels.jit import kernel

@kernel
def call():
    return value()
"""
CALLEE = """
from srpm.kernels.jit import inline

@inline
def value():
    return {}
"""


def install(folder):
    kernels = folder / "srpm" / "kernels"
    kernels.mkdir(parents=True)
    for name in ("jit.py", "caching.py"):
        shutil.copy(Path(srpm.__file__).parent / "kernels" / name, kernels)
    (folder / "srpm" / "__init__.py").touch()
    (kernels / "caller.py").write_text(CALLER)
    (kernels / "callee.py").write_text(CALLEE.format(1))
    return kernels


def run(folder, **environment):
    """What the kernel returns, and whether it had to be compiled."""
    done = subprocess.run(
        [sys.executable, "-B", "-c", "from srpm.kernels.caller import call; print(call())"],
        cwd=folder,
        env=os.environ | {"NUMBA_CACHE_DIR": ""} | environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return int(done.stdout), "Compiling" in done.stderr


def test_a_changed_callee_recompiles_its_caller(tmp_path):
    kernels = install(tmp_path)
    assert run(tmp_path) == (1, True)
    (kernels / "callee.py").write_text(CALLEE.format(2))
    assert run(tmp_path) == (2, True)


def test_kernels_are_cached_when_neither_install_nor_home_can_be_written(tmp_path):
    # A file where a folder should go stops root too, which permissions do not.
    blocked = install(tmp_path) / "__pycache__"
    blocked.touch()
    places = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked), "TMPDIR": str(tmp_path)}
    assert run(tmp_path, **places) == (1, True)
    assert run(tmp_path, **places) == (1, False)
