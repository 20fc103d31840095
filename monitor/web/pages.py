"""The pages: all streams, one stream, the alerts, one alert's evidence and the runbook."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse

from monitor.store import browsing, evidence
from monitor.store.actions import ACCEPTABLE_KINDS, LONGEST_NOTE, RELEARNED_KINDS
from monitor.store.alerts import get_alert
from monitor.store.baselines import acceptances, find_baseline
from monitor.store.blobs import evidence_shelf
from monitor.store.frames import frames_by_number, recent_frames
from monitor.store.streams import find_stream, get_stream, list_actions, list_streams, stream_config
from monitor.store.summary import summarise
from monitor.web import runbook
from monitor.web.api import MOST_ROWS, Answer, Before, act, stream_names
from monitor.web.context import Body, Context
from monitor.web.framing import Framing
from monitor.web.plots import Timeline, posterior
from monitor.web.rendering import form_fields, page
from monitor.web.wording import STREAM_STATES, stream_state

# So many streams get a chart on the first page, the most urgent first. The others get a line.
CHARTED_STREAMS = 12
GLANCE_FRAMES = 100
RANGES = (100, 300, MOST_ROWS)
LISTED, TRAIL_SHOWN = 8, 20
ALERTS_A_PAGE, ENTRIES_A_PAGE = 50, 200
# An alert's chart starts this many frames before its change point, and ends as many after it.
MARGIN_FRAMES = 50

router = APIRouter()


@router.get("/")
def fleet(context: Context) -> Response:
    urgency = list(STREAM_STATES.values())
    with context.looking() as connection:
        summaries = [summarise(connection, stream) for stream in list_streams(connection)]
        summaries.sort(key=lambda summary: urgency.index(stream_state(summary)))
        timelines = [
            Timeline(browsing.plotted_frames(connection, summary.stream.id, GLANCE_FRAMES))
            for summary in summaries[:CHARTED_STREAMS]
        ]
        newest = browsing.alerts_before(connection, None, None, LISTED)
    opened = [alert for summary in summaries for alert in summary.open_alerts]
    return page(
        "fleet",
        summaries=summaries,
        timelines=timelines,
        names={summary.stream.id: summary.stream.name for summary in summaries},
        opened=sorted(opened, key=lambda alert: (bool(alert.acknowledged_at), -alert.id)),
        cleared=[alert for alert in newest if alert.cleared_at],
    )


@router.get("/stream")
def stream(
    context: Context,
    name: str | None = None,
    frames: Annotated[int, Query(ge=2, le=MOST_ROWS)] = RANGES[1],
    region: str | None = None,
) -> Response:
    with context.looking() as connection:
        found = find_stream(connection, name)
        summary = summarise(connection, found)
        plotted = browsing.plotted_frames(connection, found.id, frames)
        unjudged = [each.number for each in plotted if each.status in ("rejected", "unknown")]
        skipped = frames_by_number(connection, found.id, unjudged[-LISTED:])
        lists: dict[str, Any] = {
            "latest": recent_frames(connection, found.id, LISTED),
            "skipped": [skipped[number] for number in unjudged[-LISTED:][::-1]],
            "baselines": browsing.newest_baselines(connection, found.id, LISTED),
            "trail": list_actions(connection, found.id, TRAIL_SHOWN),
            "needed": found.settings_id
            and not found.baseline_version
            and stream_config(connection, found).baseline_length,
        }
    cleared = [alert for alert in summary.recent_alerts if alert.cleared_at]
    return page(
        "stream",
        summary=summary,
        timeline=Timeline(plotted, [*summary.open_alerts, *cleared]),
        cleared=cleared[:LISTED],
        count=frames,
        ranges=RANGES,
        region=region,
        **lists,
    )


@router.get("/stream/trail")
def audit_trail(context: Context, name: str | None = None, before: Before = None) -> Response:
    with context.looking() as connection:
        found = find_stream(connection, name)
        trail = list_actions(connection, found.id, ENTRIES_A_PAGE + 1, before)
    return page(
        "trail", stream=found, trail=trail[:ENTRIES_A_PAGE], has_older=len(trail) > ENTRIES_A_PAGE
    )


@router.get("/alerts")
def alerts(context: Context, stream: str | None = None, before: Before = None) -> Response:
    with context.looking() as connection:
        stream_id = None if stream is None else find_stream(connection, stream).id
        found = browsing.alerts_before(connection, stream_id, before, ALERTS_A_PAGE + 1)
        names = stream_names(connection)
    shown, has_older = found[:ALERTS_A_PAGE], len(found) > ALERTS_A_PAGE
    return page("alerts", alerts=shown, has_older=has_older, names=names, only=stream)


@router.get("/alerts/{alert_id}")
def alert(context: Context, alert_id: int) -> Response:
    with context.looking() as connection:
        found = get_alert(connection, alert_id)
        result = evidence.get_result(connection, found)
        lead = abs(found.frame_number - (found.change_point_number or found.frame_number))
        before = min(lead + MARGIN_FRAMES, MOST_ROWS)
        plotted = browsing.plotted_around(connection, found, before, MARGIN_FRAMES)
        stored = evidence_shelf(found.stream_id, found.id).names(connection)
        summary = summarise(connection, get_stream(connection, found.stream_id))
        acceptance = browsing.acceptance(connection, found)
        subject = f"alert {found.id}:"
        trail = (
            browsing.entries_about(connection, found.stream_id, subject)
            if found.acknowledged_at
            else []
        )
        active = summary.stream.baseline_version and find_baseline(connection, summary.stream, None)
        number = found.frame_number
        frame = frames_by_number(connection, found.stream_id, [number]).get(number)
    is_normal = active and any(each.alert_id == found.id for each in acceptances(active))
    relearns = found.kind in RELEARNED_KINDS
    is_over = relearns and found.cleared_at
    return page(
        "alert",
        alert=found,
        frame=frame,
        relearns=relearns,
        summary=summary,
        result=result,
        framing=result and Framing.of_alert(found.place, result),
        posterior=result and posterior(result["draws"], result["psi_low"], result["psi_high"]),
        has_map=evidence.CHANGE_MAP in stored,
        timeline=Timeline(plotted, [found]),
        acceptance=acceptance,
        is_normal=is_normal,
        trail=trail,
        acceptable=found.kind in ACCEPTABLE_KINDS and not (is_normal or is_over),
        undo=context.command("baseline", "rollback", f"--stream={summary.stream.name}"),
        longest_note=LONGEST_NOTE,
    )


@router.post("/alerts/{alert_id}/{action}")
def answer(
    context: Context, alert_id: int, action: Literal["acknowledge", "accept"], body: Body
) -> Response:
    act(context, alert_id, action, Answer.model_validate(form_fields(body)), "page")
    return RedirectResponse(f"/alerts/{alert_id}", 303)


@router.get("/runbook")
def show_runbook() -> Response:
    return page("runbook", text=runbook.as_html())
