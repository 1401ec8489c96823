"""A run that clears its threshold, but has fallen behind an earlier one."""

import pytest

from evalkeeper.resources.base import KubeObject
from evalkeeper.resources.pods import POD, read_pod
from support import entries
from support.proxy import answer, rewrite
from support.scripted import reply

MATCH = "llm.exact_match"


def against(earlier, allowed=0.02, **more):
    which = {"runId": earlier} if isinstance(earlier, str) else {"runRef": {"name": earlier.name}}
    return which | {"maxRegression": {MATCH: allowed}} | more


def refused(world, run, reason):
    """Gives the message, after a check that nothing was paid for."""
    run.ends("Error", reason)
    assert world.platform_runs(run) == []
    return run.message


@pytest.fixture
def first(world):
    run = world.run(world.config())
    run.ends("Passed")
    return run


def test_a_run_id_outlasts_its_eval_run_and_is_a_gate_on_its_own(world, first):
    run_id = first.status["runId"]
    first.delete().gone()
    hook = {"annotations": {"argocd.argoproj.io/hook": "Sync"}}
    world.run(world.config(thresholds=None), metadata=hook, baseline=against(run_id, 0)).ends("Passed")
    slipped = world.config(connection_id="bot-v1.2", thresholds=None)
    world.run(slipped, baseline=against(run_id)).ends("Failed", "Regressed")
    world.run(slipped, baseline=against(run_id, significantOnly=True)).ends("Passed")


def test_the_baseline_is_fixed_at_launch(world, first):
    world.bot.hold()
    run = world.run(world.config(connection_id="watched"), baseline=against(first))
    run_id = run.until(lambda status: status.get("phase") == "Running")["baseline"]["runId"]
    first.delete().gone()
    world.create("EvalRun", {"configRef": {"name": "nothing"}}, first.name)
    world.bot.heal()
    assert run.ends("Passed")["baseline"]["runId"] == run_id


def test_runs_with_other_params_or_another_dataset_are_not_compared(world, first):
    relaxed = world.run(world.config(), opConfig={MATCH: {"ignore_case": True}}, baseline=against(first))
    assert f"{MATCH}.ignore_case was false, and is true" in refused(world, relaxed, "BaselineIncomparable")
    world.load_rows("other", [{"prompt": "q", "expected_output": "a"}])
    elsewhere = world.run(world.config(dataset="other"), baseline=against(first.status["runId"]))
    assert 'the dataset was "golden@v1", and is "other@v1"' in refused(world, elsewhere, "BaselineIncomparable")
    # No compared metric calls the judge.
    world.run(world.config(judge_connection_id="good"), baseline=against(first)).ends("Passed")


def test_a_missing_or_broken_baseline_and_a_stray_tolerance_are_refused_by_name(world, first):
    config = world.config()
    cancelled = world.run(config, cancel=True)
    cases = [
        (against("0123456789abcdef"), "BaselineNotFound", "'0123456789abcdef'"),
        (against("x") | {"runId": None, "runRef": {"name": "nothing"}}, "BaselineNotFound", "'nothing'"),
        (against(cancelled), "BaselineIncomparable", "ended Cancelled"),
        (against(first) | {"maxRegression": {"llm.bleu": 0}}, "InvalidGate", "spec.baseline.maxRegression.llm.bleu"),
    ]
    runs = [world.run(config, baseline=baseline) for baseline, _, _ in cases]
    for run, (_, reason, words) in zip(runs, cases, strict=True):
        assert words in refused(world, run, reason)


def test_a_baseline_that_did_not_compute_the_metric_is_refused(world, first):
    run = world.run(
        world.config(metrics=[MATCH, "llm.bleu"]), baseline=against(first) | {"maxRegression": {"llm.bleu": 0}}
    )
    assert "llm.bleu is gated, but absent" in refused(world, run, "BaselineIncomparable")


def test_where_the_platform_reports_no_params_only_an_eval_run_will_do(world, first):
    world.proxy.on("GET /runs/[^/]+", rewrite(lambda run: run.pop("effective_params")))
    config = world.config()
    world.run(config, baseline=against(first)).ends("Passed")
    assert "runRef" in refused(
        world, world.run(config, baseline=against(first.status["runId"])), "BaselineIncomparable"
    )


def test_a_metric_whose_implementation_changed_is_not_compared(world, first):
    older = rewrite(lambda run: run.update(metric_versions={MATCH: "0-old"}))
    world.proxy.on(f"GET /runs/{first.status['runId']}", older)
    run = world.run(world.config(), baseline=against(first))
    assert '"0-old"' in refused(world, run, "BaselineIncomparable")


@pytest.mark.parametrize("unanswered", [{"q0"}, {"q0", "q1", "q2"}])
def test_only_a_run_on_pods_takes_a_baseline_with_error_rows_and_it_needs_one_score(world, unanswered):
    config = entries.config(world, entries.dataset(world, entries.csv(rows=3)), entries.connection(world))
    world.bot.on(
        ".*", lambda call: (answer(400) if call.json["messages"][-1]["content"] in unanswered else reply("yes"))(call)
    )
    broken = world.run(config)
    baseline = against(broken.ends("Error")["runId"], 0)
    world.bot.on(".*", reply("yes"))
    refused(world, world.run(config, baseline=baseline), "BaselineIncomparable")

    running = {"name": "bot", "containerID": "1", "imageID": "1", "restartCount": 0, "state": {"running": {}}}
    status = {"phase": "Running", "podIP": "127.0.0.1", "containerStatuses": [running]}
    pod = {"metadata": {"name": "fix"}, "spec": {"containers": [{"name": "bot", "image": "bot"}]}, "status": status}
    pod = world.api.post(f"/api/v1/namespaces/{world.namespace}/pods", json=pod).raise_for_status().json()
    target = {"name": "fix", "containers": read_pod(KubeObject(POD, pod)).containers}
    pods = {"targets": [target], "port": int(world.bot.url.rpartition(":")[2])}
    for named in (baseline, against(broken, 0)):
        fix = world.run(config, baseline=named, pods=pods)
        if len(unanswered) == 3:
            refused(world, fix, "BaselineIncomparable")
        else:
            assert fix.ends("Passed")["baseline"]["gates"][0]["pairs"] == 2
