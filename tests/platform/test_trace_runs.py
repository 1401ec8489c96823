"""Runs over traces: targets, their params, their results, and what is refused."""

from pathlib import Path

import pytest

from support.platform_traces import agent, declare, span_id, tool, trace_id

ON_BOTH_DATABASES = True
STEPS, VALIDITY = "agent.step_accuracy", "agent.subagent_validity"
TRACES = {"project": "agents", "dataset": "traces"}
TREES = [
    agent("boss", tool("search"), agent("writer", output="a full answer"), session="chat-1"),
    agent("boss", agent("writer", output="short"), session="chat-2"),
    agent("boss", tool("respond"), session="chat-1"),
]
SESSIONS = {
    "partition_type": "session",
    "metrics": [STEPS],
    "metric_configs": {STEPS: {"expected_steps": ["search", "respond"]}},
}
SUBAGENTS = {"partition_type": "span", "partition_id": "subagents", "metrics": [VALIDITY]}
EACH_TRACE = {"partition_type": "trace", "metrics": [VALIDITY]}
PIN = {"config_name": "lenient", "config_version": "1.0.0"}


@pytest.fixture(autouse=True)
def traces(workspace):
    declare(workspace, *TREES, subagents=("span", {"subagent": True}), nothing=("span", {"name": "nobody"}))


def table(entries, *fields):
    return [tuple(entry[field] for field in fields) for entry in entries]


def shortest(length):
    return {VALIDITY: {"min_response_length": length}}


def test_one_run_scores_every_target_and_groups_its_rows_by_partition(workspace):
    run = workspace.run(**TRACES, pipeline="trace_metric_invoke", targets=[SESSIONS, SUBAGENTS])
    assert (run["status"], run["progress"]) == ("completed", {"completed": 4, "total": 4})
    page = workspace.results(run)
    assert table(page["results"], "partition_type", "partition_id", "input_id", "scorer", "score") == [
        ("session", None, "chat-1", STEPS, 1),
        ("session", None, "chat-2", STEPS, 0),
        ("span", "subagents", f"{trace_id(1)}/{span_id(3)}", VALIDITY, 1),
        ("span", "subagents", f"{trace_id(2)}/{span_id(5)}", VALIDITY, 0),
    ]
    assert [row["reason"] for row in page["results"]] == [
        None,
        "missing or out of order: search, respond",
        None,
        "writer gave a short response: 5 character(s), and min_response_length is 10",
    ]
    assert table(page["metrics"], "scorer", "partition_type", "partition_id", "mean", "count", "error_count") == [
        (STEPS, "session", None, 0.5, 2, 0),
        (VALIDITY, "span", "subagents", 0.5, 2, 0),
    ]
    assert page["total"] == 4


def test_one_metric_is_scored_at_two_granularities_each_with_its_own_params(workspace):
    run = workspace.run(**TRACES, targets=[SUBAGENTS, EACH_TRACE | {"metric_configs": shortest(5)}])
    assert table(workspace.results(run)["metrics"], "partition_type", "mean", "count", "error_count") == [
        ("span", 0.5, 2, 0),
        ("trace", 1, 2, 1),
    ]
    assert [target["effective_params"] for target in run["targets"]] == [shortest(10), shortest(5)]
    assert (run["metrics"], run["effective_params"]) == ([VALIDITY], {})


@pytest.mark.parametrize(("inline", "op_config", "mean"), [(None, None, 1), (99, None, 0), (99, 6, 0.5)])
def test_op_config_outranks_the_targets_params_which_outrank_the_pin(workspace, inline, op_config, mean):
    workspace.post("/metric-configs", metric_name=VALIDITY, params={"min_response_length": 5}, **PIN)
    target = SUBAGENTS | {"metric_configs": inline and shortest(inline)}
    run = workspace.run(
        **TRACES,
        targets=[target, SESSIONS],
        metric_config_refs={VALIDITY: PIN},
        op_config=op_config and shortest(op_config),
    )
    page = workspace.results(run)
    assert page["metrics"][0]["mean"] == mean
    assert [row["config_identity"] for row in page["results"]] == [[PIN], [PIN], [], []]


def test_a_pin_that_two_targets_share_is_used_once_by_their_run(workspace):
    config = workspace.post("/metric-configs", metric_name=VALIDITY, **PIN).json()
    run = workspace.run(**TRACES, targets=[SUBAGENTS, EACH_TRACE], metric_config_refs={VALIDITY: PIN})
    assert workspace.get(f"/metric-configs/{config['id']}").json()["usage_count"] == 1
    assert workspace.get("/runs", metric=VALIDITY, metric_config_name="lenient").json()["items"] == [run]


