"""The stand-in kubelet, in the respects in which the gate relies on a real one."""

import json

import pytest
from aiohttp import web

from evalkeeper.sandbox import bot
from evalkeeper.sandbox.node import NodeThread, examples
from support.entries import config_map
from support.loopback import fetch
from support.waiting import eventually

DIGEST, OTHER = (f"sha256:{digit * 64}" for digit in "12")
BROKEN = {"name": "bot", "image": "bot", "command": ["python", "-m", bot.__name__, "--nope"]}


def program(container):
    async def describe(_):
        files = {path: content.decode() for path, content in (await container.reread()).items()}
        return web.Response(text=json.dumps({"image": container.image_id, "env": container.env, "files": files}))

    return examples(container) or describe


class Pods:
    namespace = "kubelet"
    path = f"/api/v1/namespaces/{namespace}/pods"

    def __init__(self, api, node):
        self.api, self.node = api, node

    def create(self, name, *containers, **spec):
        body = {"metadata": {"name": name, "labels": {"app": "shop"}}, "spec": {"containers": containers} | spec}
        self.api.post(self.path, json=body).raise_for_status()

    def until(self, name, check):
        def status():
            return self.api.get(f"{self.path}/{name}").json()["status"]

        return eventually(lambda: "containerStatuses" in (now := status()) and check(now) and now, explain=status)

    def start(self, name, container=(), **spec):
        """Returns what its program sees."""
        self.create(name, {"name": "a", "image": "bot", "ports": [{"containerPort": 8000}], **dict(container)}, **spec)
        return self.ask(name)

    def ask(self, name):
        status = self.until(name, lambda it: first(it)["ready"])
        seen = fetch(f"http://{status['podIP']}:8000").json()
        assert seen["image"] == first(status)["imageID"]
        return seen


def first(status):
    return status["containerStatuses"][0]


@pytest.fixture(scope="module")
def pods(cluster):
    with cluster.client() as api, NodeThread(cluster, [Pods.namespace], program) as node:
        api.post("/api/v1/namespaces", json={"metadata": {"name": Pods.namespace}}).raise_for_status()
        yield Pods(api, node)
        api.delete(Pods.path)


def test_a_killed_container_starts_again_unless_the_policy_is_never(pods):
    for policy in ("Always", "Never"):
        pods.start(policy.lower(), restartPolicy=policy)
        pods.node.restart(pods.namespace, policy.lower())
    again = first(pods.until("always", lambda it: first(it)["ready"] and first(it)["restartCount"] == 1))
    ended = first(pods.until("never", lambda it: it["phase"] == "Failed"))
    assert again["lastState"]["terminated"]["exitCode"] == ended["state"]["terminated"]["exitCode"] == 137
    assert (ended["ready"], ended["restartCount"]) == (False, 0)


def test_a_program_that_exits_at_its_start_crashes_only_its_container(pods):
    pods.create("looping", BROKEN)
    looping = first(pods.until("looping", lambda it: first(it)["restartCount"]))
    assert looping["state"]["waiting"]["reason"] == "CrashLoopBackOff"
    pods.create("with-sidecar", BROKEN, {"name": "sidecar", "image": "sidecar"}, restartPolicy="Never")
    status = pods.until(
        "with-sidecar", lambda it: "terminated" in first(it)["state"] and it["containerStatuses"][1]["ready"]
    )
    assert (status["phase"], first(status)["state"]["terminated"]["exitCode"]) == ("Running", 2)


def test_a_digest_outlasts_a_moved_tag(pods):
    name, _, digest = pods.start("tagged", {"image": "shop:1"})["image"].partition("@")
    assert name == "docker.io/library/shop"
    pods.node.move_tag("shop:1", f"shop@{DIGEST}")
    assert pods.start("moved", {"image": "docker.io/shop:1"})["image"] == f"{name}@{DIGEST}"
    assert pods.start("pinned", {"image": f"shop:1@{digest}"})["image"] == f"{name}@{digest}"
    assert pods.start("hosted", {"image": f"localhost:5000/a/b:1@{OTHER}"})["image"] == f"localhost:5000/a/b@{OTHER}"


def test_a_program_sees_its_pod_and_rereads_what_is_not_mounted_by_sub_path(pods):
    config_map(pods, "prompt", prompt_txt="old")
    env = [
        {"name": "APP", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['app']"}}},
        {"name": "CPUS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}},
    ]
    mounts = [{"name": "v", "mountPath": "/live"}, {"name": "v", "mountPath": "/fixed", "subPath": "prompt.txt"}]
    volumes = [{"name": "v", "configMap": {"name": "prompt"}}]
    assert pods.start("reader", {"env": env, "volumeMounts": mounts}, volumes=volumes)["env"]["APP"] == "shop"
    config_map(pods, "prompt", prompt_txt="new")
    assert pods.ask("reader")["files"] == {"/live/prompt.txt": "new", "/fixed": "old"}
