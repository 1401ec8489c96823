"""Named instances, scorers' params and scoring services, as the operator pins and checks them."""

import pytest

from support import entries
from support.proxy import answer, rewrite
from support.scripted import refused
from support.world import pin

YES, NO, OWN = "text.contains/yes", "text.contains/no", "http.scorer/own"


@pytest.fixture
def rows(world):
    return entries.dataset(world, entries.csv())


def scoring(world, rows, metrics, **content):
    bot = entries.connection(world)
    return entries.config(world, rows, bot, metrics=metrics, thresholds={metrics[0]: 1}, **content)


def service(world, name):
    """Create it after the bot, whose rule would answer in its place."""
    world.bot.on("POST /score/good", answer(200, json={"score": 1}))
    world.bot.on("POST /score/bad", answer(200, json={"score": 0}))
    return world.create("EvalConnection", {"url": f"{world.bot.url}/score/good", "scorer": True}, name)


def test_each_instance_is_pinned_frozen_gated_and_compared_by_its_own_name(world, rows):
    stored = world.metric_config(metric=YES, params={"all": ["yes"]})
    inline = {NO: {"all": ["no"]}}
    config = scoring(world, rows, [YES, NO], metric_config_refs=pin(stored.name, metric=YES), metric_configs=inline)
    first = world.run(config)
    status = first.ends("Passed")
    assert {each["metric"]: each["mean"] for each in status["scores"]} == {YES: 1, NO: 0}
    assert status["pinned"]["metricVersions"] == {YES: "2", NO: "2"}
    assert stored.until(lambda status: status["frozen"])["frozenMetric"] == YES

    def against_first(metric):
        baseline = {"runRef": {"name": first.name}, "maxRegression": {metric: 0}}
        return world.run(config, baseline=baseline, opConfig={NO: {"all": ["y"]}})

    against_first(YES).ends("Passed")
    assert f"{NO}.all was" in refused(world, against_first(NO), "BaselineIncomparable")


def test_a_platform_without_instances_refuses_them_by_name(world):
    def hosted(body):
        for op in body["ops"]:
            del op["named_instances"]

    world.proxy.on("GET /ops/registry", rewrite(hosted))
    for obj in (world.config(metrics=["accuracy/a"], thresholds=None), world.metric_config(metric="accuracy/a")):
        assert "only the built-in platform has named instances" in obj.stalled("UnknownMetric")


def test_a_bad_pattern_or_schema_stalls_its_object_and_ends_its_run(world, rows):
    bad = {"text.regex": {"pattern": "(a"}}
    config = scoring(world, rows, ["text.regex"], metric_configs=bad)
    assert "spec.content.metric_configs.text.regex.pattern: is no regular" in config.stalled("InvalidSpec")
    stored = world.metric_config(metric="json.valid", params={"schema": {"requierd": ["id"]}})
    assert "did you mean 'required'" in stored.stalled("InvalidSpec")
    run = world.run(scoring(world, rows, ["text.regex"]), opConfig=bad)
    assert "spec.opConfig.text.regex.pattern" in refused(world, run, "InvalidSpec")


def test_a_scorer_with_nothing_to_look_for_is_refused_before_the_launch(world):
    rows = entries.dataset(world, "question\nq\n")
    assert "needs the column expected_output" in scoring(world, rows, [YES]).stalled("MetricMismatch")
    stored = world.metric_config(metric=YES, params={"ignore_case": True})
    config = scoring(world, rows, [YES], metric_config_refs=pin(stored.name, metric=YES))
    assert "needs the column expected_output" in refused(world, world.run(config), "MetricMismatch")
    world.run(config, opConfig={YES: {"any": ["YES"]}}).ends("Passed")


def test_a_run_waits_for_its_service_and_pins_it_for_sharing_and_baselines(world, rows):
    name = world.name("grader")
    config = scoring(world, rows, [OWN], metric_configs={OWN: {"connection": name}})
    assert f"has no connection '{name}'" in config.stalled("ConnectionNotFound")
    grader = service(world, name)
    config.ready()
    first = world.run(config, runKey="one")
    assert first.ends("Passed")["pinned"]["scoringServices"][OWN]["settings"]["url"].endswith("/score/good")
    assert world.run(config, runKey="one").ends("Passed")["runId"] == first.status["runId"]

    held = world.proxy.hold("PUT /declared-connections/.*")
    grader.patch(spec={"url": f"{world.bot.url}/score/bad"})
    second = world.run(config, runKey="one")
    world.advance(5)
    assert world.platform_runs(second) == []
    held.open()
    second.ends("Failed")
    compared = world.run(config, baseline={"runRef": {"name": first.name}, "maxRegression": {OWN: 1}})
    assert f"the {OWN} service's url was" in refused(world, compared, "BaselineIncomparable")


def test_a_chat_connection_is_no_service(world, rows):
    config = scoring(world, rows, [OWN], metric_configs={OWN: {"connection": "good"}})
    assert "is no scoring service" in config.stalled("InvalidParams")


@pytest.mark.parametrize("named", ["inline", "pinned", "pinned on the platform"])
def test_a_gates_approval_is_earned_anew_when_its_service_changes(world, gated, named):
    grader = service(world, world.name("grader"))
    params = {"connection": grader.name}
    content = {"metric_configs": {OWN: params}}
    if named != "inline":
        stored = world.metric_config(metric=OWN, params=params)
        content = {"metric_config_refs": pin(stored.name, metric=OWN)}
        stored.ready()
    if named == "pinned on the platform":
        stored.patch(spec={"configVersion": "2.0.0"}).ready()
    gated.config.patch(spec={"content": {"metrics": [OWN], "thresholds": {OWN: 1, "llm.exact_match": None}} | content})
    gate = gated.create_gate()
    gated.ships()
    grader.patch(spec={"url": f"{world.bot.url}/score/bad"})
    gate.stalled("ServingFails")
