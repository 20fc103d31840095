"""The pages of single frames: what a camera sees now, the gallery of rejects, and one frame."""

from datetime import datetime
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import RedirectResponse
from pydantic import BeforeValidator

from monitor.errors import FrameRejectedError
from monitor.images import ReadSettings, Source, open_source
from monitor.images.overviews import overview
from monitor.images.pictures import LARGE, SMALL, jpeg
from monitor.store import browsing, pictures
from monitor.store.actions import LONGEST_NOTE
from monitor.store.frame_search import Search, search_frames
from monitor.store.frames import frames_around, get_frame, recent_frames
from monitor.store.streams import find_stream, get_stream, stream_config
from monitor.store.summary import summarise
from monitor.store.tables import Record
from monitor.versions.labelling import label_frame, source_of
from monitor.web.context import Body, Context, WebContext
from monitor.web.frames_api import Id, Labelling, in_utc
from monitor.web.pictures import send
from monitor.web.rendering import form_fields, page

FRAMES_A_PAGE = 48
LOOK_BACK = 20  # For a frame that can be shown.

# An empty field of a form is no time.
FormTime = Annotated[datetime | None, BeforeValidator(lambda text: text or None)]

router = APIRouter()


class Shown(NamedTuple):
    picture: bytes
    width: int
    height: int


@router.get("/frames")
def gallery(
    context: Context,
    stream: str | None = None,
    since: FormTime = None,
    until: FormTime = None,
    before: Id = None,
    offset: Annotated[int, Query(ge=-1440, le=1440)] = 0,  # Of the browser's time zone, in minutes.
) -> Response:
    search = Search(None, before, "fail", in_utc(since, offset), in_utc(until, offset))
    with context.looking() as connection:
        found = find_stream(connection, stream)
        rows = search_frames(connection, found.id, search, FRAMES_A_PAGE + 1)[::-1]
        labels = pictures.labels(connection, found.id, [each.number for each in rows])
        defects = pictures.known_defects(connection, found.id)
        known = browsing.ids_of(
            connection, found.id, [each.number for each in defects[-FRAMES_A_PAGE:]]
        )
    query = {"stream": found.name, "since": since or "", "until": until or "", "offset": offset}
    return page(
        "gallery",
        stream=found,
        frames=rows[:FRAMES_A_PAGE],
        has_older=len(rows) > FRAMES_A_PAGE,
        labels=labels,
        defects=defects[-FRAMES_A_PAGE:],
        ids=known,
        query=query,
    )


@router.get("/frames/{frame_id}")
def frame(context: Context, frame_id: int) -> Response:
    with context.looking() as connection:
        row = get_frame(connection, frame_id)
        summary = summarise(connection, get_stream(connection, row.stream_id))
        kept = pictures.find(connection, row.stream_id, row.number)
        has_map = bool(
            pictures.get_item(connection, row.stream_id, row.number, pictures.CHANGE_MAP)
        )
        around = frames_around(connection, row, 1)
        trail = browsing.entries_about(connection, row.stream_id, f"frame {row.id},")
    return page(
        "frame",
        frame=row,
        summary=summary,
        shown=_shown(context, row, LARGE),
        label=kept and kept.label,
        has_map=has_map,
        around=around,
        trail=trail,
        longest_note=LONGEST_NOTE,
        undo=context.command("baseline", "rollback", f"--stream={summary.stream.name}"),
    )


@router.post("/frames/{frame_id}/label/{label}")
def label(
    context: Context, frame_id: int, label: Literal["good", "bad", "none"], body: Body
) -> Response:
    said = Labelling.model_validate(
        form_fields(body) | {"label": None if label == "none" else label}
    )
    with context.looking() as connection:
        get_frame(connection, frame_id)
    label_frame(context.store, frame_id, said.label, said.actor("page"), said.note)
    return RedirectResponse(f"/frames/{frame_id}", 303)


@router.get("/frames/{frame_id}/{name}.jpg")
def picture(context: Context, frame_id: int, name: Literal["frame", "small"]) -> Response:
    with context.looking() as connection:
        row = get_frame(connection, frame_id)
    shown = _shown(context, row, LARGE if name == "frame" else SMALL)
    return send(shown and shown.picture)


@router.get("/frames/{frame_id}/change.png")
def change_map(context: Context, frame_id: int) -> Response:
    with context.looking() as connection:
        row = get_frame(connection, frame_id)
        stored = pictures.get_item(connection, row.stream_id, row.number, pictures.CHANGE_MAP)
    return send(stored or None, "image/png")


@router.get("/stream/now.jpg")
def now(context: Context, name: str | None = None) -> Response:
    with context.looking() as connection:
        found = find_stream(connection, name)
        rows = [
            each
            for each in recent_frames(connection, found.id, LOOK_BACK)
            if each.status != "rejected"
        ]
    source = context.live[found.id].newest if found.id in context.live else None
    source = source or next(filter(None, (source_of(context.store, each) for each in rows)), None)
    if not (shown := source and _render(context, found.id, source, 2 * SMALL)):
        raise HTTPException(404, "no frame can be shown yet")
    return Response(shown.picture, media_type="image/jpeg")


def _shown(context: WebContext, frame: Record, side: int) -> Shown | None:
    """A rejected file is not decoded again: it may be one that crashes the decoder."""
    source = None if frame.status == "rejected" else source_of(context.store, frame)
    return _render(context, frame.stream_id, source, side) if source else None


def _render(context: WebContext, stream_id: int, source: Source, side: int) -> Shown | None:
    with context.looking() as connection:
        reading = stream_config(connection, get_stream(connection, stream_id)).group(ReadSettings)
    return _rendered(source, reading, side)


@lru_cache(maxsize=2)  # Several people watch the same newest frame.
def _rendered(source: Source, reading: ReadSettings, side: int) -> Shown | None:
    try:
        with open_source(source, reading) as scene:
            picture = jpeg(overview(scene, side=2 * LARGE), side)
            return Shown(picture, scene.shape[-2], scene.shape[-3])
    except FrameRejectedError:
        return None
