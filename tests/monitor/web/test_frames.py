"""Single frames: posting them, finding them, looking at them and correcting them."""

import re
from datetime import UTC, datetime

import httpx
import pytest

from benchmarks.plant import wait_for
from monitor.errors import UserError
from monitor.store.retention import drop_old_evidence
from monitor.web import frames_api
from tests.monitor.daemon.test_operators import CRACK, LABEL, watch


def of(daemon, **options):
    return httpx.Client(
        base_url=f"http://127.0.0.1:{daemon.port}", trust_env=False, timeout=90, **options
    )


def test_a_posted_image_gets_its_verdict_and_is_recorded_like_any_other(any_rig, monkeypatch):
    rig = any_rig
    rig.settings["token"] = token = "a-token-of-some-length"
    with (
        rig.running() as daemon,
        of(daemon, headers={"Authorization": f"Bearer {token}"}) as client,
    ):
        wait_for(lambda: client.get("/readyz").is_success and daemon.health()[0].owned)

        def post(content, **options):
            return client.post("/api/frames?name=part%207.png", content=content, **options)

        assert [post(rig.picture()).json()["verdict"] for _ in range(31)] == [None] * 30 + ["pass"]
        bad = post(picture := rig.picture(bad=True)).json()
        assert (bad["verdict"], bad["alarm"]) == ("fail", True) and bad["path"].endswith(
            "/part 7.png"
        )
        assert post(picture).json()["id"] == bad["id"] + 1
        assert post(b"junk").json()["verdict"] == "unknown"
        assert client.get(f"/api/frames/{bad['id']}").json() == bad
        assert client.get(f"/frames/{bad['id']}/frame.jpg").is_success
        assert client.get("/stream/now.jpg").is_success
        assert post(picture, headers={"Authorization": ""}).status_code == 401
        assert post(picture, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
        assert client.post("/api/frames?name=../a.png", content=picture).status_code == 400
        monkeypatch.setattr(frames_api, "LARGEST_IMAGE", 100)
        assert post(picture).status_code == 413
    assert len(rig.rows()) == 34 and not any(rig.folder.iterdir())


def test_frames_are_paged_and_filtered(any_rig, connect):
    any_rig.shoot(33)
    any_rig.run_once()
    between = datetime.now(UTC).isoformat()
    any_rig.shoot(3, bad=True), any_rig.shoot(2)
    any_rig.run_once()
    with any_rig.store() as store:
        client = connect(store)

        def ids(**parameters):
            return [frame["id"] for frame in client.get("/api/frames", params=parameters).json()]

        assert ids(after=0, limit=2) == [1, 2] and ids(after=36) == [37, 38] and ids(after=38) == []
        assert ids(verdict="fail") == [34, 35, 36] and ids(verdict="fail", after=34, limit=1) == [
            35
        ]
        assert ids(since=between) == [34, 35, 36, 37, 38] and ids(until=between, limit=2) == [
            32,
            33,
        ]
        assert ids(before=3) == [1, 2]
        for address in ("/api/frames?verdcit=fail", "/api/streams?x=1", "/api/alerts/1?x=1"):
            assert "unknown parameter" in client.get(address).json()["error"]
        assert client.get("/api/frames?verdict=bad").status_code == 400


@pytest.mark.parametrize(
    "address",
    [
        "/frames?until=9999-12-31T23:59&offset=-300",
        "/frames?since=0001-01-01T00:00%2B05:00",
        "/api/frames?until=9999-12-31T23:59-05:00",
    ],
)
def test_a_time_beyond_the_calendar_is_refused(client, address):
    assert client.get(address).status_code == 400


def test_failed_frames_keep_their_pictures_within_the_budget(client, store):
    gallery = client.get("/frames").text
    assert re.findall(r'href="/frames/(\d+)"', gallery) == ["38", "37", "36"]
    assert (
        'href="/frames/37"'
        in client.get("/stream").text.partition('id="charts"')[2].partition("</section>")[0]
    )
    assert (
        "No frame failed in this time" in client.get("/frames?since=2100-01-01T00:00&until=").text
    )
    assert client.get("/frames/37/change.png").is_success
    client.post("/api/frames/38/label", json={"label": "bad"}).raise_for_status()
    with store.writing() as connection:
        drop_old_evidence(connection, 1, 0)
    assert [client.get(f"/frames/{at}/change.png").status_code for at in (37, 38)] == [404, 200]


def test_a_good_part_teaches_the_baseline_and_a_bad_one_guards_every_later_one(rig, connect):
    rig.stream["frames_per_false_reject"] = 1000
    watch(rig, 30), watch(rig, 1, LABEL), watch(rig, 2, CRACK)
    with rig.store() as store:
        client = connect(store)
        assert client.post("/frames/31/label/good").status_code == 303
        assert client.post("/frames/32/label/bad", data={"note": "split"}).status_code == 303
        assert "known defects" in client.post("/frames/33/label/good").text
        assert "split" in client.get("/frames/32").text
    assert watch(rig, 5, LABEL) == {"pass"} and watch(rig, 30, CRACK) == {"fail"}
    with pytest.raises(UserError, match=r"pass 1 of the 1 known defects .* frame_32.png"):
        rig.cli("baseline", "learn", "--first", "frame_39.png", "--activate")
    assert watch(rig, 1, CRACK) == {"fail"}
    rig.cli("baseline", "activate", 3, "--force")
    assert watch(rig, 1, CRACK) == {"pass"}


def test_a_stream_shows_how_many_frames_it_needs_and_when_it_rejects_them_all(rig):
    rig.shoot(12)
    with rig.running() as daemon, of(daemon) as client:
        rig.wait_until_recorded()
        assert "18 more frames" in client.get("/stream").text
        assert client.get("/stream/now.jpg").headers["content-type"] == "image/jpeg"
        for _ in range(3):
            client.post("/api/frames", content=b"junk")
        wait_for(lambda: "1 stream needs attention" in " ".join(client.get("/").text.split()))


def test_every_acknowledgement_is_shown_whole_under_its_own_name(client):
    notes = [f"note {number} " + "x" * 300 for number in range(9)]
    for number, note in enumerate(notes):
        client.post("/api/alerts/1/acknowledge", json={"name": f"person {number}", "note": note})
    last = client.post("/api/alerts/1/acknowledge", json={"name": "silent"}).json()
    assert (last["acknowledged_by"], last["note"]) == ("person 8 (API)", notes[8])
    for address in ("/alerts/1", "/stream", "/stream/trail"):
        page = client.get(address).text
        assert all(note in page for note in notes) and "silent (API)" in page


def test_a_box_that_the_daemon_could_not_use_is_refused(client):
    for box, cause in ((60, 0, 10, 10), "does not lie inside"), ((0, 0, 64, 64), "whole image"):
        fields = dict(zip(("left", "top", "width", "height"), box, strict=True))
        assert cause in client.post("/stream/areas/draw?name=line", data=fields).text
