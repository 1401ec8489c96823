"""The platform's means and gate hold for scores of any range."""

import pytest

from evalkeeper.evaluation.plan import MetricPlan, TargetPlan, TargetScope
from evalkeeper.evaluation.results import Score
from evalkeeper.evaluation.tallies import Tally, decide, summarize


@pytest.mark.parametrize(
    ("values", "mean"), [([1, 5, 4.5], 3.5), ([-3, -0.5], -1.75), ([1200, -200], 500), ([1e300, 1e300, -2e300], 0)]
)
def test_a_mean_and_its_gate_assume_no_range(values, mean):
    tally = Tally()
    tally.add([Score("m", value) for value in values], mean)
    metric = MetricPlan(name="m", version="1", per_row=True, judged=False, params={}, pin=None, pin_id=None)
    target = TargetPlan(scope=TargetScope(), metrics=[metric], first_row=0, row_count=len(values))
    summary = summarize(metric, Tally.model_validate_json(tally.model_dump_json()), target, has_threshold=True)
    assert (summary.mean, summary.pass_rate) == (mean, sum(value >= mean for value in values) / len(values))
    assert (decide([summary], {"m": mean}), decide([summary], {"m": mean + 0.001})) == ("passed", "failed")
