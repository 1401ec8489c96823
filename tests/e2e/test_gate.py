"""EvalGate with the real API server and Deployment controller. tests/controllers has its rules."""

import base64
import hashlib
import re
from contextlib import ExitStack

import pytest
import yaml

from evalkeeper.domain.revisions import content_digest
from evalkeeper.kube.revision_key import NAME as REVISION_KEY
from evalkeeper.sandbox.assets import GATE_EXAMPLE
from evalkeeper.sandbox.binaries import control_plane_binaries
from evalkeeper.sandbox.control_plane import ControlPlane
from evalkeeper.sandbox.node import NodeThread
from evalkeeper.sandbox.scenarios import BOT, FIXED, WORSE, ask
from evalkeeper.sandbox.services import SYSTEM_NAMESPACE, install
from support.objects import Handle, collection, condition
from support.proxy import answer
from support.world import World

NAMESPACES = [f"gate-{number}" for number in range(5)]
ANSWER = "Refunds reach your account within five working days after we receive the item."


@pytest.fixture(scope="module")
def module_world(tmp_path_factory, platform, bots):
    """On a cluster of its own, since the controllers act on every namespace."""
    folder = tmp_path_factory.mktemp("gate")
    with ExitStack() as stack:
        cluster = ControlPlane(stack, control_plane_binaries(), folder)
        kubeconfig = install(cluster)
        cluster.start_controllers(stack)
        watched = [f"--namespace={name}" for name in NAMESPACES]
        world = World(stack, "gate", folder, cluster, kubeconfig, platform, bots, watched)
        world.node = stack.enter_context(NodeThread(cluster, NAMESPACES))
        world.unused = iter(NAMESPACES)
        world.example = cluster.kubectl("kustomize", GATE_EXAMPLE)
        yield world


class App:
    """The example, as objects that a test edits and applies, in a namespace of its own."""

    def __init__(self, world):
        self.world, self.namespace = world, next(world.unused)
        world.api.post("/api/v1/namespaces", json={"metadata": {"name": self.namespace}}).raise_for_status()
        self.kubectl = world.kubectl.within(self.namespace)
        self.service = world.node.expose(self.namespace, BOT)
        self.objects = list(yaml.safe_load_all(world.example))
        self.prompt = next(each for each in self.objects if "prompt.txt" in each.get("data", ()))
        self.template = next(each for each in self.objects if each["kind"] == "Deployment")["spec"]["template"]
        (self.container,) = self.template["spec"]["containers"]

    def apply(self, *options):
        self.kubectl("apply", *options, "-f", "-", stdin=yaml.safe_dump_all(self.objects))
        self.gate = Handle(self.world.api, "EvalGate", self.namespace, BOT)

    def set_prompt(self, prompt):
        self.container["env"] = [{"name": "SYSTEM_PROMPT", "value": prompt}]

    def items(self, path):
        return self.world.api.get(path).raise_for_status().json()["items"]

    def pods(self, ready):
        pods = self.items(f"/api/v1/namespaces/{self.namespace}/pods")
        return [pod["metadata"]["name"] for pod in pods if condition(pod, "Ready").get("status") == str(ready)]

    def runs(self):
        return self.items(collection("EvalRun", self.namespace))

    def serves(self, replacing=None):
        """Waits for the rollout to end. Gives the one pod, and its revision."""
        self.gate.eventually(lambda: len(pods := self.pods(True)) == 1 and pods != [replacing] and not self.pods(False))
        status = self.gate.until(lambda it: it["pods"] == "1 serving" and it.get("serving") == it.get("revision", ""))
        assert ask(self.service) == ANSWER
        return self.pods(True)[0], status["serving"]

    def is_rejected(self, serving):
        assert re.search(r"llm\.rouge 0\.\d+ < 0\.8", self.gate.stalled("Rejected"))
        assert (self.pods(True), {ask(self.service) for _ in range(10)}) == ([serving], {ANSWER})


@pytest.fixture
def app(world):
    return App(world)


