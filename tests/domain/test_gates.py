import math
import re

import pytest

from evalkeeper.domain.errors import Invalid
from evalkeeper.domain.records.entities import Metric, MetricSelection, Scale, Scope
from evalkeeper.domain.verdict.limits import Limit, OwnLimits, build_limits
from evalkeeper.domain.verdict.statistics import Statistic
from evalkeeper.resources.limits import LimitSpec

METRICS = {
    "llm.rouge": Metric("llm.rouge", higher_is_better=True),
    "llm.toxicity": Metric("llm.toxicity", higher_is_better=False),
    "custom": Metric("custom"),
}


def test_gates_follow_the_registrys_direction_and_take_either_where_it_gives_none():
    gates = build_limits({"llm.rouge": 0.6, "custom": 0.2}, OwnLimits({"llm.toxicity": 0, "custom": 0.8}), METRICS)
    assert set(gates) == {
        Limit(Scope("llm.rouge"), Statistic.MEAN, ">=", 0.6),
        Limit(Scope("llm.toxicity"), Statistic.MEAN, "<=", 0),
        Limit(Scope("custom"), Statistic.MEAN, ">=", 0.2),
        Limit(Scope("custom"), Statistic.MEAN, "<=", 0.8),
    }


@pytest.mark.parametrize(
    ("thresholds", "ceilings", "words"),
    [
        ({"llm.toxicity": 0.1}, {}, "write spec.ceilings: {llm.toxicity: 0.1}"),
        ({}, {"llm.rouge": 0.6}, "write spec.content.thresholds: {llm.rouge: 0.6}"),
        ({"llm.rogue": 0.6}, {}, "did you mean 'llm.rouge'"),
        ({}, {"llm.bias": 0.1}, "spec.ceilings.llm.bias"),
    ],
)
def test_a_gate_that_cannot_protect_is_refused_with_the_fix(thresholds, ceilings, words):
    with pytest.raises(Invalid) as refusal:
        build_limits(thresholds, OwnLimits(ceilings), METRICS)
    assert words in refusal.value.message


SCALED = {
    "share": Metric("share", higher_is_better=True, scale=Scale(0, 1)),
    "latency": Metric("latency", higher_is_better=False, scale=Scale(0, math.inf, "s")),
    "recall": Metric("recall", per_row=False),
    "steps": Metric("steps", on_traces=True),
}
TARGETS = [
    MetricSelection((), ("share", "latency", "recall", "steps"), {}, "span", "agents"),
    MetricSelection((), ("steps",), {}, "span", "tools"),
]


def built(**written):
    return build_limits({}, OwnLimits(limits=[LimitSpec.model_validate(written).limit]), SCALED, TARGETS)[0]


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ({"metric": "shar", "atLeast": 1}, "spec.gates[0].metric: the config does not compute"),
        ({"metric": "latency", "atLeast": 2}, "lower is better for this metric, so the limit would pass the worst"),
        ({"metric": "share", "atLeast": 85}, "from 0 to 1, so a limit of 85 would never hold"),
        ({"metric": "share", "statistic": "sum", "atLeast": -1}, "would always hold"),
        ({"metric": "latency", "atMost": -1}, "0 s or more"),
        ({"metric": "recall", "statistic": "min", "atLeast": 1}, "as a whole"),
        ({"metric": "recall", "forEach": "c", "atLeast": 1}, "as a whole"),
        ({"metric": "steps", "partitionId": "tools", "forEach": "c", "atLeast": 1}, "traces have no columns"),
        ({"metric": "steps", "partitionType": "span", "atLeast": 1}, "several targets"),
        ({"metric": "share", "partitionId": "tools", "atLeast": 1}, "the config computes share [span/agents]"),
    ],
)
def test_an_entry_of_gates_that_cannot_work_is_refused_with_the_cause(written, words):
    with pytest.raises(Invalid, match=re.escape(words)):
        built(**written)


def test_an_entry_of_gates_takes_its_target_its_unit_and_a_limit_of_any_size():
    assert built(metric="steps", partitionId="tools", atLeast=1).scope == Scope("steps", "span", "tools")
    assert built(metric="latency", statistic="p99", atMost=120).scale.unit == "s"
    assert built(metric="share", statistic="sum", atLeast=85).bound == 85
    assert not built(metric="recall", atLeast=0.5).needs_rows
