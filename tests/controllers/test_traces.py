"""Version 2 configs, scored for real on the example's traces."""

import pytest
import yaml

from evalkeeper.sandbox.assets import MANIFESTS

EXAMPLE = MANIFESTS / "examples" / "traces"
VALIDITY = "agent.subagent_validity"
SUBAGENTS = {"partition_type": "span", "partition_id": "subagents", "metrics": [VALIDITY]}


@pytest.fixture(autouse=True)
def dataset(world):
    """Declares the example's dataset."""
    data = {"traces.json": (EXAMPLE / "traces.json").read_text()}
    config_map = {"metadata": {"name": "support-traces"}, "data": data}
    world.api.post(f"/api/v1/namespaces/{world.namespace}/configmaps", json=config_map)
    spec = yaml.safe_load((EXAMPLE / "evaldataset.yaml").read_text())["spec"]
    world.create("EvalDataset", spec, "support-traces").ready()


def targeted(world, *targets, **content):
    flat = dict.fromkeys(("connection_id", "metrics", "thresholds"))
    return world.config(version="2", project="agents", dataset="support-traces", targets=targets, **flat | content)


def test_one_metric_on_two_targets_is_scored_with_each_targets_own_params(world):
    sessions = {
        "partition_type": "session",
        "metrics": [VALIDITY],
        "metric_configs": {VALIDITY: {"min_response_length": 9999}},
    }
    status = world.run(targeted(world, sessions, SUBAGENTS)).ends("Completed")
    assert [each["params"] for each in status["pinned"]["effectiveParams"]] == [
        {"min_response_length": 9999},
        {"min_response_length": 10},
    ]
    assert [score["mean"] > 0 for score in status["scores"]] == [False, True]


def test_a_lone_target_needs_only_its_partition(world):
    config = targeted(world, {"partition_id": "subagents", "metrics": [VALIDITY]}, thresholds={VALIDITY: 0.1})
    world.run(config).ends("Passed")


def test_a_connection_is_dropped_with_a_warning(world):
    run = world.run(targeted(world, SUBAGENTS, connection_id="not-even-there"))
    assert "connection_id: is dropped" in run.ends("Completed")["notices"][0]
    assert run.event("Notice")["type"] == "Warning"
    assert "connection_id" not in world.proxy.seen("POST /runs")[0].json


@pytest.mark.parametrize(
    ("targets", "field"),
    [
        ([SUBAGENTS | {"span_kind": "agent"}], "targets[0].span_kind"),
        ([{"partition_type": "trace"}], "targets[0].metrics"),
        ([SUBAGENTS, {"partition_id": "subagents", "metrics": ["agent.step_accuracy"]}], "targets[1].partition_type"),
    ],
)
def test_what_no_run_can_do_is_published_with_a_notice_and_refused_for_a_run(world, targets, field):
    config = targeted(world, *targets)
    assert field in config.ready("Published")["notices"][0]
    run = world.run(config)
    run.ends("Error", "NotRunnable")
    assert field in run.message
    assert world.proxy.seen("POST /runs") == []


def test_an_unknown_partition_and_a_trace_metric_on_text_say_so_when_applied(world):
    assert "targets[0].partition_id" in targeted(world, SUBAGENTS | {"partition_id": "x"}).stalled("PartitionNotFound")
    assert "holds none" in world.config(metrics=[VALIDITY], thresholds=None).stalled("MetricMismatch")


def test_a_wrong_partition_type_and_a_lacking_param_show_when_applied(world):
    assert "is a span partition" in targeted(world, SUBAGENTS | {"partition_type": "session"}).stalled("InvalidSpec")
    stepless = targeted(world, {"partition_type": "session", "metrics": ["agent.step_accuracy"]})
    assert "expected_steps" in stepless.ready()["notices"][0]
