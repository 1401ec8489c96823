"""What the demo shows. Every figure comes from the cluster, and a wrong outcome fails the demo."""

from evalkeeper.sandbox.assets import FAQ_EXAMPLE
from evalkeeper.sandbox.errors import SandboxError
from evalkeeper.sandbox.kubectl import Kubectl
from evalkeeper.sandbox.narrator import Narrator

PATIENCE = "--timeout=120s"
PINNED = "metricconfig/match-relaxed"


def main_job(show: Narrator, kubectl: Kubectl) -> None:
    show.step("Publish the configs")
    show.run(kubectl, "apply", "-f", FAQ_EXAMPLE / "metricconfig.yaml", "-f", FAQ_EXAMPLE / "evalconfigs.yaml")
    kubectl("wait", "--for=condition=Ready", "metricconfigs,evalconfigs", "--all", PATIENCE)
    show.run(kubectl, "get", "evals")

    show.step("Evaluate the good bot and the regressed bot")
    show.run(kubectl, "apply", "-f", FAQ_EXAMPLE / "evalruns.yaml")
    show.run(kubectl, "wait", "--for=condition=Finished", "evalruns", "--all", PATIENCE)
    show.run(kubectl, "get", "evalruns")
    expect(show, kubectl, "good-bot", "Passed")
    expect(show, kubectl, "regressed-bot", "Failed")

    show.step("A run has used the MetricConfig, so the API server refuses to change it")
    kubectl("wait", "--for=jsonpath={.status.frozen}=true", "metricconfigs,evalconfigs", "--all", PATIENCE)
    edit = '"params": {"ignore_case": false}'
    refusal = show.run(kubectl, "patch", PINNED, "--type=merge", "-p", f'{{"spec": {{{edit}}}}}', refused=True)
    if "is frozen" not in refusal:
        raise SandboxError("the edit was refused, but not for being frozen")

    show.step("The same change under a new version is accepted, and the old version stays")
    show.run(kubectl, "patch", PINNED, "--type=merge", "-p", f'{{"spec": {{"configVersion": "1.1.0", {edit}}}}}')
    kubectl("wait", "--for=condition=Ready", PINNED, PATIENCE)
    show.run(kubectl, "get", "evals")


def expect(show: Narrator, kubectl: Kubectl, run: str, phase: str) -> None:
    status = kubectl.get("evalrun", run)["status"]
    message = next(each["message"] for each in status["conditions"] if each["type"] == "Ready")
    show.say(f"{run}: {status['phase']}: {message}", "green" if status["phase"] == "Passed" else "red")
    if status["phase"] != phase:
        raise SandboxError(f"{run} should have ended {phase}")
