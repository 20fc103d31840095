"""The JSON API. Its fields are those of `status --json` and `export`."""

import io
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json
from sqlalchemy import Connection

from monitor.store import actions
from monitor.store.alerts import get_alert
from monitor.store.browsing import alerts_before
from monitor.store.evidence import get_result
from monitor.store.export import FIELDS, fields_of, write_rows
from monitor.store.ground import polygon_of
from monitor.store.streams import find_stream, get_stream, list_streams
from monitor.store.summary import stream_fields, summarise
from monitor.store.tables import Record
from monitor.versions.accepting import accept_as_normal
from monitor.web.context import Body, Context, WebContext

MOST_ROWS = 1000

Limit = Annotated[int, Query(ge=1, le=MOST_ROWS)]
Before = Annotated[int | None, Query(ge=1, lt=2**31)]
Format = Annotated[Literal["json", "csv"], Query(alias="format")]


def only_known_parameters(request: Request) -> None:
    """A misspelt filter would otherwise give rows that look right."""
    known = [field.alias for field in request.scope["route"].dependant.query_params]
    for name in request.query_params.keys() - known:
        takes = ", ".join(known) or "none"
        raise HTTPException(400, f"unknown parameter {name[:100]!r}; this address takes {takes}")


router = APIRouter(prefix="/api", dependencies=[Depends(only_known_parameters)])


class Answer(BaseModel):
    """What someone says when they acknowledge or accept an alert."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    name: str = Field(default="", max_length=100)
    note: str = Field(default="", max_length=actions.LONGEST_NOTE)

    def actor(self, way: str) -> str:
        """Names are not checked, so the audit trail also says how this one came."""
        return f"{self.name} ({way})" if self.name else way


@router.get("/streams")
def streams(context: Context) -> Response:
    with context.looking() as connection:
        summaries = [summarise(connection, each) for each in list_streams(connection)]
    return as_json([stream_fields(summary) for summary in summaries])


@router.get("/alerts")
def alerts(
    context: Context,
    stream: str | None = None,
    before: Before = None,
    limit: Limit = 100,
    form: Format = "json",
) -> Response:
    with context.looking() as connection:
        stream_id = None if stream is None else find_stream(connection, stream).id
        rows = alerts_before(connection, stream_id, before, limit)
        return as_table("alerts", rows, stream_names(connection), form)


@router.get("/alerts/{alert_id}")
def alert(context: Context, alert_id: int) -> Response:
    with context.looking() as connection:
        found = get_alert(connection, alert_id)
        more = {"polygon": polygon_of(connection, found), "evidence": get_result(connection, found)}
    return as_json(_alert_fields(context, alert_id) | more)


@router.get("/alerts/{alert_id}/polygon.geojson")
def alert_polygon(context: Context, alert_id: int) -> Response:
    with context.looking() as connection:
        polygon = polygon_of(connection, get_alert(connection, alert_id))
    if polygon is None:
        raise HTTPException(404, "this alert has no place on the ground")
    feature = {
        "type": "Feature",
        "geometry": polygon,
        "properties": _alert_fields(context, alert_id),
    }
    return Response(to_json(feature), media_type="application/geo+json")


@router.post("/alerts/{alert_id}/acknowledge")
def acknowledge(context: Context, alert_id: int, body: Body) -> Response:
    act(context, alert_id, "acknowledge", Answer.model_validate_json(body or b"{}"), "API")
    return as_json(_alert_fields(context, alert_id))


@router.post("/alerts/{alert_id}/accept")
def accept(context: Context, alert_id: int, body: Body) -> Response:
    missing = act(context, alert_id, "accept", Answer.model_validate_json(body or b"{}"), "API")
    return as_json(_alert_fields(context, alert_id) | {"frames_missing": missing}, 202)


def act(context: WebContext, alert_id: int, action: str, answer: Answer, way: str) -> int | None:
    """For an acceptance, returns how many frames must still come."""
    with context.looking() as connection:
        get_alert(connection, alert_id)
    if action == "accept":
        return accept_as_normal(context.store, alert_id, answer.actor(way), answer.note)
    actions.acknowledge(context.store, alert_id, answer.actor(way), answer.note)
    return None


def stream_names(connection: Connection) -> dict[int, str]:
    return {stream.id: stream.name for stream in list_streams(connection)}


def _alert_fields(context: WebContext, alert_id: int) -> dict[str, Any]:
    with context.looking() as connection:
        found = get_alert(connection, alert_id)
        return fields_of("alerts", found, get_stream(connection, found.stream_id).name)


def as_table(what: str, rows: Sequence[Record], names: Mapping[int, str], form: str) -> Response:
    records = [fields_of(what, row, names[row.stream_id]) for row in rows]
    if form == "json":
        return as_json(records)
    text = io.BytesIO()
    write_rows(text, FIELDS[what], [[list(each.values()) for each in records]], as_csv=True)
    download = {"Content-Disposition": f'attachment; filename="{what}.csv"'}
    return Response(text.getvalue(), headers=download, media_type="text/csv")


def as_json(content: Any, status: int = 200) -> Response:
    return Response(to_json(content) + b"\n", status, media_type="application/json")