@pytest.mark.parametrize(("threshold", "gate"), [(0.5, "passed"), (0.6, "failed")])
def test_a_threshold_gates_the_one_target_that_computes_its_metric(workspace, threshold, gate):
    assert workspace.run(**TRACES, targets=[SESSIONS, SUBAGENTS], thresholds={VALIDITY: threshold})["gate"] == gate


def test_a_partition_that_selects_nothing_has_no_score_and_passes_no_gate(workspace):
    run = workspace.run(**TRACES, targets=[SUBAGENTS | {"partition_id": "nothing"}], thresholds={VALIDITY: 0})
    page = workspace.results(run)
    assert (run["status"], run["gate"], page["results"], page["total"]) == ("completed", "failed", [], 0)
    assert table(page["metrics"], "partition_id", "mean", "count") == [("nothing", None, 0)]
    assert run["warnings"] == ["partition 'nothing' selects nothing in traces@v1, so it has no score"]


@pytest.mark.parametrize("arguments", [{"metrics": [VALIDITY]}, {"targets": [{"metrics": [VALIDITY]}]}])
def test_metrics_that_name_no_partition_are_scored_for_each_trace(workspace, arguments):
    rows = workspace.results(workspace.run(**TRACES, **arguments))["results"]
    assert table(rows, "partition_type", "partition_id", "input_id", "score") == [
        (None, None, trace_id(1), 1),
        (None, None, trace_id(3), None),
        (None, None, trace_id(2), 0),
    ]
    assert "called no sub-agent" in rows[1]["error"]


def test_a_lone_target_takes_its_type_from_its_partition(workspace):
    run = workspace.run(**TRACES, targets=[{"partition_id": "subagents", "metrics": [VALIDITY]}])
    assert table(workspace.results(run)["metrics"], "partition_type", "partition_id") == [("span", "subagents")]


@pytest.mark.parametrize("page_size", [7, 250, 1000])
def test_pages_hold_each_result_once_across_targets_of_different_widths(workspace, page_size):
    declare(workspace, *(agent("boss", agent("writer", output="x"), session=f"s{n // 2}") for n in range(200)))
    targets = [SESSIONS, SUBAGENTS | {"partition_id": "nothing"}, SUBAGENTS, EACH_TRACE | {"partition_type": "session"}]
    run = workspace.run(**TRACES, targets=targets)
    pages = [workspace.results(run, page=n, page_size=page_size) for n in range(1, 400 // page_size + 3)]
    assert table([row for page in pages for row in page["results"]], "input_id", "scorer") == [
        *((f"s{n}", metric) for n in range(100) for metric in (STEPS, VALIDITY)),
        *((f"{trace_id(n)}/{span_id(2 * n)}", VALIDITY) for n in range(1, 201)),
    ]
    assert (pages[-1]["total"], run["progress"]["total"]) == (400, 300)


@pytest.mark.parametrize("model", [{"sut_id": "sut"}, {"connection_id": "bot-v1"}])
@pytest.mark.parametrize("stored", [False, True])
def test_a_trace_run_that_names_a_model_warns_that_it_is_not_called_and_takes_no_threshold(
    workspace, endpoint, model, stored
):
    workspace.post("/catalog", connections=[endpoint.connection()], suts=[{"id": "sut", "connection": "bot-v1"}])
    body = {**TRACES, **model, "targets": [SESSIONS]}
    if stored:
        config = workspace.post("/eval-configs", name="ci", content={"version": "2", **body}).json()
        body = {"eval_config_id": config["id"]}
    warning = f"{STEPS} scores what the dataset records, not connection 'bot-v1'"
    gated = workspace.post("/runs", **body, thresholds={STEPS: 0.5})
    assert (gated.status_code, warning in gated.json()["detail"]) == (422, True)
    run = workspace.finished(workspace.post("/runs", **body).json())
    assert (run["pipeline"], run["status"], run["connection_id"]) == ("trace_metric_invoke", "completed", None)
    assert (run["warnings"], endpoint.calls) == ([warning], [])


def test_a_sut_without_a_connection_only_labels_a_trace_run(workspace):
    workspace.post("/catalog", suts=[{"id": "sut"}])
    run = workspace.run(**TRACES, sut_id="sut", targets=[SESSIONS], thresholds={STEPS: 0.5})
    assert (run["gate"], run["warnings"]) == ("passed", [])


def test_an_eval_config_may_store_a_target_that_no_run_takes(workspace):
    content = {"version": "2", **TRACES, "targets": [{"partition_type": "span", "span_kind": "agent"}]}
    config = workspace.post("/eval-configs", name="ci", content=content).json()
    detail = workspace.post("/runs", eval_config_id=config["id"]).json()["detail"]
    assert "targets[0].span_kind" in detail
    assert "targets[0].metrics: a run on traces has no default metrics" in detail


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"targets": [EACH_TRACE | {"span_kind": "agent"}]}, "targets[0].span_kind"),
        ({"targets": [SESSIONS, EACH_TRACE | {"metrics": []}]}, "targets[1].metrics: a run on traces has no"),
        ({"targets": [SESSIONS, SUBAGENTS | {"partition_type": None}]}, "targets[1].partition_type: is needed"),
        ({"targets": [SUBAGENTS, SUBAGENTS]}, f"targets[1].metrics: an earlier target scores {VALIDITY}"),
        ({"targets": [SUBAGENTS | {"partition_id": "subagent"}]}, "did you mean 'subagents'"),
        ({"targets": [SUBAGENTS | {"partition_type": "trace"}]}, "partition 'subagents' is of type span"),
        ({"targets": [SUBAGENTS | {"partition_id": "theirs"}]}, "belongs to project 'others'"),
        ({"targets": [SUBAGENTS | {"partition_type": "turn"}]}, "targets[0].partition_type"),
        ({"targets": [SUBAGENTS, EACH_TRACE], "thresholds": {VALIDITY: 1}}, "could gate targets[0] or targets[1]"),
        ({"targets": [SUBAGENTS], "thresholds": {STEPS: 1}}, f"thresholds.{STEPS}: the run does not compute"),
        ({"targets": [SUBAGENTS], "metrics": [VALIDITY]}, "mixed with a top-level metrics"),
        ({"targets": [SUBAGENTS], "metric_configs": shortest(1)}, "mixed with a top-level metric_configs"),
        ({"targets": [SUBAGENTS, SESSIONS | {"metric_configs": shortest(1)}]}, "the target does not compute"),
        ({"targets": [SESSIONS | {"metric_configs": None}]}, "'expected_steps' is a required property"),
        ({"targets": [SESSIONS], "op_config": {STEPS: {"expected_steps": []}}}, f"op_config.{STEPS}.expected_steps"),
        ({"targets": [SUBAGENTS | {"metric_configs": shortest("5")}]}, f"targets[0].metric_configs.{VALIDITY}"),
        ({"targets": []}, "targets"),
        ({"pipeline": "trace_metric_invoke"}, "a trace run has no defaults"),
        ({"pipeline": "other", "targets": [SUBAGENTS]}, "pipeline"),
    ],
)
def test_a_trace_run_whose_meaning_is_in_doubt_is_refused_by_name(workspace, arguments, named):
    theirs = {"id": "theirs", "project": "others", "type": "span"}
    workspace.post("/catalog", projects=[{"name": "others", "schema": "gdi_trace_v1"}], partitions=[theirs])
    reply = workspace.try_launch(**TRACES, **arguments)
    assert reply.status_code == 422
    assert named in reply.json()["detail"]
    assert workspace.get("/runs").json()["total"] == 0


