"""A frame's size is held to its stream's baseline and preset, and to the memory there is."""

import subprocess
import sys

import numpy as np
import PIL.Image
import pytest

from monitor.config import StreamConfig
from monitor.daemon import allowances
from monitor.errors import FrameRejectedError
from monitor.images import limits, read_image
from monitor.images.limits import GIB
from monitor.images.memory import cgroup_limits
from monitor.ingest.folder import Folder


def write_flat(path, side):
    PIL.Image.fromarray(np.full((side, side), 9, np.uint8)).save(path, compress_level=1)


def write_sparse(path, size):
    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        file.truncate(size)


def test_a_frame_far_beyond_the_baseline_is_rejected_from_its_header_or_its_length(rig):
    rig.shoot(31)
    rig.run_once()
    write_flat(rig.next_path(), 5000)
    write_sparse(rig.next_path(), 600 << 20)
    write_flat(rig.next_path(), 500)
    rig.shoot(1)
    rig.run_once()
    pixels, length, changeover, _ = rig.column("reason")[31:]
    assert pixels.startswith("too large: 5,000 × 5,000 pixels") and "on disk" in length
    assert "the reference is 64 × 64" in changeover
    assert rig.column("status")[-1] == "scored"


def test_a_file_beyond_the_address_space_is_rejected_and_the_next_is_read(rig):
    write_sparse(rig.next_path(), 5 * GIB)
    rig.shoot(1)
    command = [sys.executable, "-m", "monitor", "run", rig.write_config(), "--once"]
    limited = ["sh", "-c", 'ulimit -v 3500000; exec "$@"', "sh", *command]
    assert subprocess.run(limited, timeout=120).returncode == 0
    assert rig.column("status") == ["rejected", "baseline"]
    assert rig.column("reason")[0] == "too large: 5.00 GiB on disk, and the limit is 1.11"


@pytest.mark.parametrize("failure", [MemoryError, OverflowError])
def test_whatever_reading_raises_the_frame_gets_a_verdict(rig, monkeypatch, failure):
    def load(folder, name, load=Folder.load):
        if name == "frame_1.png":
            raise failure
        return load(folder, name)

    monkeypatch.setattr(Folder, "load", load)
    rig.shoot(2)
    rig.run_once()
    assert rig.column("status") == ["rejected", "baseline"]


def test_the_decoders_limit_follows_the_memory(tmp_path, monkeypatch):
    write_flat(path := tmp_path / "frame.png", 2000)
    assert read_image(path).values.shape == (2000, 2000, 1)
    monkeypatch.setattr(limits, "usable_memory", lambda: 16 << 20)
    with pytest.raises(FrameRejectedError, match="to decode"):
        read_image(path)


def test_the_shipped_4_gib_take_a_whole_scene_and_no_such_camera_frame(tmp_path, monkeypatch):
    for module in (limits, allowances):
        monkeypatch.setattr(module, "usable_memory", lambda: 4 * GIB)

    def check(preset):
        config = StreamConfig(folder=tmp_path, preset=preset)
        with limits.within(allowances.allowance_for(config, None)):
            limits.check_file_size(GIB)
            limits.check_shape((10_980, 10_980), 4, limits.MAX_SCENE_PIXELS)
            limits.check_memory((10_980, 10_980), 4 * 4)

    check("satellite")
    with pytest.raises(FrameRejectedError, match="pixels"):
        check("camera")


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/pods/one", {"pods/one/memory.max": "max", "pods/memory.max": "4096"}),
        ("0::/", {"memory.max": "4096"}),
        ("4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": "4096"}),
    ],
)
def test_a_cgroups_limit_is_found_wherever_it_is_set(tmp_path, line, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": f"2:cpu:/\n{line}"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert list(cgroup_limits(tmp_path)) == [4096]
