"""From a bad frame to a webhook, through real Prometheus and Alertmanager."""

import json
import re
import time

import numpy as np

from benchmarks.plant import DEFECT, wait_for
from monitor.images import write_image
from monitor.simulate import Defect
from tests.deploy import programs
from tests.deploy.programs import DEPLOY, get, passes

VARIABLES = {"$stream": "line", "$chart": "score", "$shift": "8h", "$__rate_interval": "1m"}


def dashboard_queries():
    for path in (DEPLOY / "grafana/dashboards").glob("*.json"):
        board = json.loads(path.read_text())
        targets = [target for panel in board["panels"] for target in panel["targets"]]
        queries = [each["expr"] for each in (*targets, *board["annotations"]["list"])]
        for variable in board["templating"]["list"]:
            if variable["type"] == "query":
                series, label = re.fullmatch(
                    r"label_values\((.*), (\w+)\)", variable["query"]
                ).groups()
                queries.append(f'{series} and on ({label}) {{{label}!=""}}')
        yield from (re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], each) for each in queries)


def test_one_bad_frame_pages_once_links_to_its_evidence_and_resolves(rig):
    webhook, received = programs.start_webhook(rig)
    alertmanager = programs.start_alertmanager(rig, webhook)
    rig.shoot(35)
    rig.run_once()
    daemon = f"127.0.0.1:{rig.enter_context(rig.running()).port}"
    prometheus = programs.start_prometheus(rig, daemon, alertmanager)

    def values(query):
        answer = get(f"http://{prometheus}/api/v1/query", query=query).json()
        assert answer["status"] == "success", (query, answer)
        return [each["value"][1] for each in answer["data"]["result"] if each["value"][1] != "NaN"]

    wait_for(lambda: values("srpm_alarm") == ["0"])
    rig.shoot(1, bad=True)
    rig.shoot(10)
    alert = wait_for(lambda: received)[0]
    assert (alert["labels"]["alertname"], alert["labels"]["stream"]) == ("SrpmChange", "line")
    evidence = get(alert["annotations"]["evidence_url"])
    assert "frame_36.png" in evidence.text and "/alerts/1/change.png" in evidence.text
    runbook, _, entry = alert["annotations"]["runbook_url"].partition("#")
    assert f'<h2 id="{entry}">' in get(runbook).text

    metrics = get(f"http://{daemon}/metrics").text
    assert passes("promtool", "check", "metrics", text=metrics) == ""
    assert ".png" not in metrics
    documented = (DEPLOY.parent / "docs/metrics.md").read_text()
    exported = re.findall(r"# TYPE (srpm_\w+)(?<!_created) ", metrics)
    assert [name for name in exported if f"`{name}`" not in documented] == []

    wait_for(lambda: len(received) > 1)
    time.sleep(2)  # Two more rounds, in which nothing else may be sent.
    assert [each["status"] for each in received] == ["firing", "resolved"]
    queries = list(dashboard_queries())
    assert len(queries) > 25
    assert [query for query in queries if not values(query)] == [
        query
        for query in queries
        if "hectares" in query  # A camera has none.
    ]


def test_a_second_defect_and_a_stream_that_cannot_judge_each_reach_the_webhook(rig):
    webhook, received = programs.start_webhook(rig)
    alertmanager = programs.start_alertmanager(rig, webhook)
    rig.with_open_alert()
    programs.start_prometheus(
        rig, f"127.0.0.1:{rig.enter_context(rig.running()).port}", alertmanager
    )

    def wait_for_page(kind, alert_id):
        wanted = {"kind": kind, "alert_id": alert_id}.items()
        wait_for(
            lambda: any(
                each["status"] == "firing" and wanted <= each["labels"].items() for each in received
            ),
            60,
        )

    crack = Defect(2, 2, 6, 6, 10)
    wait_for_page("change", "1")
    rig.shoot_marked(1, DEFECT, crack)
    rig.shoot(5, bad=True)
    wait_for_page("change", "2")
    rig.cli("ack", 1)
    rig.shoot_marked(1, DEFECT, crack)
    wait_for_page("change", "3")
    for _ in range(20):
        clouded = rig.camera.shoot().values.astype(np.float32)
        clouded[3:] = np.nan
        write_image(rig.next_path("tif"), clouded)
    wait_for_page("unjudged", "4")
