"""Stored pictures, sent as they are. The browser lays the change map over the frame."""

from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Path, Response

from monitor.store import evidence
from monitor.store.alerts import get_alert
from monitor.store.baselines import baseline_picture
from monitor.store.streams import find_stream
from monitor.web.context import Context

router = APIRouter()


@router.get("/alerts/{alert_id}/{name}.jpg")
def alert_picture(context: Context, alert_id: int, name: Literal["frame", "reference"]) -> Response:
    with context.looking() as connection:
        alert = get_alert(connection, alert_id)
        if name == "frame":
            return send(evidence.get_evidence(connection, alert, evidence.PICTURE))
        expected = evidence.get_evidence(connection, alert, evidence.EXPECTED)
        return send(
            expected or baseline_picture(connection, alert.stream_id, alert.baseline_version)
        )


@router.get("/alerts/{alert_id}/change.png")
def change_map(context: Context, alert_id: int) -> Response:
    with context.looking() as connection:
        alert = get_alert(connection, alert_id)
        return send(evidence.get_evidence(connection, alert, evidence.CHANGE_MAP), "image/png")


@router.get("/alerts/{alert_id}/around/{number}.jpg")
def neighbour(context: Context, alert_id: int, number: int) -> Response:
    with context.looking() as connection:
        alert = get_alert(connection, alert_id)
        return send(evidence.get_evidence(connection, alert, evidence.preview_name(number)))


@router.get("/baselines/{version}.jpg")
def reference(context: Context, version: Annotated[int, Path(ge=1)], stream: str) -> Response:
    with context.looking() as connection:
        return send(baseline_picture(connection, find_stream(connection, stream).id, version))


def send(picture: bytes | None, media_type: str = "image/jpeg") -> Response:
    """Pages add the time of making to a picture's address, since a new database reuses ids."""
    if picture is None:
        raise HTTPException(404, "this picture is not stored")
    return Response(
        picture, headers={"Cache-Control": "private, max-age=3600"}, media_type=media_type
    )
