"""Prometheus, Alertmanager and a webhook on loopback, set up from the files in deploy/."""

import json
import shutil
import socket
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest

from benchmarks.plant import wait_for

DEPLOY = Path(__file__).parents[2] / "deploy"


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"no {names[0]}")


def passes(name, *arguments, text=None):
    """The tool's output, which must end in success."""
    command = [program(name), *arguments]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def get(url, **parameters):
    return httpx.get(url, params=parameters or None, trust_env=False, timeout=30)


def start_webhook(rig):
    """Its address, and the list that it adds each notification's alerts to."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received.extend(json.loads(body)["alerts"])
            self.send_response(200)
            self.end_headers()

    server = rig.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    rig.callback(server.shutdown)
    return f"127.0.0.1:{server.server_port}", received


def start_alertmanager(rig, webhook):
    changes = {"pager.invalid": webhook, "wait: 5s": "wait: 1s", "interval: 1m": "interval: 1s"}
    config = _adapt(rig, "alertmanager/alertmanager.yml", changes)
    command = [program("prometheus-alertmanager", "alertmanager"), "--cluster.listen-address="]
    return _start(rig, *command, f"--config.file={config}", f"--storage.path={rig.root}/silences")


def start_prometheus(rig, daemon, alertmanager):
    """Only addresses and waiting times differ from what is shipped."""
    _adapt(rig, "prometheus/rules.yml", {"offset 5m": "offset 10s"})
    changes = {"monitor:9477": daemon, "alertmanager:9093": alertmanager, ": 5s": ": 1s"}
    config = _adapt(rig, "prometheus/prometheus.yml", changes)
    storage = f"--storage.tsdb.path={rig.root}/series"
    return _start(rig, program("prometheus"), f"--config.file={config}", storage)


def _adapt(rig, name, changes):
    text = (DEPLOY / name).read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    path = rig.root / Path(name).name
    path.write_text(text)
    return path


def _start(rig, *command):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    process = subprocess.Popen([*command, f"--web.listen-address={address}", "--log.level=warn"])
    rig.callback(process.wait)
    rig.callback(process.kill)

    def is_ready():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return get(f"http://{address}/-/ready").is_success

    wait_for(is_ready)
    return address
