"""Rows that a metric could never score, from the real platform to the statuses of the config and the run."""

from support.proxy import answer
from support.scripted import MATCH, refused, reply
from support.world import pin

REGEX = "text.regex"


def config(world, references, **content):
    world.bot.on("POST .*", reply("yes"))
    name = f"rows-{len(references)}"
    world.load_rows(name, [{"prompt": "q", "expected_output": each} for each in references])
    return world.config(dataset=name, connection_id="watched", **content)


def test_a_faulty_row_stalls_the_config_and_ends_its_run_unlaunched(world):
    faulty = config(world, ["yes", "(a"], metrics=[REGEX], thresholds=None)
    assert "row 2: expected_output is no regular expression" in faulty.stalled("MetricMismatch")
    status = world.run(faulty, maxErrorRate=0.9).ends("Error", "MetricMismatch")
    assert status["validationErrors"][0]["errorCode"] == "OpUnscorableRows"
    stored = world.metric_config(metric=REGEX, params={"ignore_case": True})
    pinned = config(
        world, ["yes", "(a"], metrics=[REGEX], thresholds=None, metric_config_refs=pin(stored.name, metric=REGEX)
    )
    assert "row 2" in refused(world, world.run(pinned), "MetricMismatch")
    assert not world.proxy.seen("POST /runs")


def test_blank_rows_stop_only_a_gated_run_that_allows_too_few_errors(world):
    world.proxy.on("POST /datasets/.*/check", answer(200, json={"metrics": None}), times=1)
    gated = config(world, ["yes", "yes", "yes", ""], thresholds={MATCH: 1})
    assert "1 of the 4 rows" in gated.until(lambda status: status.get("notices"))["notices"][0]
    assert "spec.maxErrorRate is 0.2" in refused(world, world.run(gated, maxErrorRate=0.2), "MetricMismatch")
    assert not world.proxy.seen("POST /runs")
    world.run(gated, maxErrorRate=0.25).ends("Passed")
    assert len(world.proxy.seen("POST /datasets/.*/check")) == 2
