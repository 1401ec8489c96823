"""Gates through kills and a faulty network, under the real Deployment controller. `make chaos` runs it for longer."""

import asyncio
import json
import os
import random
import threading
from collections import Counter
from contextlib import ExitStack, suppress

import httpx
import pytest
from aiohttp import web

from evalkeeper.sandbox.binaries import control_plane_binaries
from evalkeeper.sandbox.control_plane import ControlPlane
from evalkeeper.sandbox.node import NodeThread
from evalkeeper.sandbox.services import install
from support import entries
from support.chaos import RandomFaults, everything
from support.objects import collection, condition
from support.scripted import MATCH
from support.waiting import eventually
from support.world import World

GATES, ROUNDS, SEED = (int(os.environ.get(f"CHAOS_{n}", v)) for n, v in (("GATES", 3), ("ROUNDS", 4), ("SEED", 1)))
ROWS = 4
OPTIONS = ("--platform-timeout=3", "--grace=60", "--resync=5", "--max-backoff=2")


class Pods:
    """What the pods answer, and a watch on all that happens to them."""

    def __init__(self):
        self.calls, self.broken, self._serving = Counter(), [], set()

    def program(self, container):
        async def handle(_):
            self.calls[container.env["RELEASE"]] += 1
            await asyncio.sleep(0.3)  # so that kills land in mid-run
            choice = {"message": {"content": container.env["ANSWER"]}, "finish_reason": "stop"}
            return web.json_response({"model": "m", "choices": [choice]})

        return handle

    def watch(self, cluster, namespace):
        path = f"/api/v1/namespaces/{namespace}/pods?watch=1"
        with suppress(httpx.TransportError), cluster.client() as api, api.stream("GET", path, timeout=None) as events:
            for line in events.iter_lines():
                self._check(json.loads(line)["object"])

    def _check(self, pod):
        name, env = pod["metadata"]["name"], {it["name"]: it["value"] for it in pod["spec"]["containers"][0]["env"]}
        if condition(pod, "Ready").get("status") == "True":
            self._serving.add(name)
            if env["ANSWER"] != "yes" or self.calls[env["RELEASE"]] < ROWS:
                self.broken.append(f"{name} is Ready, and {env['RELEASE']} never passed")
        elif name in self._serving and "deletionTimestamp" not in pod["metadata"]:
            self.broken.append(f"{name} was taken out of service")

    @property
    def ever_served(self):
        return len(self._serving)


class App:
    def __init__(self, world, name, config, **spec):
        self.world, self.name, self.replicas = world, name, 1
        self.path = f"/apis/apps/v1/namespaces/{world.namespace}/deployments"
        #: Each as its name and its answer.
        self.releases, self.approved = [], []
        self.release("yes")
        spec |= {"targetRef": {"name": name}, "configRefs": [{"name": config.name}]}
        self.gate = world.create("EvalGate", spec, name)

    def release(self, answer):
        self.releases.append((f"{self.name}-{len(self.releases)}", answer))
        self.apply()

    def roll_back(self, dice):
        self.releases.append(dice.choice(self.approved[-5:]))
        self.apply()

    def scale(self, dice):
        self.replicas = dice.randint(1, 3)
        self.apply()

    def delete_a_pod(self, dice):
        pods = f"/api/v1/namespaces/{self.world.namespace}/pods"
        found = self.world.api.get(pods, params={"labelSelector": f"app={self.name}"}).json()["items"]
        self.world.api.delete(f"{pods}/{dice.choice(found)['metadata']['name']}")

    def delete_its_runs(self, _):
        selector = {"labelSelector": f"evalkeeper.dev/gate={self.name}"}
        self.world.api.delete(collection("EvalRun", self.world.namespace), params=selector).raise_for_status()

    def apply(self):
        env = [
            {"name": key, "value": value} for key, value in zip(("RELEASE", "ANSWER"), self.releases[-1], strict=True)
        ]
        template = {
            "metadata": {"labels": {"app": self.name, "evalkeeper.dev/gate": self.name}},
            "spec": {
                "readinessGates": [{"conditionType": "evalkeeper.dev/approved"}],
                "containers": [{"name": "bot", "image": "bot", "env": env, "ports": [{"containerPort": 8000}]}],
            },
        }
        spec = {"replicas": self.replicas, "selector": {"matchLabels": {"app": self.name}}, "template": template}
        body = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": self.name}, "spec": spec}
        headers = {"Content-Type": "application/apply-patch+yaml"}
        url = f"{self.path}/{self.name}?fieldManager=test"
        self.world.api.patch(url, content=json.dumps(body), headers=headers).raise_for_status()

    def has_its_verdict(self):
        """The one that it deserves, with the rollout at rest."""
        deployment, gate = self.world.api.get(f"{self.path}/{self.name}").json(), self.gate.get()
        status, generation = deployment["status"], deployment["metadata"]["generation"]
        if not gate["status"].get("targetGeneration") == status.get("observedGeneration") == generation:
            return False
        if self.releases[-1][1] != "yes":
            return condition(gate, "Stalled")["reason"] == "Rejected"
        counts = {status.get(key) for key in ("replicas", "updatedReplicas", "readyReplicas")}
        if done := condition(gate, "Ready")["reason"] == "Approved" and counts == {self.replicas}:
            self.approved.append(self.releases[-1])
        return done


