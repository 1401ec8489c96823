"""One kustomize base in two namespaces, with no token in either: the same names, which never meet."""

import json
import os
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import yaml

from evalkeeper.sandbox.assets import MANIFESTS
from support.entries import csv
from support.forked import ForkedOperator, run_command
from support.objects import Handle, api_client, collection, manifest
from support.proxy import Gate, Proxy
from support.scripted import MATCH, reply
from support.waiting import eventually
from support.world import TIMING, pin

CONTENT = {"version": "1", "project": "shop", "dataset": "golden", "connection_id": "bot", "metrics": [MATCH]}
CONTENT |= {"thresholds": {MATCH: 1}, "metric_config_refs": pin("match")}


def write_base(folder, url):
    key = {"name": "keys", "key": "bot"}
    rows = {"project": "shop", "configMapRef": {"name": "rows", "key": "golden.csv"}, "columns": {"prompt": "question"}}
    resources = [
        manifest("EvalDataset", "golden", rows),
        manifest("EvalConnection", "bot", {"url": f"{url}/v1", "model": "bot", "apiKeySecretRef": key}),
        manifest("MetricConfig", "match", {"metric": MATCH, "configVersion": "1.0.0", "params": {"ignore_case": True}}),
        manifest("EvalConfig", "release", {"content": CONTENT}),
        manifest("EvalRun", "first", {"configRef": {"name": "release"}, "runKey": "one"}),
    ]
    folder.mkdir()
    (folder / "evals.yaml").write_text(yaml.safe_dump_all(resources))
    (folder / "kustomization.yaml").write_text("resources: [evals.yaml]\n")


class Team:
    def __init__(self, name, folder, api, cluster, operator, env):
        self.name, self.key, self.folder, self.api = name, f"sk-{name}-0123456789", folder / name, api
        self._cluster, self._operator, self._env = cluster, operator, env
        self.folder.mkdir()
        labels = {"labels": {"evalkeeper.dev/credentials": "true"}}
        overlay = {
            "namespace": name,
            "resources": ["../base"],
            "components": [os.path.relpath(MANIFESTS / "kustomize", self.folder)],
            "configMapGenerator": [{"name": "rows", "files": ["golden.csv"]}],
            "secretGenerator": [{"name": "keys", "literals": [f"bot={self.key}"], "options": labels}],
        }
        (self.folder / "kustomization.yaml").write_text(yaml.safe_dump(overlay))

    def apply(self, rows):
        (self.folder / "golden.csv").write_text(rows)
        self._cluster.kubectl.within(self.name)("apply", "-k", self.folder)

    def __getitem__(self, kind_and_name):
        kind, name = kind_and_name
        return Handle(self.api, kind, self.name, name, self._operator.log.read_text)

    def create(self, kind, name, spec):
        self.api.post(collection(kind, self.name), json=manifest(kind, name, spec)).raise_for_status()
        return self[kind, name]

    def run(self, name, config="release", **spec):
        return self.create("EvalRun", name, {"configRef": {"name": config}, **spec})

    def cli(self, *args):
        kubeconfig = {"KUBECONFIG": str(self._cluster.kubectl.kubeconfig), "no_proxy": "127.0.0.1"}
        return run_command(*args, "-n", self.name, env=os.environ | self._env | kubeconfig)


@pytest.fixture(scope="module")
def teams(tmp_path_factory, cluster, operator_kubeconfig, platform):
    """The model answers yes to staging's key, and no to production's."""
    folder, names = tmp_path_factory.mktemp("teams"), ("staging", "production")
    with ExitStack() as stack:
        api, model = stack.enter_context(api_client(cluster)), stack.enter_context(Proxy(None))
        model.fallback = lambda call: reply("yes" if "staging" in call.headers["authorization"] else "no")(call)
        for name in names:
            api.post("/api/v1/namespaces", json={"metadata": {"name": name}}).raise_for_status()
        options = (*(f"--namespace={name}" for name in names), *TIMING)
        operator = stack.enter_context(ForkedOperator(folder, operator_kubeconfig, platform.settings, *options))
        write_base(folder / "base", model.url)
        staging, production = (Team(name, folder, api, cluster, operator, platform.settings) for name in names)
        staging.apply(csv())
        staging["EvalRun", "first"].ends("Passed")
        production.apply(csv())
        production["EvalRun", "first"].reaches("Finished")
        yield SimpleNamespace(staging=staging, production=production, model=model)
        log = operator.log.read_text() + platform.log.read_text()
        assert [each for each in ("Traceback", "is forbidden", staging.key, production.key) if each in log] == []


