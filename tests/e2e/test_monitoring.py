"""Metrics and logs, and the dashboard against a real Prometheus that scrapes the operator."""

import json
import re

import pytest

from evalkeeper.sandbox.assets import MANIFESTS
from support.installs import yaml_objects
from support.monitoring import DASHBOARD, GATE_PANELS, check_panels, prometheus_of, scrape, series
from support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def ask_prometheus(world, tmp_path):
    with prometheus_of(world, tmp_path) as ask:
        yield ask


def test_every_query_of_the_dashboard_shows_something(world, ask_prometheus):
    slow = {"metric": "usage.latency_seconds", "statistic": "p95", "atMost": 600, "forEach": "input_id"}
    world.run(world.config(spec={"gates": [slow]}, metrics=["llm.exact_match", slow["metric"]])).ends("Passed")
    eventually(lambda: ask_prometheus("evalkeeper_config_verdict"))
    world.run(world.config(connection_id="regressed")).ends("Failed")
    world.config(metrics=["nonsense"]).stalled("UnknownMetric")
    world.bot.hold()
    world.run(world.config(connection_id="watched"))
    check_panels([each for each in DASHBOARD["panels"] if each not in GATE_PANELS], ask_prometheus)
    for variable in DASHBOARD["templating"]["list"][2:]:
        query, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert label in ask_prometheus(query)[0]["metric"]


def test_a_verdict_outlives_its_run_and_a_restart_but_not_its_config(world):
    config = world.config(connection_id="regressed")
    run = world.run(config)
    score = run.ends("Failed")["scores"][0]["mean"]
    config.until(lambda status: "lastVerdict" in status)
    assert [each.value for each in series(world, "evalkeeper_runs", phase="Failed")] == [1]
    assert run.name not in scrape(world)
    run.delete().gone()
    world.run(config, cancel=True).ends("Cancelled")
    world.restart_operator()
    assert [each.labels["phase"] for each in series(world, "evalkeeper_config_verdict", config=config.name)] == [
        "Failed"
    ]
    assert [each.value for each in series(world, "evalkeeper_config_score", metric="llm.exact_match")] == [score]
    assert [each.value for each in series(world, "evalkeeper_config_threshold", comparison=">=")] == [0.6]
    world.reset()
    eventually(lambda: f'namespace="{world.namespace}"' not in scrape(world))


def test_a_deleted_platform_leaves_no_series(world):
    platform, _ = world.team_platform()
    world.secret(platform.name)
    platform.ready()
    assert series(world, "evalkeeper_platform_requests_total", platform=f"{world.namespace}/{platform.name}")
    platform.delete()
    eventually(lambda: platform.name not in scrape(world))


def test_each_log_line_is_json_and_names_its_object(world):
    config = world.config(metrics=['line\nbreak"'])
    config.event("UnknownMetric")
    lines = [json.loads(line) for line in world.operator.log.read_text().splitlines()]
    assert all({"time", "level", "logger", "message"} <= line.keys() for line in lines)
    wanted = {"kind": "EvalConfig", "namespace": world.namespace, "object": config.name, "reason": "UnknownMetric"}
    assert any(wanted.items() <= line.items() for line in lines)


def test_the_service_monitor_leads_to_the_operators_metrics_port(world):
    def built(folder):
        return {each["kind"]: each for each in yaml_objects(world.kubectl("kustomize", MANIFESTS / folder))}

    ours, pod = built("monitoring"), built("base")["Deployment"]["spec"]["template"]
    monitor, service = ours["ServiceMonitor"]["spec"], ours["Service"]
    (endpoint,), (port,) = monitor["endpoints"], service["spec"]["ports"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    assert endpoint["port"] == port["name"]
    assert port["targetPort"] in [each["name"] for each in pod["spec"]["containers"][0]["ports"]]
    assert json.loads(ours["ConfigMap"]["data"]["evalkeeper.json"]) == DASHBOARD
