import time

import pytest

from monitor.config import load_config
from monitor.errors import UserError
from monitor.web import sessions

TOKEN = "a-token-of-some-length"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
PRIVATE = (
    *("/", "/stream", "/alerts", "/alerts/1", "/alerts/1/frame.jpg", "/alerts/1/change.png"),
    *("/baselines/1.jpg?stream=line", "/runbook", "/api/streams", "/api/frames", "/api/alerts/1"),
)


@pytest.fixture
def remote(connect, store):
    settings = {"host": "0.0.0.0", "token": TOKEN, "public_url": "https://line.example.org"}
    return connect(store, "https://line.example.org", **settings)


def test_all_but_health_and_metrics_needs_the_token(remote):
    for path in PRIVATE:
        assert remote.get(path).status_code == 401
        assert remote.get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert remote.get(path, headers=BEARER).status_code == 200
    for path in ("/api/alerts/1/acknowledge", "/alerts/1/accept"):
        assert remote.post(path).status_code == 401
    for path in ("/metrics", "/healthz", "/readyz"):
        assert remote.get(path, headers={"Host": "monitor:9477"}).status_code == 200


def test_signing_in_leads_back_to_the_alert_and_expires(remote, monkeypatch):
    assert 'value="/alerts/1"' in remote.get("/alerts/1").text
    assert remote.post("/sign-in", data={"token": "wrong ψ"}).status_code == 403
    answer = remote.post("/sign-in", data={"token": f"{TOKEN} ", "wanted": "/alerts/1"})
    assert answer.headers["location"] == "/alerts/1"
    assert TOKEN not in answer.headers["set-cookie"] and "HttpOnly" in answer.headers["set-cookie"]
    cookie = {"Cookie": answer.headers["set-cookie"].partition(";")[0]}
    remote.cookies.clear()
    assert remote.get("/alerts/1", headers=cookie).status_code == 200
    prolonged = {"Cookie": cookie["Cookie"].replace("=", "=9")}
    assert remote.get("/alerts/1", headers=prolonged).status_code == 401
    later = time.time() + sessions.SESSION_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert remote.get("/alerts/1", headers=cookie).status_code == 401


@pytest.mark.parametrize("wanted", ["//other.example", "/\\other.example", "https://other.example"])
def test_signing_in_never_leads_to_another_site(remote, wanted):
    answer = remote.post("/sign-in", data={"token": TOKEN, "wanted": wanted})
    assert answer.headers["location"] == "/"


def test_a_foreign_host_is_refused_with_the_remedy(client, remote):
    for host in ("other.example", "localhost.other.example:9477", "192.0.2.1", "[", ""):
        for path in ("/", "/metrics", "/api/streams"):
            assert client.get(path, headers={"Host": host}).status_code == 403
    for host in ("localhost:8000", "127.0.0.1:9477", "[::1]:9477"):
        assert client.get("/", headers={"Host": host}).status_code == 200
    refused = remote.get("/", headers=BEARER | {"Host": "other.example"})
    assert refused.status_code == 403 and "public_url" in refused.text
    assert remote.get("/", headers=BEARER | {"Host": "192.0.2.1:9477"}).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_site_cannot_act_but_can_link(client, headers):
    for path in ("/alerts/1/acknowledge", "/api/alerts/1/accept"):
        assert client.post(path, headers=headers).status_code == 403
    assert client.get("/api/alerts/1").json()["acknowledged_at"] is None
    assert client.get("/alerts/1", headers=headers).status_code == 200


def test_a_proxy_may_rewrite_the_host(remote):
    headers = BEARER | {"Host": "127.0.0.1:9477", "Origin": "https://line.example.org"}
    assert remote.post("/alerts/1/acknowledge", headers=headers).status_code == 303


@pytest.mark.parametrize(
    ("url", "cause"), [("https://line.example.org", "token"), ("http://localhost/srpm", "no path")]
)
def test_a_public_url_is_checked(tmp_path, url, cause):
    with pytest.raises(UserError, match=cause):
        load_config(tmp_path, {"public_url": url})
