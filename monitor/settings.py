"""The settings that decide a frame's numbers."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Preset = Literal["camera", "satellite", "radar", "published"]
GROUND_PRESETS = ("satellite", "radar")

# Left, top, width and height, in the reference's pixels.
Box = tuple[int, int, int, int]


class Settings(BaseModel):
    """Base of every group of settings: immutable, and an unknown name is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class AnalysisSettings(Settings):
    """How a baseline is learned and a frame is scored."""

    preset: Preset = "camera"
    features: Literal["auto", "learned"] = "auto"
    backbone: str = "timm/resnet18.a1_in1k"
    seed: int = Field(default=0, ge=0, lt=2**63)
    sweeps: int | None = Field(default=None, ge=1, le=100_000)
    binning: Literal[1, 2, 4, 8] | None = None
    ignore_mask: Path | None = None
    regions: dict[str, Box] = Field(default_factory=dict, max_length=64)
