"""What an on-call engineer does to a gated Deployment, under the real API server, webhooks and controllers.

The rules of the decision are in tests/rollout, and those of scoring in tests/controllers.
"""

import json
from contextlib import ExitStack

import pytest
import yaml

from evalkeeper.sandbox.node import NodeThread
from support.objects import condition
from support.proxy import answer
from support.service import GATE_LABEL, Pods, Service
from support.world import World

HELD, STAMP = "evalkeeper.dev/held", "evalkeeper.dev/release"


@pytest.fixture(scope="module")
def module_world(tmp_path_factory, cluster_with_controllers, platform, bots):
    cluster, kubeconfig = cluster_with_controllers
    folder = tmp_path_factory.mktemp("gate")
    with ExitStack() as stack:
        world = World(stack, "gate", folder, cluster, kubeconfig, platform, bots, ["--settle=0.2"], webhooks=True)
        world.pods = Pods()
        world.node = stack.enter_context(NodeThread(cluster, [world.namespace], world.pods))
        yield world


@pytest.fixture
def app(world):
    """Whatever the test does, its Service must never select a pod that would not pass."""
    service = Service(world, world.pods)
    yield service
    assert service.wrong_answers() == []
    world.api.delete(service.path)


def rollout(app, verb, *options):
    return app.kubectl.attempt("rollout", verb, f"deployment/{app.name}", *options)


def is_pinned(app):
    """Tells whether each running ReplicaSet would start the right pods with no webhook."""
    sets = (each for each in app.items("replicasets", f"app={app.name}").values() if each["spec"]["replicas"])
    return all("@sha256:" in each["spec"]["template"]["spec"]["containers"][0]["image"] for each in sets)


def test_a_rejected_release_gets_no_pod_whatever_is_scaled_lost_or_resumed_and_its_revert_restarts_none(app):
    first = app.start()
    app.apply(prompt="no", setting="yes, again")
    rejected = app.reaches("Rejected")
    assert (rejected["serving"], rejected["held"], rejected["pods"]) == (first["revision"], True, "2 serving")
    app.gate.eventually(lambda: not app.items("pods", f"evalkeeper.dev/candidate={app.name}"))

    for replicas in (5, 0, 3):
        app.scale(replicas)
        app.serves(replicas, "yes")
    pods = app.serves(3, "yes", without=app.lose_pods())
    assert "stays held" in rollout(app, "resume").stderr
    assert app.deployment["spec"]["paused"]

    app.apply(prompt="yes", setting="yes")
    assert app.reaches("Approved")["lastRejected"] == rejected["revision"]
    assert (app.serves(3), len(app.runs())) == (pods, 2)
    assert HELD not in app.deployment["metadata"]["annotations"]


@pytest.mark.slow
@pytest.mark.parametrize("strategy", [{"type": "Recreate"}, {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}])
def test_no_strategy_ends_a_pod_before_the_verdict(app, strategy):
    app.spec |= {"replicas": 1, "strategy": strategy}
    app.start("--server-side")
    pods = app.serves(1)
    app.apply("--server-side", setting="no")
    app.reaches("Rejected")
    assert app.serves(1) == pods
    app.apply("--server-side", setting="yes, fixed")
    app.reaches("Approved")
    app.serves(1, without=pods)


@pytest.mark.slow
def test_an_edit_in_place_is_a_release_and_undo_brings_the_config_map_back_with_no_platform(world, app):
    first = app.start()
    app.apply(prompt="yes, second")
    app.serves(2, "yes, second")
    app.reaches("Approved")
    app.apply(prompt="no")
    app.reaches("Rejected")
    app.apply(prompt="yes, second")
    app.reaches("Approved")
    app.apply(prompt="yes, third")
    app.serves(2, "yes, third")
    app.reaches("Approved")

    world.proxy.on(".*", answer(503))
    assert rollout(app, "undo", "--to-revision=1").returncode == 0
    app.serves(2, "yes")
    status = app.reaches("Approved")
    assert (status["revision"], "rollback" in status["notices"][0]) == (first["revision"], True)
    (read,) = app.deployment["spec"]["template"]["spec"]["containers"][0]["envFrom"]
    assert read["configMapRef"]["name"].startswith(f"{app.name}-pinned-")
    pods = app.serves(2)
    rollout(app, "restart")
    app.serves(2, "yes", without=pods)


