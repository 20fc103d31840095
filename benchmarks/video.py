"""Canoe as an MP4 file, and over RTSP with the server killed once. Needs mediamtx.

python -m benchmarks.video --data DIR
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.datasets import read
from benchmarks.encoding import RtspServer, encode
from benchmarks.plant import Plant

KILLED_AT, PACE = 500, 0.01


def report(name, plant, note):
    frames, alerts = plant.rows(), plant.rows("alerts")
    numbers = {frame["path"]: number for number, frame in enumerate(frames, 1)}
    raised = [
        f"{each['kind']} {numbers[each['frame']]} to {numbers.get(each['cleared'])}"
        for each in alerts
    ]
    print(f"| {name} | {len(frames)} | {', '.join(raised)} | {note} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    frames = read(parser.parse_args().data.glob("sequences/canoe/frames/*"))
    print("| Source | Frames recorded | Alerts, by recorded frame | |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as root, Plant(Path(root), baseline_frames=None) as plant:
        encode(clip := plant.root / "canoe.mp4", frames)
        plant.stream["folder"], began = str(clip), time.monotonic()
        plant.start("--once").wait()
        report("MP4", plant, f"{time.monotonic() - began:.1f} s, with start and fit")
    with tempfile.TemporaryDirectory() as root, Plant(Path(root), baseline_frames=None) as plant:
        server = RtspServer(plant, "password")
        plant.stream["folder"] = f"rtsp://viewer:password@127.0.0.1:{server.port}/line"
        plant.start()
        server.publish(frames[:KILLED_AT], 2 * PACE)
        server.process.kill()
        server.process.wait()
        server.start()
        server.publish(frames[KILLED_AT:], 4 * PACE)
        time.sleep(2)
        report(
            "RTSP",
            plant,
            f"{len(frames) - plant.recorded()} frames came while it was not connected",
        )


if __name__ == "__main__":
    main()
