"""Runs the platform, the FAQ bot and the operator as local processes."""

import secrets
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from evalkeeper.kube import webhook_configuration
from evalkeeper.kube.client import Json
from evalkeeper.resources.base import GROUP
from evalkeeper.resources.kinds import KINDS
from evalkeeper.sandbox.assets import FAQ_EXAMPLE, MANIFESTS
from evalkeeper.sandbox.control_plane import ControlPlane, answers
from evalkeeper.sandbox.kubectl import Kubectl
from evalkeeper.sandbox.processes import Process, free_port

# Without -P, a folder in the user's working directory could shadow a module.
PYTHON = (sys.executable, "-P", "-m")
EVALKEEPER = (*PYTHON, "evalkeeper")
#: The examples give each release's connection this name.
FAQ_BOTS = {"1.0": "bot-v1", "2.0": "bot-v2", "1.2": "bot-v1.2"}
FAQ_RELEASES = tuple(FAQ_BOTS)
SYSTEM_NAMESPACE = "evalkeeper-system"


class Service(Process):
    """Runs a process that serves HTTP on a loopback port. `{port}` in its arguments is replaced with that port."""

    health = "/healthz"

    def __init__(
        self, name: str, argv: Sequence[str | Path], folder: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        argv = [str(arg).replace("{port}", str(self.port)) for arg in argv]
        super().__init__(name, argv, folder, {"no_proxy": "127.0.0.1", **(env or {})})

    def wait_ready(self) -> None:
        self.wait_until(lambda: answers(self.url + self.health))


class Bot(Service):
    def __init__(self, folder: Path, release: str) -> None:
        argv = [*PYTHON, "evalkeeper.sandbox.bot", "--port={port}", f"--release={release}"]
        super().__init__(f"bot-{release}", argv, folder)


class PlatformService(Service):
    def __init__(self, folder: Path, catalog: Path | None = None) -> None:
        self.token = secrets.token_hex(16)
        argv = [*EVALKEEPER, "platform", "serve", "--port={port}", f"--data-dir={folder / 'platform'}"]
        argv += [f"--catalog={catalog}"] if catalog else []
        super().__init__("platform", argv, folder, {"AIP_TOKEN": self.token})

    @property
    def settings(self) -> dict[str, str]:
        return {"AIP_API_URL": self.url, "AIP_TOKEN": self.token}


class Operator(Service):
    health = "/readyz"

    def __init__(
        self, folder: Path, kubeconfig: Path, env: Mapping[str, str], *options: str, name: str = "operator"
    ) -> None:
        argv = [*EVALKEEPER, "operator", "--metrics-port={port}", "--webhook-port=0", *options]
        super().__init__(name, argv, folder, {"KUBECONFIG": str(kubeconfig), **env})


def local_examples(folder: Path, bots: Mapping[str, Bot]) -> Path:
    """Copies manifests/examples, and points its EvalConnections at these processes instead of the bots' Services."""
    for name in ("examples", "kustomize"):
        shutil.copytree(MANIFESTS / name, folder / "manifests" / name)
    examples = folder / "manifests" / "examples"
    for file in examples.glob("*/evalconnection*.yaml"):
        text = file.read_text()
        for release, bot in bots.items():
            text = text.replace(f"http://{FAQ_BOTS[release].replace('.', '-')}.faq-demo.svc:8000", bot.url)
        file.write_text(text)
    return examples


def faq_catalog(folder: Path, bots: Mapping[str, Bot]) -> Path:
    """Writes the FAQ example's dataset and connections as a catalog, which every namespace shares."""
    golden = {"name": "golden", "project": "support-bot", "file": str(FAQ_EXAMPLE / "golden.csv")}
    catalog = {
        "projects": [{"name": "support-bot", "schema": "gdi_text_v1", "metrics": ["llm.rouge"]}],
        "datasets": [golden | {"columns": {"prompt": "question"}}],
        "connections": [{"id": FAQ_BOTS[it], "url": f"{bot.url}/v1", "model": "faq-bot"} for it, bot in bots.items()],
    }
    (path := folder / "catalog.yaml").write_text(yaml.safe_dump(catalog))
    return path


def install(cluster: ControlPlane) -> Path:
    """Applies the shipped manifests, and returns a kubeconfig with the operator's rights and no more.

    The webhook configuration is deleted again, since its Service has no pod. See `route_webhooks`.
    """
    cluster.kubectl.within(SYSTEM_NAMESPACE)("apply", "-k", MANIFESTS / "base")
    with cluster.client() as api:
        api.delete(f"{webhook_configuration.PATH}/{webhook_configuration.DEFAULT_NAME}").raise_for_status()
    wait_for_crds(cluster.kubectl)
    return cluster.service_account_kubeconfig(SYSTEM_NAMESPACE, "evalkeeper")


def route_webhooks(cluster: ControlPlane, configuration: Json | None = None) -> str:
    """Applies a webhook configuration, pointed at a loopback port, and returns the operator's option for that port.

    The default is the shipped configuration. Replicas with the same option share the port, as they would a Service.
    """
    port = free_port()
    configuration = configuration or yaml.safe_load((MANIFESTS / "operator" / "webhooks.yaml").read_text())
    for webhook in configuration["webhooks"]:
        webhook["clientConfig"] = {"url": f"https://127.0.0.1:{port}{webhook['clientConfig']['service']['path']}"}
    cluster.kubectl("apply", "-f", "-", stdin=yaml.safe_dump(configuration))
    return f"--webhook-port={port}"


def wait_for_crds(kubectl: Kubectl) -> None:
    kubectl("wait", "--for=condition=Established", "--timeout=60s", *(f"crd/{kind.plural}.{GROUP}" for kind in KINDS))
    # Renews kubectl's cached discovery, without which it does not know the category `evals`.
    kubectl("api-resources", f"--api-group={GROUP}")
