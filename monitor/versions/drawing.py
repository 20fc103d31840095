"""Masks and regions that are drawn on a stream's page. They join those of its configuration."""

from collections.abc import Callable
from typing import Any

from monitor.config import parse_stream
from monitor.errors import UserError
from monitor.judging.masking import for_stream
from monitor.pipeline import Baseline
from monitor.settings import AnalysisSettings, Box
from monitor.store.baselines import baseline_model, find_baseline
from monitor.store.database import Store
from monitor.store.streams import change_stream, get_stream, record_action, stream_config
from monitor.versions.stored import drawn_on, stored_mask

Drawn = dict[str, Any]  # `ignore_boxes` and `regions`.


def draw(store: Store, stream_id: int, box: Box, region: str | None, actor: str) -> None:
    """A named region or, without a name, a box that is not judged."""
    with store.reading() as connection:
        stream = get_stream(connection, stream_id)
        version = find_baseline(connection, stream, None).version
        config = stream_config(connection, stream)
        model = baseline_model(connection, stream_id, version)
        mask = stored_mask(connection, stream_id, stream.settings_id)
    if region in config.regions:
        raise UserError(f"there is a region {region!r} already")
    added = (
        {"ignore_boxes": [*config.ignore_boxes, box]}
        if region is None
        else {"regions": config.regions | {region: box}}
    )
    # What the daemon could not use would hold the stream up.
    wanted = parse_stream(config.stored() | added)
    for_stream(Baseline.from_bytes(model), wanted.group(AnalysisSettings), mask)

    def add(drawn: Drawn) -> None:
        if region is None:
            drawn["ignore_boxes"].append(box)
        else:
            drawn["regions"][region] = box

    _change(store, stream_id, add, actor, "draw", _describe(box, region))


def erase(store: Store, stream_id: int, box: Box, region: str | None, actor: str) -> None:
    def remove(drawn: Drawn) -> None:
        if region is None and box in drawn["ignore_boxes"]:
            drawn["ignore_boxes"].remove(box)
        elif drawn["regions"].pop(region, None) is None:
            raise UserError(f"{_describe(box, region)} was not drawn here, or is erased already")

    _change(store, stream_id, remove, actor, "erase", _describe(box, region))


def _describe(box: Box, region: str | None) -> str:
    return f"{'the mask' if region is None else f'the region {region}'} at {list(box)}"


def _change(
    store: Store,
    stream_id: int,
    change: Callable[[Drawn], None],
    actor: str,
    action: str,
    detail: str,
) -> None:
    """The daemon's next write fails its lease, and it starts again with these."""
    with store.writing() as connection:
        stream = change_stream(connection, stream_id)
        change(drawn := drawn_on(stream))
        change_stream(connection, stream_id, drawn=drawn, revision=stream.revision + 1)
        record_action(connection, stream_id, actor, action, detail)
