"""Which metrics the platform suggests for a dataset."""

from support.platform_traces import agent, declare


def suggested(workspace, dataset):
    reply = workspace.get("/check-suggestions", dataset_id=dataset).json()
    return [(each["rank"], each["metric"]) for each in reply["suggestions"]], reply["warnings"], reply["source_family"]


def test_a_text_dataset_gets_the_metrics_that_fit_with_its_projects_defaults_first(workspace):
    workspace.declare([["q", "a", "a"]] * 30)
    ranked = ["exact_match", "accuracy", "f1_score", "bleu", "numeric_match", "rouge", "valid", "contains", "regex"]
    ranked += ["scorer", "answer_relevance", "correctness", "toxicity", "rubric"]
    expected = list(enumerate(ranked, 1)), [], "gdi_text_v1"
    assert suggested(workspace, "golden") == expected
    assert suggested(workspace, workspace.get("/datasets/golden").json()["id"]) == expected


def test_suggestions_follow_the_latest_versions_columns(workspace):
    workspace.declare([["q", "a"]] * 30, columns=["prompt", "expected_output"])
    metrics, [warning], _ = suggested(workspace, "golden")
    assert len(metrics) == 14
    assert "needs a connection_id" in warning
    workspace.declare([["q"]] * 30, columns=["prompt"])
    metrics, warnings, _ = suggested(workspace, "golden")
    assert [name for _, name in metrics] == [
        "valid",
        "contains",
        "regex",
        "scorer",
        "answer_relevance",
        "toxicity",
        "rubric",
    ]
    assert "llm.bleu needs the column expected_output: add that to the dataset" in warnings


def test_a_few_traces_get_the_trace_metrics_and_warnings(workspace):
    declare(workspace, agent("boss"), agent("boss"))
    metrics, [small, sessionless], family = suggested(workspace, "traces")
    assert (metrics, family) == ([(1, "subagent_validity"), (2, "step_accuracy"), (3, "hallucination")], "gdi_trace_v1")
    assert "small, with 2 row(s)" in small
    assert "names a session" in sessionless


def test_another_workspaces_dataset_gets_no_suggestions(workspace, other_workspace):
    workspace.declare([["q", "a", "a"]])
    assert other_workspace.get("/check-suggestions", dataset_id="golden").status_code == 404
