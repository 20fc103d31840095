"""The pages over a long history: their query plans, their times, and what they cost the scoring.

python -m benchmarks.pages [--frames 1000000] [--database URL]
"""

import argparse
import statistics
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
from fastapi.testclient import TestClient
from prometheus_client import CollectorRegistry
from sqlalchemy import Connection, Table, event, insert, select, update

from benchmarks.plant import Plant, scratch_database, wait_for
from monitor.store import tables
from monitor.store.database import Store
from monitor.web.app import WebContext, create_app

PAGES = (
    *("/", "/stream?name=line", "/stream?name=line&frames=1000", "/alerts", "/alerts?before=50"),
    *("/alerts/1", "/alerts/1/frame.jpg", "/api/streams", "/api/alerts", "/metrics"),
    *("/api/frames?stream=line&limit=1000", "/api/frames?after=700&verdict=fail", "/frames/36"),
    *("/api/frames?since=2020-01-01&until=2100-01-01&verdict=unknown", "/frames?before=900"),
)
FRAMES_AN_ALERT = 100
ROWS_A_WRITE = 20_000
REPEATS = 15
BURST = 6000
# Who reads while frames are scored: how many, and the seconds between one's requests.
READERS = {"nobody": (0, 0), "10 open pages": (10, 5.0), "4 readers without pause": (4, 0)}


def lengthen_history(store: Store, frames: int) -> None:
    """Repeat the real rows of the first stream, with a cleared alert for each hundred frames."""
    with store.writing() as connection:
        scored = connection.execute(select(tables.frames).where(tables.frames.c.psi >= 0)).all()
        rows, last = cycle(row._asdict() for row in scored), max(row.number for row in scored)
        alert = connection.execute(select(tables.alerts)).one()._asdict()
        alert |= {"cleared_at": alert["raised_at"], "evidence_bytes": 0, "previews": None}
        for start in range(last + 1, frames + 1, ROWS_A_WRITE):
            numbers = range(start, min(start + ROWS_A_WRITE, frames + 1))
            _insert(connection, tables.frames, [next(rows) | {"number": n} for n in numbers])
            raised = [{"frame_number": n, "change_point_number": n} for n in numbers]
            _insert(connection, tables.alerts, [alert | each for each in raised[::FRAMES_AN_ALERT]])
        first = update(tables.streams).where(tables.streams.c.id == alert["stream_id"])
        connection.execute(first, {"last_number": frames})


def _insert(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    connection.execute(insert(table), [{k: row[k] for k in row if k != "id"} for row in rows])


def unbounded_queries(store: Store) -> list[str]:
    """The pages' queries for which SQLite would scan or sort all frames."""
    asked: dict[str, Any] = {}

    def note(_connection: Any, _cursor: Any, statement: str, values: Any, *_: Any) -> None:
        asked[statement] = values

    context = WebContext(store, CollectorRegistry(), lambda: None)
    event.listen(store.engine, "before_cursor_execute", note)
    for path in PAGES:
        TestClient(create_app(context), base_url="http://localhost").get(path).raise_for_status()
    event.remove(store.engine, "before_cursor_execute", note)
    found = []
    with store.reading() as connection:
        for statement in (each for each in asked if "FROM frames" in each):
            steps = connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", asked[statement])
            plan = "; ".join(step.detail for step in steps)
            if "SCAN frames" in plan or ("TEMP B-TREE" in plan and "CO-ROUTINE" not in plan):
                found.append(f"{statement}\n  {plan}")
    return found


def time_page(client: httpx.Client, path: str) -> list[float]:
    seconds = []
    for _ in range(REPEATS):
        time.sleep(0.1)
        seconds.append(client.get(path).raise_for_status().elapsed.total_seconds())
    return seconds


@contextmanager
def reading(client: httpx.Client, readers: int, pause: float) -> Iterator[list[float]]:
    """Yields the list that the answers' times are added to."""
    stop, seconds = threading.Event(), []

    def read(delay: float) -> None:
        paths = cycle(("/", "/stream?name=line", "/alerts/1"))
        while not stop.wait(delay):
            seconds.append(client.get(next(paths)).raise_for_status().elapsed.total_seconds())
            delay = pause

    threads = [threading.Thread(target=read, args=(pause * n / readers,)) for n in range(readers)]
    for thread in threads:
        thread.start()
    try:
        yield seconds
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def scoring_rate(plant: Plant, pictures: Sequence[bytes]) -> float:
    """Frames a second, from a burst's first verdict to its last."""
    staging = plant.root / f"burst_{time.monotonic_ns()}"
    staging.mkdir()
    for number, picture in enumerate(pictures):
        (staging / f"{number}.png").write_bytes(picture)
    before = plant.recorded()
    staging.rename(plant.folder / staging.name)
    wait_for(lambda: time.sleep(0.5) or plant.recorded() >= before + len(pictures), 600)
    with plant.store() as store, store.reading() as connection:
        newest = select(tables.frames.c.recorded_at).order_by(tables.frames.c.id.desc())
        times = connection.scalars(newest.limit(len(pictures))).all()
    return (len(times) - 1) / (times[0] - times[-1]).total_seconds()


def measure(plant: Plant, frames: int) -> None:
    plant.shoot(60)
    plant.shoot(3, bad=True)
    plant.start("--once").wait()
    with plant.store() as store:
        lengthen_history(store, frames)
        if store.file:
            print("Queries that scan or sort all frames:", *unbounded_queries(store) or ["none"])
    _, log = plant.spawn("monitor", "run", plant.write_config())
    wait_for(lambda: "watching" in log.read_text())
    address = log.read_text().partition("serving ")[2].split()[0]
    with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
        print(f"\n{frames:,} frames stored{'':<16} median ms  longest ms")
        for path in PAGES:
            seconds = time_page(client, path)
            print(f"{path:<40}{1000 * statistics.median(seconds):9.0f}{1000 * max(seconds):12.0f}")
        pictures = [plant.picture() for _ in range(BURST)]
        scoring_rate(plant, pictures[:100])  # Loads the kernels.
        print(f"\n{'While a backlog is scored':<28} frames/s  page median ms  longest ms")
        for name, (readers, pause) in 2 * list(READERS.items()):
            with reading(client, readers, pause) as seconds:
                rate = scoring_rate(plant, pictures)
            middle, longest = 1000 * statistics.median(seconds or [0]), 1000 * max(seconds or [0])
            print(f"{name:<28}{rate:9.0f}" + (f"{middle:16.0f}{longest:12.0f}" if seconds else ""))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument("--database", metavar="URL", help="A PostgreSQL server. Default: SQLite.")
    options = parser.parse_args()
    with (
        TemporaryDirectory() as root,
        scratch_database(options.database) as database,
        Plant(Path(root), database) as plant,
    ):
        measure(plant, options.frames)


if __name__ == "__main__":
    main()
