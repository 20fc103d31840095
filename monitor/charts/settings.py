"""The settings that decide when a stream alerts."""

from pydantic import Field

from monitor.settings import GROUND_PRESETS, Preset, Settings


class ChartSettings(Settings):
    """How rare false alarms must be, and which optional charts run."""

    frames_per_false_alarm: int | None = Field(default=None, ge=10, le=10**9)
    # Also alert when P(ψ > ψ*) > 0.5. The published preset has no other chart, and always does.
    paper_rule: bool = False
    min_frames: int = Field(default=1, ge=1, le=100_000)
    light_tolerance: float = Field(default=0.2, gt=0, le=1)

    def budget(self, preset: Preset) -> int:
        """In-control frames per false alert, over all of a stream's charts and regions."""
        return self.frames_per_false_alarm or (100 if preset in GROUND_PRESETS else 10_000)
