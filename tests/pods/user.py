"""Types the docs' commands as they stand."""

import base64
import json
import re
import ssl
import subprocess

import httpx
import yaml

from evalkeeper.sandbox.services import SYSTEM_NAMESPACE
from support.docs import documented
from support.waiting import eventually

DEMO = "faq-demo"
CLUSTER_WIDE = (
    "mutatingwebhookconfigurations,validatingadmissionpolicybindings,validatingadmissionpolicies,"
    "crds,clusterroles,clusterrolebindings -l app.kubernetes.io/name=evalkeeper"
)
#: A refusal counts, unless its cause is a team's quota or a namespace that is being deleted.
ERROR = re.compile(r"^.*(?:Traceback|ERROR|forbidden(?!: exceeded quota|: unable to create new content)).*", re.M)


class User:
    NAMESPACES = (SYSTEM_NAMESPACE, DEMO)

    def __init__(self, clone, environment):
        self.clone, self.env = clone, environment
        self.teams = []

    def attempt(self, script, stdin=""):
        argv = ["bash", "-euo", "pipefail", "-c", script]
        return subprocess.run(argv, cwd=self.clone, env=self.env, input=stdin, capture_output=True, text=True)

    def types(self, script, stdin=""):
        done = self.attempt(script, stdin)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}\n{self.troubles()}"
        return done.stdout

    def follows(self, heading, block=0, page="install.md"):
        return self.types(documented(page, heading)[block])

    def get(self, what, namespace=SYSTEM_NAMESPACE):
        return json.loads(self.types(f"kubectl -n {namespace} get {what} -o json"))

    def applies(self, *objects, namespace=DEMO):
        self.types(f"kubectl -n {namespace} apply -f -", yaml.safe_dump_all(objects))

    def troubles(self):
        logs = f"kubectl -n {SYSTEM_NAMESPACE} logs -l app.kubernetes.io/name=evalkeeper --prefix --tail=15"
        return self.attempt(f"kubectl get pods,evals -A -o wide || true; evalkeeper doctor || true; {logs}").stdout

    def eventually(self, check):
        return eventually(check, timeout=180, explain=self.troubles, pause=0.5)

    def creates_namespace(self, name):
        self.types(f"kubectl create namespace {name}")
        self.teams.append(name)

    def adds_a_viewer(self):
        """An account with the role `view` in the demo's namespace: its kubeconfig, and its client of the API server."""
        token = self.types(f"""
            kubectl -n {DEMO} create serviceaccount viewer >&2
            kubectl -n {DEMO} create rolebinding viewer --clusterrole=view --serviceaccount={DEMO}:viewer >&2
            kubectl -n {DEMO} create token viewer --duration=10m
        """).strip()
        config = json.loads(self.types("kubectl config view --raw -o json"))
        config["users"][0]["user"], config["contexts"][0]["context"]["namespace"] = {"token": token}, DEMO
        (kubeconfig := self.clone / "viewer").write_text(json.dumps(config))
        cluster = config["clusters"][0]["cluster"]
        trust = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        headers = {"Authorization": f"Bearer {token}"}
        return kubeconfig, httpx.Client(base_url=cluster["server"], verify=trust, headers=headers, trust_env=False)

    def makes_the_token(self):
        self.follows("Before either path", block=1)

    def kustomizes(self, kustomization):
        """Another kustomization in the place of the one in the docs, applied by the same commands."""
        images = [{"name": "localhost/evalkeeper", "newName": self.env["IMAGE"]}]
        (self.clone / "my-install").mkdir(exist_ok=True)
        (self.clone / "my-install" / "kustomization.yaml").write_text(
            yaml.safe_dump(kustomization | {"images": images})
        )
        self.types(documented("install.md", "With kustomize")[0].rpartition("\nEND\n")[2])

    def gets_a_first_verdict(self):
        table = self.follows("A first verdict")
        phases = {cells[0]: cells[2] for cells in map(str.split, table.splitlines()[-2:])}
        assert phases == {"good-bot": "Passed", "regressed-bot": "Failed"}, table + self.troubles()

    def pods(self, component, namespace=SYSTEM_NAMESPACE):
        found = self.get(f"pods -l app.kubernetes.io/component={component}", namespace)["items"]
        return {pod["metadata"]["name"]: pod for pod in found if "deletionTimestamp" not in pod["metadata"]}

    def sees_healthy_pods(self, namespace=SYSTEM_NAMESPACE):
        for name, pod in (self.pods("operator", namespace) | self.pods("platform", namespace)).items():
            log = self.types(f"kubectl -n {namespace} logs {name}")
            (status,) = pod["status"]["containerStatuses"]
            assert status["restartCount"] == 0, f"{status['lastState']}\n{self.troubles()}"
            errors = ERROR.findall(log)
            assert not errors, "\n".join([*errors, log[-3000:]])

    def doctor(self, name):
        checks = json.loads(self.attempt("evalkeeper doctor -o json").stdout)
        return [f"{check['result']}: {check['detail']}" for check in checks if check["name"] == name]

    def remove_everything(self):
        """Whatever a test got as far as creating."""
        # Deleted first, or the operator would put their finalizers back.
        self.attempt("""
            kubectl delete evals --all -A --wait=false
            kubectl get evals -A -o json | kubectl patch -f - --type=merge -p '{"metadata": {"finalizers": null}}'
        """)
        namespaces = " ".join([*self.NAMESPACES, *self.teams])
        # A namespace that still has pods would wait for half of their grace period, however soon they end.
        self.types(f"""
            for namespace in {namespaces}; do
                kubectl -n $namespace delete deployments,replicasets,jobs,pods --all --grace-period=1 --timeout=3m &
            done
            wait
            kubectl delete namespace {namespaces} --ignore-not-found --timeout=3m
        """)
        self.types(f"kubectl delete {CLUSTER_WIDE}")