@pytest.fixture
def stage(tmp_path, platform, bots):
    """A control plane of its own, since the controller manager acts on every namespace."""
    with ExitStack() as stack:
        cluster, pods = ControlPlane(stack, control_plane_binaries(), tmp_path), Pods()
        kubeconfig = install(cluster)
        cluster.start_controllers(stack)
        world = World(stack, "gate-chaos", tmp_path, cluster, kubeconfig, platform, bots, OPTIONS)
        stack.enter_context(NodeThread(cluster, [world.namespace], pods.program))
        threading.Thread(target=pods.watch, args=(cluster, world.namespace), daemon=True).start()
        yield world, pods
        assert "Traceback" not in world.operator.log.read_text()


def test_no_unapproved_pod_serves_none_is_taken_out_and_no_revision_is_paid_for_twice(stage):
    (world, pods), dice = stage, random.Random(SEED)
    faults = RandomFaults(SEED, 0.08, idempotent=True, hang_seconds=4)
    world.proxy.on(".*", faults)
    config = entries.config(world, entries.dataset(world, entries.csv(rows=ROWS)), entries.connection(world))
    baselines = ({"maxRegression": {MATCH: 0}} if number % 2 else {} for number in range(GATES))
    apps = [App(world, f"app-{number}", config, **spec) for number, spec in enumerate(baselines)]

    def settle():
        for app in apps:
            eventually(app.has_its_verdict, timeout=240, pause=0.3, explain=lambda app=app: json.dumps(app.gate.status))

    settle()
    for _ in range(ROUNDS):
        launches = len(world.proxy.seen("POST /runs"))
        apps[0].release(dice.choice(["yes", "no"]))
        for app in apps[1:]:
            if dice.random() < 0.5:
                app.release(dice.choice(["yes", "no"]))
            else:
                dice.choice([app.roll_back, app.scale, app.delete_a_pod, app.delete_its_runs])(dice)
        eventually(lambda launches=launches: len(world.proxy.seen("POST /runs")) > launches, timeout=240)
        if dice.random() < 0.5:  # a second commit, before the first has its verdict
            apps[0].release(dice.choice(["yes", "no"]))
        world.restart_operator()
        settle()
    faults.end()

    def unfinished():
        return [run["id"] for run in everything(world, "/runs") if not run["finished_at"]]

    eventually(lambda: not unfinished(), explain=lambda: str(unfinished()), pause=0.5)
    paid = Counter(run["tags"]["evalkeeper.dev/share"] for run in everything(world, "/runs"))
    print(f"\n{len(paid)} revisions, {pods.ever_served} pods served, {ROUNDS} kills, {faults.injected.total()} faults")
    assert pods.broken == []
    assert pods.ever_served >= GATES
    assert (max(paid.values()), max(pods.calls.values())) == (1, ROWS)
