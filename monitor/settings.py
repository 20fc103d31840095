"""The settings that decide a frame's numbers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, field_validator

from monitor.polygons import Polygons, named_polygons, to_polygons
from srpm.options import DEFAULT_BACKBONE, FRAMES_PER_FALSE_REJECT, Features

if TYPE_CHECKING:
    from srpm.comparison import Criteria

Preset = Literal["camera", "satellite", "radar", "published"]
GROUND_PRESETS = ("satellite", "radar")

# These bear on no fit, so they apply to whichever baseline a stream uses.
STREAMS_OWN = (
    *("frames_per_false_reject", "limit", "min_area", "direction", "sweeps"),
    *("ignore_mask", "ignore_boxes", "regions"),
)

# Left, top, width and height, in the reference's pixels.
Box = tuple[int, int, int, int]
_BOX = TypeAdapter(Box)


def _region(place: Any) -> Box | str:
    return to_polygons(place) if isinstance(place, str | Path) else _BOX.validate_python(place)


# A box, or polygons in degrees.
Region = Annotated[Box | str, BeforeValidator(_region)]


class Settings(BaseModel):
    """Base of every group of settings: immutable, and an unknown name is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class AnalysisSettings(Settings):
    """How a baseline is learned and a frame is scored."""

    preset: Preset = "camera"
    features: Features = "auto"
    backbone: str = DEFAULT_BACKBONE
    frames_per_false_reject: int = Field(default=FRAMES_PER_FALSE_REJECT, ge=5, le=10**9)
    limit: float | None = Field(default=None, gt=0, le=10**9)
    min_area: float = Field(default=0, ge=0, le=10**12)
    direction: Literal["loss", "gain", "both"] = "both"
    seed: int = Field(default=0, ge=0, lt=2**63)
    sweeps: int | None = Field(default=None, ge=1, le=100_000)
    binning: Literal[1, 2, 4, 8] | None = None
    ignore_mask: Path | None = None
    ignore_boxes: tuple[Box, ...] = Field(default=(), max_length=256)
    regions: dict[str, Region] = Field(default_factory=dict, max_length=64)
    # Scenes are cut to it as they are read. Here, the rest is ignored.
    area: Polygons | None = None

    @field_validator("regions", mode="before")
    @classmethod
    def _regions_of_a_file(cls, regions: Any) -> Any:
        return named_polygons(Path(regions)) if isinstance(regions, str | Path) else regions

    def criteria(self, pixel_area: float = 1.0) -> "Criteria":
        from srpm.comparison import Criteria  # Slow to import.

        least = self.min_area / pixel_area
        sign = {"loss": -1, "gain": 1, "both": 0}[self.direction]
        return Criteria(
            self.seed, self.sweeps, self.frames_per_false_reject, least, self.limit, sign
        )

    def conflict(self) -> str | None:
        if self.features == "learned" and self.preset != "camera":
            return f"features: learned goes with the camera preset, not {self.preset}"
        if self.direction != "both" and self.preset not in GROUND_PRESETS:
            return f"direction goes with the satellite or radar preset, not {self.preset}"
        in_degrees = self.area or any(isinstance(place, str) for place in self.regions.values())
        if in_degrees and self.preset not in GROUND_PRESETS:
            return (
                f"area and GeoJSON regions go with the satellite or radar preset, not {self.preset}"
            )
        for name in ("regions", "min_area", "limit") if self.preset == "published" else ():
            if getattr(self, name):
                return f"{name}: the published preset judges the image as a whole, by its own rule"
        return None
