"""EvalGate: ConfigMaps and Secrets are part of a revision, and no pod vouches for content newer than itself."""

import pytest

from support.proxy import Gate
from support.scripted import reply

pytestmark = pytest.mark.usefixtures("gate")


@pytest.fixture(params=["configMapRef", "secretRef"])
def write(request, world, app):
    """Writes the object from which the pods read their answer."""
    app.container["envFrom"] = [{request.param: {"name": "settings"}}]
    plural, field = ("secrets", "stringData") if request.param == "secretRef" else ("configmaps", "data")

    def write(answer, metadata=None, **more):
        app.put(plural, {"metadata": {"name": "settings", **(metadata or {})}, field: {"ANSWER": answer, **more}})

    write("yes", OTHER="kept")
    return write


@pytest.fixture
def serving(world, gated, write):
    pod = gated.first_release(None)
    world.advance(2)
    return pod


def test_a_change_in_place_is_not_green_until_a_newer_pod_has_passed(world, app, gate, write, serving):
    write("yes", OTHER="changed")
    assert "rollout restart" in gate.stalled("RestartNeeded")
    assert app.condition(serving)["status"] == "True"
    assert app.calls(app.serves(app.start())) > 0
    assert "older than a change" in gate.ready("Approved")["notices"][0]


def test_a_worse_content_is_held_and_its_revert_is_green_for_free(world, gated, app, gate, write, serving):
    write("no", OTHER="kept")
    app.held(pod := app.start(), "Rejected")
    gated.take_platform_down()
    world.advance(2)
    write("yes", OTHER="kept")
    app.held(pod, "RestartNeeded")
    app.delete(pod)
    gate.ready("Approved")
    app.serves(app.start())


@pytest.mark.parametrize("watched", [True, False])
def test_a_pod_from_just_before_the_change_in_the_same_second_never_vouches(world, app, write, serving, watched):
    if not watched:
        world.stop_operator()
    pod = app.start()
    write("no", OTHER="kept")
    if not watched:
        world.start_operator()
    assert "settings changed after this pod" in app.held(pod, "RestartNeeded")
    assert app.calls(pod) == 0


def test_a_key_that_was_removed_unseen_casts_doubt_on_the_pods_from_meanwhile(world, app, write, serving):
    world.stop_operator()
    pod = app.start()
    world.advance(5)
    write("yes")
    world.start_operator()
    app.held(pod, "RestartNeeded")


def test_a_change_during_the_run_voids_it(world, gated, app, gate, write):
    pod = app.release(held=True)
    gated.being_scored(pod)
    world.advance(1)
    write("no")
    app.answer_calls(pod)
    app.held(pod, "RestartNeeded")
    assert [each for each in gate.status["revisions"] if "approvedAt" in each] == []


def test_a_pod_that_waited_for_its_source_to_be_made_vouches_for_it(world, app):
    app.container["envFrom"] = [{"configMapRef": {"name": "late"}}]
    app.apply()
    pod = app.create()
    world.advance(3)
    app.put("configmaps", {"metadata": {"name": "late"}, "data": {"ANSWER": "yes"}})
    app.serves(app.start(pod))


def test_a_new_label_on_it_is_no_new_revision(world, gated, app, gate, write, serving):
    gated.take_platform_down()
    write("yes", {"labels": {"chart": "2"}}, OTHER="kept")
    app.serves(app.start())


def test_an_untracked_one_may_rotate(world, gated, app, write):
    untracked = {"annotations": {"evalkeeper.dev/untracked": "true"}}
    write("yes", untracked, KEY="1")
    gated.first_release(None)
    gated.take_platform_down()
    write("yes", untracked, KEY="2")
    app.serves(app.start())


def test_a_secrets_digest_cannot_be_worked_out_without_the_operators_key(world, gated, app, gate):
    app.container["envFrom"] = [{"secretRef": {"name": "settings"}}]
    app.put("secrets", {"metadata": {"name": "settings"}, "stringData": {"ANSWER": "yes"}})
    gated.first_release(None)
    before = gate.status["sources"][0]["digest"]
    world.restart_operator()
    world.advance(1)
    assert gate.status["sources"][0]["digest"] == before
    world.api.delete("/api/v1/namespaces/evalkeeper-system/secrets/evalkeeper-revision-key").raise_for_status()
    world.restart_operator()
    gate.until(lambda status: status["sources"][0]["digest"] != before)


def put(app, plural, **data):
    app.put(plural, {"metadata": {"name": "settings"}, "stringData" if plural == "secrets" else "data": data})


def test_a_rejection_earned_by_other_content_is_not_this_revisions(world, gated, app, gate):
    app.container["envFrom"] = [{"secretRef": {"name": "settings"}}]
    put(app, "secrets", ANSWER="yes")
    pod = app.release()
    app.servers[pod].on(".*", Gate(reply("no")))  # as a pod that reloads the Secret, which changes below
    gated.being_scored(pod)
    world.advance(1)
    put(app, "secrets", ANSWER="no")
    app.answer_calls(pod)
    app.held(pod, "RestartNeeded")
    app.delete(pod)
    put(app, "secrets", ANSWER="yes")
    world.advance(2)
    app.serves(app.start())


def test_the_serving_replica_set_can_replace_a_pod_after_a_rotation_during_a_hold(world, gated, app, gate):
    app.container["envFrom"] = [{"secretRef": {"name": "settings"}}]
    put(app, "secrets", KEY="1")
    old = gated.first_release()
    serving = app.replica_set
    app.held(app.release("no"), "Rejected")
    put(app, "secrets", KEY="2")
    world.advance(20)
    app.delete(old)
    replacement = app.start(app.create(serving))
    world.advance(300)
    app.serves(replacement)


def test_a_pod_that_waited_for_a_pruned_config_map_serves_after_the_revert(world, gated, app, gate):
    app.container["envFrom"] = [{"configMapRef": {"name": "settings"}}]
    put(app, "configmaps", ANSWER="yes")
    gated.first_release(None)
    world.api.delete(app.path("configmaps", "settings")).raise_for_status()
    world.advance(2)
    waiting = app.create()
    world.advance(5)
    put(app, "configmaps", ANSWER="yes")
    world.advance(2)
    app.serves(app.start(waiting))


def test_a_new_label_while_an_approved_pod_warms_up_does_not_hold_it(world, gated, app, gate):
    app.container["envFrom"] = [{"configMapRef": {"name": "settings"}}]
    put(app, "configmaps", ANSWER="yes")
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
    app.serves(pod)


def test_a_config_map_that_is_tracked_again_wakes_the_gate(world, gated, app, gate):
    app.container["envFrom"] = [{"configMapRef": {"name": "settings"}}]
    metadata = {"name": "settings", "annotations": {"evalkeeper.dev/untracked": "true"}}
    app.put("configmaps", {"metadata": metadata, "data": {"ANSWER": "yes"}})
    gated.first_release(None)
    world.advance(5)
    app.put("configmaps", {"metadata": metadata | {"annotations": {}}, "data": {"ANSWER": "no"}})
    world.advance(20)
    assert gate.reason == "RestartNeeded"
