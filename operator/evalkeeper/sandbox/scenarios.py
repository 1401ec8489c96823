"""What the demo shows. Every figure comes from the cluster, and an unexpected outcome fails the demo."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import httpx

from evalkeeper.domain.rollout.templates import APPROVED
from evalkeeper.outbound import trust_for
from evalkeeper.sandbox.argocd import GatedApp
from evalkeeper.sandbox.kubectl import Kubectl
from evalkeeper.sandbox.narrator import Narrator
from evalkeeper.sandbox.node import Node
from evalkeeper.sandbox.processes import SandboxError

T = TypeVar("T")

TIMEOUT = "--timeout=120s"
#: The example's Deployment, Service and EvalGate.
BOT = "faq-bot"
GATE = f"evalgate/{BOT}"
QUESTION = "When will I get my refund?"
WORSE, FIXED = (f"Answer the customer from the shop's FAQ, in at most {words} words.\n" for words in (4, 20))
NEW_ROW = "q41,Is my kettle covered by a warranty?,Every product has a two-year warranty.\n"


def ask(url: str, question: str = QUESTION) -> str:
    """As a user does, on a new connection."""
    body = {"messages": [{"role": "user", "content": question}]}
    try:
        reply = httpx.post(f"{url}/v1/chat/completions", json=body, trust_env=False, verify=trust_for(url), timeout=30)
        return str(reply.raise_for_status().json()["choices"][0]["message"]["content"])
    except httpx.HTTPError as error:
        raise SandboxError(f"the bot at {url} does not answer: {error}") from None


def _expect(holds: object, what: str) -> None:
    if not holds:
        raise SandboxError(f"unexpected outcome: {what}")


def _until(check: Callable[[], T | None], what: str) -> T:
    deadline = time.monotonic() + 120
    while not (found := check()):
        _expect(time.monotonic() < deadline, f"still waiting for {what}")
        time.sleep(0.5)
    return found


class _Users:
    """They call the bot's Service, and must always get the answer that the first release gave."""

    def __init__(self, show: Narrator, url: str) -> None:
        self._show, self.url, self._answer = show, url, ask(url)
        show.say(f'A user asks the Service "{QUESTION}": {self._answer}', "green")

    def ask_again(self, times: int = 20) -> None:
        answers = {ask(self.url) for _ in range(times)}
        _expect(answers == {self._answer}, f"users got the answers {sorted(answers)}")
        self._show.say(f"{times} users ask the Service, and each gets: {self._answer}", "green")


def _pods(kubectl: Kubectl, *, approved: bool) -> list[Any]:
    pods = (pod for pod in kubectl.get("pods")["items"] if "deletionTimestamp" not in pod["metadata"])
    return [pod for pod in pods if (_condition(pod, APPROVED).get("status") == "True") is approved]


def _condition(obj: Any, kind: str) -> dict[str, str]:
    return next((each for each in obj["status"].get("conditions", ()) if each["type"] == kind), {})


def _show_held_pod(show: Narrator, kubectl: Kubectl, users: _Users) -> str:
    """Gives its name."""
    pods = _pods(kubectl, approved=False)
    _expect(len(pods) == 1, f"{len(pods)} pods are held")
    answer = ask(f"http://{pods[0]['status']['podIP']}:8000")
    show.say(f"The held pod, asked on its own address: {answer}", "red")
    users.ask_again()
    return str(pods[0]["metadata"]["name"])


def _edit_prompt(show: Narrator, app: Path, prompt: str) -> None:
    show.say(f"- {(app / 'prompt.txt').read_text()}+ {prompt}")
    (app / "prompt.txt").write_text(prompt)


def _rolled_out(kubectl: Kubectl) -> str:
    """Gives the revision that serves."""
    kubectl("rollout", "status", f"deployment/{BOT}", TIMEOUT)
    kubectl("wait", "--for=jsonpath={.status.pods}=1 serving", "--for=condition=Ready", GATE, TIMEOUT)
    return str(kubectl.get(GATE)["status"]["serving"])


def gated_release(show: Narrator, kubectl: Kubectl, node: Node, app: Path) -> None:
    """A good release serves, a change to only its prompt is held, and the fix ships."""
    show.step("One apply, with no token: the bot's pod is scored, passes, and only then takes traffic")
    show.run(kubectl, "apply", "-k", app)
    first = _rolled_out(kubectl)
    show.run(kubectl, "get", "evalgates")
    users = _Users(show, node.expose(kubectl.namespace, BOT))

    show.step("A change to only the prompt makes the answers worse: its pod is held, and the old one keeps answering")
    _edit_prompt(show, app, WORSE)
    show.run(kubectl, "apply", "-k", app, grep="created|configured")
    kubectl("wait", "--for=condition=Stalled", GATE, TIMEOUT)
    show.run(kubectl, "get", "evalgates")
    gate = kubectl.get(GATE)
    _expect((_condition(gate, "Ready")["reason"], gate["status"]["serving"]) == ("Rejected", first), "no rejection")
    held = _show_held_pod(show, kubectl, users)
    _until(lambda: kubectl.get("events", f"--field-selector=involvedObject.name={held}")["items"], "its Event")
    show.run(kubectl, "describe", "pod", held, grep="Ready  |approved|Rejected")

    show.step("The fix passes, and ships")
    _edit_prompt(show, app, FIXED)
    show.run(kubectl, "apply", "-k", app, grep="created|configured")
    _expect(_rolled_out(kubectl) not in (first, gate["status"]["revision"]), "the fix does not serve")
    show.run(kubectl, "get", "evalgates")
    users.ask_again()
    show.run(kubectl, "get", "evalruns", "--sort-by=.metadata.creationTimestamp")
    show.say(f"The Service is at {users.url}/v1, and the manifests are in {app}")


