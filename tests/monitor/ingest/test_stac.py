"""A STAC API as a stream's source."""

import json
import os
from datetime import UTC, datetime

import numpy as np
import pytest

from benchmarks.plant import wait_for
from monitor.config import load_config
from monitor.errors import UserError
from monitor.images import ReadSettings, read_image
from monitor.ingest import hosts
from monitor.ingest.stac_items import Layer, read_item
from monitor.ingest.stac_poller import LEDGER
from tests.monitor.daemon.rig import metric
from tests.monitor.ingest.catalogue import serving
from tests.products import geojson, ground, rectangle

SECRET = "s3cret-word"


@pytest.fixture
def api(rig, monkeypatch):
    monkeypatch.setattr(hosts.RETRY, "backoff_factor", 0)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with serving(rig.root / "served") as server:
        del rig.stream["folder"]
        rig.stream |= {
            "name": "line",
            "preset": "satellite",
            "stac": f"{server.url}/v1",
            "collections": ["l2a"],
            "history_start": "2023-01-01",
            "area": str(geojson(rig.root / "area.json", a=rectangle(0, 0, 40, 40))),
            "poll_seconds": 0.05,
        }
        yield server


@pytest.fixture
def other(rig):
    with serving(rig.root / "served") as server:
        yield server


def publish(api, *days, **options):
    items = [api.publish(f"2023-06-{day:02}", ground(day), **options) for day in days]
    api.items += items
    return items


def days(rig):
    return [int(path[6:8]) for path in rig.column("path") if path.endswith(".tif")]


def test_only_the_areas_window_is_fetched_and_its_file_describes_itself(rig, api):
    api.items += [api.publish("2023-06-01", bands := ground(side=1024))]
    rig.run_once()
    assert api.sent < sum(file.stat().st_size for file in api.folder.rglob("*.tif")) / 20
    image = read_image(next(rig.state.glob("frames/*/*.tif")), ReadSettings(bands=["swir1", "red"]))
    expected = np.dstack([bands["swir1"], bands["red"]])[:40, :40]
    assert image.values[image.valid] == pytest.approx(expected[image.valid], abs=1e-4)
    assert np.count_nonzero(~image.valid) == 24 and image.calibrated
    assert image.acquired == datetime(2023, 6, 1, 9, 20, 31, tzinfo=UTC)


def test_history_is_learned_and_late_items_are_fetched_once_across_restarts(rig, api):
    rig.stream["baseline_frames"] = 4
    publish(api, 1, 3, 5, 7, 9)
    publish(api, 2, clear=9)
    api.items += [api.publish("2022-06-01", ground())]
    api.items += [api.publish("2023-06-20", ground(20, cleared=np.s_[16:32, 16:32]))]
    rig.run_once()
    assert days(rig) == [1, 3, 5, 7, 9, 20]
    assert rig.column("verdict") == [None] * 4 + ["pass", "fail"]
    api.requests.clear()
    publish(api, 8)
    rig.run_once()
    assert days(rig) == [1, 3, 5, 7, 8, 9, 20]
    assert api.paths(".tif") == api.paths("2023-06-08")
    (next(rig.state.glob("frames/*")) / LEDGER).unlink()  # As after a crash.
    rig.run_once()
    assert len(rig.rows()) == 7


def test_an_updated_item_is_a_new_frame_only_if_its_pixels_changed(rig, api):
    [item] = publish(api, 1)
    rig.run_once()
    item["properties"]["updated"] = "2026-01-01T00:00:00Z"
    rig.run_once()
    assert days(rig) == [1]
    api.publish("2023-06-01", ground(99))
    item["properties"]["updated"] = "2026-02-01T00:00:00Z"
    rig.run_once()
    assert days(rig) == [1, 1] and len(list(rig.state.glob("frames/*/*.tif"))) == 2


def test_a_failing_server_is_reported_and_then_caught_up_with_and_secrets_stay_secret(
    rig, api, other, caplog
):
    rig.stream |= {"stac": f"{api.url}/v1?key={SECRET}", "stac_token": SECRET}
    rig.stream["stac_hosts"] = [other.url]
    for item in publish(api, 1, 2, url=other.url):
        item["assets"]["red"]["href"] += f"?signature={SECRET}"
    api.interfere = other.interfere = lambda request: (503, {})
    with rig.running() as daemon:
        wait_for(lambda: "its search answered 503" in caplog.text)
        assert metric(daemon, "source_up") == 0
        api.interfere = lambda request: None
        wait_for(lambda: f"{other.url} answered 503" in caplog.text)
        other.interfere = lambda request: (503, {}) if len(other.requests) % 2 else None
        wait_for(lambda: metric(daemon, "source_up") == 1)
        rig.wait_until_recorded(2)
    assert days(rig) == [1, 2]
    assert {request.headers["Authorization"] for request in api.requests} == {f"Bearer {SECRET}"}
    assert all(f"key={SECRET}" in request.path for request in api.requests)
    assert not any(each.headers["Authorization"] or "key" in each.path for each in other.requests)
    assert SECRET not in caplog.text
    assert not any(SECRET.encode() in each.read_bytes() for each in rig.state.rglob("*.*"))


