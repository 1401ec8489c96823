"""A scorer that hangs, throws or kills its process costs its own score of one row."""

import gc
from pathlib import Path

import pytest

from evalkeeper.evaluation.plan import MetricPlan, RunPlan, TargetPlan, TargetScope
from evalkeeper.evaluation.results import RunRow
from evalkeeper.evaluation.scorers.registry import METRICS
from evalkeeper.evaluation.scoring.process import ScoringProcess
from support import faulty_scorer
from support.platform_server import until


@pytest.fixture
async def process(monkeypatch):
    monkeypatch.setitem(METRICS, faulty_scorer.FAULTY.name, faulty_scorer.FAULTY)
    process = ScoringProcess(faulty_scorer.start)
    yield process
    await process.close()


def new_plan():
    metrics = [
        MetricPlan(name=name, version="1", per_row=True, judged=False, params={}, pin=None, pin_id=None)
        for name in ("llm.exact_match", "accuracy")
    ]
    return RunPlan.model_construct(targets=[TargetPlan(scope=TargetScope(), metrics=metrics, first_row=0, row_count=9)])


async def score_all(process, plan, *responses):
    rows = [RunRow(at, {"expected_output": text, "sut_response": text}) for at, text in enumerate(responses)]
    scored = []
    while len(scored) < len(rows):
        scored += await process.score(plan, rows[len(scored) :])
    return scored


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("exit", "failed on this row: SystemExit"),
        ("spin", "was cut off after 0.1 s of CPU time"),
        ("sleep", "ended the scoring process twice"),
        ("die", "ended the scoring process twice"),
    ],
)
async def test_the_other_rows_and_metrics_keep_their_scores(process, fault, error):
    scored = await score_all(process, new_plan(), "fine", fault, "fine")
    assert [[each.value for each in row] for row in scored] == [[1, 1], [None, 1], [1, 1]]
    assert error in scored[1][0].error


@pytest.mark.parametrize("fault", ["spin", "die"])
async def test_such_a_run_then_shares_no_process_with_the_others(process, tmp_path, fault):
    async def process_of(plan):
        await score_all(process, plan, f"pid:{tmp_path / 'pid'}")
        return (tmp_path / "pid").read_text()

    faulty, other = new_plan(), new_plan()
    assert await process_of(faulty) == await process_of(other)
    await score_all(process, faulty, fault)
    apart = await process_of(faulty)
    assert apart != await process_of(other)
    del faulty
    gc.collect()
    await process_of(other)
    until(lambda: not Path(f"/proc/{apart}").exists(), "the second process to end")
