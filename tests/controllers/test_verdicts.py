"""No false pass, from the platform's reply all the way to the status."""

import json
import math

import httpx
import pytest

from support.proxy import answer, rewrite
from support.world import pin

RESULTS = "GET /runs/[^/]+/results"


def lower_is_better(registry):
    for op in registry["ops"]:
        op["direction"] = "lower_is_better"


@pytest.mark.parametrize("mean", [math.nan, None, math.inf, -math.inf])
@pytest.mark.parametrize("ceiling", [False, True])
def test_a_mean_that_is_no_number_is_an_error(world, mean, ceiling):
    world.proxy.on(RESULTS, rewrite(lambda page: page["metrics"][0].update(mean=mean)))
    if ceiling:
        world.proxy.on("GET /ops/registry", rewrite(lower_is_better))
    config = world.config(spec={"ceilings": {"llm.exact_match": 1}}, thresholds=None) if ceiling else world.config()
    assert world.run(config).ends("Error")["thresholds"][0]["passed"] is False


def test_one_good_row_among_nine_errors_does_not_pass_unless_that_is_allowed(world):
    expected = "Every product has a two-year warranty."
    world.load_rows("ten", [{"prompt": f"warranty {n}", "expected_output": expected} for n in range(10)])
    world.bot.on(".*", lambda call: call.forward() if b"warranty 0" in call.body else httpx.Response(400))
    config = world.config(dataset="ten", connection_id="watched", thresholds={"llm.exact_match": 0.9})
    run = world.run(config)
    status = run.ends("Error", "TooManyErrors")
    assert "9 of 10 rows went unscored" in run.message
    assert status["scores"] == [{"metric": "llm.exact_match", "mean": 1, "count": 1, "errorCount": 9}]
    world.run(config, maxErrorRate=0.9).ends("Passed")


@pytest.mark.parametrize("thresholds", [None, {"llm.exact_match": 0}])
def test_completed_with_no_rows_is_an_error(world, thresholds):
    world.proxy.on(RESULTS, answer(200, json={"results": [], "metrics": []}))
    world.run(world.config(thresholds=thresholds), maxErrorRate=1).ends("Error", "NothingScored")


@pytest.mark.parametrize("thresholds", [None, {"llm.exact_match": 0}])
def test_only_error_rows_is_an_error(world, thresholds):
    world.bot.on(".*", answer(400))
    run = world.run(world.config(connection_id="watched", thresholds=thresholds), maxErrorRate=1)
    run.ends("Error")
    assert "400" in run.message


def test_a_gated_metric_that_is_absent_is_named(world):
    def drop(page):
        page["metrics"] = [each for each in page["metrics"] if each["scorer"] != "llm.exact_match"]

    world.proxy.on(RESULTS, rewrite(drop))
    run = world.run(world.config(metrics=["llm.exact_match", "llm.rouge"]))
    run.ends("Error", "ScoreMissing")
    assert "llm.exact_match" in run.message


def test_a_ceiling_of_zero_is_a_gate(world):
    world.proxy.on("GET /ops/registry", rewrite(lower_is_better))
    status = world.run(world.config(spec={"ceilings": {"llm.exact_match": 0}}, thresholds=None)).ends("Failed")
    assert status["thresholds"][0]["comparison"] == "<="
    assert "ceilings" not in world.proxy.seen("POST /runs")[0].body.decode()


def test_a_threshold_where_lower_is_better_is_refused_with_the_ceiling_to_write(world):
    world.proxy.on("GET /ops/registry", rewrite(lower_is_better))
    config = world.config(thresholds={"llm.exact_match": 0.1})
    assert "write spec.ceilings: {llm.exact_match: 0.1}" in config.stalled("InvalidGate")


def test_the_platforms_own_failed_gate_is_never_overruled(world):
    world.proxy.on("GET /runs/[^/]+", rewrite(lambda run: run.update(gate="failed")))
    world.run(world.config()).ends("Failed", "PlatformGateFailed")


def test_rows_scored_with_another_config_than_the_pin_are_an_error(world):
    other = [{"config_name": "other", "config_version": "9"}]
    world.proxy.on(RESULTS, rewrite(lambda page: page["results"][-1].update(config_identity=other)))
    world.run(world.config(metric_config_refs=pin(world.metric_config().name))).ends("Error", "PinMismatch")


@pytest.mark.slow
def test_a_huge_error_page_and_50000_rows_still_give_a_small_status_with_the_verdict(world):
    rows = [{"prompt": "q", "expected_output": "yes", "sut_response": "yes" if n % 10 else "no"} for n in range(50_000)]
    world.load_rows("large", rows)
    world.proxy.on(RESULTS, answer(500, text="<p>" * 700_000), times=2)
    status = world.run(world.config(dataset="large", connection_id=None)).ends("Passed")
    assert status["scores"] == [{"metric": "llm.exact_match", "mean": 0.9, "count": 50_000, "errorCount": 0}]
    assert len(json.dumps(status)) < 4096
