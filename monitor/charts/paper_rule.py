"""Guha and Qiu's rule as a chart: images differ when P(ψ > ψ*) > 0.5."""

from typing import Literal, Self

from monitor.charts.chart import Calibration, Chart, Signal, Statistic, Update
from monitor.observation import Observation


class PaperRule(Chart):
    weight = 0.0  # Its limit is fixed, so the budget does not govern it.

    name: Literal["paper_rule"] = "paper_rule"

    @classmethod
    def applies(cls, calibration: Calibration) -> bool:
        return calibration.preset == "published" or calibration.settings.paper_rule

    @classmethod
    def calibrate(cls, calibration: Calibration, rate: float) -> list[Self]:
        return [cls(limit=0.5)]

    def step(self, memory: bytes, observation: Observation) -> Update:
        signals = [Signal(self.name, True)] if observation.p_different > self.limit else []
        return Update(memory, Statistic(observation.p_different, self.limit), signals)
