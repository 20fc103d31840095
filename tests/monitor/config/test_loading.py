import json
import logging
from pathlib import Path

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config import Config, StreamConfig, load_config
from monitor.errors import UserError
from monitor.logs import configure_logs, stream_log

ROOT = Path(__file__).parents[3]
BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **options):
        (tmp_path / "a.yaml").write_text(text, encoding=encoding)
        return load_config(tmp_path / "a.yaml", options)

    return load


def test_a_folder_is_one_stream_named_after_it(tmp_path):
    (stream,) = load_config(tmp_path, {"preset": "radar", "seed": None}).streams
    assert (stream.name, stream.folder) == (tmp_path.name, tmp_path)
    assert (stream.baseline_length, stream.by_acquisition) == (30, True)


def test_options_override_streams_which_override_defaults(load, tmp_path):
    text = """
    defaults: {seed: 1, baseline_frames: 9, sweeps: 3}
    streams: [{folder: a, seed: 2, sweeps: 4, baseline: good}, {folder: b}]
    """
    one, other = load(text, sweeps=5).streams
    assert (one.seed, one.sweeps, one.baseline, one.folder) == (
        2,
        5,
        tmp_path / "good",
        tmp_path / "a",
    )
    assert (other.seed, other.baseline_length) == (1, 9)


@pytest.mark.parametrize(
    ("name", "written", "meant"),
    [
        ("light_tolerance", "1e-3", 0.001),
        ("frames_per_false_alarm", "1e4", 10_000),
        ("frames_per_false_alarm", "10_000", 10_000),
        ("seed", "010", 10),
        ("binning", "2", 2),
        ("events", "no", False),
        *(
            ("name", text, text)
            for text in ("no", "010", "12:30", "1.10", "2024-01-01", "7", "1e4", "👩\u200d🔧")
        ),
    ],
)
def test_values_mean_what_they_say(load, name, written, meant):
    assert getattr(load(f"streams:\n- folder: a\n  {name}: {written}").streams[0], name) == meant


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(load, encoding):
    assert load("streams:\r\n- folder: é\r\n", encoding).streams[0].name == "é"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("streams: [{folder: a, baseline_frame: 3}]", "'baseline_frame'.*'baseline_frames'"),
        ("streams: [{folder: a, cloudmask: x}]", "'cloud_mask'"),
        ("streams: [{foldr: a}]", "stream 1: .*'folder'$"),
        ("prot: 1\nstreams: [{folder: a}]", "'port'"),
        ("seed: 1\nstreams: [{folder: a}]", "belongs in a stream"),
        ("streams: [{folder: a, preset: cam}]", "preset: .*'camera'"),
        ("streams: [{name: a}]", "folder: is missing$"),
        ("streams:\n- folder: a\n  folder: b", "line 3: folder is given twice"),
        ("streams: [{folder: a/x}, {folder: b/x}]", "2 streams are called 'x'"),
        ("streams: [{folder: a, baseline: b, baseline_frames: 2}]", "not both"),
        ("host: 0.0.0.0\nstreams: [{folder: a}]", "needs a token"),
        ("streams:\n\t- folder: a", "line 2: .*tab"),
        ("streams: !!python/object/apply:print []", "in quotes"),
        ("port:\xa01\n\nstreams:\n- folder: a", "line 1: .*no-break space"),
        ("```yaml\nport: 1", "backticks"),
        ("", "streams:"),
        pytest.param(BOMB, "more than 200,000 values", id="aliases"),
        pytest.param("[" * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * 2**21, "over 1 MiB", id="large"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(UserError, match=message):
        load(text)


@pytest.mark.parametrize("line", ["database: [hunter2", "databse: hunter2", "token: hunter2"])
def test_errors_quote_no_secret(load, line):
    with pytest.raises(UserError) as caught:
        load(f"streams: [{{folder: a}}]\n{line}")
    assert "hunter2" not in str(caught.value)


def test_the_examples_are_valid(monkeypatch):
    monkeypatch.setenv("SRPM_TOKEN", "x" * 16)
    assert [load_config(path).streams for path in (ROOT / "configs").glob("*.yaml")]


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "configuration.md").read_text()
    names = [*Config.model_fields, *StreamConfig.model_fields]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_check_names_a_missing_folder_and_changes_nothing(tmp_path):
    (config := tmp_path / "a.yaml").write_text("state: kept\nstreams: [{folder: frames}]")
    assert "frames: No such file" in str(CliRunner().invoke(app, ["check", str(config)]).exception)
    (tmp_path / "frames").mkdir()
    assert CliRunner().invoke(app, ["check", str(config)]).exit_code == 0
    assert not (tmp_path / "kept").exists()


def test_a_file_name_cannot_forge_a_log_line(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    for log_format in ("text", "json"):
        configure_logs(log_format)
        stream_log("line").warning("rejected %s", "a\nERROR")
    text, structured = capsys.readouterr().err.splitlines()
    assert text.endswith(r"line: rejected a\nERROR")
    assert json.loads(structured).items() >= {"stream": "line", "level": "warning"}.items()
