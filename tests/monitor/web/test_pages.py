import re
from html import unescape

import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.pages import lengthen_history, unbounded_queries
from benchmarks.plant import SIDE
from monitor.store.actions import acknowledge
from monitor.store.alerts import KINDS, add_alert
from monitor.store.retention import drop_old_evidence, drop_old_frames
from monitor.web import pacing, wording
from monitor.web.framing import Framing, Rect
from monitor.web.plots import posterior


def crawl(client):
    """Every address that can be reached from the first page. Each must answer."""
    seen, waiting = set(), {"/"}
    while waiting:
        seen.add(address := waiting.pop())
        answer = client.get(address)
        assert answer.status_code == 200, address
        if answer.headers["content-type"].startswith("text/html"):
            links = re.findall(r'(?:href|src)="(?!data:)([^"#]*)', answer.text)
            assert all(link.startswith("/") for link in links)
            waiting |= set(map(unescape, links)) - seen
    return seen


def test_every_link_and_picture_answers(any_rig, connect):
    any_rig.stream |= {"name": "../a&b #1", "regions": {"x:y": [10, 10, 30, 30]}}
    any_rig.with_open_alert()
    with any_rig.store() as store:
        client = connect(store)
        assert client.post("/alerts/1/accept").status_code == 303
        reached = {address.partition("?")[0] for address in crawl(client)}
        assert "Accepted as normal" in client.get("/alerts/1").text
    assert {"/stream", "/alerts/1/change.png", "/alerts/1/around/36.jpg", "/api/frames"} <= reached


def test_pages_outlive_retention_and_show_every_kind(client, store):
    with store.writing() as connection:
        drop_old_evidence(connection, 1, 0)
        drop_old_frames(connection, 1, 37)
        for kind in KINDS:
            add_alert(connection, stream_id=1, settings_id=1, kind=kind, episode="", frame_number=0)
    assert f"/alerts/{1 + len(KINDS)}" in crawl(client)
    assert "No pictures are stored" in client.get("/alerts/1").text
    runbook = client.get("/runbook").text
    assert all(f'id="{kind.replace("_", "-")}"' in runbook for kind in KINDS)


def test_a_stream_without_a_daemon_is_not_called_in_control(rig, connect):
    rig.shoot(33)
    rig.run_once()
    with rig.store() as store:
        page = connect(store).get("/").text
    assert "Stopped" in page and "0 of 1 stream in control" in page


def test_the_api_acknowledges_and_accepts(client):
    (stream,) = client.get("/api/streams").json()
    assert (stream["condition"], stream["open_alerts"][0]["id"]) == ("alarm", 1)
    frames = client.get("/api/frames?stream=line&limit=2").json()
    assert [frame["path"] for frame in frames] == ["frame_37.png", "frame_38.png"]
    assert client.get("/api/alerts/1").json()["evidence"]["changed_regions"]
    assert client.get("/api/alerts?before=1").json() == []
    alert = client.post("/api/alerts/1/acknowledge", json={"name": "night", "note": "ψ"}).json()
    assert (alert["acknowledged_by"], alert["note"]) == ("night (API)", "ψ")
    accepted = client.post("/api/alerts/1/accept")
    assert (accepted.status_code, accepted.json()["frames_missing"]) == (202, 0)
    assert "already" in client.post("/api/alerts/1/accept").json()["error"]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/api/alerts/7", None, 404, "no alert 7"),
        (f"/api/alerts/{10**30}", None, 404, "no alert"),
        ("/api/frames?stream=lime", None, 404, "'line'"),
        ("/api/frames?limit=1001", None, 400, "limit"),
        ("/api/alerts/7/accept", b"", 404, "no alert 7"),
        ("/api/alerts/1/acknowledge", b"{", 400, "JSON"),
        ("/api/alerts/1/acknowledge", b'{"notes": ""}', 400, "notes"),
        pytest.param("/api/alerts/1/acknowledge", b" " * 300_000, 413, "bytes", id="long"),
    ],
)
def test_a_bad_request_is_told_its_cause(client, path, body, status, cause):
    answer = client.get(path) if body is None else client.post(path, content=body)
    assert answer.status_code == status and cause in answer.json()["error"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 5000), min_size=2).filter(lambda counts: len(set(counts)) > 1))
def test_the_posterior_plot_holds_its_draws_and_its_interval(counts):
    draws = sorted(count / 5000 for count in counts)
    found = posterior(draws, draws[0], draws[-1])
    assert 0 <= found.low_x == found.ticks[0] < found.ticks[-1] == found.high_x <= 100
    assert ",0.0 " in found.curve and "nan" not in found.curve


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 540), st.integers(0, 380), st.integers(1, 100), st.integers(1, 100))
def test_a_close_up_holds_the_change_and_stays_in_the_frame(x, y, width, height):
    view = Framing(Rect(0, 0, 640, 480), Rect(x, y, width, height), []).close_up
    assert 0 <= view.x <= x and x + width <= view.x + view.width + 1e-6 <= 640.001
    assert 0 <= view.y <= y and y + height <= view.y + view.height + 1e-6 <= 480.001


def test_a_share_that_is_not_zero_never_reads_as_zero():
    shares = [wording.percent(each) for each in (None, 0, 1e-7, 2e-5, 0.01234, 1)]
    assert shares == ["–", "0%", "< 0.001%", "0.002%", "1.23%", "100%"]


def test_no_page_scans_or_sorts_the_whole_history(store):
    lengthen_history(store, 1500)
    assert unbounded_queries(store) == []
    with store.writing() as connection:
        connection.exec_driver_sql("DROP INDEX frames_in_stream_order")
    store.engine.dispose()  # A connection keeps the plans that it has explained.
    assert unbounded_queries(store)


def test_readers_over_their_share_reuse_an_answer_until_someone_acts(connect, store, monkeypatch):
    for name, value in {"SHARE": 0, "BURST_SECONDS": 1e-6, "FRESH_SECONDS": 600}.items():
        monkeypatch.setattr(pacing, name, value)
    client = connect(store)
    assert client.get("/api/alerts/1").json()["note"] is None
    acknowledge(store, 1, "someone", "from the command line")
    assert client.get("/api/alerts/1").json()["note"] is None
    client.post("/api/alerts/1/acknowledge", json={"note": "from here"})
    assert client.get("/api/alerts/1").json()["note"] == "from here"


@pytest.mark.parametrize("preset", ["camera", "satellite", "published"])
def test_pages_show_a_stream_from_empty_to_a_dead_camera(rig, connect, monkeypatch, preset):
    monkeypatch.setattr(pacing, "BURST_SECONDS", 600)
    rig.stream |= {"preset": preset, "incomplete_seconds": 0.1}
    rig.stream["baseline_frames"] = 1 if preset == "published" else 30
    rig.run_once()
    with rig.store() as store:
        client = connect(store)
        crawl(client)
        rig.shoot(rig.stream["baseline_frames"] + 2)
        rig.shoot(3, bad=True)
        rig.next_path().write_bytes(b"not an image")
        PIL.Image.new("L", (SIDE, SIDE)).save(rig.next_path())
        rig.run_once()
        assert "/alerts/1" in crawl(client)
        assert "Not judged" in client.get("/stream").text
