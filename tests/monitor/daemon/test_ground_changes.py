"""A satellite stream's alerts on the ground, from its scenes to what a GIS opens."""

import json

import numpy as np
import pytest
import rasterio
import shapely
from fastapi.testclient import TestClient
from prometheus_client import CollectorRegistry
from rasterio.warp import transform

from benchmarks.simulated_pairs import scene
from monitor.images import Grid, source, write_image
from monitor.store.database import Store
from monitor.store.ground import stored_tiles
from monitor.web.app import WebContext, create_app
from srpm import tiling
from tests.monitor.daemon.rig import metric

GRID = Grid("EPSG:32633", (10, 0, 500_000, 0, -10, 5_000_000), 120, 150)
# The first lies across a border between tiles.
CUT, MORE, POND = np.s_[40:60, 54:74], np.s_[40:60, 74:84], np.s_[90:100, 10:20]


@pytest.fixture
def area(any_rig, monkeypatch):
    """Ten quiet dates, in several tiles and too large to hold. `shoot` adds one."""
    monkeypatch.setattr(tiling, "TILE", 64)
    monkeypatch.setattr(source, "MOST_HELD", 1000)
    rig, random = any_rig, np.random.default_rng(0)
    land = scene(random, (GRID.height, GRID.width))

    def shoot(day, *losses, gain=None):
        values = random.normal(land, 2)
        for window in losses:
            values[window] -= 40
        if gain:
            values[gain] += 40
        write_image(rig.folder / f"202403{day:02}.tif", values.astype(np.float32), GRID)

    rig.stream |= {"preset": "satellite", "baseline_frames": 10}
    for day in range(1, 11):
        shoot(day)
    rig.add = shoot
    return rig


def changes(rig, suffix):
    rig.cli("export", "changes", "--output", path := rig.root / f"changes.{suffix}")
    if suffix == "geojson":
        return json.loads(path.read_text())["features"]
    with rasterio.open(path) as file:
        assert (file.crs, file.transform[:6]) == (GRID.crs, GRID.transform)
        return file.read() * np.reshape(file.scales, (3, 1, 1))


def grow(rig):
    for day in (11, 12):
        rig.add(day, CUT)
    for day in (13, 14):
        rig.add(day, CUT, MORE, gain=POND)
    rig.run_once()


def test_the_map_and_the_polygons_date_each_piece_of_ground(area):
    area.run_once()
    assert (changes(area, "geojson"), changes(area, "tif").any()) == ([], False)
    grow(area)
    dates, magnitudes, confidence = changes(area, "tif")
    expected = np.zeros(dates.shape)
    expected[CUT], expected[MORE], expected[POND] = 20240312, 20240314, 20240314
    assert np.mean(dates != expected) < 0.001
    assert magnitudes[50, 60] == pytest.approx(-40, rel=0.15)
    assert magnitudes[95, 15] == pytest.approx(40, rel=0.2)
    assert confidence[50, 60] == pytest.approx(1)
    found = sorted(
        (each["properties"] for each in changes(area, "geojson")), key=lambda p: p["alert"]
    )
    assert [(each["first_seen"], each["confirmed"], each["direction"]) for each in found] == [
        ("2024-03-11", "2024-03-12", "loss"),
        ("2024-03-13", "2024-03-14", "loss"),
        ("2024-03-13", "2024-03-14", "gain"),
    ]
    assert [each["area_hectares"] for each in found] == pytest.approx([4, 2, 1], abs=0.1)
    assert [each["alert"] for each in found] == area.column("id", "alerts")


def test_an_alert_has_its_polygon_hectares_and_place_in_the_api_and_on_its_page(area):
    grow(area)
    first = area.rows("alerts")[0]["id"]
    with area.running() as daemon:
        area.add(15, CUT, MORE, gain=POND)
        area.wait_until_recorded(15)
        assert metric(daemon, "confirmed_hectares", direction="loss") == pytest.approx(6, abs=0.1)
        assert metric(daemon, "changed_hectares") == pytest.approx(7, abs=0.2)
        context = WebContext(daemon.store, CollectorRegistry(), lambda: None)
        client = TestClient(create_app(context), base_url="http://localhost:9477")
        alert, page = client.get(f"/api/alerts/{first}").json(), client.get(f"/alerts/{first}").text
        assert (
            client.get(f"/api/alerts/{first}/polygon.geojson").json()["geometry"]
            == alert["polygon"]
        )
        assert client.get(f"/alerts/{first}/reference.jpg").is_success
    (longitude,), (latitude,) = transform(GRID.crs, "EPSG:4326", [500_640], [4_999_500])
    assert (alert["longitude"], alert["latitude"]) == pytest.approx((longitude, latitude), abs=2e-4)
    assert shapely.geometry.shape(alert["polygon"]).contains(shapely.Point(longitude, latitude))
    assert alert["area_hectares"] == pytest.approx(4, abs=0.1)
    assert f"{alert['latitude']:.5f}, {alert['longitude']:.5f}" in page
    assert f"Loss on {alert['area_hectares']:.2f} ha" in page
    assert '<path class="place" d="M' in page


def test_accepting_one_alert_leaves_its_neighbour_and_the_history_and_copies_no_tile(area):
    grow(area)
    with Store.existing(area.state, area.database) as store:
        tiles = set(stored_tiles(store, 1))
        area.cli("baseline", "accept", area.rows("alerts")[0]["id"])
        assert set(stored_tiles(store, 1)) == tiles
    for day in (15, 16):
        area.add(day, CUT, MORE, gain=POND)
    area.run_once()
    assert [bool(each) for each in area.column("cleared", "alerts")] == [True, False, False]
    assert area.rows()[-1]["extras"]["hectares"] == pytest.approx(2.5, abs=0.5)
    assert len(changes(area, "geojson")) == 3


def test_the_history_outlives_a_reference_on_another_grid(area):
    grow(area)
    before = changes(area, "tif")[0]
    area.stream["binning"] = 2
    area.add(15)
    area.run_once()
    area.cli("export", "changes", "--output", area.root / "coarse.tif")
    with rasterio.open(area.root / "coarse.tif") as file:
        np.testing.assert_array_equal(file.read(1), before[1::2, 1::2])
    assert len(changes(area, "geojson")) == 3


def test_an_exported_baseline_carries_its_tiles(area):
    area.add(11, CUT)
    area.run_once()
    area.cli("baseline", "export", file := area.root / "forest.zip")
    area.cli("baseline", "import", file)
    area.cli("baseline", "activate", 2)
    area.add(12, CUT)
    area.run_once()
    assert area.column("baseline_version")[-2:] == [1, 2]
    assert area.column("psi")[-2:] == pytest.approx([400 / 18_000] * 2, rel=0.05)
