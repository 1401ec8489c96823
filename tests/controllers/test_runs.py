"""Each phase of a run, and each way in which it ends."""

import pytest

from support.proxy import answer, rewrite
from support.waiting import eventually
from support.world import pin

HOOK = {"annotations": {"argocd.argoproj.io/hook": "Sync"}}


def test_a_run_with_no_gate_completes(world):
    assert world.run(world.config(thresholds=None)).ends("Completed")["scores"][0]["count"] == 40


def test_a_hook_with_no_gate_is_an_error_and_costs_nothing(world):
    run = world.run(world.config(thresholds=None), metadata=HOOK)
    run.ends("Error", "NoGate")
    assert world.platform_runs(run) == []


def test_op_config_outranks_a_pin(world):
    config = world.config(metric_config_refs=pin(world.metric_config().name))
    relaxed = world.run(config).ends("Passed")
    strict = world.run(config, opConfig={"llm.exact_match": {"ignore_case": False}}).reaches("Finished")
    assert strict["pinned"]["effectiveParams"] == [{"metric": "llm.exact_match", "params": {"ignore_case": False}}]
    assert "spec.opConfig.llm.exact_match: shadows ignore_case of the pin" in strict["notices"][0]
    assert strict["scores"][0]["mean"] < relaxed["scores"][0]["mean"]


def test_a_misspelt_op_config_is_refused_before_launch(world):
    run = world.run(world.config(), opConfig={"llm.exact_match": {"ignore_cse": True}})
    run.ends("Error", "InvalidParams")
    assert "spec.opConfig.llm.exact_match.ignore_cse" in run.message
    assert world.platform_runs(run) == []


def test_a_run_waits_for_its_config_and_says_so(world):
    run = world.run("comes-later")
    assert run.reaches("Reconciling", "ConfigNotFound")["phase"] == "Pending"
    world.config("comes-later")
    run.ends("Passed")


def test_a_config_that_never_comes_ends_the_run_after_the_grace(world):
    run = world.run("never")
    run.ends("Error", "ConfigNotFound")
    assert "'never'" in run.message


def test_a_run_of_a_stalled_config_gives_the_configs_cause(world):
    run = world.run(world.config(metrics=["llm.exact_mach"]))
    assert run.ends("Error", "UnknownMetric")["validationErrors"][0]["errorCode"] == "OpNotFound"
    assert "did you mean 'llm.exact_match'" in run.message


def test_a_run_waits_for_the_digest_that_it_names(world):
    config = world.config(connection_id="regressed")
    wanted = config.ready()["digest"]
    config.patch(spec={"content": {"connection_id": "good"}}).ready()
    run = world.run(config, configRef={"name": config.name, "digest": wanted})
    run.reaches("Reconciling", "WaitingForConfig")
    assert world.platform_runs(run) == []
    config.patch(spec={"content": {"connection_id": "regressed"}})
    run.ends("Failed")


def test_a_pin_may_name_a_record_that_no_object_declares(world):
    record = {"metric_name": "llm.exact_match", "config_name": "by-hand", "config_version": "1.0.0"}
    world.ask("POST", "/metric-configs", record | {"params": {"ignore_case": True}})
    assert world.run(world.config(metric_config_refs=pin("by-hand"))).ends("Passed")["scores"][0]["mean"] == 0.85


def test_a_pin_that_drifted_is_repaired_before_the_launch(world):
    config = world.metric_config()
    record = world.ask("GET", f"/metric-configs/{config.ready()['configId']}")
    world.ask("PUT", f"/metric-configs/{record['id']}", {"params": {}, "description": record["description"]})
    assert world.run(world.config(metric_config_refs=pin(config.name))).ends("Passed")["scores"][0]["mean"] == 0.85


def test_progress_shows_while_the_platform_scores(world):
    world.bot.hold()
    world.bot.on(".*", lambda call: call.forward(), times=10)
    run = world.run(world.config(connection_id="watched"))
    run.until(lambda status: "runId" in status)
    eventually(lambda: world.platform_runs(run)[0]["progress"]["completed"] == 10)  # in real time
    shown = run.until(lambda status: status.get("progress") == "10/40")
    assert (shown["phase"], shown["finishedRows"], shown["totalRows"]) == ("Running", 10, 40)
    world.bot.heal()
    assert run.ends("Passed")["progress"] == "40/40"


def test_editing_or_deleting_the_config_does_not_touch_a_launched_run(world, running):
    config = world.config(connection_id="watched")
    run = running(config)
    config.patch(spec={"content": {"thresholds": {"llm.exact_match": 1}}}).ready()
    config.delete().gone()
    world.bot.heal()
    assert run.ends("Passed")["thresholds"][0]["threshold"] == 0.6


