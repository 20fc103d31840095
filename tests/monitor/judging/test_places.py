"""Areas, masks and regions that are given by their place on the ground."""

import json

import numpy as np
import pytest
import yaml
from affine import Affine
from pydantic import ValidationError
from rasterio.warp import transform
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config import load_config, parse_stream
from monitor.errors import FrameRejectedError, UserError
from monitor.images import Grid, ReadSettings, masks, read_image
from monitor.judging.pixels import ignored_pixels
from monitor.judging.regions import place_region
from monitor.pipeline import analyse, learn
from monitor.settings import AnalysisSettings
from tests.products import CRS, NORTH, WEST, geojson, ground, polygon, rectangle, safe, write

GRID = Grid(CRS, (10, 0, WEST, 0, -10, NORTH), 48, 48)
ROWS, COLUMNS = np.mgrid[:48, :48]


def stack(path, **options):
    return write(path, np.float32([*ground(**options).values()][2:5]))


def ignored(grid=GRID, **settings):
    return ignored_pixels(AnalysisSettings(**settings), (48, 48), grid=grid)


def test_a_scene_is_cut_to_its_area(tmp_path):
    scene = stack(tmp_path / "a.tif")
    area = geojson(tmp_path / "area.json", a=rectangle(10, 20, 30, 70))
    image = read_image(scene, ReadSettings(area=area))
    assert np.array_equal(image.values, read_image(scene).values[20:, 10:30])
    assert image.grid.transform == (10, 0, WEST + 100, 0, -10, NORTH - 200)
    (west, east), (north, south) = transform(
        CRS, "EPSG:4326", [WEST + 105, WEST + 295], [NORTH - 205, NORTH - 395]
    )
    boxed = read_image(scene, ReadSettings(area=f"{west},{south},{east},{north}"))
    assert boxed.grid.transform == image.grid.transform and boxed.values.shape == (20, 20, 3)
    with pytest.raises(FrameRejectedError, match="does not overlap the area"):
        read_image(scene, ReadSettings(area=(-150, -50, -149, -49)))


def test_an_area_may_cross_the_date_line(tmp_path):
    place = {"crs": "EPSG:32660", "transform": Affine(1000, 0, 800_000, 0, -1000, 50_000)}
    scene = write(tmp_path / "a.tif", np.ones((100, 100), np.uint8), **place)
    assert read_image(scene, ReadSettings(area="179.9,-0.1,-179.9,0.1")).values.shape == (24, 24, 1)


def test_a_thin_area_is_judged_and_change_outside_it_is_not(tmp_path):
    corridor = polygon((0, 0), (10, 0), (96, 86), (96, 96), (86, 96), (0, 10))
    area = geojson(tmp_path / "area.json", river=corridor)
    safe(tmp_path / "before", ground(side=96))
    safe(tmp_path / "after", ground(1, 96, np.s_[10:30, 60:80]), "20230801")
    safe(tmp_path / "after", ground(2, 96, np.s_[44:54, 44:54]), "20230901")
    words = ["compare", tmp_path / "before", tmp_path / "after", "--area", area, "--json"]
    output = CliRunner().invoke(app, [*map(str, words), "--preset", "satellite"]).stdout
    outside, inside = map(json.loads, output.splitlines())
    assert (outside["verdict"], inside["verdict"]) == ("pass", "fail")
    assert outside["valid_share"] > 0.9


def test_a_mask_hides_the_ground_that_it_lies_on(tmp_path, monkeypatch):
    monkeypatch.setattr(masks, "_STRIP_ROWS", 5)
    painted = np.zeros((10, 10), np.uint8)
    painted[2:4, :3] = 1
    expected = (ROWS // 12 == 0) & (ROWS >= 6) & (COLUMNS >= 30) & (COLUMNS < 39)
    for mask in (
        write(tmp_path / "coarse.tif", painted, 30, WEST + 300),
        write(tmp_path / "gaps.tif", painted, 30, WEST + 300, nodata=0),
        geojson(
            tmp_path / "a.geojson", near=rectangle(30, 6, 39, 12), far=rectangle(9e3, 0, 1e4, 9)
        ),
    ):
        assert np.array_equal(ignored(ignore_mask=mask), expected)
    assert not ignored(ignore_mask=write(tmp_path / "far.tif", painted, 30, WEST + 9000)).any()
    with pytest.raises(UserError, match="GeoJSON needs georeferenced scenes"):
        ignored(None, ignore_mask=mask)


def test_a_polygons_psi_is_over_the_polygon_and_not_its_box(tmp_path):
    shapes = {
        "hit": polygon((0, 0), (96, 0), (96, 96)),
        "spared": polygon((0, 0), (96, 96), (0, 96)),
    }
    settings = AnalysisSettings(preset="satellite", regions=geojson(tmp_path / "a.json", **shapes))
    baseline = learn([read_image(stack(tmp_path / "a.tif", side=96))], settings)
    after = stack(tmp_path / "b.tif", seed=1, side=96, cleared=np.s_[10:26, 66:82])
    observation = analyse(baseline, read_image(after)).observation
    hit, spared = (observation.regions[name] for name in shapes)
    assert hit.psi == pytest.approx(16 * 16 / (96 * 96 / 2), rel=0.2)
    assert spared.psi < 0.001 and spared.score < hit.score / 3
    placed = (place_region(each, (96, 96), baseline.grid) for each in settings.regions.values())
    assert [region.meets((0.1, 0.7, 0.3, 0.9)) for region in placed] == [True, False]


def test_places_are_found_beside_the_configuration_and_stored_without_their_files(tmp_path):
    file = geojson(tmp_path / "a.json", plot=rectangle(0, 0, 9, 9))
    regions = {"plot": "a.json", "box": [1, 2, 3, 4]}
    stream = {"folder": "a", "preset": "satellite", "area": "a.json", "regions": regions}
    (tmp_path / "a.yaml").write_text(yaml.safe_dump({"streams": [stream]}))
    [config] = load_config(tmp_path / "a.yaml").streams
    file.unlink()
    assert parse_stream(json.loads(json.dumps(config.stored()))).stored() == config.stored()
    assert config.regions == {"plot": config.area, "box": (1, 2, 3, 4)}
    assert np.count_nonzero(~ignored(area=config.area)) == 81
    with pytest.raises(UserError, match="region 'far' does not overlap"):
        ignored(regions={"far": "1,1,2,2"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[1, 2]", "not GeoJSON"),
        ('{"type": "Point", "coordinates": [1, 2]}', "no polygon"),
        ('{"type": "FeatureCollection", "features": []}', "no polygon"),
        ('{"type": "Polygon", "coordinates": [[[6e5, 0], [7e5, 0], [7e5, 9]]]}', "in degrees"),
    ],
)
def test_a_bad_area_names_its_fault(text, cause, tmp_path):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(ValidationError, match=cause):
        ReadSettings(area=tmp_path / "a.json")