RUNS = {"good-bot": "Passed", "regressed-bot": "Failed"}
PINNED = "metricconfig/match-relaxed"


def runs_and_freezing(show: Narrator, kubectl: Kubectl, examples: Path) -> None:
    """One bot passes, one fails, and the MetricConfig that they used is frozen."""
    show.step("An EvalRun scores any endpoint, with no Deployment: here a good bot and a regressed one")
    show.run(kubectl, "apply", "-k", examples / "faq")
    # For the baseline example, which the docs apply under --keep.
    kubectl("apply", "-f", examples / "baseline" / "evalconnection.yaml")
    kubectl("wait", "--for=condition=Finished", "evalruns", *RUNS, TIMEOUT)
    for run in kubectl.get("evalruns", *RUNS)["items"]:
        name, phase = run["metadata"]["name"], run["status"]["phase"]
        show.say(f"{name}: {phase}: {_condition(run, 'Ready')['message']}", "green" if phase == "Passed" else "red")
        _expect(phase == RUNS[name], f"{name} should have ended {RUNS[name]}")

    show.step("A run has used the MetricConfig, so the API server refuses to change it, except as a new version")
    kubectl("wait", "--for=jsonpath={.status.frozen}=true", PINNED, TIMEOUT)
    edit = '"params": {"ignore_case": false}'
    refusal = show.run(kubectl, "patch", PINNED, "--type=merge", "-p", f'{{"spec": {{{edit}}}}}', refused=True)
    _expect("is frozen" in refusal, "the edit was refused, but not for being frozen")
    show.run(kubectl, "patch", PINNED, "--type=merge", "-p", f'{{"spec": {{"configVersion": "1.1.0", {edit}}}}}')
    kubectl("wait", "--for=condition=Ready", PINNED, TIMEOUT)
    show.run(kubectl, "get", "metricconfigs")


def under_argo_cd(show: Narrator, app: GatedApp, node: Node) -> None:
    """`demo --argocd`: the same example, from git."""
    kubectl = app.kubectl

    def show_sync(commit: str, health: str, gate_says: str) -> None:
        state = app.sync_of(commit)
        _expect(state["phase"] == "Succeeded", f"the sync of {commit[:7]} ended with: {state['message']}")
        message = app.becomes(health, gate_says)
        show.say(f"Argo CD: {commit[:7]} is Synced and {health}: {message}", "green" if health == "Healthy" else "red")

    show.step("The first commit takes an empty namespace to a serving release")
    show_sync(app.create(), "Healthy", "Approved")
    users = _Users(show, node.expose(app.name, BOT))

    show.step("A commit to only the CSV makes a new version of the dataset, on which the serving release is scored")
    show.say(f"+ {NEW_ROW}")
    with (app.repository / "golden.csv").open("a") as rows:
        rows.write(NEW_ROW)
    app.sync_of(commit := app.push("Add a question"))
    kubectl("wait", "--for=jsonpath={.status.version}=2", "evaldatasets", "--all", TIMEOUT)
    show.run(kubectl, "get", "evaldatasets")

    def verdict_on_the_new_rows() -> str | None:
        runs = (run.get("status", {}) for run in kubectl.get("evalruns")["items"])
        judged = (it for it in runs if "worstGate" in it)
        return next((it["worstGate"] for it in judged if it["pinned"]["dataset"].endswith("@v2")), None)

    show_sync(commit, "Healthy", _until(verdict_on_the_new_rows, "a verdict on the new rows"))

    show.step("A commit to only the prompt makes the answers worse")
    _edit_prompt(show, app.repository, WORSE)
    show_sync(commit := app.push("Shorten the answers"), "Degraded", "Rejected")
    _show_held_pod(show, kubectl, users)

    show.step("Somebody syncs only the Deployment, and deletes the gate. Self-heal follows, and nothing ships")
    app.sync_only("apps", "Deployment", BOT)
    app.sync_of(commit)
    show.run(kubectl, "delete", GATE)
    app.self_healed()
    kubectl("wait", "--for=condition=Stalled", GATE, TIMEOUT)
    show_sync(commit, "Degraded", "Rejected")
    users.ask_again()

    show.step("After a revert, the application is Healthy")
    app.git("revert", "--no-commit", "HEAD")
    show_sync(app.push("Revert the prompt"), "Healthy", "Approved")
    show.run(kubectl, "get", "evalgates")
    users.ask_again()
    show.say(f"The git repository is {app.repository}, and the namespace is {app.name}")
