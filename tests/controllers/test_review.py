"""EvalGate: cases in which it departs from its design. Each fails until the gate is mended."""

import pytest

from support import entries
from support.proxy import Gate, answer
from support.scripted import MATCH, reply
from support.world import template


@pytest.fixture
def comparing(gated):
    gated.config.patch(spec={"content": {"thresholds": {MATCH: 0.5}}})
    return gated.create_gate(maxRegression={MATCH: 0.1})


def release(app, note, wrong=0, **options):
    app.template["metadata"]["annotations"]["note"] = note
    pod = app.release("yes", **options)
    if wrong:
        app.servers[pod].on(".*", reply("no"), times=wrong)
    return pod


def verdict(world, app, pod):
    final = ("Approved", "Rejected", "NoVerdict", "RestartNeeded", "Superseded")
    world.eventually(lambda: app.condition(pod).get("reason") in final, explain=lambda: app._explain(pod))
    return app.condition(pod)["reason"], app.condition(pod)["message"]


def write(app, plural, **data):
    app.put(plural, {"metadata": {"name": "settings"}, "stringData" if plural == "secrets" else "data": data})


def test_reverting_the_rows_while_the_baseline_is_scored_keeps_the_baseline(world, gated, app, comparing):
    old = gated.first_release()
    before = app.calls(old)
    app.servers[old].on(".*", Gate(app.servers[old].fallback))
    entries.config_map(world, gated.rows.name, golden_csv=entries.csv(rows=5))
    new = release(app, "slipped", wrong=1)
    world.eventually(lambda: app.calls(old) > before)
    entries.config_map(world, gated.rows.name, golden_csv=entries.csv())
    world.advance(1)
    app.answer_calls(old)
    reason, _ = verdict(world, app, new)
    (run,) = (each for each in gated.runs() if each["spec"]["pods"]["targets"][0]["name"] == new)
    assert (reason, "baseline" in run["spec"]) == ("Rejected", True)


@pytest.mark.parametrize("how", ["unready", "evicted"])
def test_a_moment_with_no_ready_pod_does_not_waive_max_regression(world, gated, app, comparing, how):
    old = gated.first_release()
    world.advance(1)
    if how == "unready":
        app.probe(old, ready=False)
    else:
        app.delete(old)
    assert verdict(world, app, release(app, "slipped", wrong=1))[0] == "Rejected"


def test_a_baseline_that_used_up_its_tries_does_not_hold_every_later_release(world, gated, app, comparing):
    old = gated.first_release()
    app.servers[old].on(".*", answer(400, text="broken"))
    entries.config_map(world, gated.rows.name, golden_csv=entries.csv(rows=5))
    second = release(app, "second")
    world.advance(300)
    assert "an annotation in the pod template" in comparing.stalled("NoVerdict")
    app.servers[old].heal()
    app.delete(second)
    third = release(app, "as advised")
    world.advance(600)
    assert verdict(world, app, third)[0] == "Approved"


def test_a_rejection_earned_by_other_content_is_not_this_revisions(world, gated, app, gate):
    app.container["envFrom"] = [{"secretRef": {"name": "settings"}}]
    write(app, "secrets", ANSWER="yes")
    pod = app.release()
    app.servers[pod].on(".*", Gate(reply("no")))  # as a pod that reloads the Secret, which changes below
    gated.being_scored(pod)
    world.advance(1)
    write(app, "secrets", ANSWER="no")
    app.answer_calls(pod)
    app.held(pod, "RestartNeeded")
    app.delete(pod)
    write(app, "secrets", ANSWER="yes")
    world.advance(2)
    assert verdict(world, app, app.start())[0] == "Approved"


def test_the_serving_replica_set_can_replace_a_pod_after_a_rotation_during_a_hold(world, gated, app, gate):
    app.container["envFrom"] = [{"secretRef": {"name": "settings"}}]
    write(app, "secrets", KEY="1")
    old = gated.first_release()
    serving = app.replica_set
    app.held(app.release("no"), "Rejected")
    write(app, "secrets", KEY="2")
    world.advance(20)
    app.delete(old)
    replacement = app.start(app.create(serving))
    world.advance(300)
    assert verdict(world, app, replacement)[0] == "Approved"


def test_a_pod_that_waited_for_a_pruned_config_map_serves_after_the_revert(world, gated, app, gate):
    app.container["envFrom"] = [{"configMapRef": {"name": "settings"}}]
    write(app, "configmaps", ANSWER="yes")
    gated.first_release(None)
    world.api.delete(app.path("configmaps", "settings")).raise_for_status()
    world.advance(2)
    waiting = app.create()
    world.advance(5)
    write(app, "configmaps", ANSWER="yes")
    world.advance(2)
    assert verdict(world, app, app.start(waiting))[0] == "Approved"


def test_a_new_label_while_an_approved_pod_warms_up_does_not_hold_it(world, gated, app, gate):
    app.container["envFrom"] = [{"configMapRef": {"name": "settings"}}]
    write(app, "configmaps", ANSWER="yes")
    gated.first_release(None)
    world.advance(2)
    with world.deaf():
        pod = app.start()
    app.probe(pod, ready=False)
    world.advance(30)
    # An API server keeps one time for each manager, whichever of its fields it writes.
    managed = [{"time": app._now(), "fieldsV1": {"f:data": {}, "f:metadata": {}}}]
    metadata = {"name": "settings", "labels": {"chart": "2"}, "managedFields": managed}
    app.put("configmaps", {"metadata": metadata, "data": {"ANSWER": "yes"}})
    world.advance(30)
    app.probe(pod)
    world.advance(1)
    assert verdict(world, app, pod)[0] == "Approved"


def test_a_config_map_that_is_tracked_again_wakes_the_gate(world, gated, app, gate):
    app.container["envFrom"] = [{"configMapRef": {"name": "settings"}}]
    metadata = {"name": "settings", "annotations": {"evalkeeper.dev/untracked": "true"}}
    app.put("configmaps", {"metadata": metadata, "data": {"ANSWER": "yes"}})
    gated.first_release(None)
    world.advance(5)
    app.put("configmaps", {"metadata": metadata | {"annotations": {}}, "data": {"ANSWER": "no"}})
    world.advance(20)
    assert gate.reason != "Approved"


def test_one_template_listed_twice_keeps_both_baselines(world, gated, app):
    other = entries.dataset(world, entries.csv(rows=4).replace("q0", "other"))
    model = entries.connection(world).name
    config = world.config(project=world.namespace, **template(floor=0.5))
    refs = [{"name": config.name, "config": {"data": rows.name, "model": model}} for rows in (gated.rows, other)]
    gate = gated.create_gate(configRefs=refs, maxRegression={MATCH: 0.1})
    gated.first_release()

    def slipped(note):
        pod = release(app, note)
        app.servers[pod].on(".*", lambda call: reply("no" if "q0" in str(call.json) else "yes")(call))
        return pod

    entries.config_map(world, other.name, golden_csv=entries.csv(rows=5).replace("q0", "other"))
    for note in ("second", "third", "fourth"):
        pod = slipped(note)
        assert verdict(world, app, pod)[0] == "Rejected", (note, gate.status["summary"])
        app.delete(pod)
