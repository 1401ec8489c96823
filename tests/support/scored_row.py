"""Scores one row with one metric, as the scoring process does."""

from evalkeeper.platform.engine.scoring import score_row
from evalkeeper.platform.model import MetricPlan, RunRow
from evalkeeper.platform.scorers.registry import METRICS


def scored(name, response, reference=None, cells=None, **params):
    params = METRICS[name].default_params | params
    plan = MetricPlan(name=name, version="1", per_row=True, judged=False, params=params, pin=None, pin_id=None)
    given = {"prompt": "q", "sut_response": response, "expected_output": reference, **(cells or {})}
    return score_row(RunRow(0, {key: cell for key, cell in given.items() if cell is not None}), [plan])[0]
