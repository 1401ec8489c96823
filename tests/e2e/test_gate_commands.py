"""`wait`, `approve`, `report`, `doctor` and the metrics on a gate, with the real Deployment controller."""

import json
import os
import signal
from contextlib import ExitStack, contextmanager

import pytest
import yaml

from evalkeeper.cli import approve, wait_gate
from evalkeeper.sandbox.assets import FAQ_EXAMPLE, MANIFESTS
from evalkeeper.sandbox.binaries import control_plane_binaries
from evalkeeper.sandbox.control_plane import ControlPlane
from evalkeeper.sandbox.node import NodeThread
from evalkeeper.sandbox.services import install
from support import entries
from support.linting import invoke
from support.monitoring import GATE_PANELS, check_panels, prometheus_of, scrape, series
from support.proxy import answer
from support.waiting import eventually
from support.world import World

GOOD, TERSE = "Answer from the FAQ.", "Answer in at most 2 words."
GOLDEN = (FAQ_EXAMPLE / "golden.csv").read_text()
OTHER_ROWS = entries.csv("something else entirely")


@pytest.fixture(scope="module")
def module_world(tmp_path_factory, platform, bots):
    """On a control plane of its own, since the controllers act on every namespace."""
    with ExitStack() as stack:
        folder = tmp_path_factory.mktemp("gate-commands")
        cluster = ControlPlane(stack, control_plane_binaries(), folder)
        kubeconfig = install(cluster)
        cluster.start_controllers(stack)
        world = World(stack, "gate-commands", folder, cluster, kubeconfig, platform, bots, ())
        stack.enter_context(NodeThread(cluster, [world.namespace]))
        world.users = {"cluster-admin": cluster.kubectl.kubeconfig}
        for role in ("view", "edit"):
            world.kubectl("create", "serviceaccount", role)
            account = f"--serviceaccount={world.namespace}:{role}"
            world.kubectl("create", "rolebinding", role, f"--clusterrole={role}", account)
            world.users[role] = cluster.service_account_kubeconfig(world.namespace, role)
            ask = ("auth", "can-i", "get", "evalgates", f"--as=system:serviceaccount:{world.namespace}:{role}")
            eventually(lambda: not world.kubectl.attempt(*ask).returncode)  # noqa: B023
        yield world


class App:
    """The example's bot, with its prompt in a ConfigMap or a Secret that changes in place."""

    def __init__(self, world, source="configMap", prompt=GOOD, gated=True, **gate):
        self.world, self.name, self.source = world, world.name("bot"), source
        self.write(prompt)
        self.rows = entries.dataset(world, GOLDEN, f"{self.name}-rows")
        bot = world.create("EvalConnection", {"url": f"{world.bot.url}/v1", "model": "faq-bot"})
        self.config = entries.config(world, self.rows, bot, metrics=["llm.rouge"], thresholds={"llm.rouge": 0.8})
        text = (MANIFESTS / "examples" / "gate" / "deployment.yaml").read_text().replace("faq-bot-prompt", "faq-bot")
        self.deployment = next(yaml.safe_load_all(text.replace("faq-bot", self.name).replace("configMap", source)))
        world.kubectl("apply", "-f", "-", stdin=json.dumps(self.deployment))
        if gated:
            spec = {"targetRef": {"name": self.name}, "configRefs": [{"name": self.config.name}]}
            self.gate = world.create("EvalGate", spec | gate, self.name)

    def write(self, prompt):
        kind, field = ("Secret", "stringData") if self.source == "secret" else ("ConfigMap", "data")
        body = {"apiVersion": "v1", "kind": kind, "metadata": {"name": self.name}, field: {"prompt.txt": prompt}}
        self.world.kubectl("apply", "-f", "-", stdin=json.dumps(body))

    def restart(self):
        """As `rollout restart` does, but that refuses a second one within a second."""
        meta = {"annotations": {"kubectl.kubernetes.io/restartedAt": self.world.name("restart")}}
        self.world.kubectl(
            "patch", "deployment", self.name, "-p", json.dumps({"spec": {"template": {"metadata": meta}}})
        )

    def cli(self, *args, role="view"):
        env = self.world.env | {"KUBECONFIG": str(self.world.users[role]), "AIP_TOKEN": None, "no_proxy": "127.0.0.1"}
        return invoke(*args, "-n", self.world.namespace, env=env)

    def wait(self, code, *, timeout="90s", role="view", prefix="gate/"):
        result = self.cli("wait", prefix + self.name, f"--timeout={timeout}", role=role)
        assert result.exit_code == code, result.output
        return result.output

    def stays(self, role="view"):
        """What `wait` says that it waits for. A busy machine may take more than one try to get that far."""
        return eventually(lambda: (shown := self.wait(2, timeout="1s", role=role)).startswith(self.name) and shown)

    def approve(self, *options, code=0, reason="the judge is down"):
        result = self.cli("approve", self.name, "--reason", reason, *options, role="edit")
        assert result.exit_code == code, result.output
        return result.output


