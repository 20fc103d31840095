"""The change point of a series that has just gone over its limit."""

import struct

import numpy as np

from monitor.charts.chart import HISTORY, Onset
from srpm.arrays import Float64

VALUE = struct.Struct("<f")
# Change points whose log likelihood is within this of the best form a 95% interval.
# Siegmund's (1988) bound, −log(1 − √0.95).
LIKELIHOOD_DROP = 3.68


def remember(history: bytes, value: float) -> bytes:
    """Put a value at the front of a bounded history."""
    return VALUE.pack(min(value, 1e30)) + history[: VALUE.size * (HISTORY - 1)]


def recall(history: bytes) -> Float64:
    """The values in a history, newest first."""
    return np.frombuffer(history, "<f4").astype(np.float64)


def estimate_onset(history: bytes, centre: float, spread: float, span: int = 1) -> Onset:
    """Maximum likelihood for a step up to the level of the newest `span` values.

    The level before the step is `centre`, or the history's median where the scene has wandered
    above that.
    """
    values = recall(history)
    earlier = values[span:]
    before = max(centre, float(np.median(earlier))) if len(earlier) > HISTORY // 8 else centre
    after = float(values[:span].mean())
    if after <= before:
        return Onset(span - 1, len(values) - 1, 0)
    likelihood = np.cumsum(values - (before + after) / 2) * (after - before) / spread**2
    plausible = np.flatnonzero(likelihood >= likelihood.max() - LIKELIHOOD_DROP)
    return Onset(int(likelihood.argmax()), int(plausible[-1]), int(plausible[0]))
