"""Bad input that the API server or kubectl changes, or lets through."""

import json

import pytest
import yaml

from support.objects import collection, condition, manifest
from support.waiting import eventually
from support.world import CONTENT, template


@pytest.mark.parametrize(
    ("blank", "field"),
    [
        ({"thresholds": {"llm.exact_match": 0.6, "llm.rouge": None}}, "thresholds.llm.rouge"),
        ({"thresholds": None}, "thresholds"),
        ({"connection_id": None}, "connection_id"),
        ({"metric_config_refs": {"llm.rouge": None}}, "metric_config_refs.llm.rouge"),
    ],
)
def test_a_blank_that_kubectl_drops_stalls_the_config_and_its_run(world, blank, field):
    name = world.name("blank")
    content = CONTENT | {"metrics": ["llm.exact_match", "llm.rouge"]} | blank
    world.kubectl("apply", "-f", "-", stdin=yaml.safe_dump(manifest("EvalConfig", name, {"content": content})))
    config = world.handle("EvalConfig", name)
    assert f"spec.content.{field}: is left blank" in config.stalled("InvalidSpec")
    run = world.run(config)
    run.ends("Error", "InvalidSpec")
    assert world.platform_runs(run) == []


def test_a_blank_digest_does_not_let_a_run_go_ahead(world):
    run = manifest("EvalRun", "blank-digest", {"configRef": {"name": world.config().name, "digest": None}})
    world.kubectl("apply", "-f", "-", stdin=yaml.safe_dump(run))
    world.handle("EvalRun", "blank-digest").ends("Error", "InvalidSpec")


def test_an_absurdly_nested_object_holds_up_no_other(world):
    spec = '{"metric": "llm.bleu", "configVersion": "1", "params": ' + '{"a":' * 3000 + "1" + "}" * 3001
    body = json.dumps(manifest("MetricConfig", "deep", "SPEC")).replace('"SPEC"', spec)
    path = collection("MetricConfig", world.namespace)
    world.api.post(path, content=body, headers={"Content-Type": "application/json"}).raise_for_status()
    try:
        world.metric_config().ready()
        eventually(lambda: "nested deeper than the limit" in world.api.get(f"{path}/deep").text)
    finally:
        world.api.delete(f"{path}/deep")


def test_a_new_object_is_not_ready_before_the_operator_has_seen_it(world):
    world.operator.kill()
    config = world.config()
    assert config.status["observedGeneration"] == -1
    assert condition(config.get(), "Ready") == {}
    world.restart_operator()
    config.ready()


def test_a_template_value_left_blank_is_not_replaced_by_the_default(world):
    config = world.config(**template(data="golden@v1", model="good", floor=0.6))
    spec = {"configRef": {"name": config.name}, "config": {"model": None}}
    world.kubectl("apply", "-f", "-", stdin=yaml.safe_dump(manifest("EvalRun", "blank-value", spec)))
    run = world.handle("EvalRun", "blank-value")
    run.ends("Error", "InvalidValues")
    assert "model is not nullable" in run.message
