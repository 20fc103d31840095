"""Whether every frame gets exactly one verdict, whatever happens to the daemon.

python -m benchmarks.durability [--postgres URL] [kills burst cluster takeover fuzz]

The URL names a server on which scratch databases may be created.
"""

import argparse
import json
import logging
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.fuzzing import fuzz
from benchmarks.plant import Plant, scratch_database, wait_for
from monitor.config import load_config
from monitor.daemon.daemon import Daemon

Findings = dict[str, Any]
# Of every 100 frames after the baseline, these show a defect.
FAULTY = range(50, 56)


def shoot_with_faults(plant: Plant, count: int, pause: float = 0.0) -> None:
    for _ in range(count):
        after_baseline = plant.taken >= plant.stream["baseline_frames"]
        plant.shoot(1, bad=after_baseline and plant.taken % 100 in FAULTY)
        time.sleep(pause)


def against_unbroken_run(plant: Plant) -> Findings:
    """Compare with one run over the same folder, on SQLite and this machine."""
    clean = Plant(plant.root / "unbroken", **plant.stream)
    with Daemon(load_config(clean.write_config()), once=True) as daemon:
        daemon.wait()
    verdicts = Counter(row["path"] for row in plant.rows())
    return {
        "frames": plant.taken,
        "lost": plant.taken - len(verdicts),
        "twice": verdicts.total() - len(verdicts),
        "alerts": len(plant.rows("alerts")),
        "identical": plant.history() == clean.history(),
    }


def kills(plant: Plant, frames: int = 2000, count: int = 50) -> Findings:
    """kill -9 at random moments, while frames land, a baseline is learned and frames are scored."""
    chance = random.Random(0)
    share, length = frames // count, plant.stream["baseline_frames"]
    for _ in range(count):
        if plant.taken < length <= plant.taken + share:  # This kill is aimed at the fit.
            shoot_with_faults(plant, share)
            daemon = plant.start(until="learning")
            threading.Timer(chance.uniform(0, 0.2), daemon.kill).start()
        else:
            daemon = plant.start()
            threading.Timer(chance.uniform(0, 2.5), daemon.kill).start()
            shoot_with_faults(plant, share, pause=2.0 / share)
        daemon.wait()
    before_last_start = plant.recorded()
    daemon = plant.start()
    plant.wait_until_recorded()
    daemon.terminate()
    findings = {"kills": count, "recorded between kills": before_last_start}
    return findings | {"exit status": daemon.wait()} | against_unbroken_run(plant)


def burst(plant: Plant, files: int = 10_000) -> Findings:
    """Files as fast as they can be written: of every 50, two are slow, one junk, two no frames."""
    plant.shoot(plant.stream["baseline_frames"])
    daemon = plant.start(until="scoring by")
    pictures = {name: [plant.picture(False, name) for _ in range(7)] for name in ("PNG", "BMP")}
    junk, writers = set(), []
    for index in range(files):
        png, bmp = (each[index % 7] for each in pictures.values())
        match index % 50:
            case 10:
                writers.append(_write_slowly(plant.next_path(), png, b""))
            case 20:
                writers.append(_write_slowly(plant.next_path("bmp"), bmp, b"\0"))
            case 30:
                junk.add(path := plant.next_path())
                path.write_bytes([b"", b"not an image", png[:-99]][index % 3])
            case 40 | 41:
                (plant.folder / f"frame_{index}.{['json', 'png.part'][index % 2]}").write_bytes(png)
            case _:
                plant.next_path().write_bytes(png)
    for writer in writers:
        writer.join()
    plant.wait_until_recorded()
    daemon.terminate()
    daemon.wait()
    rows = plant.rows()
    rejected = {
        plant.folder / row["path"] for row in rows if row["status"] == "rejected" and row["reason"]
    }
    return {
        "files": files,
        "slow": len(writers),
        "junk": len(junk),
        "lost": plant.taken - len({row["path"] for row in rows}),
        "twice": len(rows) - len({row["path"] for row in rows}),
        "misjudged": len(rejected ^ junk) + sum(bool(row["alarm"]) for row in rows),
    }


