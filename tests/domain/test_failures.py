"""Which rows count against a limit on many rows together."""

from array import array

import pytest

from evalkeeper.domain.records.entities import Scale, Scope
from evalkeeper.domain.verdict.failures import RowLimit, applies_to_each_row, row_limit
from evalkeeper.domain.verdict.limits import Limit
from evalkeeper.domain.verdict.slices import Sample, Slicing
from evalkeeper.domain.verdict.statistics import Statistic

SHARE, COST = Scale(0, 1), Scale(0, unit="USD")


@pytest.mark.parametrize(
    ("statistic", "comparison", "limit", "scale", "scores", "repeats", "each_row"),
    [
        ("sum", ">=", 30, SHARE, [1] * 40, 1, None),
        ("sum", ">=", 30, SHARE, [1] * 20 + [0] * 20, 1, 0.75),
        ("sum", ">=", 30, SHARE, [1] * 40 + [0] * 40, 2, 0.75),
        ("sum", ">=", 30, SHARE, [1] * 20, 1, 1),
        ("sum", ">=", 3, SHARE, [1, 1, None, 0], 1, 0.75),
        ("sum", "<=", 4, COST, [1, 1, 1, 5], 1, 1),
        ("sum", "<=", 8, COST, [1, 1, 1, 5], 1, None),
        ("max", ">=", 0.9, SHARE, [0, 0, 1], 1, None),
        ("p95", ">=", 0.9, SHARE, [0, 0.5], 1, 0.9),
        ("min", "<=", 1, COST, [1, 9, 9], 1, None),
        ("min", "<=", 1, COST, [None], 1, None),
    ],
)
def test_a_row_is_held_to_such_a_limit_only_if_its_slice_breaches_it(
    statistic, comparison, limit, scale, scores, repeats, each_row
):
    gate = Limit(Scope("m"), Statistic(statistic), comparison, limit, scale=scale)
    sample = Sample(array("d", (each for each in scores if each is not None)), scores.count(None))
    assert (applies_to_each_row(gate), row_limit(gate, sample, repeats)) == (False, each_row)


def test_a_query_names_the_whole_gate():
    gate = Limit(Scope("m", "span", "tools"), Statistic.P95, "<=", 2, Slicing.of({"a": "b"}, "c"), COST)
    assert RowLimit.model_validate_json(RowLimit.of(gate).model_dump_json(exclude_defaults=True)).as_limit(COST) == gate
    assert applies_to_each_row(gate)