def test_a_refusal_lists_every_validation_error(world):
    errors = [
        {"error_code": "OpMissingColumns", "op_name": "llm.bleu", "detail": "needs expected_output"},
        {"error_code": "OpNotFound", "op_name": "llm.rouge", "detail": "gone"},
    ]
    world.proxy.on("POST /runs", answer(422, json={"detail": "2 errors", "validation_errors": errors}))
    run = world.run(world.config())
    assert run.ends("Error", "LaunchRefused")["validationErrors"] == [
        {"errorCode": "OpMissingColumns", "opName": "llm.bleu", "detail": "needs expected_output"},
        {"errorCode": "OpNotFound", "opName": "llm.rouge", "detail": "gone"},
    ]
    run.released()
    assert len(world.proxy.seen("POST /runs")) == 1


def test_a_run_that_fails_on_the_platform_is_an_error_with_the_cause(world):
    world.proxy.on("GET /runs/[^/]+", rewrite(lambda run: run.update(status="failed", error="out of disk")))
    run = world.run(world.config())
    run.ends("Error", "RunFailed")
    assert "out of disk" in run.message


def test_a_run_that_is_cancelled_from_the_start_is_never_launched(world):
    run = world.run(world.config(), cancel=True)
    run.ends("Cancelled")
    assert world.platform_runs(run) == []


def test_a_run_cancelled_on_the_platform_before_its_first_score_is_not_green(world, running):
    run = running()
    world.ask("POST", f"/runs/{run.status['runId']}/cancel")
    run.ends("Cancelled", "CancelledOnPlatform")


def test_a_timeout_is_an_error_and_stops_the_platforms_run(world, running):
    run = running(timeout="6s")
    run.ends("Error", "TimedOut")
    run.released()
    assert world.platform_states(run) == ["cancelled"]


def test_the_timeout_covers_waiting(world):
    config = world.config()
    run = world.run(config, configRef={"name": config.name, "digest": "sha256:" + "0" * 64}, timeout="3s")
    run.ends("Error", "TimedOut")
    assert "digest" in run.message


def test_deletion_finishes_with_a_warning_when_the_token_is_gone(world, running):
    run = running()
    world.token_file.unlink()
    run.delete().gone()
    assert "cannot read the token" in run.event("CleanupAbandoned")["message"]


def test_a_cancel_during_an_outage_reaches_the_platform_afterwards(world, running):
    run = running()
    outage = world.proxy.on(".*", answer(502))
    run.patch(spec={"cancel": True}).ends("Cancelled")
    run.eventually(lambda: len(outage.calls) > 1)
    assert run.finalizers
    world.proxy.heal()
    run.released()
    assert world.platform_states(run) == ["cancelled"]


def test_an_outage_or_a_token_rotation_in_mid_run_costs_nothing(world, running):
    run = running()
    world.proxy.on(".*", answer(503))
    assert run.reaches("Reconciling", "PlatformUnavailable")["phase"] == "Running"
    world.proxy.on(".*", answer(401))
    run.reaches("Reconciling", "Unauthorized")
    world.proxy.heal()
    world.bot.heal()
    run.ends("Passed")


def test_a_verdict_on_earlier_content_is_not_shown_beside_new_content(world):
    config = world.config()
    world.run(config).ends("Passed")
    config.until(lambda status: status.get("lastRunPhase") == "Passed")
    status = config.patch(spec={"content": {"connection_id": "regressed"}}).ready()
    assert ("lastRunPhase" not in status, status["lastRun"]["phase"]) == (True, "Passed")


@pytest.mark.parametrize("route", ["GET /runs/[^/]+", "GET /runs/[^/]+/results"])
def test_one_stray_refusal_of_a_read_does_not_cost_the_run(world, route):
    stray = world.proxy.on(route, answer(400, json={"detail": "hiccup"}), times=1)
    world.run(world.config()).ends("Passed")
    assert stray.calls


def test_inline_params_outrank_a_pin_with_a_notice_on_the_config_and_the_run(world):
    relaxed = world.metric_config()
    inline = {"llm.exact_match": {"test_params": {"metric_params": {"ignore_case": False}}}}
    config = world.config(metric_config_refs=pin(relaxed.name), metric_configs=inline)
    notice = f"spec.content.metric_configs.llm.exact_match: shadows ignore_case of the pin {relaxed.name}@1.0.0"
    assert config.ready()["notices"] == [notice]
    assert config.event("Notice")["message"] == notice
    status = world.run(config).reaches("Finished")
    assert status["notices"] == [notice]
    assert status["pinned"]["effectiveParams"][0]["params"] == {"ignore_case": False}
    assert status["scores"][0]["mean"] < 0.85


def test_parameters_are_stored_but_never_sent_to_a_run(world):
    config = world.config(parameters={"note": "kept"})
    world.run(config).ends("Passed")
    assert world.record(config.name)["content"]["parameters"] == {"note": "kept"}
    assert "parameters" not in world.proxy.seen("POST /runs")[0].json
