"""Between a baseline and its rows."""

from typing import Any

from sqlalchemy import Connection

from monitor.images import Source
from monitor.images.pictures import LARGE, jpeg
from monitor.pipeline import Baseline
from monitor.store.baselines import NewBaseline
from monitor.store.blobs import mask_shelf
from monitor.store.sources import source_from_bytes


def describe(baseline: Baseline, **provenance: Any) -> NewBaseline:
    """A baseline in the form that is stored."""
    clusters = [dict(vars(row)) for row in baseline.cluster_rows()]
    for cluster in clusters:
        cluster["cluster"] = cluster.pop("index")
    return NewBaseline(baseline.to_bytes(), jpeg(baseline.picture, LARGE), clusters, **provenance)


def stored_mask(connection: Connection, stream_id: int, settings_id: int | None) -> Source | None:
    """The ignore mask as it was under these settings."""
    packed = mask_shelf(stream_id).get(connection, f"{settings_id}")
    return source_from_bytes(packed) if packed else None
