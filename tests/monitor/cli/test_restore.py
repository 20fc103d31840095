import numpy as np
import PIL.Image
import pytest
import typer
from typer.testing import CliRunner

from monitor.cli.commands.restore import register
from monitor.errors import UserError
from monitor.images import read_image

CLEAN = np.add.outer(np.linspace(0.2, 0.5, 40), np.linspace(0, 0.3, 50))
NOISY = np.random.default_rng(0).normal(CLEAN, 0.05)


def restore(*arguments):
    app = typer.Typer()
    register(app)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def saved(path, values):
    PIL.Image.fromarray(values).save(path)
    return path


@pytest.mark.parametrize(
    ("name", "kind", "white"), [("a.png", "u1", 255), ("a.png", "u2", 4095), ("a.tif", "f4", -3e4)]
)
def test_the_result_is_in_the_inputs_type_and_units(tmp_path, name, kind, white):
    source, target = saved(tmp_path / name, (NOISY * white).astype(kind)), tmp_path / f"out-{name}"
    assert restore(source, target, "--uncertainty", tmp_path / "sd.tif").startswith(
        "channel 1: kappa"
    )
    restored = read_image(target).values[..., 0]
    assert restored.dtype == kind
    assert np.sqrt(np.mean((restored / white - CLEAN) ** 2)) < 0.015
    assert 0.005 < np.median(read_image(tmp_path / "sd.tif").values) / abs(white) < 0.03


def test_a_draw_follows_its_seed_and_the_given_settings(tmp_path):
    source = saved(tmp_path / "in.png", np.dstack([NOISY * 255] * 3).astype("u1"))
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        options = "--draw", "--seed", seed, "--beta", 20, "--kappa", 0.01
        assert "channel 3: kappa 0.01, beta 20" in restore(
            source, tmp_path / f"{name}.png", *options
        )
    one, again, other = ((tmp_path / f"{name}.png").read_bytes() for name in "abc")
    assert one == again != other


def test_missing_pixels_stay_missing(tmp_path):
    source = saved(tmp_path / "in.tif", np.where(CLEAN < 0.3, np.nan, NOISY).astype("f4"))
    restore(source, tmp_path / "out.tif")
    assert np.array_equal(read_image(tmp_path / "out.tif").valid, CLEAN >= 0.3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["in.png", "in.png"], "different files"),
        (["in.png", "no/out.png"], "no folder"),
        (["gone.png", "out.png"], "gone.png"),
        (["in.png", "out.xyz"], "must end in"),
        (["in.png", "out.png", "--kappa", "0"], "kappa must be positive"),
        (["in.png", "out.png", "--beta", "1e12"], "no exact autonormal draw"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    before = saved(tmp_path / "in.png", (NOISY * 255).astype("u1")).read_bytes()
    with pytest.raises(UserError, match=cause):
        restore(*arguments)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
