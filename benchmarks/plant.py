"""A small plant for trying the daemon: a camera, a hot folder, a database and real processes."""

import io
import json
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import PIL.Image
import yaml

from monitor.simulate import Conditions, Defect, LineCamera
from monitor.store.database import Store, database_url
from monitor.store.export import export
from monitor.store.streams import list_streams

SIDE = 64
DEFECT = Defect(top=20, left=24, height=14, width=14, contrast=-12)
# Which fields of an exported row depend on the clock or on the database's numbering.
INCIDENTAL = ("id", "settings_id", "recorded_at", "raised_at", "cleared_at", "change_point_at")

Value = TypeVar("Value")


def wait_for(condition: Callable[[], Value], seconds: float = 300) -> Value:
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"not so after {seconds} s")
        time.sleep(0.05)
    return value


@contextmanager
def scratch_database(server: str | None) -> Iterator[str | None]:
    """The URL of a new database on a PostgreSQL server, or None for SQLite."""
    if server is None:
        yield None
        return
    url, name = database_url(Path(), server), f"srpm_{secrets.token_hex(6)}"
    with Store(url) as store, store.engine.connect() as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT")
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            yield url.set(database=name).render_as_string(hide_password=False)
        finally:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


class Plant(ExitStack):
    """Leaving it ends the processes that it started."""

    def __init__(self, root: Path, database: str | None = None, **stream: Any) -> None:
        super().__init__()
        self.root, self.database = root, database
        self.folder, self.state = root / "line", root / "state"
        self.folder.mkdir(parents=True)
        self.camera = LineCamera(Conditions(height=SIDE, width=SIDE), seed=1)
        self.stream = {"folder": str(self.folder), "baseline_frames": 30, **stream}
        self.settings: dict[str, Any] = {"port": 0}
        self.taken = 0

    def picture(self, bad: bool = False, image_format: str = "PNG") -> bytes:
        image = self.camera.shoot(DEFECT) if bad else self.camera.shoot()
        encoded = io.BytesIO()
        PIL.Image.fromarray(image.values[..., 0]).save(encoded, image_format)
        return encoded.getvalue()

    def next_path(self, suffix: str = "png") -> Path:
        self.taken += 1
        return self.folder / f"frame_{self.taken}.{suffix}"

    def shoot(self, count: int, bad: bool = False) -> None:
        for _ in range(count):
            self.next_path().write_bytes(self.picture(bad))

    def shoot_marked(self, count: int, *marks: Defect, gain: float = 1.0) -> None:
        """Each mark's contrast is added to a good frame."""
        for _ in range(count):
            values = self.camera.shoot(gain=gain).values[..., 0].astype(float)
            for mark in marks:
                values += mark.contrast * self.camera.conditions.noise * mark.coverage(SIDE, SIDE)
            PIL.Image.fromarray(values.round().clip(0, 255).astype("u1")).save(self.next_path())

    def write_config(self) -> Path:
        settings = {"state": str(self.state), "database": self.database, **self.settings}
        path = self.root / "config.yaml"
        path.write_text(yaml.safe_dump({"streams": [self.stream], **settings}))
        return path

    def spawn(self, *arguments: str | Path) -> tuple[subprocess.Popen[bytes], Path]:
        """Run a Python module. Returns the process and its log."""
        log = self.root / f"{secrets.token_hex(4)}.log"
        with log.open("wb") as output:
            command = [sys.executable, "-m", *arguments]
            process = subprocess.Popen(command, stdout=output, stderr=output)
        self.callback(process.wait)
        self.callback(process.kill)
        return process, log

    def start(self, *options: str, until: str = "watching") -> subprocess.Popen[bytes]:
        """Start a daemon, and wait for a word in its log."""
        process, log = self.spawn("monitor", "run", self.write_config(), *options)
        wait_for(lambda: process.poll() is not None or until in log.read_text())
        if until not in log.read_text():
            raise RuntimeError(log.read_text())
        return process

    def store(self) -> Store:
        return Store.existing(self.state, self.database)

    def recorded(self) -> int:
        with self.store() as store, store.reading() as connection:
            return sum(stream.last_number for stream in list_streams(connection))

    def wait_until_recorded(self, count: int | None = None) -> None:
        wait_for(lambda: self.recorded() >= (count or self.taken))

    def rows(self, what: str = "frames") -> list[dict[str, Any]]:
        lines = io.BytesIO()
        with self.store() as store, store.reading() as connection:
            export(connection, lines, what, list_streams(connection))
        return [json.loads(line) for line in lines.getvalue().splitlines()]

    def history(self) -> list[dict[str, Any]]:
        """All frames and alerts, without what differs between two equal runs."""
        rows = self.rows("frames") + self.rows("alerts")
        return [{name: row[name] for name in row if name not in INCIDENTAL} for row in rows]
