"""The JSON API's frames: reading them, posting one, and labelling one."""

import asyncio
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from monitor.errors import BusyError
from monitor.logs import printable
from monitor.store import pictures
from monitor.store.export import fields_of
from monitor.store.frame_search import Search, search_frames
from monitor.store.frames import frames_by_number, get_frame, recent_frames
from monitor.store.streams import find_stream, get_stream
from monitor.store.tables import Record
from monitor.versions.labelling import label_frame
from monitor.web.api import Answer, Format, Limit, as_json, as_table, only_known_parameters
from monitor.web.context import Body, Context, WebContext, read_body

LARGEST_IMAGE = 64 << 20
VERDICT_SECONDS = 60

Id = Annotated[int | None, Query(ge=0, lt=2**63)]

router = APIRouter(prefix="/api/frames", dependencies=[Depends(only_known_parameters)])


class Labelling(Answer):
    label: Literal["good", "bad"] | None


def in_utc(time: datetime | None, offset: int = 0) -> datetime | None:
    """A time that names no zone is `offset` minutes ahead of UTC."""
    try:
        if time and not time.tzinfo:
            return time.replace(tzinfo=UTC) - timedelta(minutes=offset)
        return time and time.astimezone(UTC)
    except OverflowError:
        raise HTTPException(400, f"{time} lies outside the years 1 to 9999 in UTC") from None


@router.get("")
def frames(
    context: Context,
    *,
    stream: str | None = None,
    after: Id = None,
    before: Id = None,
    verdict: Literal["pass", "fail", "unknown"] | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    limit: Limit = 100,
    form: Format = "json",
) -> Response:
    search = Search(after, before, verdict, in_utc(since), in_utc(until))
    with context.looking() as connection:
        found = find_stream(connection, stream)
        if search == Search():
            rows = recent_frames(connection, found.id, limit)[::-1]
        else:
            rows = search_frames(connection, found.id, search, limit)
    return as_table("frames", rows, {found.id: found.name}, form)


@router.get("/{frame_id}")
def frame(context: Context, frame_id: int) -> Response:
    with context.looking() as connection:
        row = get_frame(connection, frame_id)
    return as_json(_fields(context, row))


@router.post("")
async def post_frame(
    request: Request,
    context: Context,
    stream: str | None = None,
    name: Annotated[str, Query(min_length=1, max_length=200)] = "frame",
) -> Response:
    def find() -> Record:
        with context.looking() as connection:
            return find_stream(connection, stream)

    def recorded(number: int) -> dict[str, Any]:
        with context.looking() as connection:
            row = frames_by_number(connection, found.id, [number])[number]
        return _fields(context, row)

    if printable(name) != name or set(name) & set("/\\") or name in (".", ".."):
        raise HTTPException(400, "name: must be a plain file name")
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the image itself as the body, as `curl --data-binary` does")
    found = await run_in_threadpool(find)
    if found.id not in context.live:
        raise BusyError("this daemon does not work on the stream")
    if not (content := await read_body(request, LARGEST_IMAGE)):
        raise HTTPException(400, "the body must hold the image")
    future = asyncio.wrap_future(context.live[found.id].post(name, content))
    done, _ = await asyncio.wait([future], timeout=VERDICT_SECONDS)
    if not done:
        raise HTTPException(504, "the frame still waits for its verdict, which will be recorded")
    return as_json(await run_in_threadpool(recorded, future.result()))


@router.post("/{frame_id}/label")
def label(context: Context, frame_id: int, body: Body) -> Response:
    said = Labelling.model_validate_json(body or b"{}")
    with context.looking() as connection:
        row = get_frame(connection, frame_id)
    label_frame(context.store, frame_id, said.label, said.actor("API"), said.note)
    return as_json(_fields(context, row))


def _fields(context: WebContext, row: Record) -> dict[str, Any]:
    with context.looking() as connection:
        name = get_stream(connection, row.stream_id).name
        kept = pictures.find(connection, row.stream_id, row.number)
    return fields_of("frames", row, name) | {"sequence": row.number, "label": kept and kept.label}
