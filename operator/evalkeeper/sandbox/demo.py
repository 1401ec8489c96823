"""Starts what the demo needs, locally or on the user's cluster, and stops it however the demo ends."""

import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from evalkeeper.resources.base import GROUP
from evalkeeper.resources.crd import crd_stream
from evalkeeper.sandbox.argocd import ArgoCD, GatedApp, argocd_binaries
from evalkeeper.sandbox.binaries import control_plane_binaries
from evalkeeper.sandbox.control_plane import ControlPlane
from evalkeeper.sandbox.kubectl import Kubectl
from evalkeeper.sandbox.narrator import Narrator
from evalkeeper.sandbox.node import NodeProcess
from evalkeeper.sandbox.processes import SandboxError
from evalkeeper.sandbox.scenarios import BOT, gated_release, runs_and_freezing, under_argo_cd
from evalkeeper.sandbox.services import (
    FAQ_RELEASES,
    Bot,
    Operator,
    PlatformService,
    Service,
    install,
    local_examples,
    route_webhooks,
    wait_for_crds,
)

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_demo(*, keep: bool, context: str | None, argocd: bool) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="evalkeeper-demo-")))
        show = Narrator(folder)
        cluster, options = None, []
        if context:
            show.step(f"Create a namespace in {context}")
            kubectl = _temporary_namespace(stack, context, folder, show.say)
            operator_kubeconfig = kubectl.kubeconfig
            options.append(f"--namespace={kubectl.namespace}")
        else:
            show.step("Start etcd, kube-apiserver and kube-controller-manager, and install evalkeeper's CRDs and RBAC")
            cluster = ControlPlane(stack, control_plane_binaries(show.say), folder)
            kubectl, operator_kubeconfig = cluster.kubectl, install(cluster)
            options.append(route_webhooks(cluster))
            cluster.start_controllers(stack)

        show.step("Start the built-in platform and the operator" + (", and a kubelet's stand-in" if cluster else ""))
        platform = stack.enter_context(PlatformService(folder))
        operator = stack.enter_context(
            Operator(folder, operator_kubeconfig, platform.settings, "--log-format=text", *options)
        )
        node = stack.enter_context(NodeProcess(cluster)) if cluster else None
        bots = {release: stack.enter_context(Bot(folder, release)) for release in (() if argocd else FAQ_RELEASES)}
        services: list[Service] = [platform, operator, *filter(None, [node]), *bots.values()]
        for service in services:
            service.wait_ready()

        if cluster and node and argocd:
            show.step("Start Argo CD with evalkeeper's health checks")
            app = GatedApp(ArgoCD(stack, cluster, argocd_binaries(show.say)), BOT)
            under_argo_cd(show, app, node)
            kubectl = app.kubectl
        else:
            examples = local_examples(folder, bots)
            if node:
                gated_release(show, kubectl, node, examples / "gate")
            else:
                show.say("EvalGate is left out: your cluster has no image of the bot, and this platform cannot reach")
                show.say("its pods. Run the demo without --context to see it.")
            runs_and_freezing(show, kubectl, examples)
        if keep:
            _wait_for_interrupt(show, kubectl, platform, services)
        show.step("Stop everything")


def _interrupt(*_: object) -> None:
    """Raises KeyboardInterrupt and ignores later signals, so that a second Ctrl-C cannot cut the clean-up short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def _wait_for_interrupt(
    show: Narrator, kubectl: Kubectl, platform: PlatformService, services: Sequence[Service]
) -> None:
    folder = kubectl.kubeconfig.parent
    token = folder / "platform.token"
    token.write_text(platform.token)
    path = shlex.quote(f"{Path(sys.executable).parent}:{kubectl.binary.parent}")
    show.step(f"It stays up until Ctrl-C, with its logs in {folder}. In another terminal:")
    show.say(f"export KUBECONFIG={shlex.quote(str(kubectl.kubeconfig))}")
    show.say(f"export AIP_API_URL={platform.url} AIP_TOKEN_FILE={shlex.quote(str(token))}")
    show.say(f'export PATH={path}:"$PATH"')
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(1)
            for service in services:
                service.check_alive()


def _temporary_namespace(stack: ExitStack, context: str, folder: Path, say: Callable[[str], None]) -> Kubectl:
    """Creates a namespace that is deleted with `stack`. Returns a kubectl that knows only it and this context."""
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
    stack.callback(_delete_namespace, kubectl)
    kubectl("config", "set-context", "--current", f"--namespace={kubectl.namespace}")
    return kubectl


def _delete_namespace(kubectl: Kubectl) -> None:
    """Removes all finalizers and deletes the namespace. The platform is gone, so nothing is left to clean up."""
    for name in kubectl.attempt("get", "evals", "-o", "name").stdout.split():
        kubectl.attempt("patch", name, "--type=merge", "-p", '{"metadata": {"finalizers": null}}')
    kubectl("delete", "namespace", kubectl.namespace, "--wait=false")
