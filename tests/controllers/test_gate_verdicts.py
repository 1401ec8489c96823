"""EvalGate with the real platform: what a verdict rests on, and what is paid for. tests/rollout has the other rules."""

import pytest

from support import entries
from support.gates import ROWS
from support.proxy import answer
from support.scripted import MATCH, reply

pytestmark = pytest.mark.usefixtures("gate")


def test_a_release_is_scored_on_its_candidate_and_a_worse_one_is_held(world, gated, app, gate):
    first = gated.ships()
    assert (app.calls, world.bot.calls) == ({"yes": ROWS}, [])
    assert [pod for pod, server in app.servers.items() if server.calls and pod in app.selected()] == []
    assert (first["summary"], first["serving"]) == (f"{MATCH} 1 >= 1", first["revision"])

    assert f"{MATCH} 0 < 1" in gated.rejects()
    status = gate.status
    assert (status["serving"], status["pods"], status["summary"]) == (first["revision"], "1 serving", f"{MATCH} 0 < 1")
    assert gate.event("Rejected")["type"] == "Warning"


def test_an_override_needs_no_platform_and_shows(world, gated, app, gate):
    gated.take_platform_down()
    app.apply("no")
    gate.until(lambda status: "revision" in status)
    assert "urgent" in gated.override()["override"]
    assert (gate.event("Overridden")["type"], app.calls) == ("Warning", {})

    world.proxy.heal()
    gate.patch(spec={"overrides": None})
    gate.until(lambda status: status.get("summary") == f"{MATCH} 0 < 1")
    app.lose(*app.selected())
    app.serves("no")


def test_deleting_the_run_and_the_gate_buys_no_second_try_and_a_recheck_does(gated, app, gate):
    gated.rejects()
    gate.delete()
    gated.delete_runs()
    app.scripts["no"] = reply("yes")
    gate = gated.create_gate()
    gate.stalled("Rejected")
    assert app.calls["no"] == ROWS

    gate.patch(spec={"rechecks": [{"revision": gate.status["revision"], "reason": "the judge was broken"}]}).ready()
    assert "the judge was broken" in gate.event("Recheck")["message"]
    gate.patch(spec={"rechecks": None}).ready()
    assert app.calls["no"] == 2 * ROWS


def test_a_gate_that_is_made_again_holds_nothing_and_scores_what_serves(world, gated, app, gate):
    gated.ships()
    pods = app.serving()
    gate.delete()
    gated.delete_runs()
    gated.create_gate().ready("Approved")
    assert (app.serving(), app.calls["yes"], app.deployment["metadata"]["generation"]) == (pods, 2 * ROWS, 2)


def test_a_second_commit_cancels_the_run_of_the_first(world, gated, app):
    app.hold_calls()
    app.apply("yes")
    gated.being_scored()
    run_id = gated.runs()[0]["status"]["runId"]
    app.apply("no")
    world.eventually(lambda: world.ask("GET", f"/runs/{run_id}")["status"] == "cancelled")
    app.answer_calls()
    gated.gate.stalled("Rejected")
    assert app.selected() == {}


@pytest.mark.parametrize("seen", [True, False], ids=["watched", "while-the-operator-is-down"])
def test_a_pass_does_not_count_if_the_candidate_crashed_during_the_run(world, gated, app, gate, seen):
    app.hold_calls()
    app.apply("yes")
    pod = gated.being_scored()
    if not seen:
        world.stop_operator()
    app.kubernetes.crash(pod)
    if seen:
        gate.reaches("Reconciling", "CannotStart")
    app.answer_calls()
    if not seen:
        world.eventually(lambda: not world.ask("GET", "/runs", status="running")["items"])
        world.start_operator()
    app.scripts["yes"] = reply("no")
    gate.stalled("Rejected")


def test_a_candidate_that_is_evicted_again_and_again_is_scored_in_the_end(world, gated, app, gate):
    app.hold_calls()
    app.apply("yes")
    for _ in range(5):
        app.lose(gated.being_scored())
    app.answer_calls()
    assert gate.ready("Approved")["revisions"][0]["trials"][0]["paid"] == 0


