"""EvalGate: what is held, what is free, and that a verdict is final and lands on no other revision."""

import pytest

from support import entries
from support.gates import ROWS
from support.proxy import answer
from support.scripted import MATCH, reply

pytestmark = pytest.mark.usefixtures("gate")


def test_a_release_is_scored_on_its_own_pods_and_a_worse_one_is_held(world, gated, app, gate):
    old = gated.first_release()
    first = gate.until(lambda status: "serving" in status)
    assert (app.calls(old), world.bot.calls) == (ROWS, [])
    assert (first["summary"], first["serving"]) == (f"{MATCH} 1 >= 1", first["revision"])

    new = app.release("no")
    assert f"{MATCH} 0 < 1" in gate.stalled("Rejected")
    assert f"{MATCH} 0 < 1" in app.held(new, "Rejected")
    status = gate.status
    assert (status["serving"], status["pods"]) == (first["revision"], "1 serving, 1 held")
    assert (status["summary"], app.condition(old)["status"]) == (f"{MATCH} 0 < 1", "True")
    assert gate.event("Rejected")["type"] == "Warning"


def test_a_rejected_pod_gets_one_warning_with_the_numbers(world, gated, app):
    gated.first_release()
    message = app.held(pod := app.release("no"), "Rejected")
    world.restart_operator()
    world.advance(60)
    events = world.api.get(f"/api/v1/namespaces/{world.namespace}/events").json()["items"]
    on_pods = [each for each in events if each["involvedObject"]["kind"] == "Pod"]
    assert [(it["involvedObject"]["name"], it["type"], it["message"]) for it in on_pods] == [(pod, "Warning", message)]


def test_scaling_a_restart_and_a_rollback_need_no_platform(world, gated, app, gate):
    first = gated.first_release()
    app.template["metadata"]["annotations"]["note"] = "second"
    app.serves(app.release())
    app.delete(first)
    gated.take_platform_down()
    world.restart_operator()

    app.serves(app.start())
    app.template["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"] = "now"
    app.serves(app.release())
    app.template["metadata"]["annotations"].clear()
    app.serves(app.release())
    assert world.proxy.seen("POST /runs") == []


def test_a_pod_is_approved_only_once_its_containers_are_ready(world, gated, app):
    gated.first_release()
    with world.deaf():
        pod = app.start()
    app.probe(pod, ready=False)
    world.advance(2)
    assert app.condition(pod) == {}
    app.probe(pod)
    world.advance(0.25)
    assert app.condition(pod)["status"] == "True"


def test_ten_approvals_outlast_any_number_of_rejections(world, gated, app, gate):
    def release(note, answer, reason):
        app.template["metadata"]["annotations"]["note"] = note
        pod = app.release(answer)
        world.eventually(lambda: app.condition(pod).get("reason") == reason)
        app.delete(pod)

    for number in range(11):
        release(f"good {number}", "yes", "Approved")
    for number in range(7):
        release(f"bad {number}", "no", "Rejected")
    world.advance(1)
    assert len(gate.status["revisions"]) == len(gated.runs()) == 15
    gated.take_platform_down()
    release("good 1", "yes", "Approved")


def test_an_override_needs_no_platform_and_shows(world, gated, app, gate):
    gated.take_platform_down()
    pod = app.release("no")
    revision = gate.until(lambda status: "revision" in status)["revision"]
    gate.patch(spec={"overrides": [{"revision": revision, "reason": "incident 7"}]})
    app.serves(pod)
    world.proxy.heal()
    assert "incident 7" in gate.ready("Overridden")["override"]
    assert gate.event("Overridden")["type"] == "Warning"
    assert app.calls(pod) == 0

    gate.patch(spec={"overrides": None}).stalled("Rejected")
    assert app.condition(pod)["status"] == "True"
    app.held(app.start(), "Rejected")


def test_deleting_the_pod_the_run_and_the_gate_buys_no_second_try(gated, app, gate):
    first = app.release("no")
    gate.stalled("Rejected")
    app.delete(first)
    gate.delete()
    gated.delete_runs()
    lucky = app.start()
    app.servers[lucky].fallback = reply("yes")
    gated.create_gate().stalled("Rejected")
    assert app.calls(lucky) == 0

    app.template["metadata"]["annotations"]["retry"] = "1"
    again = app.release()
    app.servers[again].fallback = reply("yes")
    app.serves(again)


def test_a_gate_that_is_made_again_learns_the_approval_from_the_pods_and_pays_nothing(gated, app, gate):
    pod = gated.first_release()
    gate.delete()
    gated.delete_runs()
    gated.create_gate().ready("Approved")
    assert app.calls(pod) == ROWS


