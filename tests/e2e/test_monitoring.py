"""Metrics and logs, and the dashboard against a real Prometheus that scrapes the operator."""

import json
import math
import re

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from evalkeeper.sandbox.assets import MANIFESTS
from evalkeeper.sandbox.services import Service
from support.installs import yaml_objects
from support.loopback import fetch
from support.programs import prometheus
from support.waiting import eventually

MONITORING = MANIFESTS / "monitoring"
DASHBOARD = json.loads((MONITORING / "dashboard.json").read_text())


def scrape(world):
    return fetch(f"{world.operator.url}/metrics").text


def series(world, name, **labels):
    samples = (sample for family in text_string_to_metric_families(scrape(world)) for sample in family.samples)
    return [each for each in samples if each.name == name and labels.items() <= each.labels.items()]


@pytest.fixture
def ask_prometheus(world, tmp_path):
    job = {"job_name": "evalkeeper", "static_configs": [{"targets": [f"127.0.0.1:{world.operator.port}"]}]}
    (tmp_path / "config.yaml").write_text(
        yaml.safe_dump({"global": {"scrape_interval": "500ms"}, "scrape_configs": [job]})
    )
    flags = [f"--config.file={tmp_path}/config.yaml", f"--storage.tsdb.path={tmp_path}/data"]
    with Service("prometheus", [prometheus(), *flags, "--web.listen-address=127.0.0.1:{port}"], tmp_path) as server:
        server.health = "/-/ready"
        server.wait_ready()

        def ask(query):
            for variable, value in {"$namespace": ".*", "$config": ".*", "$__rate_interval": "1m"}.items():
                query = query.replace(variable, value)
            reply = fetch(f"{server.url}/api/v1/query", params={"query": query})
            assert reply.is_success, reply.text
            return [each for each in reply.json()["data"]["result"] if math.isfinite(float(each["value"][1]))]

        yield ask


def test_every_query_of_the_dashboard_shows_something(world, ask_prometheus):
    slow = {"metric": "usage.latency_seconds", "statistic": "p95", "atMost": 600, "forEach": "input_id"}
    world.run(world.config(spec={"gates": [slow]}, metrics=["llm.exact_match", slow["metric"]])).ends("Passed")
    eventually(lambda: ask_prometheus("evalkeeper_config_verdict"))
    world.run(world.config(connection_id="regressed")).ends("Failed")
    world.config(metrics=["nonsense"]).stalled("UnknownMetric")
    world.bot.hold()
    world.run(world.config(connection_id="watched"))
    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            # A stat falls back to 0, so only the 1 that this scene calls for shows that its query works.
            wanted = "1" if panel["type"] == "stat" else None
            found = eventually(
                lambda: [each for each in ask_prometheus(target["expr"]) if wanted in (None, each["value"][1])],  # noqa: B023
                explain=lambda: target["expr"],  # noqa: B023
            )
            labels = set(re.findall(r"{{(\w+)}}", target["legendFormat"])) - {"target"}
            assert any(labels <= each["metric"].keys() for each in found)
    for variable in DASHBOARD["templating"]["list"][1:]:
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
