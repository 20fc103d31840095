import json

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from monitor.cli import read_options
from monitor.cli.commands.inspect import register
from monitor.images import ReadSettings


def inspect(*arguments):
    app = typer.Typer()
    register(app)
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_json_with_reading_flags(save_scene):
    values = np.array([[[0, 9], [10, 9], [20, 9], [60, 9]]], np.uint16)
    path = save_scene("2020-01-02.tif", values)
    result = inspect(path, "--json", "--bands", "1", "--nodata", "0", "--offset", "-5")
    assert result.exit_code == 0
    assert json.loads(result.stdout) == {
        **{"path": str(path), "height": 1, "width": 4, "channels": 1, "dtype": "float32"},
        **{"min": 5, "max": 55, "mean": 25, "valid_share": 0.75, "depth": None},
        **{"acquired": "2020-01-02T00:00:00+00:00", "georeferenced": True},
    }


def test_figures_are_in_the_files_units_or_null(tmp_path, by_gdal):
    (tmp_path / "a.tif").write_bytes(by_gdal(np.array([[1, 6]], np.uint8), nbits=3))
    (tmp_path / "b.tif").write_bytes(by_gdal(np.full((2, 2), np.nan)))
    narrow, empty = map(json.loads, inspect(tmp_path, "--json").stdout.splitlines())
    assert (narrow["min"], narrow["max"], narrow["mean"]) == (1, 6, 3.5)
    assert (empty["min"], empty["mean"], empty["valid_share"]) == (None, None, 0)


def test_bad_files_are_reported_and_the_rest_done(tmp_path, photo, by_pillow):
    good = tmp_path / "\x1b[2J\udcff.png"
    good.write_bytes(by_pillow(photo, "PNG"))
    (tmp_path / "empty.png").touch()
    result = inspect(tmp_path / "empty.png", tmp_path / "missing.png", tmp_path / ("x" * 300), good)
    assert result.exit_code == 1
    assert "empty.png: the file is empty" in result.stderr
    assert "missing.png: No such file" in result.stderr
    assert "too long" in result.stderr
    assert "96 × 131" in result.stdout
    assert "\x1b" not in result.stdout


@pytest.mark.parametrize("flag", ["--bands=0", "--nodata=x", "--cloud-kind=x", "--time-pattern=%Q"])
def test_a_bad_flag_is_named(flag):
    assert str(inspect("a.png", flag).exception).startswith(flag.split("=")[0])


def test_every_setting_has_a_flag():
    assert list(read_options._FLAGS) == list(ReadSettings.model_fields)