def test_with_server_side_apply_kubectl_tells_the_story_and_the_runs_go_with_the_gate(app):
    app.apply("--server-side")
    pod, first = app.serves()
    app.set_prompt(WORSE)
    app.apply("--server-side")
    app.is_rejected(pod)

    header, row = (re.split(r"  +", line) for line in app.kubectl("get", "evg").splitlines())
    assert header == ["NAME", "READY", "REASON", "REVISION", "SERVING", "PODS", "SUMMARY", "AGE"]
    status = app.gate.status
    assert row[:-1] == [BOT, "False", "Rejected", status["revision"], first, "1 serving, 1 held", status["summary"]]
    (held,) = app.pods(False)
    app.gate.eventually(lambda: status["summary"] in app.kubectl("describe", "pod", held))
    assert (app.gate.get()["metadata"]["generation"], len(app.runs())) == (1, 2)

    app.gate.delete().gone()
    app.gate.eventually(lambda: not app.runs())
    assert (app.pods(True), app.pods(False)) == ([pod], [held])


def test_rollout_undo_and_restart_need_no_platform(world, app):
    app.apply()
    pod, first = app.serves()
    app.set_prompt(FIXED)
    app.apply()
    pod, second = app.serves(replacing=pod)
    assert second != first

    world.proxy.on(".*", answer(503))
    for command in ("undo", "restart"):
        app.kubectl("rollout", command, f"deployment/{BOT}")
        pod, revision = app.serves(replacing=pod)
        assert (revision, len(app.runs())) == (first, 2)


def test_a_changed_secret_is_a_new_revision_by_a_digest_that_only_the_operator_can_make(world, app):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "prompt"}, "stringData": {"prompt": FIXED}}
    app.objects.insert(0, secret)
    app.container["env"][0]["valueFrom"] = {"secretKeyRef": {"name": "prompt", "key": "prompt"}}
    app.apply()
    pod, first = app.serves()
    key = world.api.get(f"/api/v1/namespaces/{SYSTEM_NAMESPACE}/secrets/{REVISION_KEY}").raise_for_status().json()
    stored = world.api.get(f"/api/v1/namespaces/{app.namespace}/secrets/prompt").json()
    (source,) = app.gate.status["sources"]
    assert source["digest"] == content_digest(stored, base64.b64decode(key["data"]["key"]))
    assert source["digest"] != content_digest(stored, b"")

    world.restart_operator()
    app.kubectl("delete", "pod", pod, "--wait=false")
    pod, revision = app.serves(replacing=pod)
    assert revision == first

    secret["stringData"]["prompt"] = WORSE
    app.apply()
    app.kubectl("rollout", "restart", f"deployment/{BOT}")
    app.is_rejected(pod)


def test_a_config_map_that_changes_in_place_in_the_same_apply_as_the_template_is_judged(app):
    """As a chart's checksum annotation does it. The change and the new pod often fall in the same second."""
    app.template["spec"]["volumes"] = [{"name": "prompt", "configMap": {"name": app.prompt["metadata"]["name"]}}]
    app.container |= {"env": [], "args": ["--prompt-file=/etc/bot/prompt.txt"]}
    app.container["volumeMounts"] = [{"name": "prompt", "mountPath": "/etc/bot"}]
    app.apply()
    pod, first = app.serves()

    def release(prompt):
        app.prompt["data"]["prompt.txt"] = prompt
        app.template["metadata"]["annotations"] = {"checksum/prompt": hashlib.sha256(prompt.encode()).hexdigest()}
        app.apply()

    release(WORSE)
    app.is_rejected(pod)
    release(FIXED)
    assert app.serves(replacing=pod)[1] != first
    assert sorted(run["status"]["phase"] for run in app.runs()) == ["Failed", "Passed", "Passed"]


def test_a_container_that_restarts_on_another_image_behind_its_tag_is_scored_again(world, app):
    app.container["image"] = "localhost/faq-bot:latest"
    app.apply()
    pod, first = app.serves()
    world.node.move_tag(app.container["image"], f"localhost/faq-bot@sha256:{'1' * 64}")
    world.node.restart(app.namespace, pod)
    app.gate.until(lambda status: status.get("serving") not in (None, first) and app.gate.reason == "Approved")
    assert (app.serves()[0], [run["status"]["phase"] for run in app.runs()]) == (pod, ["Passed", "Passed"])
