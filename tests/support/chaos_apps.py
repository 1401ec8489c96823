"""Gated Deployments for the fault suite, and a judge that goes only by what their pods answer."""

import asyncio
import itertools
import json
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import NamedTuple

import httpx
from aiohttp import web

from support import entries
from support.objects import collection, condition
from support.waiting import eventually

ROWS = 4
#: The seconds that a gate may take to come to rest, through the platform's faults.
PATIENCE = 120
PROMPT = "/etc/bot/prompt.txt"
RESTARTED = "kubectl.kubernetes.io/restartedAt"


class Version(NamedTuple):
    """What a pod runs. A release or a prompt is good if its name says so."""

    release: str
    prompt: str

    @property
    def good(self):
        return all(each.endswith("good") for each in self)


def ready(pod):
    return condition(pod, "Ready").get("status") == "True"


class Pods:
    """The program of every pod, and a watch that asks each pod which a Service selects what it runs."""

    def __init__(self, world):
        self._world, self._client = world, httpx.Client(trust_env=False, verify=False, timeout=30)
        self.path = f"/api/v1/namespaces/{world.namespace}/pods"
        self.broken = []
        #: The rows that pods have answered, by version, and by version and key.
        self.rows, self.rows_with_key = Counter(), Counter()
        #: By address, all that may be a cause to score a pod: its version, its key and the last restart.
        self._causes = {}
        #: The addresses of candidates that the test evicted, or overtook with a change.
        self.interrupted = set()
        #: The prompts that no operator may have seen yet. A pod that starts while none runs may get one.
        self.unseen_prompts = set()
        #: The names of the pods that did, which is the gap that the design leaves.
        self.in_the_gap = set()
        self._started_alone, self._selected, self._were_ready, self.crashed = set(), set(), set(), set()
        #: While no operator runs, the pods that were there before.
        self._before = None
        self.questions = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._client.close()

    def program(self, container):
        """It rereads its prompt for each request."""
        restarted = container.pod["metadata"].get("annotations", {}).get(RESTARTED)

        async def handle(request):
            version = Version(container.env["RELEASE"], (await container.reread())[PROMPT].decode())
            if request.method == "GET":
                return web.json_response(version)
            self._causes[request.host] = (version, container.env["KEY"], restarted)
            self.rows[version] += 1
            self.rows_with_key[version, container.env["KEY"]] += 1
            await asyncio.sleep(0.3)  # so that kills land in mid-run
            choice = {"message": {"content": "yes" if version.good else "no"}, "finish_reason": "stop"}
            return web.json_response({"model": "m", "choices": [choice]})

        return handle

    def matching(self, selector):
        found = self._world.api.get(self.path, params={"labelSelector": selector}).raise_for_status().json()["items"]
        return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]

    @contextmanager
    def without_operator(self):
        before = {pod["metadata"]["name"] for pod in self.matching("app")}
        self._world.operator.kill()
        self._before = before
        yield
        self._world.operator.start()
        self._world.operator.wait_ready()
        self._started_alone |= {pod["metadata"]["name"] for pod in self.matching("app")} - before
        self._before = None

    def passed(self, version):
        return version.good and self.rows[version] >= ROWS

    def ask(self, pod):
        """Returns what a selected pod runs, or None if it does not answer. An unapproved version breaks the promise."""
        name = pod["metadata"]["name"]
        if self._before is not None and name not in self._before:
            self._started_alone.add(name)
        if "podIP" not in pod["status"]:
            return None
        try:
            version = Version(*self._client.get(f"http://{pod['status']['podIP']}:8000").json())
        except httpx.TransportError:
            return None
        self.questions += 1
        self._selected.add(name)
        if not self.passed(version):
            if name in self._started_alone and self._is_in_the_gap(version):
                self.in_the_gap.add(name)
            else:
                self.broken.append(f"the Service selects {name}, and {version} never passed")
        return version

    def _is_in_the_gap(self, version):
        """A pod of an approved release that starts with no operator may read an edit which the gate has yet to see."""
        approved = {each.release for each in list(self.rows) if self.passed(each)}
        return version.release in approved and version.prompt in self.unseen_prompts

    def watch(self):
        with (
            suppress(httpx.TransportError, RuntimeError),
            self._world.cluster.client() as api,
            api.stream("GET", self.path, params={"watch": 1, "labelSelector": "app"}, timeout=None) as events,
        ):
            for line in events.iter_lines():
                if (event := json.loads(line))["type"] in ("ADDED", "MODIFIED"):
                    self._check(event["object"])

    def _check(self, pod):
        name = pod["metadata"]["name"]
        if "deletionTimestamp" in pod["metadata"]:
            return
        self.ask(pod)
        for container in pod["status"].get("containerStatuses", ()):
            if cause := container["state"].get("waiting", {}).get("message"):
                self.broken.append(f"{name} cannot start: {cause}")
        if ready(pod):
            self._were_ready.add(name)
        elif name in self._were_ready - self.crashed:
            self.broken.append(f"{name} was taken out of service")

    def paid_twice(self, runs):
        addresses = (address for run in runs for address in run["addresses"] if address not in self.interrupted)
        paid = Counter(self._causes[address] for address in addresses if address in self._causes)
        return [cause for cause, count in paid.items() if count > 1]

    def figures(self):
        return (
            f"{len(self.rows)} versions scored, {sum(not each.good for each in self.rows)} of them bad; "
            f"{len(self._selected)} selected pods asked {self.questions} times, {len(self.in_the_gap)} in the gap"
        )


