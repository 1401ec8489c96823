"""EvalGate: set-ups that it cannot protect or score, and candidateService."""

import pytest

from support import entries
from support.proxy import rewrite
from support.scripted import MATCH
from support.world import template


def test_a_missing_deployment_label_or_readiness_gate_is_named(app, gate):
    assert app.name in gate.stalled("TargetNotFound")
    label = app.template["metadata"]["labels"].pop("evalkeeper.dev/gate")
    app.apply("yes")
    assert f"evalkeeper.dev/gate: {app.name}" in gate.stalled("Unprotected")
    app.template["metadata"]["labels"]["evalkeeper.dev/gate"] = label
    del app.template["spec"]["readinessGates"]
    app.apply()
    gate.eventually(lambda: "would serve unjudged" in gate.message)


def test_under_recreate_it_is_stalled_and_still_lets_a_good_pod_serve(app, gate):
    app.apply("yes", strategy={"type": "Recreate"})
    app.serves(app.start())
    assert "Recreate" in gate.stalled("Unprotected")


def test_a_service_that_publishes_held_pods_stalls_it(world, gated, app, gate):
    gated.first_release()
    for name, selected in (("other", "other"), ("peers", app.name)):
        spec = {"selector": {"app": selected}, "publishNotReadyAddresses": True}
        app.put("services", {"metadata": {"name": name}, "spec": spec})
    assert "Service peers" in gate.stalled("Unprotected")
    world.api.delete(app.path("services", "peers"))
    gate.ready()


def test_giving_up_pods_before_the_verdict_draws_a_notice(app, gate):
    app.apply("yes", replicas=4)
    assert "maxUnavailable" in gate.until(lambda status: "notices" in status)["notices"][0]


@pytest.mark.parametrize(
    ("content", "reason"), [({"thresholds": None}, "NoGate"), ({"connection_id": None}, "NotRunnable")]
)
def test_a_config_that_cannot_judge_a_pod_holds_it_and_approved_pods_still_serve(gated, app, gate, content, reason):
    gated.first_release()
    approved = app.replica_set
    gated.config.patch(spec={"content": content})
    gate.stalled(reason)
    app.held(app.release("no"), reason)
    app.serves(app.start(app.create(approved)))


def test_of_several_ports_one_must_be_named(app, gate):
    app.container["ports"].append({"containerPort": 9})
    pod = app.release("yes")
    assert "spec.port: is required" in gate.stalled("InvalidSpec")
    gate.patch(spec={"port": app.port})
    app.serves(pod)


def test_a_template_takes_its_values_from_the_gate(world, gated, app):
    config = world.config(project=world.namespace, **template())
    values = {"data": gated.rows.name, "model": entries.connection(world).name, "floor": 1}
    gate = gated.create_gate(configRefs=[{"name": config.name, "config": values}])
    gated.first_release()
    entries.config_map(world, gated.rows.name, golden_csv=entries.csv("no"))
    gate.stalled("ServingFails")


def test_a_shared_connection_with_a_credential_is_never_pointed_at_a_pod(world, gated, app, gate):
    keyed = {"id": "keyed", "url": f"{world.bot.url}/v1", "model": "m", "headers": [{"name": "x-key", "value": "k"}]}
    world.load(connections=[keyed])
    gated.config.patch(spec={"content": {"connection_id": "keyed"}})
    pod = app.release("yes")
    assert "keyed" in gate.stalled("NoVerdict")
    assert app.calls(pod) == 0


def test_scaled_to_zero_it_is_green_only_for_an_approved_template(gated, app, gate):
    app.delete(gated.first_release())
    app.apply(replicas=0)
    assert gate.until(lambda status: status["summary"] == "scaled to 0")
    gate.ready()
    app.apply("no", replicas=0)
    gate.reaches("Reconciling", "WaitingForPods")


@pytest.fixture
def hosted(world, gated):
    """A platform that cannot call a pod, and whose connection has a fixed URL."""
    world.proxy.on("GET /ops/registry", rewrite(lambda body: body.pop("namespace_workspaces")))
    world.restart_operator()
    gated.config = world.config(connection_id="watched", thresholds={MATCH: 0})


def listed(app):
    found = app.world.api.get(app.path("endpointslices", "candidate-evalkeeper")).json()
    return [each["targetRef"]["name"] for each in found["endpoints"]]


@pytest.mark.usefixtures("hosted")
def test_a_hosted_platform_needs_a_candidate_service_which_lists_only_the_pods_under_test(world, gated, app):
    gate, first = gated.create_gate(), app.release("yes")
    assert "candidateService" in gate.stalled("NoVerdict")
    assert world.bot.calls == []
    gate.patch(spec={"candidateService": "candidate"})
    app.serves(first)
    assert listed(app) == [first]
    second = app.serves(app.release("second"))
    assert listed(app) == [second]


@pytest.mark.usefixtures("hosted")
def test_a_verdict_counts_only_if_the_service_still_lists_just_those_pods(world, gated, app):
    held = world.bot.hold()
    gate, pod = gated.create_gate(candidateService="candidate"), app.release("yes")
    gate.eventually(lambda: held.held)
    labels = {"kubernetes.io/service-name": "candidate"}
    app.put(
        "endpointslices", {"metadata": {"name": "more", "labels": labels}, "endpoints": [{"addresses": ["10.0.0.9"]}]}
    )
    held.open()
    assert "no longer lists only" in app.held(pod, "Retrying")
    gate.eventually(lambda: "waiting for the Service candidate" in gate.message)
    world.api.delete(app.path("endpointslices", "more"))
    app.serves(pod)


@pytest.mark.usefixtures("hosted")
def test_a_service_that_is_not_ours_is_never_written(gated, app):
    app.put("services", {"metadata": {"name": "candidate"}, "spec": {"selector": {"app": "theirs"}}})
    gate = gated.create_gate(candidateService="candidate")
    app.release("yes")
    assert "is not this gate's" in gate.stalled("Conflict")
    assert app.world.api.get(app.path("services", "candidate")).json()["spec"] == {"selector": {"app": "theirs"}}


@pytest.mark.usefixtures("hosted")
def test_a_connection_to_another_service_of_the_cluster_is_refused(world, gated, app):
    world.load(connections=[{"id": "live", "url": f"http://live.{world.namespace}.svc:8000/v1", "model": "m"}])
    gated.config = world.config(connection_id="live")
    gate = gated.create_gate(candidateService="candidate")
    app.release("yes")
    assert "point it at the Service candidate" in gate.stalled("NoVerdict")
    assert world.proxy.seen("POST /runs") == []
