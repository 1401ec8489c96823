"""Plays the demo's scenarios. Every figure comes from the cluster, and an unexpected outcome fails the demo."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import httpx

from evalkeeper.outbound import trust_for
from evalkeeper.resources.base import COPY_LABEL
from evalkeeper.sandbox.argocd import GatedApp
from evalkeeper.sandbox.kubectl import Kubectl
from evalkeeper.sandbox.narrator import Narrator
from evalkeeper.sandbox.node import Node
from evalkeeper.sandbox.processes import SandboxError

T = TypeVar("T")

TIMEOUT = "--timeout=120s"
#: The example's Deployment, Service and EvalGate all have this name.
BOT = "faq-bot"
GATE = f"evalgate/{BOT}"
QUESTION = "When will I get my refund?"
WORSE, FIXED = (f"Answer the customer from the shop's FAQ, in at most {words} words.\n" for words in (4, 20))
NEW_ROW = "q41,Is my kettle covered by a warranty?,Every product has a two-year warranty.\n"


def ask(url: str, question: str = QUESTION) -> str:
    """Asks the bot a question on a new connection, as a user would, and returns its answer."""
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
    """Simulates users who call the bot's Service. They must always get the answer that the first release gave."""

    def __init__(self, show: Narrator, kubectl: Kubectl, url: str) -> None:
        self._show, self._kubectl, self.url, self._answer = show, kubectl, url, ask(url)
        show.say(f'A user asks the Service "{QUESTION}": {self._answer}', "green")

    def ask_again(self, times: int = 20) -> None:
        # Some load balancers ignore readiness, so each pod that the Service selects is also asked directly.
        addresses = filter(None, (pod["status"].get("podIP") for pod in _pods(self._kubectl)))
        answers = {ask(url) for url in [self.url] * times + [f"http://{address}:8000" for address in addresses]}
        _expect(answers == {self._answer}, f"users got the answers {sorted(answers)}")
        self._show.say(f"{times} users ask the Service, and each gets: {self._answer}", "green")


def _pods(kubectl: Kubectl) -> list[Any]:
    """Returns the pods that the bot's Service selects, Ready or not."""
    pods = kubectl.get("pods", f"--selector=app={BOT}")["items"]
    return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]


def _condition(obj: Any, kind: str) -> dict[str, str]:
    return next((each for each in obj["status"].get("conditions", ()) if each["type"] == kind), {})


def _serving(kubectl: Kubectl, count: int) -> None:
    """Waits until the Service selects that many pods, and each is Ready."""

    def states() -> list[str | None]:
        return [_condition(pod, "Ready").get("status") for pod in _pods(kubectl)]

    _until(lambda: states() == ["True"] * count, f"{count} pods")


def _show_rejection(show: Narrator, kubectl: Kubectl, serving: str) -> str:
    """Waits for the verdict on the worse prompt, and returns its revision."""
    kubectl("wait", "--for=condition=Stalled", GATE, TIMEOUT)
    show.run(kubectl, "get", "evalgates")
    gate = kubectl.get(GATE)
    _expect((_condition(gate, "Ready")["reason"], gate["status"]["serving"]) == ("Rejected", serving), "no rejection")
    return str(gate["status"]["revision"])


def _show_candidate(show: Narrator, kubectl: Kubectl, since: str) -> None:
    """Shows the candidate pod. It is deleted after its verdict, so this replays events since that resourceVersion."""
    watch = f"/api/v1/namespaces/{kubectl.namespace}/pods?watch=1&timeoutSeconds=1&resourceVersion={since}"
    events = map(json.loads, kubectl("get", "--raw", watch).splitlines())
    started = [event["object"]["metadata"] for event in events if event["type"] == "ADDED"]
    _expect(len(started) == 1 and "app" not in started[0]["labels"], "the release got another pod than its candidate")
    show.say(f"Its only pod was {started[0]['name']}, which lacked the label app={BOT} that the Service selects on")
    show.run(kubectl, "get", "deployment", BOT, "-o", "custom-columns=PAUSED:spec.paused,READY:status.readyReplicas")


def _lose_every_pod(show: Narrator, kubectl: Kubectl, users: _Users, count: int) -> None:
    show.run(kubectl, "delete", "pods", f"--selector=app={BOT}")
    _serving(kubectl, count)
    users.ask_again()