@pytest.mark.parametrize(
    ("arguments", "metric"),
    [
        ({"metrics": [VALIDITY]}, VALIDITY),
        ({"targets": [EACH_TRACE]}, VALIDITY),
        ({"targets": [EACH_TRACE | {"metrics": ["llm.bleu"]}]}, "llm.bleu"),
        (TRACES | {"metrics": ["llm.bleu", VALIDITY]}, "llm.bleu"),
    ],
)
def test_trace_metrics_and_text_metrics_do_not_stand_in_for_each_other(workspace, arguments, metric):
    workspace.declare([["q", "a", "a"]])
    reply = workspace.try_launch(**arguments)
    assert reply.status_code == 422
    assert table(reply.json()["validation_errors"], "op_name", "error_code") == [(metric, "OpSchemaIncompatible")]


def test_the_registry_declares_trace_metrics_as_taking_partitions(workspace):
    for name in ("agent.step_accuracy", "agent.subagent_validity"):
        op = workspace.get(f"/ops/registry/{name}").json()
        assert (op["kind"], op["accepts"]) == ("trace_metric", [{"name": "canonical_partition_v1"}])
        assert (op["execution_strategy"], op["direction"]) == ("per_row", "higher_is_better")


def test_a_dataset_that_release_0_1_0_stored_has_the_same_rows_today(workspace):
    """So it needs no migration, and loading its file again makes no new version."""
    files = "langgraph-blank-subagent.json", "openai-agents-good-subagent.json"
    otlp = "".join((Path(__file__).parents[1] / "recordings" / name).read_text() for name in files)
    datasets = [{"name": "traces", "project": "agents", "otlp": otlp}]
    workspace.post("/catalog", projects=[{"name": "agents", "schema": "gdi_trace_v1"}], datasets=datasets)
    assert (
        workspace.get("/datasets/traces").json()["digest"]
        == "sha256:926702b6196e9d442316663721c644771de54998b9559214ae9cf63e8d123c14"
    )
    run = workspace.run(project="agents", dataset="traces", metrics=["agent.subagent_validity"])
    assert [row["score"] for row in workspace.results(run)["results"]] == [1, 0]
