"""The shipped component, under the real `kubectl kustomize`, and what `lint` says of the result."""

import json
import os
import re
import subprocess
from types import SimpleNamespace

import pytest
import yaml

from evalkeeper.sandbox.assets import MANIFESTS
from evalkeeper.sandbox.binaries import control_plane_binaries
from support.documents import FILE, KEY, Case, D, G, N, endpoint, flat, template
from support.linting import errors, gated_deployment, lint

ON = "platformRef: {name: team}, "
HEADERS = "headers: [{name: a, value: b}, {name: c, secretKeyRef: {name: model, key: token}}]"
ENTRIES = (
    Case("team", "EvalPlatform", 'url: "https://h", tokenSecretRef: {name: model}'),
    Case("golden", D, ON + FILE + "project: support-bot"),
    Case("good", N, ON + endpoint(KEY + HEADERS)),
)
GATE = (
    Case("gate", "EvalConfig", flat("judge_connection_id: good", ON, dataset="golden")),
    Case("old", "EvalRun", "configRef: {name: gate}"),
    Case("new", "EvalRun", "configRef: {name: gate}, baseline: {runRef: {name: old}, maxRegression: {m: 0}}"),
)
AFFIXES = {"namePrefix": "eu-", "nameSuffix": "-staging"}


@pytest.fixture
def render(tmp_path):
    def build(cases, overlay, component=True):
        (base := tmp_path / "base").mkdir()
        (base / "all.yaml").write_text("---\n".join(case.text for case in cases))
        (base / "golden.csv").write_text("prompt\nHi\n")
        labelled = {"labels": {"evalkeeper.dev/credentials": "true"}}
        kustomization = {
            "resources": ["all.yaml"],
            "components": [os.path.relpath(MANIFESTS / "kustomize", base)] if component else [],
            "configMapGenerator": [{"name": "files", "files": ["golden.csv"]}],
            "secretGenerator": [{"name": "model", "literals": ["token=a"], "options": labelled}],
        }
        (base / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
        (tmp_path / "kustomization.yaml").write_text(
            yaml.safe_dump({"resources": ["base"], "namespace": "a"} | overlay)
        )
        return subprocess.check_output([control_plane_binaries() / "kubectl", "kustomize", tmp_path], text=True)

    return build


@pytest.mark.parametrize("overlay", [{}, AFFIXES])
def test_every_reference_follows_a_hash_a_prefix_and_a_suffix(render, overlay):
    def named(name):
        return overlay.get("namePrefix", "") + name + overlay.get("nameSuffix", "")

    text = render((*ENTRIES, *GATE), overlay)
    objects = {each["metadata"]["name"]: each for each in yaml.safe_load_all(text)}
    files, secret = (next(n for n in objects if n.startswith(named(stem) + "-")) for stem in ("files", "model"))
    team, golden, good, gate, new = (objects[named(n)]["spec"] for n in ("team", "golden", "good", "gate", "new"))
    assert golden["configMapRef"]["name"] == files
    refs = team["tokenSecretRef"], good["apiKeySecretRef"], good["headers"][1]["secretKeyRef"]
    assert {ref["name"] for ref in refs} == {secret}
    assert {each["platformRef"]["name"] for each in (golden, good, gate)} == {named("team")}
    assert gate["content"]["dataset"] == named("golden")
    assert gate["content"]["connection_id"] == gate["content"]["judge_connection_id"] == named("good")
    assert (new["configRef"]["name"], new["baseline"]["runRef"]["name"]) == (named("gate"), named("old"))
    assert lint(text) == []


@pytest.mark.parametrize(
    ("overlay", "more"),
    [
        ({}, ()),
        (
            AFFIXES,
            (
                "platformRef.name",
                "configRef.name",
                "content.dataset",
                "content.connection_id",
                "content.judge_connection_id",
            ),
        ),
    ],
)
def test_lint_names_a_forgotten_component(render, overlay, more):
    found = lint(render((*ENTRIES, *GATE), overlay, component=False))
    hashed = ("configMapRef.name", "tokenSecretRef.name", "apiKeySecretRef.name", "headers[1].secretKeyRef.name")
    assert {each["field"].removeprefix("spec.") for each in found} == {*hashed, *more}
    assert {(each["severity"], "manifests/kustomize" in each["message"]) for each in found} == {("error", True)}


@pytest.mark.parametrize(
    ("cases", "field"),
    [
        ([Case("gate", "EvalConfig", flat(spec=ON))], "spec.content.dataset"),
        (
            [
                Case("gate", "EvalConfig", template(spec=ON)),
                Case("run", "EvalRun", "configRef: {name: gate}, config: {data: golden, model: theirs}"),
            ],
            "spec.config",
        ),
    ],
)
def test_lint_refuses_a_name_that_kustomize_cannot_rewrite(render, cases, field):
    (finding,) = errors(render((*ENTRIES, *cases), AFFIXES))
    assert (finding["field"], "write 'eu-golden-staging'" in finding["message"]) == (field, True)


def test_lint_says_that_a_pin_does_not_follow_a_prefix(render):
    pinned = flat("metric_config_refs: {llm.bleu: {config_name: strict, config_version: a}}")
    cases = Case("strict", "MetricConfig", "metric: llm.bleu, configVersion: a"), Case("gate", "EvalConfig", pinned)
    (finding,) = lint(render(cases, AFFIXES))
    assert "set its spec.configName to 'strict'" in finding["message"]


def gated(selects_by_the_label=False):
    deployment = gated_deployment()
    if selects_by_the_label:
        deployment["spec"]["selector"]["matchLabels"]["evalkeeper.dev/gate"] = "guard"
    selector = deployment["spec"]["selector"]["matchLabels"]
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "bot"}, "spec": {"selector": selector}}
    return (
        Case("answers", "EvalConfig", flat("thresholds: {llm.rouge: 0.8}")),
        Case("guard", G, "targetRef: {name: bot}, configRefs: [{name: answers}]"),
        SimpleNamespace(text=yaml.safe_dump_all([deployment, service])),
    )