@pytest.mark.slow
def test_after_an_undo_in_a_hold_the_rejected_config_map_starts_no_pod_and_the_next_apply_meets_no_conflict(world, app):
    app.start("--server-side")
    pods = app.serves(2)
    app.apply("--server-side", prompt="no")
    app.reaches("Rejected")
    assert world.cli("undo", app.name, "-n", world.namespace).returncode == 0
    app.reaches("Approved")
    assert (rollout(app, "status").returncode, app.serves(2)) == (0, pods)
    assert rollout(app, "restart").returncode == 0
    app.serves(2, "yes", without=pods)
    app.reaches("Approved")
    world.operator.kill()
    app.serves(2, "yes", without=app.lose_pods())
    world.restart_operator()

    app.apply("--server-side")
    app.reaches("Rejected")
    app.container["image"] += ".1"
    app.apply("--server-side", prompt="yes, fixed")
    app.serves(2, "yes, fixed")


@pytest.mark.slow
def test_a_client_that_replaces_the_whole_deployment_changes_nothing_and_ends_no_hold(world, app):
    app.start()
    for reason, setting in (("Approved", "yes"), ("Rejected", "no")):
        app.container["env"][0]["value"] = setting
        body = app.manifests()[-1]
        world.api.put(app.path, json=body).raise_for_status()
        app.reaches(reason)
        before = app.deployment
        body["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": "1"}
        for _ in range(2):
            after = world.api.put(app.path, json=body).raise_for_status().json()
        assert after["spec"] == before["spec"]
        assert world.api.put(app.path, json=body).json()["metadata"]["generation"] == after["metadata"]["generation"]
    app.serves(2)


def test_the_gate_is_not_ready_from_the_moment_that_a_change_is_admitted_but_for_a_dry_run(world, app):
    app.start()
    app.apply("--dry-run=server", setting="no")
    assert app.gate.reason == "Approved"
    world.api.put(app.path, json=app.manifests()[-1]).raise_for_status()
    assert condition(app.gate.get(), "Ready")["status"] == "False"
    app.reaches("Rejected")


@pytest.mark.slow
@pytest.mark.parametrize("when", ["before the hold", "by apply", "by server-side apply"])
def test_a_users_own_pause_outlasts_the_gates(world, app, when):
    options = ["--server-side"] if "server" in when else []
    app.start(*options)
    pods = app.serves(2)
    world.pods.stalled.add(app.name)
    if when == "before the hold":
        rollout(app, "pause")
    app.apply(*options, setting="yes, second")
    app.reaches("Scoring")
    if when != "before the hold":
        app.spec["paused"] = True
        app.apply(*options)
    world.pods.stalled.clear()
    app.reaches("Paused")
    assert app.serves(2) == pods
    rollout(app, "resume")
    app.reaches("Approved")
    app.serves(2, without=pods)


@pytest.mark.slow
def test_the_serving_release_comes_back_in_a_hold_when_its_replica_set_is_lost(world, app):
    app.spec["revisionHistoryLimit"] = 0
    app.start()
    app.apply(prompt="no", setting="no")
    app.reaches("Rejected")
    app.scale(0)
    app.gate.eventually(lambda: not app.items("replicasets", f"app={app.name}"))
    app.scale(2)
    pods = app.serves(2, "yes")
    app.kubectl("delete", "replicasets", "-l", f"app={app.name}")
    pods = app.serves(2, "yes", without=pods)
    app.apply(prompt="yes", setting="yes")
    app.reaches("Approved")
    assert app.serves(2) == pods


@pytest.mark.slow
def test_after_a_rollback_a_scale_from_zero_in_a_hold_starts_the_revision_that_served_last(app):
    app.start()
    app.apply(prompt="yes, second", setting="yes, second")
    app.serves(2, "yes, second")
    app.apply(prompt="yes", setting="yes")
    app.serves(2, "yes")
    app.apply(setting="no")
    app.reaches("Rejected")
    app.scale(0)
    app.serves(0)
    app.scale(2)
    app.serves(2, "yes")


@pytest.mark.slow
def test_a_restore_from_a_backup_during_a_hold_serves_the_approved_release(world, app):
    app.start()
    app.apply(prompt="no", setting="no")
    app.reaches("Rejected")
    backup = [*app.items("configmaps", "evalkeeper.dev/copy").values(), app.deployment]
    backup = [it for it in backup if it["metadata"]["name"].partition("-pinned-")[0] == app.name]
    app.gate.delete()
    app.kubectl("delete", f"deployment/{app.name}", "--cascade=foreground")
    for each in backup:
        each["metadata"] = {
            key: each["metadata"][key] for key in ("name", "labels", "annotations") if key in each["metadata"]
        }
        app.kubectl("create", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "ConfigMap"} | each))
    world.proxy.on(".*", answer(503))
    app.create_gate()
    app.serves(2, "yes")


