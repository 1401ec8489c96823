"""A team's gated Deployment in a namespace of its own, judged by the ready endpoints of its Service."""

import json
from pathlib import Path

import yaml

from evalkeeper.resources.workloads import APPROVED, GATE_LABEL
from support.waiting import eventually

WATCHED = {
    "slices": "/apis/discovery.k8s.io/v1/endpointslices",
    "pods": "/api/v1/pods",
    "gates": "/apis/evalkeeper.dev/v1alpha1/evalgates",
    "runs": "/apis/evalkeeper.dev/v1alpha1/evalruns",
}
ROWS = 4
SHARED = {"name": "shared", "mountPath": "/shared"}


def resource(kind, name="bot", version="evalkeeper.dev/v1alpha1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def dataset(expected):
    rows = [{"prompt": f"Question {number}?", "expected_output": expected} for number in range(ROWS)]
    return resource("EvalDataset", spec={"project": "shop", "rows": rows})


def config(threshold=0.7):
    """By default, one wrong row is allowed."""
    metric = "llm.exact_match"
    content = {"version": "1", "project": "shop", "dataset": "bot", "connection_id": "bot", "metrics": [metric]}
    return resource("EvalConfig", spec={"content": content | {"thresholds": {metric: threshold}}})


def condition(obj, kind):
    return next((each for each in obj.get("status", {}).get("conditions", ()) if each["type"] == kind), {})


def ready_endpoints(slices, service):
    own = (each for each in slices.values() if each["metadata"]["labels"]["kubernetes.io/service-name"] == service)
    endpoints = (endpoint for each in own for endpoint in each.get("endpoints") or ())
    return {each["targetRef"]["name"] for each in endpoints if each["conditions"]["ready"]}


class App:
    """Each of `ships`, `holds` and `is_unchanged` accounts for every state of the Service since the one before."""

    def __init__(self, user, watches, namespace):
        self.user, self.watches, self.namespace = user, watches, namespace
        self.image = f"{user.env['IMAGE']}:0.1.0"
        #: Of the Service and the gate.
        self.name = "bot"
        self.serving, self.held = set(), set()
        self._judged = 0
        user.creates_namespace(namespace)

    def kubectl(self, command, stdin=""):
        return self.user.types(f"kubectl -n {self.namespace} {command}", stdin)

    def applies(self, *objects):
        self.kubectl("apply --server-side --force-conflicts --validate=false -f -", yaml.safe_dump_all(objects))

    def container(self, name, code, **fields):
        command = ["python", "-S", "-c", code]
        return {"name": name, "image": self.image, "command": command, "volumeMounts": [SHARED]} | fields

    def deployment(self, answer="env['SAY']", env=None, bot=None, beside=(), volumes=(), annotations=None, **pod):
        variables = {"ANSWER": answer} | (env or {})
        container = self.container(
            "bot",
            Path(__file__).with_name("bot.py").read_text(),
            env=[{"name": name, "value": str(value)} for name, value in variables.items()],
            ports=[{"containerPort": 8000}],
            # A busy machine must not take a pod out.
            readinessProbe={"httpGet": {"path": "/ready", "port": 8000}, "periodSeconds": 1, "timeoutSeconds": 30},
        )
        template = {
            "metadata": {"labels": {"app": "bot", GATE_LABEL: "bot"}, "annotations": annotations or {}},
            "spec": {
                "readinessGates": [{"conditionType": APPROVED}],
                "automountServiceAccountToken": False,
                "terminationGracePeriodSeconds": 1,
                "containers": [container | (bot or {}), *beside],
                "volumes": [{"name": "shared", "emptyDir": {}}, *volumes],
            }
            | pod,
        }
        spec = {"selector": {"matchLabels": {"app": "bot"}}, "template": template}
        return resource("Deployment", version="apps/v1", spec=spec)

    def saying(self, answer, **env):
        return self.deployment(env={"SAY": answer} | env)

    def surroundings(self, calling="bot", **gate):
        """All but the Deployment. The right answer is yes."""
        url = f"http://{calling}.{self.namespace}.svc:8000/v1"
        return [
            resource("Service", version="v1", spec={"selector": {"app": "bot"}, "ports": [{"port": 8000}]}),
            dataset("yes"),
            # Its calls outlast a container's restart.
            resource("EvalConnection", spec={"url": url, "model": "bot", "maxRetries": 8, "timeoutSeconds": 300}),
            config(),
            resource("EvalGate", spec={"targetRef": {"name": "bot"}, "configRefs": [{"name": "bot"}]} | gate),
        ]

    def starts_with(self, *objects, **settings):
        self.applies(*self.surroundings(**settings), *objects)
        return self.ships()

    def until(self, check):
        return eventually(check, timeout=240, explain=self.troubles, pause=0.1)

    def troubles(self):
        seen = [sorted(each) for each in self._states(0)]
        shown = self.user.attempt(f"kubectl -n {self.namespace} get pods,evals -o wide").stdout
        return f"ready endpoints: {seen}\n{shown}{[condition(pod, APPROVED) for pod in self.pods.values()]}"

    @property
    def pods(self):
        found = self.watches["pods"].now(self.namespace)
        return {name: pod for name, pod in found.items() if "deletionTimestamp" not in pod["metadata"]}

    @property
    def gate(self):
        return self.watches["gates"].now(self.namespace).get(self.name, {})

    @property
    def runs(self):
        """All that there have been, the oldest first, each as it was last seen."""
        history = self.watches["runs"].history(self.namespace)
        return list({name: run for state in history for name, run in state.objects.items()}.values())

    def says(self, *reasons):
        self.until(lambda: condition(self.gate, "Ready").get("reason") in reasons)

    def asks(self, pod, path=""):
        """A container runs a moment before it listens."""
        get = f"kubectl get --raw /api/v1/namespaces/{self.namespace}/pods/{pod}:8000/proxy/{path}"
        return json.loads(self.until(lambda: self.user.attempt(get).stdout))

    def restarts(self, pod):
        status = self.pods[pod]["status"]
        statuses = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
        return sum(each["restartCount"] for each in statuses)

    def new_pod(self, *reasons):
        """The next whose condition has one of these reasons."""

        def found():
            pods = (name for name, pod in self.pods.items() if condition(pod, APPROVED).get("reason") in reasons)
            return next((name for name in pods if name not in self.held), None)

        return self.until(found)

    def in_mid_run(self):
        """A new pod, once it keeps a call waiting."""
        pod = self.new_pod("Scoring")
        self.until(lambda: self.asks(pod)["waiting"])
        return pod

    def _states(self, start):
        return [
            ready_endpoints(state.objects, self.name)
            for state in self.watches["slices"].history(self.namespace)[start:]
        ]

    def _account(self, allowed, at_least, states):
        self._judged += len(states) - 1
        self.serving = states[-1]
        for ready in states:
            assert ready <= allowed, f"{ready - allowed} took traffic\n{self.troubles()}"
            assert len(ready) >= at_least, f"a serving pod was taken out\n{self.troubles()}"

    def is_unchanged(self):
        self._account(self.serving, len(self.serving), self._states(self._judged))

    def holds(self, reason="Rejected"):
        pod = self.new_pod(reason)
        self.held.add(pod)
        self.says(reason)
        self.is_unchanged()
        return pod

    def ships(self, answer="yes", *, new=1, keeping=frozenset(), lost=0):
        """Until so many new pods serve, beside those to keep. `lost` is how many the test itself has ended."""
        old = self.serving

        def arrived():
            states = self._states(self._judged)
            return states if len(states[-1] - old) == new and states[-1] & old == keeping else None

        states = self.until(arrived)
        self._account((old | states[-1]) - self.held, min(len(old) - lost, len(states[-1])), states)
        assert all(keeping <= ready for ready in states), self.troubles()
        pods = sorted(self.serving - old)
        if answer:
            assert [self.asks(pod)["answer"] for pod in pods] == [answer] * new
        return pods[0]

    def crashes(self, pod):
        """A serving pod's container. The pod leaves the Service, and no other does."""
        self.asks(pod, "crash")

        def left():
            states = self._states(self._judged)
            return next((states[: number + 1] for number, ready in enumerate(states) if pod not in ready), None)

        self._account(self.serving, len(self.serving) - 1, self.until(left))

    def seconds_to_serve(self, pod):
        """From its containers being ready to its condition, and to its being a ready endpoint."""
        pods, slices = (self.watches[kind].history(self.namespace) for kind in ("pods", "slices"))
        ready, approved = (
            next(at for at, found in pods if condition(found.get(pod, {}), kind).get("status") == "True")
            for kind in ("ContainersReady", APPROVED)
        )
        return approved - ready, next(at for at, found in slices if pod in ready_endpoints(found, self.name)) - ready
