"""What release 0.1.0 stored opens whole, and goes on scoring."""

import json
import sqlite3
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config import load_config
from monitor.daemon.daemon import Daemon
from monitor.images import Image, write_image
from monitor.pipeline import Baseline, analyse
from tests.released.frames import BAD, GOOD, STREAMS, fill, frames


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as packed:
        packed.extractall(filter="data")


def rows(*arguments):
    result = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]


def as_released(name):
    return [json.loads(line) for line in Path("exported", f"{name}.jsonl").read_text().splitlines()]


def assert_kept(found, before):
    kept = {row["id"]: row for row in found}
    assert [{name: kept[row["id"]][name] for name in row} for row in before] == before


def test_history_alerts_and_evidence_open_whole():
    history = rows("export", "frames")
    assert_kept(history, as_released("frames"))
    assert_kept(rows("export", "alerts"), as_released("alerts"))
    for stream, settings in STREAMS.items():
        assert rows("baseline", "history", "--stream", stream, "--json") == as_released(
            f"{stream}-history"
        )
        verdicts = [row["verdict"] for row in history if row["stream"] == stream]
        assert verdicts[: -GOOD - BAD] == [None] * settings["baseline_frames"]
        # The release's learned stream alerted by its places chart, with no frame over the limit.
        assert verdicts[-BAD:] == ["pass" if stream == "learned" else "fail"] * BAD
        assert stream == "published" or verdicts[-GOOD - BAD : -BAD] == ["pass"] * GOOD
    for alert in as_released("alerts"):
        [replayed] = rows("replay", str(alert["id"]))
        assert replayed["verdict"] == "fail"
        if alert["stream"] == "published":  # Not identical: other processors give other draws.
            assert replayed["psi"] == pytest.approx(replayed["stored"]["psi"], rel=0.02)


@pytest.mark.parametrize("stream", STREAMS)
def test_an_exported_baseline_scores_without_its_frames(stream):
    with zipfile.ZipFile(f"exported/{stream}.zip") as archive:
        baseline = Baseline.from_bytes(Baseline.from_bytes(archive.read("model.npz")).to_bytes())
    shoot = frames(stream)
    good, bad = (
        [analyse(baseline, Image(shoot(marked))) for _ in range(10)] for marked in (False, True)
    )
    assert {each.verdict for each in bad} == {"fail"}
    if stream == "published":
        assert max(each.psi for each in good) < min(each.psi for each in bad)
    else:
        assert sum(each.verdict == "pass" for each in good) >= 9
        assert all(each.psi == pytest.approx(400 / 64**2, rel=0.35) for each in bad)
    rows("baseline", "import", f"exported/{stream}.zip", "--stream", stream)


@pytest.mark.parametrize("frames_remain", [True, False])
def test_the_daemon_learns_again_or_converts_and_goes_on(frames_remain):
    sources = {stream: fill(Path(stream), stream) for stream in STREAMS}
    if not frames_remain:
        with closing(sqlite3.connect("srpm-state/monitor.db")) as database, database:
            database.execute("DELETE FROM blobs WHERE shelf = 'copies'")
        for path in Path().glob("*/2024-*.png"):
            path.unlink()
    for stream, shoot in sources.items():
        for day, marked in enumerate([False] * 5 + [True] * 2, 1):
            write_image(Path(stream, f"2025-01-0{day}.png"), shoot(marked))
    streams = [{"folder": name, "settle_seconds": 0.05, **each} for name, each in STREAMS.items()]
    Path("line.yaml").write_text(json.dumps({"streams": streams}))
    with Daemon(load_config(Path("line.yaml")), once=True) as daemon:
        daemon.wait()
    history, alerts = rows("export", "frames"), rows("export", "alerts")
    assert_kept(history, as_released("frames"))
    for stream in STREAMS:
        _, upgraded = rows("baseline", "list", "--stream", stream, "--json")
        assert upgraded["active"]
        assert ("converted" in upgraded["origin"]) != frames_remain
        new = [row for row in history if row["stream"] == stream and row["baseline_version"] == 2]
        assert [row["verdict"] for row in new][5:] == ["fail"] * 2
        if stream != "published":
            assert [row["verdict"] for row in new][:5] == ["pass"] * 5
            old, raised = (alert for alert in alerts if alert["stream"] == stream)
            assert old["cleared"]
            assert raised["change_point"] == "2025-01-06.png"
