"""The example in manifests/examples/traces gives the figures that docs/reference/traces.md quotes."""

from pathlib import Path

import pytest
import yaml

from evalkeeper.evaluation.datasets.catalog_file import read_catalog

EXAMPLE = Path(__file__).parents[2] / "manifests/examples/traces"


def specs(file):
    return {each["metadata"]["name"]: each["spec"] for each in yaml.safe_load_all((EXAMPLE / file).read_text())}


@pytest.mark.parametrize(("name", "validity", "gate"), [("lenient", 1, "passed"), ("strict", 4 / 7, "failed")])
def test_the_same_traces_pass_the_lenient_config_and_fail_the_strict_one(workspace, tmp_path, name, validity, gate):
    subagents = {"span_kind": "agent", "subagent": True}
    entries = {
        "projects": [{"name": "agents", "schema": "gdi_trace_v1"}],
        "datasets": [{"name": "support-traces", "project": "agents", "file": str(EXAMPLE / "traces.json")}],
        "partitions": [{"id": "subagents", "project": "agents", "type": "span", "selector": subagents}],
    }
    (tmp_path / "catalog.yaml").write_text(yaml.safe_dump(entries))
    catalog = read_catalog(tmp_path / "catalog.yaml", workspace.name)
    workspace.post("/catalog", **catalog.model_dump(mode="json", by_alias=True))
    for spec in specs("metricconfigs.yaml").values():
        key = {"config_name": spec["configName"], "config_version": spec["configVersion"]}
        workspace.post("/metric-configs", metric_name=spec["metric"], params=spec["params"], **key)
    content = specs("evalconfigs.yaml")[specs("evalruns.yaml")[f"traces-{name}"]["configRef"]["name"]]["content"]
    config = workspace.post("/eval-configs", name=name, content=content).json()
    run = workspace.finished(workspace.post("/runs", eval_config_id=config["id"]).json())
    assert run["gate"] == gate
    assert [(each["mean"], each["count"], each["error_count"]) for each in workspace.results(run)["metrics"]] == [
        (pytest.approx((1 + 1 + 3 / 4 + 2 / 3) / 4), 4, 0),
        (pytest.approx(validity), 7, 0),
    ]
