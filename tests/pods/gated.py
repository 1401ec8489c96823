"""A team's gated Deployment in a namespace of its own, judged by what the pods that its Service selects answer."""

import time
from pathlib import Path

import yaml

from evalkeeper import __version__
from pods.router import Router
from support.waiting import eventually

GATE, CANDIDATE, APPROVED, UNTRACKED = (
    f"evalkeeper.dev/{name}" for name in ("gate", "candidate", "approved", "untracked")
)
ROWS = 4
#: With this in their spec, pods wait for the operator.
WAITING = {"readinessGates": [{"conditionType": APPROVED}]}
COMMAND = ["python", "-S", "-c", Path(__file__).with_name("bot.py").read_text()]
#: The long timeout keeps a busy machine from taking a pod out.
PROBE = {"httpGet": {"path": "/", "port": 8000}, "periodSeconds": 1, "timeoutSeconds": 30}


def resource(kind, name="bot", version="evalkeeper.dev/v1alpha1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def config_map(text, name="prompt", **labels):
    return resource("ConfigMap", version="v1", data={"text": text}, metadata={"name": name, "labels": labels})


def condition(obj, kind):
    return next((each for each in obj.get("status", {}).get("conditions", ()) if each["type"] == kind), {})


def endpoints(slices, service, ready_only=True):
    own = (each for each in slices.values() if each["metadata"]["labels"]["kubernetes.io/service-name"] == service)
    listed = (endpoint for each in own for endpoint in each.get("endpoints") or ())
    return {each["targetRef"]["name"] for each in listed if each["conditions"]["ready"] or not ready_only}


class App:
    """An answer passes if it has the word "yes". Whatever follows that word tells good releases apart.

    Each call of `serves`, `crashes` and `is_unchanged` accounts for all that has happened since the call before. No
    selected pod may have given an answer that the test had not yet expected, and no serving pod may have been lost.
    """

    def __init__(self, user, cluster, namespace):
        self.user, self.cluster, self.namespace = user, cluster, namespace
        self.image = f"{user.env['IMAGE']}:{__version__}"
        #: The Service, the Deployment and the gate all have this name.
        self.name = "bot"
        self.api_path = "v1"
        #: These are the Service's ready pods, and the answer that they give.
        self.serving, self.answer = set(), None
        #: These pods may answer as they like, but may never be ready.
        self.held_by_readiness = set()
        self._expected, self._judged = set(), 0
        user.creates_namespace(namespace)
        self.router = Router(
            cluster.api, self.selected, lambda pod: self._url(pod, f"{self.api_path}/chat/completions")
        )

    def close(self):
        self.router.close()

    # The manifests

    def container(self, name, **fields):
        return {"name": name, "image": self.image} | fields

    def deployment(self, answer, env=None, bot=None, mounts=(), beside=(), labels=None, annotations=None, **pod):
        """`answer` is a Python expression. Each ConfigMap in `mounts` is mounted at /NAME."""
        container = self.container(
            "bot",
            command=COMMAND,
            env=[{"name": name, "value": str(value)} for name, value in ({"ANSWER": answer} | (env or {})).items()],
            ports=[{"containerPort": 8000}],
            readinessProbe=PROBE,
            volumeMounts=[{"name": name, "mountPath": f"/{name}"} for name in mounts],
        )
        template = {
            "metadata": {"labels": {"app": "bot", GATE: "bot"} | (labels or {}), "annotations": annotations or {}},
            "spec": {
                "automountServiceAccountToken": False,
                "terminationGracePeriodSeconds": 1,
                "containers": [container | (bot or {}), *beside],
                "volumes": [{"name": name, "configMap": {"name": name}} for name in mounts],
            }
            | pod,
        }
        spec = {"selector": {"matchLabels": {"app": "bot"}}, "template": template}
        return resource("Deployment", version="apps/v1", spec=spec)

    def saying(self, answer, **options):
        return self.deployment(repr(answer), **options)

    def prompted(self, answer, **options):
        """Returns a ConfigMap of fixed name, and a Deployment that rereads it and has its checksum."""
        bot = self.deployment("read('/prompt/text')", mounts=["prompt"], annotations={"checksum": answer}, **options)
        return config_map(answer), bot

    def evals(self, calling="bot", **gate):
        """Returns a gate and all that it needs. One wrong row of the four is allowed."""
        rows = [{"prompt": f"Question {number}?"} for number in range(ROWS)]
        url = f"http://{calling}.{self.namespace}.svc:8000/{self.api_path}"
        content = {"version": "1", "project": "shop", "dataset": "bot", "connection_id": "bot"} | {
            "metrics": ["text.contains"],
            "metric_configs": {"text.contains": {"all": ["yes"]}},
            "thresholds": {"text.contains": 0.7},
        }
        return [
            resource("EvalDataset", spec={"project": "shop", "rows": rows}),
            resource("EvalConnection", spec={"url": url, "model": "bot", "timeoutSeconds": 300}),
            resource("EvalConfig", spec={"content": content}),
            resource("EvalGate", spec={"targetRef": {"name": "bot"}, "configRefs": [{"name": "bot"}]} | gate),
        ]

    # What the team does

    def kubectl(self, command, stdin=""):
        return self.user.types(f"kubectl {command} -n {self.namespace}", stdin)

    def is_refused(self, command):
        """Returns kubectl's error."""
        done = self.user.attempt(f"kubectl {command} -n {self.namespace}")
        assert done.returncode, done.stdout
        return done.stderr

    def applies(self, *objects):
        self.kubectl("apply --server-side --force-conflicts --validate=false -f -", yaml.safe_dump_all(objects))

    def starts_with(self, *objects, answer="yes 1", pods=1, **gate):
        service = resource("Service", version="v1", spec={"selector": {"app": "bot"}, "ports": [{"port": 8000}]})
        self.applies(service, *self.evals(**gate), *objects)
        self.serves(answer, pods)

    def scales(self, pods):
        self.kubectl(f"scale deployment/{self.name} --replicas={pods}")
        self.serves(self.answer, pods, keeping=self.serving if pods > len(self.serving) else ())

    def loses_a_pod(self, answer=None):
        """Deletes a serving pod, and waits until its replacement serves."""
        lost, *others = sorted(self.serving)
        self.kubectl(f"delete pod {lost} --wait=false")
        self.serves(answer or self.answer, len(self.serving), at_least=len(others), keeping=others, without={lost})

    def crashes(self, pod, path="crash"):
        """Ends a serving pod's container, and waits until the pod serves again."""
        self.tells(pod, path)
        self.until(lambda: self.restarts(pod) and condition(self.pods[pod], "Ready")["status"] == "True")
        before = self.serving
        self.serves(self.answer, len(before), at_least=len(before) - 1, keeping=before - {pod})
        assert self.serving == before, self.troubles()

    def tells(self, pod, command):
        self.until(lambda: self.cluster.api.get(self._url(pod, command)).is_success)

    def _url(self, pod, path):
        return f"/api/v1/namespaces/{self.namespace}/pods/{pod}:8000/proxy/{path}"

    # What it sees

    def now(self, kind):
        return self.cluster.watches[kind].now(self.namespace)

    def ever(self, kind):
        """Returns all that there have been, the oldest first, each as it was last seen."""
        history = self.cluster.watches[kind].history(self.namespace)
        return {name: each for state in history for name, each in state.items()}

    @property
    def pods(self):
        return self.now("pods")

    @property
    def gate(self):
        return self.now("evalgates").get(self.name, {})

    @property
    def phases(self):
        return [run.get("status", {}).get("phase") for run in self.ever("evalruns").values()]

    @property
    def candidates(self):
        return [name for name, pod in self.ever("pods").items() if CANDIDATE in pod["metadata"].get("labels", ())]

    def selected(self):
        if not (service := self.now("services").get(self.name)):
            return {}
        selector = service["spec"]["selector"].items()
        return {name: pod for name, pod in self.pods.items() if selector <= pod["metadata"].get("labels", {}).items()}

    def restarts(self, pod):
        return sum(each["restartCount"] for each in self.ever("pods")[pod]["status"].get("containerStatuses", ()))

    def ready_sets(self, start=0):
        history = self.cluster.watches["endpointslices"].history(self.namespace)
        return [endpoints(state, self.name) for state in history[start:]]

    def until(self, check):
        return eventually(check, timeout=240, explain=self.troubles, pause=0.1)

    def troubles(self):
        answers = sorted({(reply.pod, reply.answer) for reply in self.router.replies})
        shown = self.user.attempt(f"""
            kubectl -n {self.namespace} get deployments,replicasets,pods,evalgates,evalruns -o wide || true
            kubectl -n {self.namespace} get events | grep -v -e ' Normal .* pod/' | tail -25
        """)
        return f"ready endpoints: {[sorted(each) for each in self.ready_sets()]}\nanswers: {answers}\n{shown.stdout}"

    def says(self, *reasons, naming=""):
        """Waits until the gate gives one of these reasons for the Deployment as it is now."""
        generation = self.user.get(f"deployment {self.name}", self.namespace)["metadata"]["generation"]

        def said():
            gate = self.gate
            ready, is_current = (
                condition(gate, "Ready"),
                gate.get("status", {}).get("targetGeneration", 0) >= generation,
            )
            return is_current and ready.get("reason") in reasons and naming in ready["message"]

        self.until(said)

    def in_mid_run(self, after=None):
        """Returns the newest candidate, once it keeps a call waiting."""

        def waiting():
            if (pod := next(reversed(self.candidates), after)) == after:
                return None
            reply = self.cluster.api.get(self._url(pod, ""))
            return reply.is_success and reply.json()["waiting"] and pod

        return self.until(waiting)

    # The judgement

    def expects(self, answer):
        self._expected.add(answer)

    def serves(self, answer, pods=1, *, at_least=None, keeping=(), without=frozenset()):
        """Waits until the Service selects just so many pods, and each is ready and gives this answer.

        Until then it must have had `at_least` so many ready pods, by default the lesser of before and after. The pods
        in `keeping` must have been ready throughout, and those in `without` must be gone.
        """
        began = time.monotonic()
        self.expects(answer)

        def arrived():
            self._check_answers()
            states, latest = self.ready_sets(self._judged), self.router.latest(began)
            ready = states[-1]
            is_settled = len(ready) == pods and ready == self.selected().keys() - self.held_by_readiness
            return is_settled and not ready & without and all(latest.get(pod) == answer for pod in ready) and states

        states = self.until(arrived)
        floor = min(len(self.serving), pods) if at_least is None else at_least
        for ready in states:
            assert len(ready) >= floor, f"too few pods were serving\n{self.troubles()}"
            assert ready >= set(keeping), f"a serving pod was taken out\n{self.troubles()}"
            assert not ready & self.held_by_readiness, f"a held pod was let in\n{self.troubles()}"
        self._judged += len(states) - 1
        self.serving, self.answer = states[-1], answer

    def _check_answers(self):
        wrong = {reply.pod for reply in list(self.router.replies) if reply.answer not in self._expected}
        assert wrong <= self.held_by_readiness, f"{wrong} gave an answer that was not approved\n{self.troubles()}"

    def is_unchanged(self):
        self.serves(self.answer, len(self.serving), keeping=self.serving)

    def holds(self, *reasons, naming=""):
        self.says(*reasons or ["Rejected"], naming=naming)
        self.is_unchanged()

    def ships(self, answer, reason="Approved", **options):
        """Waits until new pods have taken the place of all that serve, and the gate is green."""
        self.serves(answer, len(self.serving), without=self.serving, **options)
        self.says(reason)

    def never_selected_a_candidate(self):
        history = self.cluster.watches["endpointslices"].history(self.namespace)
        listed = {pod for state in history for pod in endpoints(state, self.name, ready_only=False)}
        assert not listed & set(self.candidates), self.troubles()
