"""EvalGate: set-ups that it cannot score, and candidateService."""

import pytest

from support import entries
from support.proxy import rewrite
from support.scripted import MATCH
from support.world import template


@pytest.mark.parametrize(
    ("content", "reason"), [({"thresholds": None}, "NoGate"), ({"connection_id": None}, "NotRunnable")]
)
def test_a_config_that_cannot_judge_a_pod_holds_a_release_and_the_approved_one_scales(
    gated, app, gate, content, reason
):
    gated.ships()
    gated.config.patch(spec={"content": content})
    gate.stalled(reason)
    app.apply("yes, again", replicas=3)
    gate.stalled(reason)
    app.serves("yes")


def test_of_several_ports_one_must_be_named(app, gate):
    app.container["ports"] = [{"containerPort": 9}, {"containerPort": app.port, "name": "http"}]
    app.apply("yes")
    assert "spec.port: is required" in gate.stalled("InvalidSpec")
    gate.patch(spec={"port": "http"}).ready()


def test_a_template_takes_its_values_from_the_gate(world, gated, app):
    config = world.config(project=world.namespace, **template())
    values = {"data": gated.rows.name, "model": entries.connection(world).name, "floor": 1}
    gate = gated.create_gate(configRefs=[{"name": config.name, "config": values}])
    gated.ships()
    entries.config_map(world, gated.rows.name, golden_csv=entries.csv("no"))
    gate.stalled("ServingFails")


def test_a_shared_connection_with_a_credential_is_never_pointed_at_a_pod(world, gated, app, gate):
    keyed = {"id": "keyed", "url": f"{world.bot.url}/v1", "model": "m", "headers": [{"name": "x-key", "value": "k"}]}
    world.load(connections=[keyed])
    gated.config.patch(spec={"content": {"connection_id": "keyed"}})
    app.apply("yes")
    assert "keyed" in gate.stalled("NoVerdict")
    assert app.calls == {}


@pytest.fixture
def hosted(world, gated, app):
    """A platform that cannot call a pod, and whose connection has a fixed URL. Services get their EndpointSlices."""
    world.proxy.on("GET /ops/registry", rewrite(lambda body: body.pop("namespace_workspaces")))
    world.restart_operator()
    gated.config = world.config(connection_id="watched", thresholds={MATCH: 0})

    def list_endpoints():
        if service := world.cluster.all("services").get("candidate"):
            pods = (
                app.pods(**service["spec"]["selector"]).values()
                if "publishNotReadyAddresses" in service["spec"]
                else ()
            )
            add_slice(world, "candidate", *(pod["status"]["podIP"] for pod in pods))

    world.steps.append(list_endpoints)


def add_slice(world, name, *addresses):
    metadata = {"name": name, "labels": {"kubernetes.io/service-name": "candidate"}}
    found = world.cluster.all("endpointslices").get(name)
    found = found or world.cluster.create("endpointslices", world.namespace, {"metadata": metadata})
    world.cluster.write("endpointslices", found, endpoints=[{"addresses": [each]} for each in addresses])
    return found


@pytest.mark.usefixtures("hosted")
def test_a_hosted_platform_needs_a_candidate_service(world, gated, app):
    gate = gated.create_gate()
    app.apply("yes")
    assert "candidateService" in gate.stalled("NoVerdict")
    assert world.bot.calls == []
    gate.patch(spec={"candidateService": "candidate"}).ready()
    gated.ships("second")
    assert [run["spec"]["pods"]["service"] for run in gated.runs()] == ["candidate"] * 2


@pytest.mark.usefixtures("hosted")
def test_a_verdict_counts_only_if_the_service_still_lists_just_the_candidate(world, gated, app):
    held = world.bot.hold()
    gate = gated.create_gate(candidateService="candidate")
    app.apply("yes")
    gate.eventually(lambda: held.held)
    more = add_slice(world, "more", "10.0.0.9")
    held.open()
    gate.eventually(lambda: "no longer lists only" in gate.message)
    gate.eventually(lambda: "waiting for the Service candidate" in gate.message)
    world.cluster.remove("endpointslices", more)
    gate.ready()


@pytest.mark.usefixtures("hosted")
def test_a_service_that_is_not_ours_is_never_written(world, gated, app):
    theirs = {"metadata": {"name": "candidate"}, "spec": {"selector": {"app": "theirs"}}}
    world.cluster.create("services", world.namespace, theirs)
    gate = gated.create_gate(candidateService="candidate")
    app.apply("yes")
    assert "is not this gate's" in gate.stalled("Conflict")
    assert world.cluster.all("services")["candidate"]["spec"] == theirs["spec"]


@pytest.mark.usefixtures("hosted")
def test_a_connection_to_another_service_of_the_cluster_is_refused(world, gated, app):
    world.load(connections=[{"id": "live", "url": f"http://live.{world.namespace}.svc:8000/v1", "model": "m"}])
    gated.config = world.config(connection_id="live")
    gate = gated.create_gate(candidateService="candidate")
    app.apply("yes")
    assert "point it at the Service candidate" in gate.stalled("NoVerdict")
    assert world.proxy.seen("POST /runs") == []
