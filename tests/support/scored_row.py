"""Scores one row with one metric, as the scoring process does."""

from evalkeeper.evaluation.plan import MetricPlan
from evalkeeper.evaluation.results import RunRow
from evalkeeper.evaluation.scorers.registry import METRICS
from evalkeeper.evaluation.scoring.scores import score_row


def scored(name, response, reference=None, cells=None, **params):
    params = METRICS[name].default_params | params
    plan = MetricPlan(name=name, version="1", per_row=True, judged=False, params=params, pin=None, pin_id=None)
    given = {"prompt": "q", "sut_response": response, "expected_output": reference, **(cells or {})}
    return score_row(RunRow(0, {key: cell for key, cell in given.items() if cell is not None}), [plan])[0]
