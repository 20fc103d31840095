import re
import subprocess
import sys


def test_the_demo_finds_and_dates_both_faults_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-m", "monitor", "demo", "--port", "0"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    planted = [int(frame) for frame in re.findall(r"(?:in|from) frame_(\d+)", output)]
    dated = [int(frame) for frame in re.findall(r"began at frame_(\d+)", output)]
    assert len(dated) == 2
    assert dated[0] == planted[0] and abs(dated[1] - planted[1]) <= 3
    assert 'srpm_alarm{stream="line-camera"} 1.0' in output
    assert not list(tmp_path.glob("srpm-demo-*"))
