"""The demo on a cluster of the user's own, which it must leave as it found it."""

import secrets
import shutil
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from evalkeeper.resources.base import GROUP
from evalkeeper.resources.crd import crd_stream
from evalkeeper.sandbox.errors import SandboxError
from evalkeeper.sandbox.kubectl import Kubectl
from evalkeeper.sandbox.services import wait_for_crds


def borrow_namespace(stack: ExitStack, context: str, folder: Path, say: Callable[[str], None]) -> Kubectl:
    """A new namespace, deleted with `stack`, and a kubeconfig that names only it and this context."""
    binary = shutil.which("kubectl")
    if binary is None:
        raise SandboxError("--context needs kubectl on PATH")
    view = [binary, "config", "view", "--minify", "--flatten", "--context", context]
    exported = subprocess.run(view, capture_output=True, text=True, check=False)
    if exported.returncode:
        raise SandboxError(f"kubectl cannot use the context {context!r}: {exported.stderr.strip()}")
    kubeconfig = folder / "demo.kubeconfig"
    kubeconfig.touch(mode=0o600)
    kubeconfig.write_text(exported.stdout)
    kubectl = Kubectl(Path(binary), kubeconfig, f"evalkeeper-demo-{secrets.token_hex(3)}")

    operators = "app.kubernetes.io/name=evalkeeper,app.kubernetes.io/component=operator"
    if kubectl("get", "deployments", "--all-namespaces", "-l", operators, "-o", "name"):
        raise SandboxError(
            f"evalkeeper is installed in {context!r}, and would send the demo's runs to its own platform: "
            "use another cluster, or run the demo without --context"
        )
    if not kubectl("get", "crd", f"evalruns.{GROUP}", "--ignore-not-found", "-o", "name"):
        kubectl("create", "-f", "-", stdin=crd_stream())
        # Deleting a CRD deletes its objects everywhere, so that is left to the user.
        stack.callback(say, "The CRDs stay. To remove them: evalkeeper crds | kubectl delete -f -")
    wait_for_crds(kubectl)
    kubectl("create", "namespace", kubectl.namespace)
    stack.callback(_give_back, kubectl)
    kubectl("config", "set-context", "--current", f"--namespace={kubectl.namespace}")
    return kubectl


def _give_back(kubectl: Kubectl) -> None:
    """The operator and its platform are gone by now, so finalizers have nothing left to clean up."""
    for name in kubectl.attempt("get", "evals", "-o", "name").stdout.split():
        kubectl.attempt("patch", name, "--type=merge", "-p", '{"metadata": {"finalizers": null}}')
    kubectl("delete", "namespace", kubectl.namespace, "--wait=false")
