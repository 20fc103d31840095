"""After a good frame and the warm-up, a defect needs no further kernel."""

import subprocess
import sys

import pytest

PROGRAM = """
import sys
import numpy as np
from numba.core import event
from monitor.images import Image
from monitor.pipeline import Baseline, analyse, learn
from monitor.settings import AnalysisSettings
from monitor.simulate import Conditions, Defect, LineCamera
from monitor.warm_up import warm_up

preset, features, frames = sys.argv[1:]
camera = LineCamera(Conditions(96, 96, 3), seed=1)
baseline = learn(camera.frames(int(frames)), AnalysisSettings(preset=preset, features=features))
baseline = Baseline.from_bytes(baseline.to_bytes())
warm_up()
analyse(baseline, camera.shoot())
with event.install_recorder("numba:compiler_lock") as recorder:
    found = analyse(baseline, camera.shoot(Defect(20, 20, 30, 30, -25)))
print(found.psi > 0.03, len(recorder.buffer))
"""


@pytest.mark.parametrize(
    "stream",
    [
        "camera pixels 12",
        "camera pixels 1",
        "camera learned 12",
        "satellite auto 8",
        "radar auto 1",
        "published auto 1",
    ],
)
def test_no_first_defect_waits_for_the_compiler(stream):
    output = subprocess.check_output([sys.executable, "-c", PROGRAM, *stream.split()], text=True)
    assert output.split() == ["True", "0"]
