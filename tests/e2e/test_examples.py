"""The baseline and trace examples, as a user applies them."""

import pytest

from evalkeeper.sandbox.assets import MANIFESTS


def test_the_baseline_example_clears_its_threshold_and_fails_its_baseline(world):
    world.kubectl("apply", "-f", MANIFESTS / "examples" / "baseline" / "evals.yaml")
    status = world.handle("EvalRun", "slipped").ends("Failed", "Regressed")
    serving = world.handle("EvalRun", "serving").ends("Passed")
    (gate,) = status["baseline"]["gates"]
    assert (status["thresholds"][0]["passed"], gate["passed"], status["gatesPassed"]) == (True, False, "1/2")
    assert (status["baseline"]["runId"], gate["baseline"]) == (serving["runId"], serving["thresholds"][0]["score"])
    assert gate["difference"] == pytest.approx(gate["score"] - gate["baseline"])
    assert gate["interval"]["low"] < gate["difference"] < gate["interval"]["high"]
    assert gate["pairs"] == 40


def test_the_same_traces_pass_a_lenient_metric_config_and_fail_a_strict_one(world):
    world.kubectl("apply", "-k", MANIFESTS / "examples" / "traces")
    lenient = world.handle("EvalRun", "traces-lenient").ends("Passed")
    run = world.handle("EvalRun", "traces-strict")
    strict = run.ends("Failed")
    assert [(s["metric"], s["partitionType"], s.get("partitionId")) for s in strict["scores"]] == [
        ("agent.step_accuracy", "session", None),
        ("agent.subagent_validity", "span", "subagents"),
    ]
    assert strict["scores"][0] == lenient["scores"][0]
    assert strict["scores"][1]["mean"] < 0.8 <= lenient["scores"][1]["mean"]
    assert strict["pinned"]["metricConfigs"][0]["configName"] == "subagent_strict"
    assert len(world.platform_runs(run)) == 1
