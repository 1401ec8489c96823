"""What the API server itself refuses, for every client."""

import pytest
import yaml

from support.objects import collection, manifest
from support.world import CONTENT

METRIC = {"metric": "llm.exact_match", "configVersion": "1.0.0"}
RUN = {"configRef": {"name": "gate"}}


def content(**changes):
    return {"content": CONTENT | changes}


@pytest.mark.parametrize(
    ("kind", "spec", "words"),
    [
        ("EvalConfig", content(treshold={"llm.rouge": 0.5}), "spec.content: Invalid value"),
        ("EvalConfig", content(treshold={"llm.rouge": 0.5}), "thresholds, tags"),
        ("EvalConfig", content() | {"thresholds": {"llm.rouge": 0.5}}, "a key is unknown"),
        ("EvalConfig", content(ceilings={"llm.toxicity": 0.1}), "a key is unknown"),
        ("EvalConfig", content(thresholds={"llm.rouge": None}), "left blank"),
        ("EvalConfig", content(thresholds=None), "left blank"),
        ("EvalConfig", content() | {"ceilings": {"llm.toxicity": None}}, "left blank"),
        ("EvalConfig", content(thresholds={}), "spec.content.thresholds"),
        ("EvalConfig", content(thresholds={"llm.rouge": 85}), "spec.content.thresholds.llm.rouge"),
        ("EvalConfig", content(thresholds={"llm.rouge": "0.5"}), "spec.content.thresholds.llm.rouge"),
        ("EvalConfig", content(version="3"), "supported version"),
        ("EvalConfig", content(scorers=["llm.rouge"]), "not both"),
        ("EvalConfig", content(dataset="golden@1"), "spec.content.dataset"),
        ("EvalConfig", content(project=".."), "spec.content.project"),
        ("EvalConfig", content(tags={"model": 2.1}), "spec.content.tags.model"),
        ("EvalConfig", content(dataset="golden") | {"frozen": True}, "spec.content.dataset"),
        ("EvalConfig", content() | {"deletionPolicy": "delete"}, "spec.deletionPolicy"),
        ("EvalConfig", {"content": {"version": "1", "project": "p"}}, "spec.content.dataset: Required"),
        ("MetricConfig", METRIC | {"configVersion": 1.1}, "spec.configVersion"),
        ("MetricConfig", METRIC | {"parms": {}}, "a key is unknown"),
        ("EvalRun", {"configRef": {"name": "gate", "namespace": "other"}}, "spec.configRef"),
        ("EvalRun", RUN | {"timeout": "1 day"}, "spec.timeout"),
        ("EvalRun", RUN | {"timeout": "0s"}, "longer than zero"),
        ("EvalRun", RUN | {"maxErrorRate": 5}, "spec.maxErrorRate"),
        ("EvalRun", RUN | {"tags": {"evalkeeper.dev/uid": "x"}}, "operator's own"),
    ],
)
def test_a_client_without_strict_validation_is_refused_by_field(world, kind, spec, words):
    reply = world.api.post(collection(kind, world.namespace), json=manifest(kind, "bad", spec))
    assert reply.status_code == 422
    assert words in reply.json()["message"]


@pytest.mark.parametrize("flags", [(), ("--server-side",)])
def test_kubectl_apply_refuses_a_misspelt_key(world, flags):
    document = yaml.safe_dump(manifest("EvalConfig", "bad", content(threshold={"llm.rouge": 0.5})))
    result = world.kubectl.attempt("apply", *flags, "-f", "-", stdin=document)
    assert result.returncode != 0
    assert "spec.content" in result.stderr


def test_spellings_of_one_config_have_one_digest(world):
    plain = world.config(thresholds={"llm.exact_match": 1})
    other = world.config(version=1, metrics=None, scorers=["llm.exact_match"], thresholds={"llm.exact_match": 1.0})
    assert plain.ready()["digest"] == other.ready()["digest"]


@pytest.mark.parametrize(
    "edit",
    [
        {"configRef": {"name": "other"}},
        {"configRef": {"digest": "sha256:" + "0" * 64}},
        {"tags": None},
        {"tags": {"a": "2"}},
        {"opConfig": {"llm.bleu": {}}},
        {"maxErrorRate": 0.5},
        {"timeout": "2h"},
    ],
)
def test_a_runs_spec_is_immutable(world, edit):
    assert f"{next(iter(edit))} is immutable" in world.run("gate", tags={"a": "1"}).refusal(spec=edit)


def test_config_name_is_immutable_whether_it_is_written_or_not(world):
    assert "immutable" in world.config().refusal(spec={"configName": "other"})
    assert "immutable" in world.metric_config(configName="named").refusal(spec={"configName": None})


def test_short_names_and_explain_work(world):
    config = world.config()
    assert config.name in world.kubectl("get", "evc,evm,evr")
    assert "lowest passing mean" in world.kubectl("explain", "evalconfig.spec.content.thresholds")
