import subprocess
import sys

import pytest

from monitor.images import write_image
from monitor.simulate import Conditions, LineCamera


@pytest.fixture
def command(tmp_path):
    """Runs the program beside a folder `good` of three frames."""
    (tmp_path / "good").mkdir()
    for number, frame in enumerate(LineCamera(Conditions(32, 32)).frames(3)):
        write_image(tmp_path / f"good/{number}.png", frame.values)

    def run(line):
        arguments = [sys.executable, "-m", "monitor", *line.split()]
        return subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


@pytest.mark.parametrize("output", ["--maps good", "--maps good/maps", "--plot good/plot.png"])
def test_outputs_never_join_the_reference(command, output, tmp_path):
    done = command(f"compare good good/0.png {output}")
    assert done.returncode == 1
    assert "inside the reference folder" in done.stderr
    assert len(list((tmp_path / "good").iterdir())) == 3


def test_a_backbone_is_not_silently_ignored(command):
    done = command("compare good good/0.png --backbone facebook/dinov2-small --features pixels")
    assert done.returncode == 1
    assert "--features pixels" in done.stderr


def test_a_single_pass_says_why_it_scored_nothing(command):
    done = command("run good --once")
    assert done.returncode == 0
    assert "Nothing is scored until 200 files" in done.stderr


def test_status_takes_a_stream_as_the_other_commands_do(command):
    for name in "filler", "capper":
        command(f"run good --once --name {name}")
    shown = command("status --stream capper").stdout
    assert "capper" in shown
    assert "filler" not in shown