def test_a_failure_amid_a_file_is_the_servers_and_loses_nothing(rig, api):
    rig.stream["area"] = str(geojson(rig.root / "area.json", a=rectangle(200, 200, 240, 240)))
    api.items += [api.publish(f"2023-06-0{day}", ground(day, 256)) for day in (1, 2)]
    api.interfere = lambda request: (
        (500, {}) if "06-01" in request.path and "=0-" not in request.headers["Range"] else None
    )
    for fetched in [], [2]:  # It holds up the later item once.
        with pytest.raises(UserError, match="answered 500"):
            rig.run_once()
        assert days(rig) == fetched
    api.interfere = lambda request: None
    rig.run_once()
    assert days(rig) == [1, 2] and len(rig.rows()) == 2


@pytest.mark.parametrize("way", ["asset", "redirect", "next", "search"])
def test_a_host_that_is_not_configured_is_not_contacted(way, rig, api, other):
    publish(api, 1, 2, 3, url=other.url if way == "asset" else None)
    other.items, moved = api.items, {"redirect": ".tif", "search": "search"}.get(way, "nothing")
    api.next_url = other.url if way == "next" else api.url
    api.interfere = lambda it: (
        (302, {"Location": other.url + it.path}) if moved in it.path else None
    )
    with pytest.raises(UserError, match=f"{other.url} is not among stac_hosts"):
        rig.run_once()
    assert not other.requests
    rig.stream["stac_hosts"] = [other.url]
    rig.run_once()
    assert days(rig) == [1, 2, 3]


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ({"type": "Catalog"}, "did not answer with STAC items"),
        ({"features": [{"id": "a"}], "links": [{"rel": "next", "href": "URL"}]}, "same page"),
    ],
)
def test_answers_that_are_no_search_are_reported(page, cause, rig, api):
    body = json.dumps(page).replace("URL", f"{api.url}/v1/search").encode()
    api.interfere = lambda request: (200, {}, body)
    with pytest.raises(UserError, match=cause):
        rig.run_once()


def test_a_bad_item_is_rejected_once_and_fetched_when_it_is_mended(rig, api):
    local, virtual, early, _, timeless = publish(api, 1, 2, 3, 4, 5)
    local["assets"]["red"]["href"] = (file := api.folder / local["id"] / "red.tif").as_uri()
    (api.folder / virtual["id"] / "red.tif").write_text(f"<VRTDataset>{file}</VRTDataset>")
    (api.folder / early["id"] / "nir.tif").unlink()
    timeless["properties"]["datetime"] = "soon"
    rig.run_once(), rig.run_once()
    reasons = {row["path"]: row["reason"] for row in rig.rows() if row["status"] == "rejected"}
    assert len(rig.rows()) == 5 and days(rig) == [4]
    for item, cause in (local, "not at an http"), (virtual, "not a GeoTIFF"), (early, "404"):
        assert cause in reasons[f"l2a/{item['id']}"]
    api.publish("2023-06-03", ground(3))
    rig.run_once()
    assert days(rig) == [3, 4]


def test_s3_is_read_with_the_environments_keys_from_listed_buckets(rig, api, other, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", other.url)
    rig.stream["stac_hosts"] = ["s3://bucket"]
    publish(api, 1, url="s3://bucket")
    rig.run_once()
    assert not other.requests[-1].headers["Authorization"]
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "reader")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    publish(api, 2, url="s3://bucket")
    publish(api, 3, url="s3://bucket/../private")
    publish(api, 4, url="s3://private")
    with pytest.raises(UserError, match="s3://private is not among stac_hosts"):
        rig.run_once()
    assert days(rig) == [1, 2] and not other.paths("private")
    assert "Credential=reader/" in other.requests[-1].headers["Authorization"]


def test_the_usual_catalogues_items_are_understood():
    def bands(assets, **properties):
        item = {"properties": {"datetime": "2023-06-01T00:00:00Z", **properties}, "assets": assets}
        return read_item(json.loads(json.dumps(item)), ReadSettings(), "https://a/search").bands

    def coded(**names):
        return {
            code: {"href": f"/{code}.tif", "eo:bands": [{"common_name": name}]}
            for code, name in names.items()
        }

    sentinel = coded(B04="red", B08="nir", B8A="nir08", B11="swir16", SCL=None)
    sentinel["AAA"] = {"href": "/t.tif", "roles": ["visual"], "eo:bands": [{"common_name": "red"}]}
    found = bands(sentinel, **{"s2:processing_baseline": "05.09"})
    assert found["red"] == Layer("https://a/B04.tif", 0, 0, 1e-4, -0.1)
    assert found["nir"].href == "https://a/B08.tif"
    assert bands(sentinel, **{"earthsearch:boa_offset_applied": True})["red"].offset == 0
    name = "https://b/HLS.S30.T35TLM.2023152T092031.v2.0"
    hls = {code: {"href": f"{name}.{code}.tif"} for code in ("B04", "B08", "B8A", "B11", "Fmask")}
    assert bands(hls)["nir"] == Layer(f"{name}.B8A.tif", 0, -9999, 1e-4, 0)
    listed = [{"eo:common_name": name} for name in ("swir16", "nir08", "red")]
    stacked = {"data": {"href": "a.tif", "raster:scale": 0.5, "bands": listed}}
    assert bands(stacked)["nir"] == Layer("https://a/a.tif", 1, None, 0.5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"area": None}, "stac needs area"),
        ({"history_start": 2023}, "must be a date"),
        ({"bands": [1]}, "bands go by name"),
        ({"stac_hosts": ["https://a/b"]}, "with no path"),
        ({"folder": "a"}, "one of folder, video, camera and stac"),
    ],
)
def test_mistakes_are_named(change, cause, rig, api):
    rig.stream |= change
    with pytest.raises(UserError, match=cause):
        load_config(rig.write_config())