class App:
    """A Deployment with a prompt in a ConfigMap of a fixed name. An action that finds nothing to do returns False."""

    def __init__(self, world, pods, dice, name, config, gate_spec, *, readiness_gate):
        self.world, self.pods, self.dice, self.name, self.readiness_gate = world, pods, dice, name, readiness_gate
        self.path = f"/apis/apps/v1/namespaces/{world.namespace}/deployments/{name}"
        self._numbers, self.replicas, self.released = itertools.count(), 2, []
        #: The gate's resourceVersion while no operator ran.
        self._stale_gate = None
        #: True after an undo, which brings back an earlier prompt and leaves the ConfigMap as it is.
        self._undone = False
        selector = {"app": name}
        self._create("api/v1", "services", {"selector": selector, "ports": [{"port": 8000}]})
        self._create(
            "apis/policy/v1", "poddisruptionbudgets", {"selector": {"matchLabels": selector}, "maxUnavailable": 1}
        )
        self.rotate_key()
        self._write_prompt(self._named("good"))
        gate_spec = gate_spec | {"targetRef": {"name": name}, "configRefs": [{"name": config.name}]}
        self.gate = world.create("EvalGate", gate_spec, name)
        self._apply(self._named("good")).raise_for_status()

    def __str__(self):
        running = {pod["metadata"]["name"]: (self.pods.ask(pod), ready(pod)) for pod in self._selected()}
        return f"{self.name} wants {self.replicas} of {self._wanted()} with {self.key}, and has {running}"

    # Changes, which the gate must judge.

    def release(self):
        self._apply(self._named()).raise_for_status()
        self._undone = False

    def fail_to_release(self):
        assert "hold.evalkeeper.dev" in self._apply(self._named()).json()["message"]

    def edit_prompt(self):
        self.pods.unseen_prompts.add(prompt := self._named())
        self._write_prompt(prompt)

    def edit_prompt_and_lose_a_pod(self):
        self.edit_prompt()
        self.delete_a_pod()

    def restart(self):
        """It writes what `kubectl rollout restart` does, which itself refuses a paused Deployment."""
        self._patch({"template": {"metadata": {"annotations": {RESTARTED: datetime.now(UTC).isoformat()}}}})
        self._interrupt()

    def roll_back(self):
        """It goes back as a git revert does."""
        version = self.dice.choice(self.released[-3:])
        self.pods.unseen_prompts.add(version.prompt)
        self._write_prompt(version.prompt)
        self._apply(version.release).raise_for_status()

    def undo(self):
        if not self.gate.status.get("held") and len(set(self.released)) < 2:
            return False
        undone = self.world.cli("undo", self.name, "-n", self.world.namespace)
        assert undone.returncode == 0, undone.stderr
        self._interrupt()
        self._undone = True
        return True

    def rollout_undo(self):
        """kubectl refuses during a hold, and where there is no earlier ReplicaSet."""
        self._interrupt()
        undone = self.world.kubectl.attempt("rollout", "undo", f"deployment/{self.name}").returncode == 0
        self._undone |= undone
        return undone

    def rotate_key(self):
        self.key = self._named("key")
        self.world.secret(self.name, self.key, labelled=False)
        self._interrupt()

    # Mishaps, which must cost the service nothing.

    def scale(self):
        self.replicas = self.dice.choice([size for size in (1, 2, 3, 5) if size != self.replicas])
        self._patch({"replicas": self.replicas})

    def scale_to_zero(self):
        self.replicas = 0
        self._patch({"replicas": 0})

    def delete_a_pod(self):
        return self._to_one_of(self._selected(), lambda name: self.world.api.delete(f"{self.pods.path}/{name}"))

    def crash_a_pod(self):
        def crash(name):
            self.pods.crashed.add(name)
            self.world.node.restart(self.world.namespace, name)

        return self._to_one_of(self._selected(), crash)

    def evict_a_pod(self):
        return self._to_one_of(self._selected(), self._evict)

    def evict_a_candidate(self):
        """It ships a release, and evicts the candidate once that has been called."""
        self.release()
        wanted = self._wanted()
        eventually(lambda: self.pods.rows[wanted], timeout=PATIENCE, explain=lambda: f"{self}: {self.gate.status}")

        def evict(name):
            assert self._evict(name).status_code in (201, 404), "a disruption budget counts the candidate"

        return self._to_one_of(self._interrupt(), evict)

    def delete_its_runs(self):
        self._interrupt()
        selector = {"labelSelector": f"evalkeeper.dev/gate={self.name}"}
        self.world.api.delete(collection("EvalRun", self.world.namespace), params=selector).raise_for_status()

    # What the test waits for.

    def serves_in_full(self):
        """With no operator, only a pod that asks for it by its readiness gate may wait."""
        self._stale_gate = self.gate.get()["metadata"]["resourceVersion"]
        serving = [pod for pod in self._selected() if self.pods.ask(pod) and (ready(pod) or self.readiness_gate)]
        return len(serving) >= self.replicas or (self.readiness_gate and bool(serving))

    def is_at_rest(self):
        """The gate has the verdict that the change deserves, and every pod serves a version that passed."""
        gate, wanted, selected = self.gate.get(), self._wanted(), self._selected()
        running = [self.pods.ask(pod) for pod in selected]
        unapproved = [each for each in running if each and not self.pods.passed(each)]
        green = condition(gate, "Ready").get("status") == "True"
        if unapproved and green and gate["metadata"]["resourceVersion"] != self._stale_gate:
            self.pods.broken.append(f"{self.name} is green, and a pod runs {unapproved}")
        generation = self.world.api.get(self.path).json()["metadata"]["generation"]
        # A hold that has stopped a rollout leaves its surge pod running.
        enough = len(selected) >= self.replicas if gate["status"].get("held") else len(selected) == self.replicas
        in_full = enough and all(map(ready, selected)) and all(running) and not unapproved
        if not in_full or gate["status"].get("targetGeneration") != generation or self._candidates():
            return False
        if self._undone and self._rollback():
            return green and len(set(running)) <= 1 and all(each.release == wanted.release for each in running)
        if not wanted.good:
            return condition(gate, "Stalled").get("reason") == "Rejected" and self.pods.rows[wanted] > 0
        scored = self.pods.rows_with_key[wanted, self.key] >= ROWS
        if at_rest := green and scored and set(running) <= {wanted}:
            self.released += [wanted] if self.released[-1:] != [wanted] else []
        return at_rest

    def _wanted(self):
        (container,) = self.world.api.get(self.path).json()["spec"]["template"]["spec"]["containers"]
        config_map = self.world.api.get(f"/api/v1/namespaces/{self.world.namespace}/configmaps/{self.name}").json()
        return Version(container["env"][0]["value"], config_map["data"]["prompt.txt"])

    def _rollback(self):
        annotations = self.world.api.get(self.path).json()["metadata"]["annotations"]
        return json.loads(annotations.get("evalkeeper.dev/rollback", "{}"))

    def _selected(self):
        return self.pods.matching(f"app={self.name}")

    def _candidates(self):
        return self.pods.matching(f"evalkeeper.dev/candidate={self.name}")

    def _interrupt(self):
        """Notes that there is now a cause to score again what the candidate runs, and returns the candidates."""
        candidates = self._candidates()
        self.pods.interrupted |= {f"{pod['status'].get('podIP')}:8000" for pod in candidates}
        return candidates

    def _to_one_of(self, pods, action):
        if pods:
            action(self.dice.choice(pods)["metadata"]["name"])
        return bool(pods)

    def _evict(self, name):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        return self.world.api.post(f"{self.pods.path}/{name}/eviction", json=eviction)

    def _named(self, quality=None):
        return f"{self.name}-{next(self._numbers)}-{quality or self.dice.choice(['good', 'good', 'bad'])}"

    def _write_prompt(self, prompt):
        self._interrupt()
        # An undo that the operator has yet to carry out also sets this edit aside.
        self._undone = self._undone and "insteadOf" not in self._rollback()
        entries.config_map(self.world, self.name, prompt_txt=prompt)

    def _create(self, group, plural, spec):
        body = {"metadata": {"name": self.name}, "spec": spec}
        self.world.api.post(f"/{group}/namespaces/{self.world.namespace}/{plural}", json=body).raise_for_status()

    def _patch(self, spec):
        headers = {"Content-Type": "application/merge-patch+json"}
        self.world.api.patch(self.path, json={"spec": spec}, headers=headers).raise_for_status()

    def _apply(self, release):
        self._interrupt()
        key = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": self.name, "key": "token"}}}
        container = {
            "name": "bot",
            "image": "bot",
            "env": [{"name": "RELEASE", "value": release}, key],
            "ports": [{"containerPort": 8000}],
            "volumeMounts": [{"name": "prompt", "mountPath": "/etc/bot"}],
        }
        pod = {"containers": [container], "volumes": [{"name": "prompt", "configMap": {"name": self.name}}]}
        if self.readiness_gate:
            pod["readinessGates"] = [{"conditionType": "evalkeeper.dev/approved"}]
        template = {"metadata": {"labels": {"app": self.name, "evalkeeper.dev/gate": self.name}}, "spec": pod}
        spec = {"replicas": self.replicas, "selector": {"matchLabels": {"app": self.name}}, "template": template}
        body = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": self.name}, "spec": spec}
        headers = {"Content-Type": "application/apply-patch+yaml"}
        return self.world.api.patch(f"{self.path}?fieldManager=test&force=true", json=body, headers=headers)