@pytest.mark.parametrize("selects_by_the_label", [False, True])
def test_a_gate_its_references_and_the_pods_label_follow_a_prefix(render, selects_by_the_label):
    text = render(gated(selects_by_the_label), AFFIXES)
    specs = {each["kind"]: each.get("spec") for each in yaml.safe_load_all(text)}
    assert specs[G] == {"targetRef": {"name": "eu-bot-staging"}, "configRefs": [{"name": "eu-answers-staging"}]}
    labels = specs["Deployment"]["template"]["metadata"]["labels"]
    assert labels == {"app": "bot", "evalkeeper.dev/gate": "eu-guard-staging"}
    expected = labels if selects_by_the_label else {"app": "bot"}
    assert specs["Deployment"]["selector"]["matchLabels"] == specs["Service"]["selector"] == expected
    assert lint(text) == []


def test_a_network_policy_follows_the_renamed_gate_to_its_candidate(render):
    candidate = {"podSelector": {"matchLabels": {"evalkeeper.dev/candidate": "guard"}}}
    spec = candidate | {"ingress": [{}, {"from": [{"podSelector": {}}, candidate]}], "egress": [{"to": [candidate]}]}
    policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "a"}, "spec": spec}
    text = render((*gated(), SimpleNamespace(text=json.dumps(policy))), AFFIXES)
    assert re.findall(r"evalkeeper.dev/candidate: (\S+)", text) == ["eu-guard-staging"] * 3


def test_lint_names_the_component_for_a_gate_too(render):
    found = errors(render(gated(), AFFIXES, component=False))
    fields = {"spec.targetRef.name", "spec.configRefs[0].name", "spec.template.metadata.labels.evalkeeper.dev/gate"}
    assert {each["field"] for each in found if "manifests/kustomize" in each["message"]} == fields
