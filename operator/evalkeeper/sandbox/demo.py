"""Sets the demo's stage, and takes it down again however the demo ends."""

import shlex
import signal
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from evalkeeper.sandbox.argocd_story import gated_release
from evalkeeper.sandbox.binaries import control_plane_binaries
from evalkeeper.sandbox.control_plane import ControlPlane
from evalkeeper.sandbox.kubectl import Kubectl
from evalkeeper.sandbox.narrator import Narrator
from evalkeeper.sandbox.own_cluster import borrow_namespace
from evalkeeper.sandbox.services import FAQ_RELEASES, Bot, Operator, Platform, Service, faq_catalog, install
from evalkeeper.sandbox.story import main_job

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_demo(*, keep: bool, context: str | None, argocd: bool) -> None:
    show = Narrator()
    for ending in _ENDINGS:
        signal.signal(ending, _interrupt)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="evalkeeper-demo-")))
        options = []
        if context:
            show.step(f"Create a namespace in {context}")
            kubectl = borrow_namespace(stack, context, folder, show.say)
            operator_kubeconfig = kubectl.kubeconfig
            options.append(f"--namespace={kubectl.namespace}")
        else:
            show.step("Start etcd and kube-apiserver, and install evalkeeper's CRDs and RBAC")
            cluster = ControlPlane(stack, control_plane_binaries(show.say), folder)
            kubectl, operator_kubeconfig = cluster.kubectl, install(cluster)

        show.step("Start the releases of the FAQ bot, the built-in platform and the operator")
        bots = {release: stack.enter_context(Bot(folder, release)) for release in FAQ_RELEASES}
        platform = stack.enter_context(Platform(folder, faq_catalog(folder, bots)))
        operator = stack.enter_context(
            Operator(folder, operator_kubeconfig, platform.settings, "--log-format=text", *options)
        )
        services: list[Service] = [*bots.values(), platform, operator]
        for service in services:
            service.wait_ready()

        if argocd:
            kubectl = gated_release(show, stack, cluster, platform)
        else:
            main_job(show, kubectl)
        if keep:
            _stay(show, kubectl, platform, services)
        show.step("Stop everything")


def _interrupt(*_: object) -> None:
    """Only once, so that a second Ctrl-C cannot cut the clean-up short."""
    for ending in _ENDINGS:
        signal.signal(ending, lambda *_: None)
    raise KeyboardInterrupt


def _stay(show: Narrator, kubectl: Kubectl, platform: Platform, services: Sequence[Service]) -> None:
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
