"""The page on which masks and regions are drawn."""

from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from monitor.charts import Place
from monitor.pipeline import Baseline
from monitor.store.alerts import get_alert
from monitor.store.baselines import baseline_model, find_baseline
from monitor.store.streams import find_stream, stream_config
from monitor.store.summary import summarise
from monitor.versions.drawing import draw, erase
from monitor.versions.stored import drawn_on
from monitor.web.api import Answer
from monitor.web.context import Body, Context
from monitor.web.rendering import form_fields, page
from monitor.web.wording import stream_url
from srpm.reference import Reference

MARGIN = 0.01  # Around an alert's box, as a share of the picture.

router = APIRouter()


class Area(Answer):
    left: int = Field(ge=0, lt=2**31)
    top: int = Field(ge=0, lt=2**31)
    width: int = Field(ge=1, lt=2**31)
    height: int = Field(ge=1, lt=2**31)
    region: str = ""


@router.get("/stream/areas")
def areas(context: Context, name: str | None = None, alert: int | None = None) -> Response:
    """With `alert`, its box is ready to be masked."""
    with context.looking() as connection:
        stream = find_stream(connection, name)
        active, summary = find_baseline(connection, stream, None), summarise(connection, stream)
        model = baseline_model(connection, stream.id, active.version)
        config = stream_config(connection, stream)
        place = get_alert(connection, alert).place if alert else None
    baseline, box = Baseline.from_bytes(model), None
    height, width = baseline.size
    registration = (
        isinstance(baseline.reference, Reference) and baseline.reference.steps.registration
    )
    # An alert's box is on its frame, where a part that rotates lies otherwise.
    if place and not (registration and registration.rotates):
        left, top, right, bottom = Place(**place)
        x, y = round(max(left - MARGIN, 0) * width), round(max(top - MARGIN, 0) * height)
        right, bottom = min(right + MARGIN, 1), min(bottom + MARGIN, 1)
        box = x, y, round(right * width) - x, round(bottom * height) - y
    drawn = drawn_on(stream)
    shown = [("", each, True) for each in drawn["ignore_boxes"]]
    shown += [(region, each, True) for region, each in drawn["regions"].items()]
    boxes = [(region, each) for region, each in config.regions.items() if not isinstance(each, str)]
    configured = [*(("", each) for each in config.ignore_boxes), *boxes]
    shown += [(*each, False) for each in configured if (*each, True) not in shown]
    return page(
        "areas",
        summary=summary,
        active=active,
        width=width,
        height=height,
        areas=shown,
        box=box,
        mask_file=config.ignore_mask and config.ignore_mask.name,
    )


@router.post("/stream/areas/{action}")
def change(context: Context, action: Literal["draw", "erase"], name: str, body: Body) -> Response:
    area = Area.model_validate(form_fields(body))
    with context.looking() as connection:
        stream = find_stream(connection, name)
    box = area.left, area.top, area.width, area.height
    act = draw if action == "draw" else erase
    act(context.store, stream.id, box, area.region or None, area.actor("page"))
    return RedirectResponse(stream_url(name, "/areas"), 303)
