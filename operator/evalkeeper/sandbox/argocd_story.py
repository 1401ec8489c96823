"""What `demo --argocd` shows: one commit ships, and a regressed one is stopped."""

import os
import subprocess
from contextlib import ExitStack

import yaml

from evalkeeper.sandbox.argocd import ArgoCD, argocd_binaries
from evalkeeper.sandbox.control_plane import ControlPlane
from evalkeeper.sandbox.errors import SandboxError
from evalkeeper.sandbox.gitops import EXAMPLE, GatedApp, message_of
from evalkeeper.sandbox.kubectl import Kubectl
from evalkeeper.sandbox.narrator import Narrator
from evalkeeper.sandbox.services import EVALKEEPER, Platform, Rollouts

APP = "faq-bot"
MODELS = r"custom-columns=NAME:.metadata.name,MODEL:.spec.template.metadata.annotations.evalkeeper\.dev/model"


def gated_release(show: Narrator, stack: ExitStack, cluster: ControlPlane, platform: Platform) -> Kubectl:
    show.step("Start Argo CD with evalkeeper's health checks, and a process that plays the bot's pods")
    rollouts = stack.enter_context(Rollouts(cluster.folder, cluster.kubectl.kubeconfig))
    app = GatedApp(ArgoCD(stack, cluster, argocd_binaries(show.say)), APP)
    cluster.kubectl("apply", "-f", EXAMPLE / "release-policy.yaml")
    catalog = cluster.folder / "candidate.yaml"
    connection = {"id": "candidate", "url": rollouts.endpoint(APP, "faq-bot-candidate"), "model": "faq-bot"}
    catalog.write_text(yaml.safe_dump({"connections": [connection]}))
    env = {key: value for key, value in os.environ.items() if not key.startswith("AIP_")} | platform.settings
    subprocess.run([*EVALKEEPER, "platform", "load", catalog], env=env, check=True, capture_output=True)

    show.step("The first commit: faq-bot-1.0 passes its gate, and is released")
    _tell(show, app, app.create(), "Succeeded")

    show.step("The second commit: faq-bot-2.0 has regressed, so the sync fails and the release stays")
    app.edit("candidate.yaml", "faq-bot-1.0", "faq-bot-2.0")
    show.say(app.git("diff", "--unified=0").split("@@")[-1].partition("\n")[2])
    _tell(show, app, app.push("Try faq-bot-2.0"), "Failed")
    show.say(f"The git repository is {app.repository}")
    return app.kubectl


def _tell(show: Narrator, app: GatedApp, revision: str, expected: str) -> None:
    state = app.sync_of(revision)
    style = "green" if state["phase"] == "Succeeded" else "red"
    show.say(f"Argo CD: the sync of {revision[:7]} {state['phase'].lower()}: {message_of(state, 'EvalRun')}", style)
    show.run(app.kubectl, "-n", APP, "get", "evalruns")
    show.run(app.kubectl, "-n", APP, "get", "deployments", "-o", MODELS)
    if (state["phase"], app.released) != (expected, "faq-bot-1.0"):
        raise SandboxError(f"the sync should have {expected.lower()}, with faq-bot-1.0 released: {state['message']}")
