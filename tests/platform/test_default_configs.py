"""The seeded default configs, and the status of each metric's configs."""

from concurrent.futures import ThreadPoolExecutor

from support.platform_traces import agent, declare

HALLUCINATION = "agent.hallucination"
STEPS, VALIDITY = "agent.step_accuracy", "agent.subagent_validity"
DEFAULT = {"config_name": "default", "config_version": "1.0.0"}
RUN = {"project": "agents", "dataset": "traces", "metrics": [VALIDITY]}


def status(workspace):
    return {entry["metric_name"]: entry for entry in workspace.get("/metric-configs/status").json()["metrics"]}


def test_a_new_workspace_has_one_default_for_each_trace_metric_however_many_ask_at_once(workspace):
    with ThreadPoolExecutor(8) as pool:
        pages = list(pool.map(lambda _: workspace.get("/metric-configs", **DEFAULT).json(), range(8)))
    assert pages == [pages[0]] * 8
    assert [(config["metric_name"], config["params"]) for config in pages[0]["items"]] == [
        (
            HALLUCINATION,
            {
                "judge_temperature": 0,
                "max_response_length": 8000,
                "max_tool_calls_length": 24000,
                "max_total_context": 64000,
            },
        ),
        (STEPS, {}),
        (VALIDITY, {"min_response_length": 10}),
    ]


def test_the_defaults_name_is_taken_from_the_first_request_on(workspace):
    assert workspace.post("/metric-configs", metric_name=VALIDITY, **DEFAULT).status_code == 409


def test_a_default_applies_only_to_a_run_that_pins_it(workspace):
    declare(workspace, agent("boss", agent("writer", output="short")))
    workspace.put(f"/metric-configs/{status(workspace)[VALIDITY]['default']['id']}", params={"min_response_length": 1})
    [row] = workspace.results(workspace.run(**RUN))["results"]
    assert (row["score"], row["config_identity"], status(workspace)[VALIDITY]["default"]["usage_count"]) == (0, [], 0)
    [row] = workspace.results(workspace.run(**RUN, metric_config_refs={VALIDITY: DEFAULT}))["results"]
    assert (row["score"], row["config_identity"]) == (1, [DEFAULT])
    assert status(workspace)[VALIDITY]["default"]["usage_count"] == 1


def test_a_config_is_required_only_where_there_is_neither_a_default_nor_an_override(workspace):
    seeded = status(workspace)[VALIDITY]
    assert (seeded["overrides"], seeded["is_required"]) == ([], False)
    workspace.delete(f"/metric-configs/{seeded['default']['id']}")
    assert status(workspace)[VALIDITY] == seeded | {"default": None, "is_required": True}
    override = workspace.post("/metric-configs", metric_name=VALIDITY, config_name="strict", config_version="1").json()
    assert status(workspace)[VALIDITY] == seeded | {"default": None, "overrides": [override]}


def test_a_text_metric_has_a_status_once_it_has_a_config(workspace):
    assert list(status(workspace)) == [HALLUCINATION, STEPS, VALIDITY]
    config = workspace.post("/metric-configs", metric_name="llm.bleu", config_name="plain", config_version="1").json()
    entry = status(workspace)["llm.bleu"]
    assert (entry["default"], entry["overrides"], entry["is_required"]) == (None, [config], False)
