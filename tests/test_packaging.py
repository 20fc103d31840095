import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = {"srpm": "srpm", "monitor": "monitor", "migrations": "monitor/migrations"}


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in found if "__pycache__" not in path.parts}


def test_an_install_is_whole_and_migrates_outside_the_checkout(tmp_path):
    project, installed = tmp_path / "project", tmp_path / "installed"
    for name in SOURCES:
        shutil.copytree(ROOT / name, project / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, project)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--no-index", "--target", installed, project], check=True)
    for source, target in SOURCES.items():
        assert files_in(ROOT / source) <= files_in(installed / target)

    (tmp_path / "camera").mkdir()
    command = [sys.executable, "-m", "monitor", "run", "camera", "--once"]
    environment = os.environ | {"PYTHONPATH": str(installed)}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    database = tmp_path / "srpm-state" / "monitor.db"
    assert sqlite3.connect(database).execute("SELECT * FROM alembic_version").fetchall()
