"""Has the kernels that outline a change ready before the first defect needs them."""

import atexit
import subprocess
import sys
from functools import cache
from typing import Any

import numpy as np
from numba.core import event

from monitor.config.models import usable_cores
from monitor.judging.vitals import measure_vitals
from srpm.areas import open_pixels
from srpm.descriptors.pixels import Residuals, Standard
from srpm.evidence import Evidence, Scale
from srpm.kernels.components import components
from srpm.sampler import sample_moves


def warm_up() -> None:
    """On a made-up failure of 8 × 8 sites."""
    ones = np.ones((1, 1, 8, 8), np.float32)
    unit = np.ones(1, np.float32)
    evidence = Evidence([np.full((1, 2, 2), 9, np.float32)], Scale(unit, unit))
    residuals = Residuals(unit[None], Standard(0 * ones, ones), 1)
    opening = open_pixels(evidence, 2.0, ones[0] > 0, residuals, 9 * ones, 1)
    components(sample_moves(opening.areas, seed=0).probability > 0.5)
    evidence.peak()
    measure_vitals(ones, ones[0], 1.0)


class _Ahead(event.Listener):  # type: ignore[misc]
    started = False

    def on_start(self, started: Any) -> None:
        if not self.started:
            self.started = True
            silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            child = subprocess.Popen([sys.executable, "-P", "-m", __name__], **silent)  # type: ignore[call-overload]
            atexit.register(child.kill)

    def on_end(self, ended: Any) -> None:
        pass


@cache
def compile_ahead() -> None:
    """If anything has to be compiled, a second process fills the cache with these meanwhile."""
    if usable_cores() > 1:
        event.register("numba:compile", _Ahead())


if __name__ == "__main__":
    warm_up()