def test_each_gets_its_own_verdict_with_its_own_key_and_shares_nothing(teams):
    passed, failed = teams.staging["EvalRun", "first"].status, teams.production["EvalRun", "first"].ends("Failed")
    assert passed["runId"] != failed["runId"]
    assert passed["pinned"]["snapshotId"] != failed["pinned"]["snapshotId"]
    keys = [call.headers["authorization"] for call in teams.model.calls[:6]]
    assert keys == [f"Bearer {team.key}" for team in (teams.staging, teams.production) for _ in range(3)]
    for kind, name in (("EvalDataset", "golden"), ("EvalConnection", "bot"), ("EvalConfig", "release")):
        teams.production[kind, name].ready("Published")


def test_neither_can_name_the_others_rows_connection_pin_or_run(teams):
    staging, production = teams.staging, teams.production
    rows = staging.create("EvalDataset", "private", {"project": "shop", "rows": [{"prompt": "q"}]})
    staging.create("EvalConnection", "paid", staging["EvalConnection", "bot"].get()["spec"]).ready()
    staging.create("MetricConfig", "theirs", {"metric": MATCH, "configVersion": "1.0.0"}).ready()
    attempts = [
        ("DatasetNotFound", {"dataset": "private"}),
        ("DatasetNotFound", {"dataset": rows.ready()["configId"]}),
        ("ConnectionNotFound", {"connection_id": "paid"}),
        ("PinNotFound", {"metric_config_refs": pin("theirs")}),
    ]
    configs = [
        production.create("EvalConfig", f"try-{n}", {"content": CONTENT | it[1]}) for n, it in enumerate(attempts)
    ]
    their_run = staging["EvalRun", "first"].status["runId"]
    against = production.run("against", baseline={"runId": their_run, "maxRegression": {MATCH: 1}})
    for config, (reason, _) in zip(configs, attempts, strict=True):
        config.stalled(reason)
    against.ends("Error", "BaselineNotFound")
    ours, theirs = (team.cli("diff", f"id:{their_run}", f"id:{their_run}") for team in (production, staging))
    assert (ours.returncode, theirs.returncode, their_run in ours.stderr) == (2, 0, True)
    assert '"no"' in json.dumps(json.loads(production.cli("report", "first", "-o", "json").stdout)["rows"])


def test_stopping_a_run_in_one_leaves_the_others_with_the_same_key(teams):
    held = teams.model.on(".*", Gate(teams.model.fallback)).handler
    ours, theirs = (team.run("second", runKey="two") for team in (teams.staging, teams.production))
    eventually(lambda: len(held.held) == 6)
    theirs.delete().gone()
    held.open()
    ours.ends("Passed")


def test_an_edit_an_adoption_or_a_deletion_in_one_changes_nothing_in_the_other(teams):
    staging, production = teams.staging, teams.production
    before = staging["EvalRun", "first"].status["pinned"]
    production.apply(csv("no"))
    assert production.run("new-rows").ends("Passed")["pinned"]["dataset"] == "golden@v2"
    adopt = {"annotations": {"evalkeeper.dev/adopt": "true"}}
    edit = {"deletionPolicy": "Delete", "content": {"thresholds": {MATCH: 0}}}
    production["EvalConfig", "release"].patch(metadata=adopt, spec=edit).ready()
    for key in (("EvalConfig", "release"), ("EvalDataset", "golden"), ("EvalConnection", "bot")):
        production[key].delete().gone()

    assert staging.run("again").ends("Passed")["pinned"] == before
    assert {event["reason"] for event in staging["EvalConfig", "release"].events()}.isdisjoint(
        {"DriftRepaired", "Conflict"}
    )
