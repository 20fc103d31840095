"""Phase I: from held-out baseline frames and one false-alarm budget to every chart's limits."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self, cast, get_args

from pydantic import Field

from monitor.charts.chart import Calibration, Chart, Stored
from monitor.charts.faults import FaultLimits
from monitor.charts.paper_rule import PaperRule
from monitor.charts.persistence import PersistenceChart
from monitor.charts.places import PlacesChart
from monitor.charts.psi import PsiChart
from monitor.charts.settings import ChartSettings
from monitor.charts.shewhart import ScoreChart
from monitor.observation import PhaseOne
from monitor.settings import Preset

AnyChart = ScoreChart | PlacesChart | PsiChart | PersistenceChart | PaperRule


class Limits(Stored):
    """Everything that Phase II needs. `notes` are advice for the user, in whole sentences."""

    format_version: Literal[2] = 2
    frames_per_false_alarm: int
    charts: tuple[Annotated[AnyChart, Field(discriminator="name")], ...]
    faults: FaultLimits
    notes: tuple[str, ...] = ()

    @property
    def by_chart(self) -> dict[str, float]:
        """Each chart's limit, under the name that `Step.statistics` uses."""
        return {chart.label: chart.limit for chart in self.charts}

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls.model_validate_json(data)


def set_limits(
    phase_one: PhaseOne,
    settings: ChartSettings,
    preset: Preset,
    regions: Iterable[str] = (),
    tolerated: float | None = None,
) -> Limits:
    """Divide the false-alarm budget among the charts that apply, and calibrate each."""
    calibration = Calibration(phase_one, settings, preset, sorted(regions), tolerated or 0.0)
    budget = settings.budget(preset)
    kinds: list[type[Chart]] = [kind for kind in get_args(AnyChart) if kind.applies(calibration)]
    if PersistenceChart in kinds:  # The others would alert on the haze of a single date.
        kinds = [kind for kind in kinds if kind in (PersistenceChart, PaperRule)]
    total = sum(kind.weight for kind in kinds) or 1.0
    rates = {kind: kind.weight / total / budget for kind in kinds}
    charts = tuple(chart for kind in kinds for chart in kind.calibrate(calibration, rates[kind]))
    return Limits(
        frames_per_false_alarm=budget,
        charts=cast(tuple[AnyChart, ...], charts),
        faults=FaultLimits.calibrate(calibration),
        notes=tuple(note for kind in kinds for note in kind.advice(calibration, rates[kind])),
    )