def test_a_second_commit_cancels_the_run_of_the_first(world, gated, app, gate):
    first = app.release("yes", held=True)
    gated.being_scored(first)
    run_id = gated.runs()[0]["status"]["runId"]
    second = app.release("no")
    gate.stalled("Rejected")
    app.answer_calls(first)
    assert world.ask("GET", f"/runs/{run_id}")["status"] == "cancelled"
    app.held(first, "Superseded")
    app.held(second, "Rejected")


@pytest.mark.parametrize("seen", [True, False], ids=["watched", "while-the-operator-is-down"])
def test_a_pass_does_not_count_if_a_container_restarted_during_the_run(world, gated, app, gate, seen):
    pod = app.release("yes", held=True)
    gated.being_scored(pod)
    if not seen:
        world.stop_operator()
    app.restart(pod)
    if seen:
        gate.reaches("Reconciling", "Retrying")
    app.answer_calls(pod)
    if not seen:
        world.eventually(lambda: not world.ask("GET", "/runs", status="running")["items"])
        world.start_operator()
    app.servers[pod].fallback = reply("no")
    gate.stalled("Rejected")


def test_a_pod_that_dies_during_the_run_is_replaced_by_one_that_is_scored_itself(gated, app, gate):
    pod = app.release("yes", held=True)
    gated.being_scored(pod)
    app.delete(pod)
    assert app.calls(app.serves(app.start())) == ROWS


def test_another_image_behind_the_same_tag_is_another_revision(gated, app, gate):
    old = gated.first_release()
    app.image = "second-no"
    app.held(app.start(), "Rejected")
    gate.stalled("Rejected")

    # A container that restarts pulls it too, and is held before it is ready again.
    app.restart(old, ready=False)
    app.held(old, "Rejected")


def test_a_serving_pod_is_never_taken_out_even_when_it_has_come_back_with_a_worse_image(world, gated, app, gate):
    pod = gated.first_release()
    app.image = "second-no"
    with world.deaf():
        app.restart(pod)
    world.restart_operator()
    gate.stalled("Rejected")
    assert app.condition(pod)["status"] == "True"


def test_an_error_is_retried_with_backoff_a_few_times(world, gated, app, gate):
    pod = app.release("yes")
    app.servers[pod].on(".*", answer(400, text="no such model"))
    gate.reaches("Reconciling", "Retrying")
    world.advance(2)
    assert app.calls(pod) == ROWS
    world.advance(300)
    assert "no such model" in gate.stalled("NoVerdict")
    assert (app.calls(pod), len(gated.runs())) == (4 * ROWS, 1)
    app.held(pod, "NoVerdict")


def test_errors_beside_a_certain_breach_are_a_rejection(app, gate):
    pod = app.release("no")
    app.servers[pod].on(".*", answer(400), times=1)
    gate.stalled("Rejected")
    assert app.calls(pod) == ROWS


def test_an_outage_of_any_length_ends_in_a_verdict(world, gated, app, gate):
    gate.patch(spec={"timeout": "5s"})
    gated.config.ready()
    gated.take_platform_down()
    pod = app.release("yes")
    world.advance(400)
    world.proxy.heal()
    world.advance(300)
    assert app.calls(app.serves(pod)) == ROWS


def test_a_changed_dataset_scores_the_serving_revision_again_and_takes_no_pod_out(world, gated, app, gate):
    pod = gated.first_release()
    entries.config_map(world, gated.rows.name, golden_csv=entries.csv("no"))
    assert f"{MATCH} 0 < 1" in gate.stalled("ServingFails")
    assert app.condition(pod)["status"] == "True"
    app.serves(app.start())

    entries.config_map(world, gated.rows.name, golden_csv=entries.csv())
    gate.ready("Approved")


def test_a_commit_that_changes_rows_and_release_is_judged_on_the_new_rows(world, gated, app, gate):
    gated.first_release()
    app.template["metadata"]["annotations"]["note"] = "second"
    with world.deaf():
        entries.config_map(world, gated.rows.name, golden_csv=entries.csv("no"))
    app.held(app.release(), "Rejected")


def test_every_config_must_pass_and_only_a_changed_one_is_scored_again(world, gated, app, gate):
    other = entries.config(world, entries.dataset(world, entries.csv("no")), entries.connection(world))
    gate.patch(spec={"configRefs": [{"name": gated.config.name}, {"name": other.name}]})
    pod = app.release("yes")
    assert other.name in gate.stalled("Rejected")
    other.patch(spec={"content": {"thresholds": {MATCH: 0}}})
    assert app.calls(app.serves(pod)) == 3 * ROWS


def test_a_restart_of_the_operator_in_mid_run_pays_nothing_twice(world, gated, app):
    pod = app.release("yes", held=True)
    gated.being_scored(pod)
    world.restart_operator()
    app.answer_calls(pod)
    assert app.calls(app.serves(pod)) == ROWS