@pytest.mark.slow
def test_a_gate_that_is_put_on_a_running_deployment_compares_with_it_and_can_be_renamed_and_removed(world, app):
    del app.template["metadata"]["labels"][GATE_LABEL]
    app.apply()
    app.create_gate(maxRegression={"llm.exact_match": 0})
    app.config.patch(spec={"content": {"thresholds": {"llm.exact_match": 0}}})
    pods = app.serves(2)
    app.template["metadata"]["labels"][GATE_LABEL] = app.name
    app.apply(setting="no")
    app.reaches("Rejected")
    assert ("fell behind" in app.gate.message, app.serves(2)) == (True, pods)
    app.apply(setting="yes")
    first = app.reaches("Approved")
    pods = app.serves(2, without=pods)

    app.gate.delete()
    app.template["metadata"]["labels"][GATE_LABEL] = renamed = f"{app.name}-renamed"
    app.apply(setting="no")
    app.create_gate(renamed, maxRegression={"llm.exact_match": 0})
    app.config.patch(spec={"content": {"thresholds": {"llm.exact_match": 0}}})
    app.gate.eventually(lambda: "fell behind" in (app.gate.message or ""))
    assert (app.gate.status["serving"], app.serves(2)) == (first["revision"], pods)

    del app.template["metadata"]["labels"][GATE_LABEL]
    app.apply(setting="yes, ungated")
    app.serves(2, without=pods)
    assert STAMP not in json.dumps(app.deployment["spec"])


def test_with_no_operator_a_hold_starts_only_what_passed_and_a_release_is_refused(world, app):
    app.start()
    app.apply(prompt="no")
    app.reaches("Rejected")
    app.gate.eventually(lambda: is_pinned(app))
    world.node.move_tag(app.container["image"], f"{app.name}@sha256:bad")
    world.operator.kill()
    app.spec["replicas"] = 3
    app.apply()
    app.serves(3, "yes", without=app.lose_pods())
    assert "webhook" in rollout(app, "resume").stderr
    assert "webhook" in app.kubectl.attempt("set", "env", f"deployment/{app.name}", "SETTING=no").stderr
    world.restart_operator()


@pytest.mark.slow
@pytest.mark.parametrize("waits", [False, True], ids=["plain", "with the readiness gate"])
def test_a_pod_that_started_with_no_operator_is_replaced_and_no_serving_pod_is_lost(world, app, waits):
    app.spec["replicas"] = 1
    if waits:
        app.template["spec"]["readinessGates"] = [{"conditionType": "evalkeeper.dev/approved"}]
    app.start()
    world.operator.kill()
    lost = app.lose_pods()
    (unpinned,) = app.gate.eventually(lambda: set(app.selected()) & set(world.pods.started) - lost)
    path = f"/api/v1/namespaces/{world.namespace}/pods"
    version = world.api.get(path).json()["metadata"]["resourceVersion"]
    world.restart_operator()
    (replacement,) = app.serves(1, without=[unpinned])
    app.reaches("Approved")

    order = []
    query = {"watch": 1, "resourceVersion": version, "labelSelector": f"app={app.name}"}
    with world.api.stream("GET", path, params=query) as events:
        for pod in (json.loads(line)["object"] for line in events.iter_lines()):
            if condition(pod, "Ready").get("status") == "True":
                order.append(pod["metadata"]["name"])
            if "deletionTimestamp" in pod["metadata"]:
                break
    assert (replacement in order, unpinned in order) == (not waits, not waits)


def test_a_moved_tag_reaches_no_pod_until_a_restart_has_scored_it(world, app):
    first = app.start()
    world.node.move_tag(app.container["image"], f"{app.name}@sha256:bad")
    pods = app.serves(2, without=app.lose_pods())
    rollout(app, "restart")
    assert app.reaches("Rejected")["revision"] != first["revision"]
    assert app.serves(2) == pods

    world.node.move_tag(app.container["image"], f"{app.name}@sha256:mended")
    app.gate.patch(spec={"rechecks": [{"revision": app.gate.status["revision"], "reason": "pushed again"}]})
    images = [app.selected()[name]["spec"]["containers"][0]["image"] for name in app.serves(2, without=pods)]
    assert images == [f"{app.name}:1@sha256:mended"] * 2


@pytest.mark.slow
def test_a_candidate_gives_way_under_a_quota_and_names_it(world, app):
    app.start()
    app.container["resources"] = {"requests": {"example.com/gpu": "1"}, "limits": {"example.com/gpu": "1"}}
    app.apply()
    app.reaches("Approved")
    app.serves(2)
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": app.name}}
    app.kubectl("apply", "-f", "-", stdin=json.dumps(quota | {"spec": {"hard": {"requests.example.com/gpu": "3"}}}))
    app.gate.eventually(
        lambda: app.kubectl.get("quota", app.name)["status"].get("used", {}).get("requests.example.com/gpu") == "2"
    )
    world.pods.stalled.add(app.name)
    app.apply(setting="yes, second")
    app.reaches("Scoring")
    app.scale(3)
    app.serves(3)
    app.gate.eventually(lambda: "exceeded quota" in app.gate.message)
    assert (app.gate.reason, app.gate.status["revisions"][0]["trials"][0]["paid"]) == ("CannotStart", 0)
    world.pods.stalled.clear()
    app.kubectl("delete", "quota", app.name)
    app.reaches("Approved")


