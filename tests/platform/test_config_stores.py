"""Eval configs and metric configs."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

ON_BOTH_DATABASES = True
CONTENT = {"dataset": "golden", "version": 1, "project": "bot", "parameters": {"z": 5.0, "a": "да"}}
MATCH = "llm.exact_match"


def metric_config(workspace, version="1", **fields):
    defaults = {"metric_name": MATCH, "config_name": "relaxed", "params": {"ignore_case": True}}
    return workspace.post("/metric-configs", config_version=version, **defaults | fields)


def pin(version="1"):
    return {MATCH: {"config_name": "relaxed", "config_version": version}}


def test_content_comes_back_exactly_as_it_was_sent(workspace):
    created = workspace.post("/eval-configs", name="ci", description="gate", content=CONTENT)
    record = workspace.get(f"/eval-configs/{created.json()['id']}").json()
    assert (created.status_code, created.json()) == (201, record)
    assert json.dumps(record["content"]) == json.dumps(CONTENT)
    assert yaml.safe_load(record["content_yaml"]) == CONTENT


def test_an_eval_configs_name_is_unique_in_its_workspace_until_it_is_deleted(workspace, other_workspace):
    first = workspace.post("/eval-configs", name="ci", content=CONTENT).json()
    second = workspace.post("/eval-configs", name="nightly", content=CONTENT).json()
    assert workspace.post("/eval-configs", name="ci", content=CONTENT).status_code == 409
    assert workspace.put(f"/eval-configs/{second['id']}", name="ci").status_code == 409
    assert other_workspace.post("/eval-configs", name="ci", content=CONTENT).status_code == 201
    assert other_workspace.get(f"/eval-configs/{first['id']}").status_code == 404
    assert workspace.delete(f"/eval-configs/{first['id']}").status_code == 204
    assert workspace.delete(f"/eval-configs/{first['id']}").status_code == 404
    assert workspace.put(f"/eval-configs/{second['id']}", name="ci").json()["name"] == "ci"


def test_an_update_changes_only_the_fields_that_it_gives(workspace):
    record = workspace.post("/eval-configs", name="ci", description="gate", content=CONTENT).json()
    changed = workspace.put(f"/eval-configs/{record['id']}", content=CONTENT | {"dataset": "golden@v2"}).json()
    assert (changed["name"], changed["description"], changed["content"]["dataset"]) == (
        "ci",
        "gate",
        "golden@v2",
    )


def test_invalid_content_is_refused_on_create_and_on_update(workspace):
    record = workspace.post("/eval-configs", name="ci", content=CONTENT).json()
    bad = CONTENT | {"treshold": 1}
    for reply in (
        workspace.post("/eval-configs", name="other", content=bad),
        workspace.put(f"/eval-configs/{record['id']}", content=bad),
    ):
        assert reply.status_code == 422
        assert "treshold" in reply.json()["detail"]
    assert workspace.get("/eval-configs").json()["items"] == [record]


def test_lists_are_paged_oldest_first_and_filtered_by_name(workspace):
    for name in "cab":
        workspace.post("/eval-configs", name=name, content=CONTENT)

    def names(**query):
        page = workspace.get("/eval-configs", **query).json()
        return [item["name"] for item in page["items"]], page["total"]

    assert (names(per_page=2), names(per_page=2, page=2)) == ((["c", "a"], 3), (["b"], 3))
    assert names(name="a") == (["a"], 1)


def test_without_a_workspace_a_record_lives_in_the_default_one(workspace):
    http = workspace.server.http
    record = http.post("/eval-configs", json={"name": workspace.name, "content": CONTENT}).json()
    assert record["workspace_id"] == "default"
    assert http.get("/eval-configs", params={"name": workspace.name}).json()["items"] == [record]


def test_a_metric_config_is_keyed_by_metric_name_and_version(workspace, other_workspace):
    assert [metric_config(workspace, version).status_code for version in "112"] == [201, 409, 201]
    assert metric_config(workspace, metric_name="llm.bleu", params={}).status_code == 201
    assert metric_config(other_workspace).status_code == 201
    filters = [
        {"config_name": "relaxed"},
        {"metric_name": MATCH},
        {"metric_name": MATCH, "config_version": "2"},
    ]
    assert [workspace.get("/metric-configs", **query).json()["total"] for query in filters] == [3, 2, 1]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"metric_name": "exact_match"}, "did you mean 'llm.exact_match'"),
        ({"params": {"ignorecase": True}}, "did you mean 'ignore_case'"),
        ({"metric_name": "llm.bleu"}, "params.ignore_case"),
    ],
)
def test_a_metric_config_that_could_not_run_is_refused(workspace, fields, named):
    reply = metric_config(workspace, **fields)
    assert reply.status_code == 422
    assert named in reply.json()["detail"]


def test_a_metric_config_can_change_and_go_until_a_run_pins_it(workspace):
    path = f"/metric-configs/{metric_config(workspace).json()['id']}"
    assert workspace.put(path, params={"ignore_case": 1}).status_code == 422
    assert workspace.put(path, params={}).json()["params"] == {}
    assert workspace.delete(path).status_code == 204
    assert metric_config(workspace).status_code == 201


def test_a_pinned_metric_config_is_frozen_but_for_its_description(workspace):
    workspace.declare([["q", "a", "A"]])
    path = f"/metric-configs/{metric_config(workspace).json()['id']}"
    workspace.launch(metric_config_refs=pin())
    for reply in (workspace.put(path, params={"ignore_case": False}), workspace.delete(path)):
        assert (reply.status_code, reply.json()["error_code"]) == (409, "MetricConfigReferencedByRuns")
    record = workspace.put(path, params={"ignore_case": True}, description="new").json()
    assert (record["description"], record["params"], record["usage_count"]) == (
        "new",
        {"ignore_case": True},
        1,
    )


def test_a_run_always_uses_the_params_that_its_pin_ends_up_with(workspace):
    workspace.declare([["q", "a", "A"]])
    with ThreadPoolExecutor(2) as pool:
        for version in map(str, range(20)):
            path = f"/metric-configs/{metric_config(workspace, version).json()['id']}"
            launch = pool.submit(workspace.launch, metric_config_refs=pin(version))
            edit = pool.submit(workspace.put, path, params={"ignore_case": False})
            used = launch.result()["effective_params"][MATCH]
            assert edit.result().status_code == (409 if used["ignore_case"] else 200)
            assert workspace.get(path).json()["params"] == used


def test_a_record_can_be_sent_back_edited_but_not_under_another_key(workspace):
    record = metric_config(workspace).json()
    path = f"/metric-configs/{record['id']}"
    assert workspace.put(path, **record | {"params": {}}).json()["params"] == {}
    assert "config_version: cannot change" in workspace.put(path, **record | {"config_version": "2"}).json()["detail"]
    assert "parms: unknown key" in workspace.put(path, parms={}).json()["detail"]
