"""A team's gated service under the real Deployment controller. It is judged by what its Service's pods answer.

A pod answers with the words of its ConfigMap, its variable, its Secret and its image, and passes if all are "yes".
"""

import asyncio
import copy

import yaml
from aiohttp import web

from support import entries
from support.objects import collection, condition

ROWS = 3
GATE_LABEL = "evalkeeper.dev/gate"


class Pods:
    """The program of every pod. It notes each pod that starts, and what it would answer."""

    def __init__(self):
        self.started, self.calls = {}, []
        #: A candidate keeps its calls waiting while its gate's name is in here.
        self.stalled = set()

    def __call__(self, container):
        meta = container.pod["metadata"]
        words = [container.env.get(name, "yes") for name in ("PROMPT", "SETTING", "KEY")]
        answer = "yes" if all(it.startswith("yes") for it in words) and "bad" not in container.image_id else "no"
        self.started[meta["name"]] = {"labels": meta["labels"], "answer": answer, "prompt": words[0]}

        async def handle(_):
            self.calls.append(meta["name"])
            while meta["labels"].get("evalkeeper.dev/candidate") in self.stalled:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            return web.json_response(
                {"model": "m", "choices": [{"message": {"content": answer}, "finish_reason": "stop"}]}
            )

        return handle


class Service:
    def __init__(self, world, pods, **spec):
        self.world, self.pods, self.name = world, pods, world.name("bot")
        self.kubectl = world.kubectl
        self.container = {
            "name": "bot",
            "image": f"{self.name}:1",
            "ports": [{"name": "http", "containerPort": 8000}],
            "env": [{"name": "SETTING", "value": "yes"}],
            "envFrom": [{"configMapRef": {"name": self.name}}],
        }
        labels = {"app": self.name, GATE_LABEL: self.name}
        self.template = {"metadata": {"labels": labels}, "spec": {"containers": [self.container]}}
        self.spec = {"replicas": 2, "selector": {"matchLabels": {"app": self.name}}, "template": self.template} | spec
        self.prompt = "yes"
        self.path = f"/apis/apps/v1/namespaces/{world.namespace}/deployments/{self.name}"
        self.gate = None

    def manifests(self):
        metadata = {"name": self.name}
        service = {"selector": {"app": self.name}, "ports": [{"port": 8000}]}
        return [
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"PROMPT": self.prompt}},
            {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service | {"clusterIP": "None"}},
            {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": copy.deepcopy(self.spec)},
        ]

    def apply(self, *options, prompt=None, setting=None):
        self.prompt = prompt or self.prompt
        self.container["env"][0]["value"] = setting or self.container["env"][0]["value"]
        return self.kubectl("apply", *options, "-f", "-", stdin=yaml.safe_dump_all(self.manifests()))

    def create_gate(self, name=None, **spec):
        world = self.world
        rows = entries.dataset(world, entries.csv(rows=ROWS))
        self.config = entries.config(world, rows, entries.connection(world, maxRetries=0))
        spec = {"targetRef": {"name": self.name}, "configRefs": [{"name": self.config.name}]} | spec
        self.gate = world.create("EvalGate", spec, name or self.name)

    def start(self, *options, **gate):
        self.apply(*options)
        self.create_gate(**gate)
        return self.reaches("Approved")

    @property
    def deployment(self):
        return self.world.api.get(self.path).raise_for_status().json()

    def items(self, plural, selector):
        group = "apis/apps/v1" if plural == "replicasets" else "api/v1"
        path = f"/{group}/namespaces/{self.world.namespace}/{plural}"
        found = self.world.api.get(path, params={"labelSelector": selector}).raise_for_status().json()["items"]
        return {it["metadata"]["name"]: it for it in found if "deletionTimestamp" not in it["metadata"]}

    def selected(self):
        return self.items("pods", f"app={self.name}")

    def runs(self):
        selector = {"labelSelector": f"{GATE_LABEL}={self.gate.name}"}
        return self.world.api.get(collection("EvalRun", self.world.namespace), params=selector).json()["items"]

    def reaches(self, reason):
        """Waits for the gate to say that of the Deployment as it now stands, and returns its status."""

        def found():
            gate, generation = self.gate.get(), self.deployment["metadata"]["generation"]
            is_current = gate["status"].get("targetGeneration") == generation and "admitted" not in gate["status"]
            return is_current and condition(gate, "Ready").get("reason") == reason and gate["status"]

        return self.gate.eventually(found)

    def serves(self, count, prompt=None, *, without=()):
        """Waits until the Service selects just so many pods, all ready, and returns their names."""

        def found():
            pods = self.selected()
            ready = [name for name, pod in pods.items() if condition(pod, "Ready").get("status") == "True"]
            right = [name for name in ready if prompt in (None, self.pods.started[name]["prompt"])]
            return len(pods) == len(right) == count and not set(without) & set(pods) and [set(pods)]

        return self.gate.eventually(found)[0]

    def lose_pods(self):
        lost = set(self.selected())
        for name in lost:
            self.world.api.delete(f"/api/v1/namespaces/{self.world.namespace}/pods/{name}")
        return lost

    def scale(self, replicas):
        self.kubectl("scale", f"deployment/{self.name}", f"--replicas={replicas}")
        self.spec["replicas"] = replicas

    def wrong_answers(self):
        """Names each pod that the Service has ever selected, Ready or not, and that would not have passed."""
        own = ((name, it) for name, it in list(self.pods.started.items()) if it["labels"].get("app") == self.name)
        return [name for name, it in own if it["answer"] != "yes"]
