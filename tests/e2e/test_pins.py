"""Pins, as `diff`, reports and the API server show them."""

import json

import pytest

from evalkeeper.sandbox.assets import MANIFESTS
from support.objects import collection, manifest
from support.proxy import rewrite
from support.scripted import MATCH, RETRIEVED, against, refused, reply

pytestmark = pytest.mark.slow


def differs(world, a, b):
    result = world.cli("diff", a.name, b.name, "-n", world.namespace, "-o", "json")
    return {each["what"]: (each.get("a"), each.get("b")) for each in json.loads(result.stdout)["differences"]}


def test_a_changed_prompt_is_a_new_run_under_the_same_key_and_its_revert_is_shared(world, scripted):
    config = world.config(dataset="ten", connection_id=scripted("prompted", system_prompt="Be kind."))
    first = world.run(config, runKey="k")
    pinned = first.ends("Passed")["pinned"]
    assert (pinned["connection"]["settings"]["model"], pinned["metricVersions"]) == ("kind", {MATCH: "2"})
    assert ("unreported" in pinned, "Be kind" in json.dumps(pinned)) == (False, False)
    scripted("prompted", system_prompt="Be rude.")
    second = world.run(config, runKey="k")
    assert second.ends("Failed")["launch"]["shareKey"] != first.status["launch"]["shareKey"]
    assert differs(world, first, second).keys() == {"connection's system_prompt"}
    scripted("prompted", system_prompt="Be kind.", concurrency=2)
    third = world.run(config, runKey="k")
    assert third.ends("Passed")["runId"] == first.status["runId"]
    for run, shared in ((third, True), (first, False)):
        assert ("This verdict is shared" in world.cli("report", run.name, "-n", world.namespace).stdout) == shared


def test_a_changed_judge_is_a_new_run_and_ends_the_baselines_of_judged_metrics_only(world, scripted):
    judged = {"metrics": [MATCH, "llm.correctness"], "thresholds": {"llm.correctness": 1}}
    config = world.config(dataset="ten", connection_id=scripted("sut"), judge_connection_id=scripted("j"), **judged)
    first = world.run(config, runKey="k")
    first.ends("Passed")
    scripted("j", model="harsh")
    second = world.run(config, runKey="k", baseline=against(first))
    assert second.ends("Failed", "GateBreached")["baseline"]["gates"][0]["passed"]
    assert differs(world, first, second) == {"judge's model": ("kind", "harsh")}
    incomparable = world.run(config, baseline=against(first, "llm.correctness"))
    assert 'the judge\'s model was "kind", and is "harsh"' in refused(world, incomparable, "BaselineIncomparable")


def test_another_model_behind_the_judges_url_is_no_baseline_for_a_judged_metric(world, scripted):
    config = world.config(
        dataset="ten",
        connection_id=None,
        judge_connection_id=scripted("j"),
        metrics=["llm.correctness"],
        thresholds=None,
    )
    first = world.run(config)
    assert first.ends("Completed")["pinned"]["judgeServedModels"] == ["m"]
    world.bot.on(".*", reply(json.dumps({"reason": "because", "score": 1}), model="lenient"))
    second = world.run(config, baseline=against(first, "llm.correctness"))
    second.ends("Error", "BaselineIncomparable")
    assert 'the judge\'s served model was ["m"], and is ["lenient"]' in second.message
    assert differs(world, first, second) == {"judge's served models": (["m"], ["lenient"])}


