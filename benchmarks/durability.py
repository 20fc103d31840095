"""Whether every frame gets exactly one verdict, whatever happens to the daemon.

python -m benchmarks.durability [--postgres URL] [--scale SHARE] [CASE ...]

The cases are kills, video, burst, ring, cluster, takeover and fuzz. The URL names a server on which
scratch databases may be created. The outbox is tried with a webhook, and with Mosquitto if it is
installed. The exit status is 1 if a frame or a message was lost, or a frame recorded twice.
"""

import argparse
import itertools
import json
import logging
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from benchmarks.broker import Broker, find_mosquitto
from benchmarks.encoding import encode
from benchmarks.fuzzing import fuzz
from benchmarks.plant import DEFECT, Plant, scratch_database, wait_for
from monitor.config import load_config
from monitor.daemon.daemon import Daemon

Findings = dict[str, Any]
# Of every 100 frames after the baseline, these show a defect.
FAULTY = range(50, 56)
MUST_BE_ZERO = ("lost", "twice", "misjudged", "unsent", "out of order", "exit status")


def is_faulty(plant: Plant, index: int) -> bool:
    return index >= plant.stream["baseline_frames"] and index % 100 in FAULTY


def shoot_with_faults(plant: Plant, count: int, pause: float = 0.0) -> None:
    for _ in range(count):
        plant.shoot(1, bad=is_faulty(plant, plant.taken))
        time.sleep(pause)


def against_unbroken_run(plant: Plant) -> Findings:
    """Compare with one run over the same folder, on SQLite and this machine."""
    clean = Plant(plant.root / "unbroken", **plant.stream | {"mqtt": None, "webhook": None})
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


def video(plant: Plant, frames: int = 2000, count: int = 20) -> Findings:
    """kill -9 at random frames while a video is read."""
    marks = ([DEFECT] * is_faulty(plant, index) for index in range(frames))
    encode(clip := plant.root / "clip.mp4", (plant.camera.shoot(*each).values for each in marks))
    plant.stream["folder"], plant.taken, killed = str(clip), frames, 0
    for number in sorted(random.Random(0).sample(range(1, frames), count)):
        if killed and plant.recorded() >= number:
            continue
        daemon = plant.start()
        plant.wait_until_recorded(number)
        daemon.kill()
        daemon.wait()
        killed += 1
    findings = {"kills": killed, "exit status": plant.start("--once").wait()}
    return findings | against_unbroken_run(plant)


def with_outbox(case: Callable[[Plant], Findings], plant: Plant) -> Findings:
    """Delivery is at least once, so repeats are counted but are no fault."""
    heard = {"webhook": _flaky_webhook(plant)}
    if find_mosquitto():
        broker = Broker(plant)
        plant.stream["mqtt"] = f"mqtt://127.0.0.1:{broker.port}"
        heard["mqtt"] = broker.subscribe()
    findings = case(plant)
    plant.settings["standby"] = True  # The case may have left a daemon running.
    plant.start(until="serving")
    due = {("verdict", row["id"]) for row in plant.rows()}
    for alert in plant.rows("alerts"):
        due |= {("raised", alert["id"]), ("cleared" if alert["cleared"] else "raised", alert["id"])}

    def unsent() -> int:
        sent = ({(each["event"], each["id"]) for _, each, _ in own[:]} for own in heard.values())
        return sum(len(due - each) for each in sent)

    with suppress(TimeoutError):
        wait_for(lambda: not unsent(), 120)
    numbers = [
        [each["sequence"] for _, each, _ in own if "sequence" in each] for own in heard.values()
    ]
    firsts = [list(dict.fromkeys(own)) for own in numbers]
    return findings | {
        "receivers": " and ".join(heard),
        "unsent": unsent(),
        "out of order": sum(
            later < earlier for own in firsts for earlier, later in itertools.pairwise(own)
        ),
        "sent again": sum(map(len, numbers)) - sum(map(len, firsts)),
    }


def _flaky_webhook(plant: Plant) -> list[tuple[str, Any, float]]:
    """It refuses every 150th request. The list is like that of `Broker.subscribe`."""
    received, requests = [], itertools.count(1)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if is_taken := next(requests) % 150:
                received.append((self.path, json.loads(body), time.monotonic()))
            self.send_response_only(200 if is_taken else 503)
            self.end_headers()

    server = plant.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
    server.handle_error = lambda *_: None  # A killed daemon breaks off its request.
    threading.Thread(target=server.serve_forever, daemon=True).start()
    plant.callback(server.shutdown)
    plant.stream["webhook"] = f"http://127.0.0.1:{server.server_port}"
    return received


def ring(plant: Plant, frames: int = 2000, names: int = 20, rate: float = 20) -> Findings:
    """A ring of names without file events. What is overwritten unseen must be counted."""
    plant.stream["events"] = False
    plant.start()
    began = time.monotonic()
    for index in range(frames):
        time.sleep(max(began + index / rate - time.monotonic(), 0))
        (plant.folder / f"frame_{index % names}.png").write_bytes(plant.picture())
        if index == names - 1:  # What goes before the first scan leaves no trace.
            plant.wait_until_recorded(names)
            began = time.monotonic() - index / rate
    with suppress(TimeoutError):
        wait_for(lambda: plant.recorded() >= frames, 30)
    statuses = Counter(row["status"] for row in plant.rows())
    return {
        "frames": frames,
        "counted as missed": statuses["rejected"],
        "lost": max(frames - statuses.total(), 0),
        "twice": max(statuses.total() - frames, 0),
    }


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
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--postgres", metavar="URL")
    parser.add_argument("--scale", type=float, default=1.0, help="A share of the full size.")
    options = parser.parse_args()
    logging.disable(logging.WARNING)

    def scaled(count: int) -> int:
        return max(round(options.scale * count), 1)

    frames, is_whole = scaled(2000), True
    killing = partial(with_outbox, partial(kills, frames=frames, count=scaled(50)))
    filming = partial(with_outbox, partial(video, frames=frames, count=scaled(20)))
    handing_over = partial(takeover, frames=frames)
    cases: dict[str, Callable[[Plant], Findings]] = {
        "kills, SQLite": killing,
        "kills, PostgreSQL": killing,
        "video, SQLite": filming,
        "video, PostgreSQL": filming,
        "burst, SQLite": partial(burst, files=scaled(10_000)),
        "ring, SQLite": partial(ring, frames=frames),
        "cluster, SQLite": partial(with_outbox, partial(cluster, frames=frames)),
        "takeover, killed, PostgreSQL": partial(with_outbox, handing_over),
        "takeover, frozen, PostgreSQL": partial(with_outbox, partial(handing_over, freeze=True)),
        "fuzz, SQLite": partial(fuzz, seconds=scaled(600)),
    }
    for name, case in cases.items():
        server = options.postgres if name.endswith("PostgreSQL") else None
        if options.cases and name.partition(",")[0] not in options.cases:
            continue
        if name.endswith("PostgreSQL") and not server:
            print(f"{name:<30} not run: needs --postgres")
            continue
        with (
            tempfile.TemporaryDirectory() as root,
            scratch_database(server) as database,
            Plant(Path(root), database, baseline_frames=max(scaled(200), 30)) as plant,
        ):
            findings = case(plant)
        print(
            f"{name:<30}",
            ", ".join(f"{key}: {value}" for key, value in findings.items()),
            flush=True,
        )
        is_whole &= findings.get("identical", True) and not any(map(findings.get, MUST_BE_ZERO))
    sys.exit(not is_whole)


if __name__ == "__main__":
    main()
