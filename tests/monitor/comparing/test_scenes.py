import json

import numpy as np
import pytest
import rasterio

from benchmarks.simulated_pairs import scene
from monitor.comparing.job import CompareJob, Outputs, run_job
from monitor.errors import UserError
from monitor.images import Grid, ReadSettings, read_image, write_image
from monitor.pipeline import analyse, learn
from monitor.settings import AnalysisSettings
from srpm import tiling

SATELLITE = AnalysisSettings(preset="satellite")


@pytest.fixture
def pair(tmp_path):
    """The later scene starts 200 m further east, and 6 ha of it changed."""
    random = np.random.default_rng(0)
    ground = 10 * np.dstack([scene(random, (300, 320)) for _ in range(2)])
    for name, left in ("before", 0), ("after", 20):
        values = ground[:, left : left + 300] + random.normal(0, 15, (300, 300, 2))
        values[110:140, 100:120] += 20 * left
        grid = Grid("EPSG:32633", (10, 0, 500_000 + 10 * left, 0, -10, 5_000_000), 300, 300)
        write_image(tmp_path / f"{name}.tif", values.astype(np.uint16), grid)
    return tmp_path / "before.tif", tmp_path / "after.tif"


@pytest.mark.parametrize("tile", [tiling.TILE, 128])
def test_compare_writes_what_a_gis_opens_with_the_daemons_numbers(
    pair, tile, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(tiling, "TILE", tile)
    monkeypatch.setattr(tiling, "SAMPLE", 250)
    before, after = pair
    job = CompareJob(before, [after], ReadSettings(), SATELLITE, 2)
    assert run_job(job, Outputs(True, tmp_path / "maps", None))
    result = json.loads(capsys.readouterr().out)
    assert result["different"]
    assert result["hectares"] == pytest.approx(6, abs=0.1)
    in_memory = analyse(learn([read_image(before)], SATELLITE), read_image(after))
    assert (result["psi"], result["score"]) == (in_memory.psi, in_memory.score)

    with rasterio.open(tmp_path / "maps/after.tif") as made, rasterio.open(after) as given:
        assert (made.crs, made.transform) == (given.crs, given.transform)
        probability = made.read(1, masked=True)
    assert probability[110:140, 100:120].mean() > 0.98
    assert probability.mask[:, 280:].all()
    assert not probability.mask[:, :280].any()
    [feature] = json.loads((tmp_path / "maps/after.geojson").read_text())["features"]
    assert feature["properties"]["area_hectares"] == pytest.approx(6, abs=0.1)
    assert 0.95 < feature["properties"]["mean_probability"] <= 1


def test_a_cut_scene_is_reported_and_the_rest_are_done(pair, tmp_path, capsys):
    before, after = pair
    (cut := tmp_path / "cut.tif").write_bytes(after.read_bytes()[:50_000])
    job = CompareJob(before, [cut, after], ReadSettings(), SATELLITE, 1)
    assert not run_job(job, Outputs(False, None, None))
    output = capsys.readouterr()
    assert "cut.tif" in output.err
    assert "FAIL" in output.out


def test_a_clouded_reference_is_blamed_and_not_the_scene(pair, tmp_path):
    before = read_image(pair[0])
    write_image(tmp_path / "cloud.tif", before.values * np.float32(np.nan), before.grid)
    job = CompareJob(tmp_path / "cloud.tif", [pair[1]], ReadSettings(), SATELLITE, 1)
    with pytest.raises(UserError, match=r"cloud.tif: .*only 0% of it is valid"):
        run_job(job, Outputs(False, None, None))
