"""Encoding frames as H.264, to a file or to an RTSP server on loopback."""

import json
import subprocess
import time

import av

from benchmarks.broker import free_port, is_listening
from benchmarks.plant import wait_for


def encode(target, frames, rate=25, pace=0.0, **container):
    """`frames` are RGB or grey arrays, and `pace` is the pause after each."""
    with av.open(str(target), "w", **container) as output:
        stream = output.add_stream("libx264", rate, {"crf": "18", "tune": "zerolatency", "g": "25"})
        for index, values in enumerate(frames):
            grey = values.shape[-1] != 3
            frame = av.VideoFrame.from_ndarray(values.squeeze(), "gray" if grey else "rgb24")
            if not index:
                stream.width, stream.height = frame.width, frame.height
            output.mux(stream.encode(frame))
            time.sleep(pace)
        output.mux(stream.encode())


class RtspServer:
    """MediaMTX, which lets the user `viewer` read with this password."""

    def __init__(self, plant, password):
        self.port, self._plant, self._config = free_port(), plant, plant.root / "mediamtx.yml"
        settings = {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "logLevel": "error",
            "writeQueueSize": 8192,
            **dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False),
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": "viewer", "pass": password, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        self._config.write_text(json.dumps(settings))
        self.start()

    def start(self):
        self.process = subprocess.Popen(["mediamtx", self._config], cwd=self._plant.root)
        self._plant.callback(self.process.wait)
        self._plant.callback(self.process.kill)
        wait_for(lambda: is_listening(self.port), 20)

    def publish(self, frames, pace):
        target = f"rtsp://127.0.0.1:{self.port}/line"
        encode(target, frames, pace=pace, format="rtsp", options={"rtsp_transport": "tcp"})