@pytest.fixture
def world(world):
    yield world
    world.kubectl("delete", "deployments,replicasets,pods", "--all", "--force")


@contextmanager
def paused(world):
    """The operator takes nothing in, and the status stands."""
    os.kill(world.operator.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(world.operator.pid, signal.SIGCONT)


def check_history_and_selectors(world, app):
    """After a good release and a rejected one, with the view role."""
    worse, good = app.gate.status["revisions"]
    history = json.loads(app.cli("history", app.config.name, "-o", "json").stdout)
    assert [(each["gate"], each["revision"], each["phase"]) for each in history] == [
        (app.name, worse["revision"], "Failed"),
        (app.name, good["revision"], "Passed"),
    ]
    header, failed, passed = app.cli("history", f"evalconfig/{app.config.name}").stdout.splitlines()
    assert header.split()[1:6] == ["RUN", "PHASE", "REASON", "GATE", "REVISION"]
    assert failed.split()[1:6] == [history[0]["name"], "Failed", "GateBreached", app.name, worse["revision"]]
    assert (failed.endswith(" < 0.8"), passed.endswith(" >= 0.8")) == (True, True)
    absent, unused = app.cli("history", "absent"), app.cli("history", world.config().name)
    assert (absent.exit_code, "has no EvalConfig 'absent'" in absent.stderr) == (2, True)
    assert (unused.exit_code, unused.stdout, "has no verdict yet" in unused.stderr) == (0, "", True)

    def found(selector):
        return world.kubectl("get", "evalruns", selector, "-o=jsonpath={.items[*].metadata.name}").split()

    for each in history:
        assert found(f"--field-selector=spec.configRef.name={app.config.name},status.phase={each['phase']}") == [
            each["name"]
        ]
        assert found(f"-l=evalkeeper.dev/gate={app.name},evalkeeper.dev/revision={each['revision']}") == [each["name"]]
    assert found("--field-selector=spec.configRef.name=absent") == []


def test_wait_and_report_follow_a_good_release_a_worse_one_and_its_revert(world):
    app = App(world)
    assert f"{app.name}: Approved: revision " in app.wait(0)
    for prefix in ("", "evg/", "evalgate/", "evalgate.evalkeeper.dev/"):
        app.wait(0, prefix=prefix)
    assert "has no EvalRun" in app.wait(2, prefix="evalrun/")
    assert "has passed, and is already approved" in app.approve()

    app.write(TERSE)
    app.restart()
    shown = app.wait(1)
    assert (f"{app.name}: Rejected: " in shown, ">= 0.8   FAIL" in shown) == (True, True)
    report = app.cli("report", app.name, "-o", "json")
    assert (report.exit_code, app.gate.status["revisions"][0]["trials"][0]["run"] in report.stdout) == (0, True)
    # The gate's own alert has this verdict.
    assert "lastVerdict" not in app.config.until(lambda status: status["lastRun"]["phase"] == "Failed")
    check_history_and_selectors(world, app)

    app.write(GOOD)
    app.restart()
    assert json.loads(app.cli("wait", app.name, "-o", "json").stdout)["status"]["serving"]
    world.kubectl("scale", f"deployment/{app.name}", "--replicas=0")
    app.gate.until(lambda status: status["summary"] == "scaled to 0")
    app.config.patch(spec={"content": {"thresholds": {"llm.rouge": 0.7}}})
    assert "has no pods" in app.wait(0)


def test_wait_sees_a_restart_through_while_the_platform_is_down(world):
    app = App(world)
    app.wait(0)
    world.proxy.on(".*", answer(503))
    world.restart_operator()
    app.rows.reaches("Reconciling", "PlatformUnavailable")
    app.restart()
    app.wait(0)


def test_wait_never_exits_on_the_status_of_the_release_before(world):
    app = App(world)
    app.wait(0)

    def floor(value):
        return lambda: app.config.patch(spec={"content": {"thresholds": {"llm.rouge": value}}})

    def rows(text):
        return lambda: entries.config_map(world, app.rows.name, golden_csv=text)

    steps = [
        (app.restart, f"Deployment {app.name}", 0, "Approved"),
        (lambda: app.gate.patch(spec={"timeout": "2h"}), f"EvalGate {app.name}", 0, "Approved"),
        (floor(1), f"EvalConfig {app.config.name}", 1, "ServingFails"),
        (floor(0.8), f"EvalConfig {app.config.name}", 0, "Approved"),
        (rows(OTHER_ROWS), f"the rows of EvalDataset {app.rows.name}", 1, "ServingFails"),
        (rows('question\n"unclosed'), f"the rows of EvalDataset {app.rows.name}", 2, "has judged by its earlier rows"),
        (rows(GOLDEN), f"the rows of EvalDataset {app.rows.name}", 0, "Approved"),
        (lambda: app.write(TERSE), f"ConfigMap {app.name}", 2, "RestartNeeded"),
    ]
    for change, pending, code, words in steps:
        with paused(world):
            change()
            assert f"to take in {pending}" in app.stays()
        assert words in app.wait(code)


def test_a_deployment_that_is_made_again_is_not_taken_for_the_one_before(world, monkeypatch):
    monkeypatch.setattr(approve, "CATCH_UP_SECONDS", 0)
    app = App(world)
    app.wait(0)
    with paused(world):
        app.deployment["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "SYSTEM_PROMPT", "value": TERSE}]
        world.kubectl("replace", "--force", "-f", "-", stdin=json.dumps(app.deployment))
        assert (
            world.kubectl.get("deployment", app.name)["metadata"]["generation"] == app.gate.status["targetGeneration"]
        )
        assert f"to take in Deployment {app.name}" in app.stays()
        assert "may be the one before" in app.approve(code=2)
    app.wait(1)


def test_a_secret_is_told_by_its_version_or_else_given_time(world, monkeypatch):
    app = App(world, "secret")
    app.wait(0, role="edit")
    with paused(world):
        app.write(TERSE)
        assert f"to take in Secret {app.name}" in app.stays(role="edit")
        assert f"you may not read Secret {app.name}" in app.stays()
    app.restart()
    app.wait(1, role="edit")
    monkeypatch.setattr(wait_gate, "SECRET_SECONDS", 1)
    app.wait(1)


def test_approve_works_in_an_outage_and_only_on_the_revision_that_it_showed(world, monkeypatch):
    app = App(world, prompt=TERSE)
    app.wait(1)
    rejected = app.gate.status["revision"]
    world.proxy.on(".*", answer(503))
    assert "--reason is blank" in app.approve(reason=" ", code=2)
    assert "must be a revision" in app.approve("--revision=4f2a", code=2)
    assert "forbidden" in app.cli("approve", app.name, "--reason=a").output

    def a_release_slips_in(gate, revision):
        app.write(f"{TERSE} Please.")
        app.restart()
        app.gate.until(lambda status: status.get("revision") not in (None, revision))

    with monkeypatch.context() as patched:
        patched.setattr(approve, "_show", a_release_slips_in)
        assert "nothing was approved" in app.approve(code=2)
    assert "overrides" not in app.gate.get()["spec"]

    assert f"{app.config.name}: Failed: 1 of 1 gates breached" in app.approve(f"--revision={rejected}")
    present = app.gate.status["revision"]
    assert f"revision {present} may serve unscored" in app.approve()
    assert f"Overridden: revision {present} serves unscored: the judge is down" in app.wait(0)
    assert "already overridden (the judge is down)" in app.approve(reason="again")
    assert [each["revision"] for each in app.gate.get()["spec"]["overrides"]] == [rejected, present]
    app.gate.patch(spec={"overrides": [{"revision": f"{n:012}", "reason": "old"} for n in range(32)]})
    assert "spec.overrides is full" in app.approve(f"--revision={present}", code=2)


def test_a_gate_with_no_deployment_has_no_verdict_revision_or_report(world):
    app = App(world, gated=False)
    spec = {"targetRef": {"name": "absent"}, "configRefs": [{"name": app.config.name}], "candidateService": "next"}
    world.create("EvalGate", spec, app.name)
    assert "TargetNotFound" in app.wait(2)
    assert "has no present revision" in app.approve(code=2)
    assert "has no run of its present revision" in app.cli("report", app.name).output
    assert "--timeout takes a time" in app.wait(2, timeout="soon")
    assert "and no EvalGate of that name" in app.cli("wait", "neither").output
    assert "manifests/candidate-services" in app.cli("doctor", role="cluster-admin").stdout


def test_doctor_the_metrics_and_the_dashboard_show_gates_in_trouble(world, tmp_path):
    rejected = App(world, prompt=TERSE, failFast=False)  # only a whole run gives scores
    forced, orphan = App(world, prompt=TERSE), App(world, gated=False)
    rejected.wait(1)
    forced.wait(1)
    forced.approve()

    def pods():
        return {(it.labels["gate"], it.labels["state"]) for it in series(world, "evalkeeper_gate_pods") if it.value}

    expected = {(rejected.name, "refused"), (forced.name, "serving"), (orphan.name, "waiting")}
    eventually(lambda: pods() == expected, explain=pods)
    assert rejected.gate.status["revision"] not in scrape(world)
    for name in ("score", "threshold", "gate_value"):
        eventually(lambda: series(world, f"evalkeeper_config_{name}", config=rejected.config.name, gate=rejected.name))  # noqa: B023
    assert series(world, "evalkeeper_config_verdict") == []
    with prometheus_of(world, tmp_path) as ask:
        check_panels(GATE_PANELS, ask)
    (check,) = (it for it in json.loads(orphan.cli("doctor", "-o", "json").stdout) if it["name"] == "gated pods")
    assert (check["result"], f"names EvalGate '{orphan.name}'" in check["detail"]) == ("FAIL", True)
    rejected.gate.delete()
    eventually(lambda: not series(world, "evalkeeper_config_score", gate=rejected.name))