@pytest.mark.slow
def test_a_network_policy_that_would_miss_the_candidate_stalls_the_gate_with_the_lines_to_add(app):
    def policy(name, selector):
        spec = {"podSelector": selector, "ingress": [{}]}
        body = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": name}, "spec": spec}
        app.kubectl("apply", "-f", "-", stdin=json.dumps(body))

    policy(app.name, {"matchLabels": {"app": app.name}})
    app.apply()
    app.create_gate(port="http")
    lines = app.gate.stalled("CandidateIsolated").split("`")[1]
    assert not app.items("pods", f"evalkeeper.dev/candidate={app.name}")
    policy(f"{app.name}-candidate", yaml.safe_load(lines)["podSelector"])
    app.reaches("Approved")


@pytest.mark.slow
def test_copies_go_when_no_replica_set_needs_them_and_the_rest_with_the_deployment(world, app):
    def copies():
        own = (
            it for name, it in app.items("configmaps", "evalkeeper.dev/copy").items() if name.startswith(f"{app.name}-")
        )
        return sorted(each["data"]["PROMPT"] for each in own)

    app.spec["revisionHistoryLimit"] = 1
    app.start()
    for prompt in ("yes 2", "yes 3"):
        app.apply(prompt=prompt)
        app.serves(2, prompt)
    app.gate.eventually(lambda: copies() == ["yes 2", "yes 3"])
    app.kubectl("delete", "evalgate", app.name, "--cascade=foreground")
    app.serves(2, "yes 3", without=app.lose_pods())
    app.kubectl("delete", "deployment", app.name)
    app.gate.eventually(lambda: not copies())


@pytest.mark.slow
def test_a_scale_from_zero_in_the_first_hold_starts_no_newer_replica_set_from_before_the_gate(world, app):
    del app.template["metadata"]["labels"][GATE_LABEL]
    app.spec["revisionHistoryLimit"] = 2
    for setting in ("yes", "no, and undone", "yes"):
        app.apply(setting=setting)
        assert rollout(app, "status").returncode == 0
    for name in app.wrong_answers():  # No gate was there to keep these out.
        del world.pods.started[name]
    app.template["metadata"]["labels"][GATE_LABEL] = app.name
    app.apply(setting="no")
    app.create_gate()
    app.reaches("Rejected")

    def newest_is_released():
        sets = app.items("replicasets", f"app={app.name}").values()
        newest = max(it["metadata"]["creationTimestamp"] for it in sets)
        return all(STAMP in str(it["spec"]) for it in sets if it["metadata"]["creationTimestamp"] == newest)

    app.gate.eventually(newest_is_released)
    world.operator.kill()
    for replicas in (0, 2):
        app.scale(replicas)
        app.serves(replicas)
    world.restart_operator()
    assert app.wrong_answers() == []


@pytest.mark.slow
def test_an_eviction_that_fails_is_reported_and_keeps_no_release_waiting(world, app):
    app.start()
    for name in "ab":  # The API server cannot evict a pod that has two budgets.
        app.kubectl("create", "pdb", f"{app.name}-{name}", f"--selector=app={app.name}", "--min-available=1")
    world.operator.kill()
    app.serves(2, without=app.lose_pods())
    world.restart_operator()
    app.gate.eventually(lambda: "more than one PodDisruptionBudget" in str(app.gate.status.get("notices")))
    app.apply(setting="no")
    app.reaches("Rejected")


@pytest.mark.slow
def test_a_manifest_that_was_exported_with_its_stamp_rolls_nothing_back(world, app):
    app.start()
    exported = app.deployment | {"metadata": {"name": app.name}}
    app.kubectl("patch", "configmap", app.name, "-p", json.dumps({"data": {"PROMPT": "yes, second"}}))
    app.serves(2, "yes, second")
    app.kubectl(
        "apply", "--server-side", "--force-conflicts", "--field-manager=flux", "-f-", stdin=json.dumps(exported)
    )
    assert "evalkeeper.dev/rollback" not in app.deployment["metadata"]["annotations"]


def test_a_label_that_is_no_name_gets_the_api_servers_own_error(world, app):
    app.template["metadata"]["labels"][GATE_LABEL] = "a b/../c?d"
    assert world.api.post(app.path.rpartition("/")[0], json=app.manifests()[-1]).status_code == 422
