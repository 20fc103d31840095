"""Warping, areas and regions."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.crs import CRS
from rasterio.warp import transform

from monitor.errors import FrameRejectedError
from monitor.images import (
    Grid,
    Image,
    open_scene,
    pixel_hectares,
    read_image,
    regions_geojson,
)
from monitor.images.ground import reproject_points
from monitor.images.image import crop
from monitor.images.warp import warped

UTM = Grid("EPSG:32633", (10, 0, 500_000, 0, -10, 5_000_000), 300, 400)
DEGREES = Grid("EPSG:4326", (2e-4, 0, 14.99, 0, -1e-4, 45.16), 290, 310)


def warp_to(image, grid):
    read = warped(partial(crop, image), image.grid, image.values.shape[:-1], grid)
    moved = read((slice(0, grid.height), slice(0, grid.width)))
    valid = None if moved.valid is None or moved.valid.all() else moved.valid
    return replace(image, values=moved.values, valid=valid, grid=grid)


def shifted(rows, columns):
    return replace(UTM, transform=(10, 0, 500_000 + 10 * columns, 0, -10, 5_000_000 - 10 * rows))


def metres_from_corner(grid):
    """Each pixel centre's place, east and south of the corner of UTM."""
    rows, columns = np.mgrid[: grid.height, : grid.width] + 0.5
    x, y = Affine(*grid.transform) @ (columns.ravel(), rows.ravel())
    east, north = np.reshape(transform(grid.crs, UTM.crs, x, y), (2, *rows.shape))
    return np.dstack([east - 500_000, 5_000_000 - north]).astype(np.float32)


@pytest.fixture
def noise():
    values = np.random.default_rng(0).integers(1, 9999, (300, 400, 2), np.uint16)
    return Image(values, values[..., 0] > 500, UTM)


def test_the_same_grid_is_left_alone(noise):
    respelled = replace(shifted(0, 1e-6), crs=CRS.from_string(UTM.crs).to_wkt())
    assert np.shares_memory(warp_to(noise, respelled).values, noise.values)


def test_a_shift_by_whole_pixels_copies(noise):
    moved = warp_to(noise, shifted(7, -5))
    valid = noise.valid[7:, :-5]
    assert_array_equal(moved.valid[:-7, 5:], valid)
    assert_array_equal(moved.values[:-7, 5:][valid], noise.values[7:, :-5][valid])
    assert moved.valid.sum() == valid.sum()


@pytest.mark.parametrize(
    "grid",
    [
        DEGREES,
        shifted(0.3, 20.6),
        Grid(UTM.crs, (8, 3, 500_100, 3, -8, 4_999_000), 200, 200),
        Grid(UTM.crs, (30, 0, 500_000, 0, -30, 5_000_000), 100, 133),
    ],
)
def test_values_land_on_their_ground(grid):
    moved = warp_to(Image(metres_from_corner(UTM), grid=UTM), grid)
    truth = metres_from_corner(grid)
    margin = np.minimum(truth, (4000, 3000) - truth).min(axis=-1)
    valid = np.ones(margin.shape, bool) if moved.valid is None else moved.valid
    assert valid[margin > 0.1].all()
    assert not valid[margin < -0.1].any()
    assert_allclose(moved.values[margin > 30], truth[margin > 30], atol=1)


def test_what_is_not_valid_does_not_bleed(noise):
    values = np.where(noise.valid[..., None], 100, 9999).astype(np.uint16)
    moved = warp_to(replace(noise, values=values), shifted(0.4, 0.4))
    assert set(moved.values[moved.valid].ravel()) == {100}


def test_a_finer_source_is_averaged(noise):
    coarse = Grid(UTM.crs, (50, 0, 500_000, 0, -50, 5_000_000), 60, 80)
    assert warp_to(replace(noise, valid=None), coarse).values.std() < noise.values.std() / 5


@pytest.mark.parametrize(
    "grid",
    [
        shifted(0, 400),
        replace(UTM, crs="EPSG:32618"),
        Grid("+proj=ortho +lon_0=-165 +lat_0=-45", (10, 0, 0, 0, -10, 0), 20, 20),
    ],
)
def test_no_overlap(grid, noise):
    for image, target in (
        (noise, grid),
        (Image(np.zeros((grid.height, grid.width, 1)), grid=grid), UTM),
    ):
        with pytest.raises(FrameRejectedError) as caught:
            warp_to(image, target)
        assert caught.value.kind == "no_overlap"


def test_warped_windows_equal_the_warped_whole(noise, save_scene):
    path = save_scene("a.tif", noise.values * noise.valid[..., None], nodata=0)
    whole = warp_to(read_image(path), DEGREES)
    with open_scene(path, grid=DEGREES) as scene:
        for window in (np.s_[:9, :9], np.s_[101:233, 57:201], np.s_[280:, 150:]):
            part = scene.read(*window)
            assert_array_equal(part.values, whole.values[window])
            assert_array_equal(part.valid, whole.valid[window])


@pytest.mark.parametrize(
    ("grid", "hectares"),
    [
        (UTM, 0.01),
        (Grid("EPSG:2263", (100, 0, 1e6, 0, -100, 2e5), 9, 9), 0.0929034),  # US survey feet.
        # A degree at 60° north is 55.800 km wide and 111.412 km high.
        (Grid("EPSG:4326", (0.01, 0, 179.99, 0, -0.01, 60.01), 2, 2), 62.168),
        (Grid("EPSG:3857", (100, 0, 0, 0, -100, 8_399_738), 2, 2), 0.25084),  # Also 60° north.
    ],
)
def test_pixel_hectares(grid, hectares):
    assert pixel_hectares(grid) == pytest.approx(hectares, rel=1e-4)


def test_a_place_that_a_map_lacks_is_nan_and_spoils_no_other():
    x, y = reproject_points("EPSG:4326", UTM.crs, np.full(3, 15.0), np.array([0.0, 95, 0]))
    assert_allclose([x, y], [[500_000, np.nan, 500_000], [0, np.nan, 0]], atol=1e-3)
    local = 'LOCAL_CS["bench",UNIT["metre",1]]'
    assert np.isnan(reproject_points(local, UTM.crs, *np.ones((2, 100_000)))).all()


def signed_area(ring):
    x, y = (np.array(ring) - ring[0]).T
    return (x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def test_regions():
    probability = np.zeros((300, 400), np.float32)
    probability[2:4, 2:4] = probability[100:120, 50:80] = 0.9
    probability[105:110, 60:70] = np.nan
    large, small = json.loads(json.dumps(regions_geojson(probability, UTM)))["features"]
    assert large["properties"] == {"area_hectares": 5.5, "pixels": 550, "mean_probability": 0.9}
    assert small["properties"]["pixels"] == 4
    outline, hole = large["geometry"]["coordinates"]
    assert signed_area(outline) > 0 > signed_area(hole)
    east, north = transform("EPSG:4326", UTM.crs, *np.transpose(outline))
    bounds = min(east), max(east), min(north), max(north)
    assert_allclose(bounds, (500_500, 500_800, 4_998_800, 4_999_000), rtol=0, atol=0.05)
    assert regions_geojson(np.zeros((300, 400)), UTM)["features"] == []


def test_a_region_is_cut_at_the_date_line():
    grid = Grid("EPSG:32660", (1000, 0, 820_000, 0, -1000, 100_000), 10, 30)
    (feature,) = regions_geojson(np.ones((10, 30)), grid)["features"]
    assert feature["geometry"]["type"] == "MultiPolygon"
    for (ring,) in feature["geometry"]["coordinates"]:
        assert 0 < signed_area(ring) < 0.1
