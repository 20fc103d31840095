"""Videos and cameras as a stream's source."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile

import av
import pytest

from benchmarks.encoding import RtspServer, encode
from benchmarks.plant import DEFECT, wait_for
from monitor.config import load_config
from monitor.errors import UserError
from monitor.ingest import grabber
from tests.deploy.programs import get, program
from tests.monitor.daemon.rig import metric

PASSWORD = "s3cret-word"


def film(rig, good, bad=0):
    return [each.values for each in (*rig.camera.frames(good), *rig.camera.frames(bad, DEFECT))]


def test_a_video_is_learned_judged_and_replayed_and_never_scored_twice(rig):
    encode(clip := rig.root / "clip one.mp4", film(rig, 120, 5))
    rig.stream |= {"folder": str(clip), "baseline_frames": 100}
    rig.run_once(), rig.run_once()
    assert rig.column("path") == [f"clip one.mp4/{number:06}.jpg" for number in range(1, 126)]
    assert rig.column("frame", "alerts") == ["clip one.mp4/000121.jpg"]
    assert json.loads(rig.cli("replay", 1))["identical"]
    (next(rig.state.glob("frames/*")) / grabber.PROGRESS).unlink()  # As after a crash.
    rig.run_once()
    assert len(rig.rows()) == 125


def test_a_folder_of_videos_is_sampled_in_order_and_a_broken_one_is_rejected(rig):
    for name in ("9.mkv", "10.mp4"):
        encode(rig.folder / name, film(rig, 15))
    (rig.folder / "11.mp4").write_text("ffconcat version 1.0\nfile 10.mp4\n")
    rig.stream["frames_per_second"] = 5
    rig.run_once()
    sampled = [f"{name}/{number:06}.jpg" for name in ("9.mkv", "10.mp4") for number in (1, 6, 11)]
    assert rig.column("path") == [*sampled, "11.mp4"]
    assert rig.column("status")[-1] == "rejected"


def test_a_videos_frames_are_kept_within_their_budget(rig):
    encode(clip := rig.root / "clip.mp4", film(rig, 700))
    rig.stream |= {"folder": str(clip), "keep_video_megabytes": 1, "baseline_frames": 100}
    rig.run_once()
    kept = list(rig.state.glob("frames/*/clip.mp4/*"))
    assert len(rig.rows()) == 700 and "rejected" not in rig.column("status")
    assert len(kept) < 700 and sum(each.stat().st_size for each in kept) <= 1 << 20


def test_an_rtsp_camera_carries_on_after_its_server_is_killed_and_its_password_stays_secret(
    rig, caplog
):
    program("mediamtx")
    server, marks, is_on = RtspServer(rig, PASSWORD), [], threading.Event()

    def publish():
        frames = (rig.camera.shoot(*marks).values for _ in iter(int, 1))
        while is_on.is_set():
            with suppress(av.FFmpegError):
                server.publish(takewhile(lambda _: is_on.is_set(), frames), pace=0.01)
            threading.Event().wait(0.2)

    is_on.set()
    (publisher := threading.Thread(target=publish)).start()
    rig.callback(publisher.join)
    rig.callback(is_on.clear)
    address = f"rtsp://viewer:{PASSWORD}@127.0.0.1:{server.port}/line"
    rig.stream |= {"folder": address, "name": "line", "baseline_frames": 100}
    with rig.running() as daemon:
        rig.wait_until_recorded(130)
        server.process.kill()
        wait_for(lambda: metric(daemon, "source_up") == 0)
        shown = [
            get(f"http://127.0.0.1:{daemon.port}/{path}").text for path in ("stream", "metrics")
        ]
        server.start()
        rig.wait_until_recorded(rig.recorded() + 100)
        assert metric(daemon, "source_up") == 1 and not rig.rows("alerts")
        marks.append(DEFECT)
        wait_for(lambda: rig.rows("alerts"))
    assert rig.column("kind", "alerts") == ["change"]
    shown += [caplog.text, rig.cli("status"), (rig.state / "monitor.db").read_text("latin1")]
    assert "cannot read rtsp://127.0.0.1" in caplog.text
    assert not any(PASSWORD in text for text in shown)


@pytest.fixture
def http_camera(rig):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404 if "#" in self.path else 200)
            is_still = self.path.startswith("/still")
            self.send_header(
                "Content-Type", "image/jpeg" if is_still else "multipart/x-mixed-replace;boundary=f"
            )
            self.end_headers()
            with suppress(OSError):
                for _ in range(1 if is_still or self.path == "/brief" else 3000):
                    jpeg = rig.picture(image_format="JPEG") + bytes(4096 * (self.path == "/brief"))
                    head = f"--f\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                    self.wfile.write(jpeg if is_still else head.encode() + jpeg + b"\r\n")

    server = rig.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    rig.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}"


@pytest.mark.parametrize("path", ["still?user=a", "still.jpg"])
def test_a_snapshot_address_is_polled(rig, http_camera, path):
    rig.stream |= {"folder": f"{http_camera}/{path}", "name": "line", "frames_per_second": 20}
    with rig.running() as daemon:
        rig.wait_until_recorded(35)
        assert metric(daemon, "source_up") == 1
    assert rig.column("status")[:35] == ["baseline"] * 30 + ["scored"] * 5


def test_a_stream_that_ends_after_one_picture_is_no_snapshot(rig, http_camera, caplog):
    rig.stream |= {"folder": f"{http_camera}/brief", "name": "line"}
    with rig.running():
        wait_for(lambda: rig.recorded() >= 2, 15)
    assert "cannot read http://127.0.0.1" in caplog.text


def test_frames_that_a_camera_sends_too_fast_are_counted_and_never_pass(
    rig, http_camera, monkeypatch
):
    write = grabber.Grabber._write

    def write_large(self, *frame):
        write(self, *frame)
        self._frame_bytes = 1 << 19

    monkeypatch.setattr(grabber.Grabber, "_write", write_large)
    rig.stream |= {"folder": f"{http_camera}/video", "name": "line", "keep_video_megabytes": 1}
    with rig.running() as daemon:
        wait_for(lambda: metric(daemon, "rejections_total", reason="dropped"))
    assert {row["verdict"] for row in rig.rows() if "dropped" in (row["reason"] or "")} == {
        "unknown"
    }


@pytest.mark.parametrize(
    "address", [f"rtsp://a:{PASSWORD}/x@host/1", f"ftp://a:{PASSWORD}@host", "rtsp://"]
)
def test_a_bad_address_is_refused_without_being_quoted(address):
    with pytest.raises(UserError, match="camera: must look like") as refusal:
        load_config(address)
    assert PASSWORD not in str(refusal.value)