def _edit_prompt(show: Narrator, app: Path, prompt: str) -> None:
    show.say(f"- {(app / 'prompt.txt').read_text()}+ {prompt}")
    (app / "prompt.txt").write_text(prompt)


def _rolled_out(kubectl: Kubectl) -> str:
    """Returns the revision that serves. The gate is Ready only once its revision has rolled out."""
    kubectl("wait", "--for=condition=Ready", GATE, TIMEOUT)
    return str(kubectl.get(GATE)["status"]["serving"])


def gated_release(show: Narrator, kubectl: Kubectl, node: Node, app: Path) -> None:
    """Shows that a good release serves, that a worse prompt is held without harm to users, and that the fix ships."""
    show.step("One apply, with no token: the release is scored, passes, and only then rolls out")
    show.run(kubectl, "apply", "-k", app)
    first = _rolled_out(kubectl)
    show.run(kubectl, "get", "evalgates")
    users = _Users(show, kubectl, node.expose(kubectl.namespace, BOT))

    show.step("A change to only the prompt: the rollout is held, and one candidate pod outside the Service is scored")
    _edit_prompt(show, app, WORSE)
    before = kubectl.get(GATE)["metadata"]["resourceVersion"]
    show.run(kubectl, "apply", "-k", app, grep="created|configured")
    rejected = _show_rejection(show, kubectl, first)
    _show_candidate(show, kubectl, before)
    users.ask_again()

    show.step("During the hold, scaling and lost pods still give the approved release")
    for count in (0, 3):
        show.run(kubectl, "scale", f"deployment/{BOT}", f"--replicas={count}")
        _serving(kubectl, count)
    _lose_every_pod(show, kubectl, users, 3)

    show.step("The fix passes, and ships")
    _edit_prompt(show, app, FIXED)
    show.run(kubectl, "apply", "-k", app, grep="created|configured")
    _expect(_rolled_out(kubectl) not in (first, rejected), "the fix does not serve")
    show.run(kubectl, "get", "evalgates")
    users.ask_again()
    show.run(kubectl, "get", "evalruns", "--sort-by=.metadata.creationTimestamp")
    show.say(f"The Service is at {users.url}/v1, and the manifests are in {app}")


RUNS = {"good-bot": "Passed", "regressed-bot": "Failed"}
PINNED = "metricconfig/match-relaxed"


def runs_and_freezing(show: Narrator, kubectl: Kubectl, examples: Path) -> None:
    """Shows that one bot passes, that another fails, and that the MetricConfig which they used is frozen."""
    show.step("An EvalRun scores any endpoint, with no Deployment: here a good bot and a regressed one")
    show.run(kubectl, "apply", "-k", examples / "faq")
    # The baseline example needs this connection. The docs apply that example under --keep.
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
    """Shows the gated release under Argo CD, with each change made in git. This is `demo --argocd`."""
    kubectl = app.kubectl

    def show_sync(commit: str, health: str, gate_says: str) -> None:
        state = app.sync_of(commit)
        _expect(state["phase"] == "Succeeded", f"the sync of {commit[:7]} ended with: {state['message']}")
        message = app.becomes(health, gate_says)
        show.say(f"Argo CD: {commit[:7]} is Synced and {health}: {message}", "green" if health == "Healthy" else "red")

    show.step("The first commit takes an empty namespace to a serving release")
    show_sync(app.create(), "Healthy", "Approved")
    users = _Users(show, kubectl, node.expose(app.name, BOT))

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

    show.step("A commit to only the prompt makes the answers worse, so its rollout is held")
    _edit_prompt(show, app.repository, WORSE)
    show_sync(commit := app.push("Shorten the answers"), "Degraded", "Rejected")
    users.ask_again()

    show.step("Argo CD has pruned the approved prompt's ConfigMap, and a lost pod still comes back with that prompt")
    from_git = kubectl.get("configmaps", f"--selector=!{COPY_LABEL}")["items"]
    _expect(
        {each["data"].get("prompt.txt") for each in from_git} - {None} == {WORSE},
        "the approved prompt's ConfigMap was not pruned",
    )
    _lose_every_pod(show, kubectl, users, 1)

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
