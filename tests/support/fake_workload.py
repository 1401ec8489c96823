"""A Deployment in the fake cluster. The test plays its controller and the kubelet, one step at a time.

Each pod is a server on a loopback address of its own. It answers every prompt with its ANSWER, which it reads from its
environment as it starts, unless its image has an answer of its own.
"""

import base64
import copy
import itertools
import json
from contextlib import ExitStack

from evalkeeper.domain.digest import digest, short
from evalkeeper.sandbox.processes import free_port
from support.proxy import Gate, Proxy
from support.scripted import reply

APPROVED = "evalkeeper.dev/approved"
_ADDRESSES = (f"127.77.{high}.{low}" for high in itertools.cycle(range(256)) for low in range(1, 255))
_MERGE = {"Content-Type": "application/merge-patch+json"}


class Workload(ExitStack):
    def __init__(self, world, name):
        super().__init__()
        self.world, self.name, self.port = world, name, free_port()
        #: The image that the tag stands for. If its name ends in "-no", it answers no.
        self.image = "first"
        self.servers = {}
        self._numbers = itertools.count(1)
        container = {"name": "bot", "image": "bot:latest", "ports": [{"containerPort": self.port}], "env": []}
        self.template = {
            "metadata": {"labels": {"app": name, "evalkeeper.dev/gate": name}, "annotations": {}},
            "spec": {"containers": [container], "readinessGates": [{"conditionType": APPROVED}]},
        }

    @property
    def container(self):
        return self.template["spec"]["containers"][0]

    def path(self, plural, name=""):
        return f"/api/v1/namespaces/{self.world.namespace}/{plural}/{name}".rstrip("/")

    def put(self, plural, body):
        if not self.world.api.put(self.path(plural, body["metadata"]["name"]), json=body).is_success:
            self.world.api.post(self.path(plural), json=body).raise_for_status()

    def apply(self, answer=None, replicas=1, **spec):
        """The Deployment and its ReplicaSet, with no pod yet."""
        if answer is not None:
            self.container["env"] = [{"name": "ANSWER", "value": answer}]
        self.put(
            "deployments",
            {"metadata": {"name": self.name}, "spec": {"template": self.template, "replicas": replicas} | spec},
        )
        template = copy.deepcopy(self.template)
        template["metadata"]["labels"]["pod-template-hash"] = pod_hash = short(digest(self.template))
        self.replica_set = f"{self.name}-{pod_hash}"
        metadata = {"name": self.replica_set, "labels": template["metadata"]["labels"]}
        self.put(
            "replicasets", {"metadata": metadata | _owner("Deployment", self.name), "spec": {"template": template}}
        )

    def release(self, answer=None, **options):
        """Applies the template, and starts one pod of it."""
        self.apply(answer)
        return self.start(**options)

    def create(self, replica_set=None):
        """A pod that no kubelet has seen yet."""
        replica_set = replica_set or self.replica_set
        template = self.world.api.get(self.path("replicasets", replica_set)).json()["spec"]["template"]
        name = f"{replica_set}-{next(self._numbers)}"
        metadata = template["metadata"] | {"name": name} | _owner("ReplicaSet", replica_set)
        self.put("pods", {"metadata": metadata, "spec": template["spec"], "status": {"phase": "Pending"}})
        return name

    def start(self, pod=None, *, held=False):
        """With `held`, it answers no call until `answer_calls`."""
        pod = pod or self.create()
        address = next(_ADDRESSES)
        self.servers[pod] = self.enter_context(Proxy(None, address=(address, self.port)))
        self._patch(pod, {"podIP": address, "phase": "Running", "startTime": self._now()})
        self.restart(pod, count=0)
        if held:
            self.servers[pod].on(".*", Gate(self.servers[pod].fallback))
        return pod

    def answer_calls(self, pod):
        self.servers[pod].heal()

    def restart(self, pod, count=1, ready=True):
        answer = "no" if self.image.endswith("-no") else self._answer(self.get(pod)["spec"]["containers"][0])
        self.servers[pod].fallback = reply(answer)
        status = {
            "name": "bot",
            "imageID": f"registry.test/bot@sha256:{self.image}",
            "containerID": f"{pod}-{count}",
            "restartCount": count,
            "state": {"running": {"startedAt": self._now()}},
        }
        self._patch(pod, {"containerStatuses": [status]})
        self.probe(pod, ready)

    def probe(self, pod, ready=True):
        """The kubelet's word on its containers, and so on whether it is Ready."""
        ours = [each for each in self.get(pod)["status"].get("conditions", ()) if each["type"] == APPROVED]
        serves = ready and self.condition(pod).get("status") == "True"
        theirs = [{"type": "ContainersReady", "status": str(ready)}, {"type": "Ready", "status": str(serves)}]
        self._patch(pod, {"conditions": ours + theirs})

    def delete(self, *pods):
        for pod in pods:
            self.world.api.delete(self.path("pods", pod)).raise_for_status()

    def get(self, pod):
        return self.world.api.get(self.path("pods", pod)).raise_for_status().json()

    def condition(self, pod):
        return next((each for each in self.get(pod)["status"].get("conditions", ()) if each["type"] == APPROVED), {})

    def serves(self, pod):
        """Waits for its approval, and makes it Ready. Gives its name."""
        self.world.eventually(lambda: self.condition(pod).get("status") == "True", explain=lambda: self._explain(pod))
        self.probe(pod)
        return pod

    def held(self, pod, reason):
        """Waits for it to be held for that reason, and gives the message."""
        self.world.eventually(lambda: self.condition(pod).get("reason") == reason, explain=lambda: self._explain(pod))
        assert self.condition(pod)["status"] == "False"
        return self.condition(pod)["message"]

    def calls(self, pod):
        return len(self.servers[pod].calls)

    def _explain(self, pod):
        gates = self.world.api.get(self.path("evalgates")).json()["items"]
        return json.dumps([self.condition(pod), *(each["status"] for each in gates)], indent=1)

    def _answer(self, container):
        if container["env"]:
            return container["env"][0]["value"]
        ((kind, ref),) = container["envFrom"][0].items()
        secret = kind == "secretRef"
        data = self.world.api.get(self.path("secrets" if secret else "configmaps", ref["name"])).json()["data"]
        return base64.b64decode(data["ANSWER"]).decode() if secret else data["ANSWER"]

    def _patch(self, pod, status):
        self.world.api.patch(self.path("pods", pod), json={"status": status}, headers=_MERGE).raise_for_status()

    def _now(self):
        return self.world.clock.now().strftime("%Y-%m-%dT%H:%M:%SZ")


def _owner(kind, name):
    return {"ownerReferences": [{"kind": kind, "name": name, "controller": True}]}
