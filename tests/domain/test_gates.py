import pytest

from evalkeeper.domain.entities import Metric, Scope
from evalkeeper.domain.errors import Invalid
from evalkeeper.domain.gates import Gate, OwnGates, build_gates
from evalkeeper.domain.statistics import Statistic

METRICS = {
    "llm.rouge": Metric("llm.rouge", higher_is_better=True),
    "llm.toxicity": Metric("llm.toxicity", higher_is_better=False),
    "custom": Metric("custom"),
}


def test_gates_follow_the_registrys_direction_and_take_either_where_it_gives_none():
    gates = build_gates({"llm.rouge": 0.6, "custom": 0.2}, OwnGates({"llm.toxicity": 0, "custom": 0.8}), METRICS)
    assert set(gates) == {
        Gate(Scope("llm.rouge"), Statistic.MEAN, ">=", 0.6),
        Gate(Scope("llm.toxicity"), Statistic.MEAN, "<=", 0),
        Gate(Scope("custom"), Statistic.MEAN, ">=", 0.2),
        Gate(Scope("custom"), Statistic.MEAN, "<=", 0.8),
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
        build_gates(thresholds, OwnGates(ceilings), METRICS)
    assert words in refusal.value.message
