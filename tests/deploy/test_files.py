import json
import re

import yaml

from monitor.config import load_config
from monitor.web.runbook import as_html
from tests.deploy.programs import DEPLOY, passes


def test_the_rules_pass_their_unit_tests():
    passes("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    passes("promtool", "test", "rules", DEPLOY / "prometheus/rules.test.yml")


def test_alertmanager_takes_the_example():
    passes("amtool", "check-config", DEPLOY / "alertmanager/alertmanager.yml")


def test_every_rule_has_a_unit_test_and_a_runbook_entry():
    rules = (DEPLOY / "prometheus/rules.yml").read_text()
    tested = re.findall(r"alertname: (\w+)", (DEPLOY / "prometheus/rules.test.yml").read_text())
    assert set(re.findall(r"alert: (\w+)", rules)) == set(tested)
    assert set(re.findall(r"runbook#([\w-]+)", rules)) <= set(re.findall('id="(.*?)"', as_html()))


def test_the_daemon_takes_each_deployments_settings(monkeypatch):
    assert load_config(DEPLOY / "systemd/config.yaml").host == "127.0.0.1"
    monkeypatch.setenv("SRPM_TOKEN", "a-token-of-some-length")
    config = load_config(DEPLOY / "kubernetes/config.yaml")
    pod = yaml.safe_load((DEPLOY / "kubernetes/statefulset.yaml").read_text())["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    writable = [each["mountPath"] for each in container["volumeMounts"] if "readOnly" not in each]
    assert any(config.state.is_relative_to(path) for path in writable)
    assert container["ports"][0]["containerPort"] == config.port


def test_no_two_panels_overlap():
    for path in (DEPLOY / "grafana/dashboards").glob("*.json"):
        cells = [
            (place["x"] + across, place["y"] + down)
            for place in (panel["gridPos"] for panel in json.loads(path.read_text())["panels"])
            for across in range(place["w"])
            for down in range(place["h"])
        ]
        assert len(cells) == len(set(cells)) and max(cells)[0] == 23
