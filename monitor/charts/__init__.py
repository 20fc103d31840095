"""Control charts: limits from a baseline and a false-alarm budget, then alerts frame by frame."""

from monitor.charts.chart import Place, Statistic
from monitor.charts.episodes import Episode
from monitor.charts.fold import ChartState, Step, advance, carry_over, start, verdict_of, without
from monitor.charts.limits import Limits, set_limits
from monitor.charts.packing import (
    observation_from_bytes,
    observation_to_bytes,
    phase_one_from_bytes,
    phase_one_to_bytes,
)
from monitor.charts.settings import ChartSettings

__all__ = [
    "ChartSettings",
    "ChartState",
    "Episode",
    "Limits",
    "Place",
    "Statistic",
    "Step",
    "advance",
    "carry_over",
    "observation_from_bytes",
    "observation_to_bytes",
    "phase_one_from_bytes",
    "phase_one_to_bytes",
    "set_limits",
    "start",
    "verdict_of",
    "without",
]