def test_a_changed_selector_is_a_new_run_and_no_baseline(world):
    def select(**selector):
        world.load(
            projects=[{"name": "agents", "schema": "gdi_trace_v1"}],
            datasets=[{"name": "t", "project": "agents", "file": str(MANIFESTS / "examples/traces/traces.json")}],
            partitions=[{"id": "part", "project": "agents", "type": "span", "selector": selector}],
        )

    metric, flat = "agent.subagent_validity", dict.fromkeys(("metrics", "connection_id"))
    content = {"version": "2", "project": "agents", "dataset": "t", "thresholds": {metric: 0}}
    content["targets"] = [{"partition_id": "part", "metrics": [metric]}]
    select(subagent=True)
    config = world.config(**content | flat)
    first = world.run(config, runKey="k")
    assert first.ends("Passed")["pinned"]["partitions"] == {"part": {"type": "span", "subagent": True}}
    select(subagent=True, span_kind="agent")
    second = world.run(config, runKey="k")
    assert second.ends("Passed")["runId"] != first.status["runId"]
    assert differs(world, first, second) == {"partition part's span_kind": (None, "agent")}
    assert "span_kind" in refused(world, world.run(config, baseline=against(first, metric)), "BaselineIncomparable")
    naming_a_model = world.config(**content | {"metrics": None})
    assert "no limit would measure it" in refused(world, world.run(naming_a_model), "NotRunnable")
    world.load(suts=[{"id": "live", "connection": "watched"}, {"id": "label"}])
    assert "whatever the connection watched" in world.config(**content | flat, sut_id="live").stalled("InvalidGate")
    world.run(world.config(**content | flat, sut_id="label")).ends("Passed")


def test_a_gate_on_a_recorded_column_is_refused_and_the_platforms_warning_reaches_everyone(world, scripted):
    world.load_rows("rag", RETRIEVED)
    content = {"dataset": "rag", "connection_id": scripted("rag"), "metrics": [MATCH, "rag.hit_at_k"]}
    gated = world.config(**content, thresholds={"rag.hit_at_k": 0.9})
    assert "would pass whatever the connection rag answers" in gated.stalled("InvalidGate")
    refused(world, world.run(gated), "InvalidGate")
    config = world.config(**content)
    run = world.run(config)
    (warning,) = run.ends("Passed")["warnings"]
    assert warning == run.event("PlatformWarning")["message"]
    assert warning == "rag.hit_at_k scores what the dataset records, not connection 'rag'"
    assert warning in world.cli("wait", run.name, "-n", world.namespace).stderr
    for form in ("markdown", "junit", "html", "json"):
        assert (
            "scores what the dataset records" in world.cli("report", run.name, "-n", world.namespace, "-o", form).stdout
        )
    assert "rag.hit_at_k" in refused(world, world.run(config, baseline=against(run, "rag.hit_at_k")), "InvalidGate")


def test_a_configs_tags_cannot_be_the_operators(world):
    spec = {"content": {"version": "1", "project": "p", "dataset": "d", "tags": {"evalkeeper.dev/share": "k"}}}
    refusal = world.api.post(collection("EvalConfig", world.namespace), json=manifest("EvalConfig", "forged", spec))
    assert "are the operator's own" in refusal.json()["message"]


def test_on_a_hosted_platform_the_status_says_what_is_not_pinned_and_the_rest_still_counts(world, scripted):
    def without(*keys):
        def edit(body):
            for each in (body, *body.get("ops", ()), *body.get("items", ())):
                for key in keys:
                    each.pop(key, None)

        return rewrite(edit)

    world.proxy.on("GET /(datasets|connections)/.*", without("digest", "pinned_settings"))
    world.proxy.on("GET /ops/registry", without("version", "requires_judge", "reads_response"))
    world.proxy.on(
        ".* /runs(/[^/]+)?", without("dataset_digest", "connection_settings", "judge_settings", "metric_versions")
    )
    config = world.config(dataset="ten", connection_id=scripted("hosted"))
    first = world.run(config, runKey="k")
    assert first.ends("Passed")["pinned"]["unreported"] == [
        "the dataset's rows",
        "the connection's settings other than url, model",
        "the metrics' versions",
    ]
    assert "the platform does not report the dataset" in world.cli("report", first.name, "-n", world.namespace).stdout
    assert world.run(config, runKey="k", baseline=against(first)).ends("Passed")["runId"] == first.status["runId"]
    scripted("hosted", system_prompt="Be rude.")
    world.run(config, runKey="k").ends("Failed")

    world.bot.hold()
    edited = world.run(config)
    edited.until(lambda status: status.get("phase") == "Running")
    scripted("hosted", model="swapped")
    world.bot.heal()
    edited.ends("Error", "PinMismatch")
