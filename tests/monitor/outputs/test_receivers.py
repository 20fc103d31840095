"""Verdicts on their way out, to real Mosquitto and to a webhook."""

import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from benchmarks.broker import Broker, find_mosquitto, free_port
from benchmarks.plant import wait_for
from tests.deploy.programs import get, passes
from tests.monitor.daemon.rig import any_rig, metric, postgres_rig  # noqa: F401

PASSWORD = "pa55/w@rd"


@pytest.fixture
def broker(rig):
    return Broker(rig) if find_mosquitto() else pytest.skip("mosquitto is not installed")


def first_seen(received):
    return list(dict.fromkeys(each["sequence"] for _, each, _ in received if "sequence" in each))


def test_every_verdict_arrives_in_order_though_broker_and_daemon_are_killed(rig, broker):
    rig.stream["mqtt"] = f"mqtt://127.0.0.1:{broker.port}"
    received, daemon = broker.subscribe(), rig.start()
    time.sleep(2.5)  # Mosquitto saves the subscription.
    for number in range(1, 1031):
        rig.shoot(1, bad=number % 100 == 0)
        time.sleep(0.002)
        if number in (300, 700):
            wait_for(lambda number=number: len(first_seen(received)) > number - 100)
        if number == 300:
            broker.process.kill()
        if number == 500:
            rig.wait_until_recorded()  # Scoring goes on without the broker.
            broker.start()
        if number == 700:
            daemon.kill()
            daemon.wait()
            rig.start()
    wait_for(lambda: 1030 in first_seen(received))
    assert first_seen(received) == list(range(1, 1031))
    verdicts = {each["sequence"]: each["verdict"] for _, each, _ in received if "sequence" in each}
    assert [*verdicts.values()] == rig.column("verdict")
    raised = {each["id"] for topic, each, _ in received if topic == "srpm/line/alert"}
    assert raised == set(rig.column("id", "alerts")) and len(raised) >= 10


def test_tls_and_a_password_which_appears_nowhere(rig, caplog):
    find_mosquitto() or pytest.skip("mosquitto is not installed")
    key, certificate, users, port = (
        *(rig.root / name for name in ("key", "crt", "users")),
        free_port(),
    )
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    passes("openssl", *request.split(), "-keyout", key, "-out", certificate)
    subprocess.run(["mosquitto_passwd", "-c", "-b", users, "line", PASSWORD], check=True)
    secure = f"listener {port} 127.0.0.1", f"certfile {certificate}", f"keyfile {key}"
    received = Broker(rig, *secure, f"password_file {users}").subscribe()
    rig.stream |= {"name": "a/b+#", "mqtt": f"mqtts://line:pa55%2Fw%40rd@127.0.0.1:{port}/hall/2"}
    rig.shoot(2)
    rig.run_once()
    assert not received and "certificate" in caplog.text.lower()
    rig.stream["ca_file"] = str(certificate)
    with rig.running() as daemon:
        wait_for(lambda: len(received) == 2)
        shown = [
            get(f"http://127.0.0.1:{daemon.port}/{path}").text for path in ("stream", "metrics")
        ]
    assert received[0][0] == "hall/2/a%2Fb%2B%23/verdict"
    shown += [
        caplog.text,
        rig.cli("baseline", "history"),
        (rig.state / "monitor.db").read_text("latin1"),
    ]
    assert not any("pa55" in text for text in shown)


def test_a_webhook_that_is_down_delays_nothing_and_loses_nothing(any_rig):  # noqa: F811
    rig, received, statuses = any_rig, [], [503]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.extend([message] * ((status := statuses[-1]) == 200))
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    server = rig.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    rig.callback(server.shutdown)
    rig.stream["webhook"] = f"http://127.0.0.1:{server.server_port}/hook"
    rig.with_open_alert()
    rig.next_path().write_bytes(b"junk")
    with rig.running() as daemon:
        rig.wait_until_recorded()
        wait_for(lambda: metric(daemon, "outbox_messages", receiver="webhook") == 40)
        assert metric(daemon, "receiver_up", receiver="webhook") == 0
        statuses.append(200)
        rig.cli("baseline", "accept")
        wait_for(lambda: len(received) == 41)
    rig.run_once()
    events = [each.get("verdict", each["event"]) for each in received]
    assert events[35:] == ["fail", "raised", "fail", "fail", "unknown", "cleared"]
    assert events[:30] == [None] * 30