def test_an_error_is_retried_with_backoff_a_few_times(world, gated, app, gate):
    app.apply("broken")
    gate.reaches("Reconciling", "Retrying")
    world.advance(2)
    assert app.calls["broken"] == ROWS
    world.advance(100)
    assert "no such model" in gate.stalled("NoVerdict")
    assert (app.calls["broken"], len(gated.runs()), app.candidate()) == (4 * ROWS, 1, None)


def test_errors_beside_a_certain_breach_are_a_rejection(gated, app):
    app.scripts["no"] = lambda call: (answer(400) if b"q0" in call.body else reply("no"))(call)
    gated.rejects()
    assert app.calls["no"] == ROWS


def test_an_outage_of_any_length_ends_in_a_verdict(world, gated, app, gate):
    gate.patch(spec={"timeout": "5s"})
    gated.config.ready()
    gated.take_platform_down()
    app.apply("yes")
    world.advance(400)
    world.proxy.heal()
    world.advance(300)
    gate.ready("Approved")
    assert app.calls["yes"] == ROWS


def test_a_changed_dataset_scores_the_serving_revision_again_and_holds_nothing(world, gated, app, gate):
    gated.ships()
    entries.config_map(world, gated.rows.name, golden_csv=entries.csv("no"))
    assert f"{MATCH} 0 < 1" in gate.stalled("ServingFails")
    assert "paused" not in app.deployment["spec"]

    entries.config_map(world, gated.rows.name, golden_csv=entries.csv())
    gate.ready("Approved")


def test_a_commit_that_changes_rows_and_release_is_judged_on_the_new_rows(world, gated):
    gated.ships()
    with world.deaf():
        entries.config_map(world, gated.rows.name, golden_csv=entries.csv("no"))
    gated.rejects("yes, again")


def test_every_config_must_pass_and_only_a_changed_one_is_scored_again(world, gated, app, gate):
    other = entries.config(world, entries.dataset(world, entries.csv("no")), entries.connection(world))
    gate.patch(spec={"configRefs": [{"name": gated.config.name}, {"name": other.name}]})
    assert other.name in gated.rejects("yes")
    other.patch(spec={"content": {"thresholds": {MATCH: 0}}})
    gate.ready("Approved")
    assert app.calls["yes"] == 3 * ROWS


def test_a_restart_of_the_operator_in_mid_run_pays_nothing_twice(world, gated, app, gate):
    app.hold_calls()
    app.apply("yes")
    gated.being_scored()
    world.restart_operator()
    app.answer_calls()
    gate.ready("Approved")
    assert app.calls["yes"] == ROWS


def test_a_failure_that_another_secret_may_have_earned_is_not_this_ones(world, gated, app, gate):
    app.reads("secrets", KEY="first")
    app.hold_calls()
    app.apply("yes")
    first = gated.being_scored()
    world.stop_operator()
    app.reads("secrets", KEY="bad")
    app.scripts["yes"] = reply("no")
    app.servers[first].heal()
    world.eventually(lambda: not world.ask("GET", "/runs", status="running")["items"])
    world.start_operator()
    world.eventually(lambda: app.candidate() not in (None, first))
    del app.scripts["yes"]
    app.reads("secrets", KEY="first")
    app.answer_calls()
    world.advance(16)
    gate.ready("Approved")


def test_a_secrets_digest_cannot_be_worked_out_without_the_operators_key(world, gated, app, gate):
    app.reads("secrets", KEY="first")
    before = gated.ships()["sources"][0]["digest"]
    world.restart_operator()
    world.advance(1)
    assert gate.status["sources"][0]["digest"] == before
    world.api.delete("/api/v1/namespaces/evalkeeper-system/secrets/evalkeeper-revision-key").raise_for_status()
    world.restart_operator()
    gate.until(lambda status: status["sources"][0]["digest"] != before)
    assert [name for name in world.cluster.all("configmaps") if "pinned" in name] == []