def _write_slowly(path: Path, data: bytes, filler: bytes) -> threading.Thread:
    """Half now and half a little later. With a filler, the file has its full size at once."""
    half = len(data) // 2
    path.write_bytes(data[:half] + filler * (len(data) - half))

    def finish() -> None:
        with path.open("r+b") as file:
            file.seek(half)
            file.write(data[half:])

    writer = threading.Timer(1.5, finish)
    writer.start()
    return writer


def cluster(plant: Plant, frames: int = 2000) -> Findings:
    """A Dask scheduler and two workers on loopback, one of which is killed while it has work."""
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    plant.spawn(
        "distributed.cli.dask_scheduler",
        *local,
        "--port",
        "0",
        "--scheduler-file",
        found := plant.root / "scheduler.json",
    )
    wait_for(lambda: found.exists() and found.read_text().endswith("}"))
    address = plant.settings["scheduler"] = json.loads(found.read_text())["address"]
    worker = ("distributed.cli.dask_worker", address, *local, "--nthreads", "1", "--no-nanny")
    doomed, _ = plant.spawn(*worker, "--local-directory", plant.root)
    shoot_with_faults(plant, frames // 4)
    plant.start()
    plant.wait_until_recorded()
    plant.spawn(*worker, "--local-directory", plant.root)
    shoot_with_faults(plant, frames - plant.taken)
    plant.wait_until_recorded(frames // 4 + 1)
    doomed.kill()
    findings = {"recorded at the kill": plant.recorded()}
    plant.wait_until_recorded()
    return findings | against_unbroken_run(plant)


def takeover(plant: Plant, frames: int = 2000, freeze: bool = False) -> Findings:
    """The owner is killed, or frozen and later resumed, in the middle of a backlog."""
    shoot_with_faults(plant, frames // 4)
    owner = plant.start()
    plant.start("--state", str(plant.root / "standby"), until="standing by")
    plant.wait_until_recorded()
    shoot_with_faults(plant, frames // 2)
    plant.wait_until_recorded(frames // 4 + 1)
    owner.send_signal(signal.SIGSTOP if freeze else signal.SIGKILL)
    stopped = time.monotonic()
    shoot_with_faults(plant, 1)
    plant.wait_until_recorded(min(plant.recorded() + 200, plant.taken))  # More than one batch.
    findings = {"seconds to take over": round(time.monotonic() - stopped, 1)}
    owner.send_signal(signal.SIGCONT)
    shoot_with_faults(plant, frames - plant.taken, pause=0.01)
    plant.wait_until_recorded()
    return findings | against_unbroken_run(plant)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "cases", nargs="*", default=["kills", "burst", "cluster", "takeover", "fuzz"]
    )
    parser.add_argument("--postgres", metavar="URL")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    cases: dict[str, Callable[[Plant], Findings]] = {
        "kills, SQLite": kills,
        "kills, PostgreSQL": kills,
        "burst, SQLite": burst,
        "cluster, SQLite": cluster,
        "takeover, killed, PostgreSQL": takeover,
        "takeover, frozen, PostgreSQL": lambda plant: takeover(plant, freeze=True),
        "fuzz, SQLite": lambda plant: fuzz(plant, seconds=600),
    }
    for name, case in cases.items():
        server = options.postgres if name.endswith("PostgreSQL") else None
        if name.partition(",")[0] not in options.cases:
            continue
        if name.endswith("PostgreSQL") and not server:
            print(f"{name:<30} not run: needs --postgres")
            continue
        with (
            tempfile.TemporaryDirectory() as root,
            scratch_database(server) as database,
            Plant(Path(root), database, baseline_frames=200) as plant,
        ):
            findings = ", ".join(f"{key}: {value}" for key, value in case(plant).items())
        print(f"{name:<30} {findings}", flush=True)


if __name__ == "__main__":
    main()
