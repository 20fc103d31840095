import json
import subprocess
import sys

import PIL.Image

from monitor.comparing.forking import FEWEST_ITEMS
from monitor.simulate import Conditions, Defect, LineCamera


def test_forked_processes_give_the_lines_and_maps_of_one_thread(tmp_path):
    camera = LineCamera(Conditions(48, 64, 3), seed=1)
    for folder, count in ("good", 12), ("new", FEWEST_ITEMS + 5):
        (tmp_path / folder).mkdir()
        for index in range(count):
            marks = [Defect(10, 10, 12, 12, -12)] if index % 40 == 39 else []
            PIL.Image.fromarray(camera.shoot(*marks).values).save(
                tmp_path / folder / f"{index}.png"
            )
    (tmp_path / "new/50.png").write_bytes(b"no picture")

    def compared(threads):
        options = ["--json", "--threads", threads, "--maps", threads]
        command = [sys.executable, "-m", "monitor", "compare", "good", "new", *options]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 1 and "50.png: not a PNG" in done.stderr
        maps = {path.name: path.read_bytes() for path in (tmp_path / threads).iterdir()}
        return [json.loads(line) | {"seconds": 0} for line in done.stdout.splitlines()], maps

    lines, maps = compared("2")
    assert (lines, maps) == compared("1")
    assert len(lines) == FEWEST_ITEMS + 4 and lines[39]["verdict"] == "fail"
