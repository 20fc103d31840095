"""Between a baseline and its rows."""

from typing import Any

from sqlalchemy import Connection

from monitor.charts import ChartSettings, Limits, set_limits
from monitor.config import StreamConfig
from monitor.images import Source
from monitor.images.pictures import LARGE, jpeg
from monitor.pipeline import Baseline
from monitor.store.baselines import NewBaseline, baseline_model
from monitor.store.blobs import mask_shelf
from monitor.store.database import Store
from monitor.store.ground import stored_tiles
from monitor.store.sources import source_from_bytes
from monitor.store.tables import Record


def describe(baseline: Baseline, **provenance: Any) -> NewBaseline:
    """A baseline in the form that is stored."""
    model, picture = baseline.to_bytes(with_tiles=False), jpeg(baseline.picture, LARGE)
    return NewBaseline(model, picture, baseline.cluster_rows, tiles=baseline.tiles, **provenance)


def stored_baseline(store: Store, stream_id: int, which: int | NewBaseline) -> Baseline:
    """Of a version, or of what is about to be one."""
    if isinstance(which, NewBaseline):
        return Baseline.from_bytes(which.model, which.tiles)
    with store.reading() as connection:
        model = baseline_model(connection, stream_id, which)
    return Baseline.from_bytes(model, stored_tiles(store, stream_id))


def stored_mask(connection: Connection, stream_id: int, settings_id: int | None) -> Source | None:
    """The ignore mask as it was under these settings."""
    packed = mask_shelf(stream_id).get(connection, f"{settings_id}")
    return source_from_bytes(packed) if packed else None


def limits_of(baseline: Baseline, config: StreamConfig) -> Limits:
    settings, preset = config.group(ChartSettings), baseline.settings.preset
    return set_limits(baseline.phase_one, settings, preset, config.regions, config.limit)


def drawn_on(stream: Record) -> dict[str, Any]:
    """The `ignore_boxes` and `regions` from the stream's page."""
    drawn = stream.drawn or {}
    regions = {name: tuple(box) for name, box in drawn.get("regions", {}).items()}
    return {"ignore_boxes": [*map(tuple, drawn.get("ignore_boxes", ()))], "regions": regions}


def with_drawn(config: StreamConfig, stream: Record) -> StreamConfig:
    drawn = drawn_on(stream)
    boxes = (*config.ignore_boxes, *drawn["ignore_boxes"])
    regions = drawn["regions"] | config.regions
    return config.model_copy(update={"ignore_boxes": boxes, "regions": regions})
