"""A run that stops early has the verdict that the whole run would have had."""

import math
import random
from collections import Counter

import pytest

from evalkeeper.domain.records.entities import Scale, Scope
from evalkeeper.domain.records.run_results import Aggregate, Results, RowCounts
from evalkeeper.domain.records.run_state import EarlyStop
from evalkeeper.domain.verdict.decision import Criteria, decide_verdict
from evalkeeper.domain.verdict.fail_fast import ROUNDING, SliceTally, stopped_verdict
from evalkeeper.domain.verdict.limits import Limit
from evalkeeper.domain.verdict.slices import Samples, Slicing
from evalkeeper.domain.verdict.statistics import Statistic

M = Scope("m")
SHARE, SECONDS = Scale(0, 1), Scale(0, math.inf, "s")


def gate(statistic, comparison, limit, where=None, each=None, scale=SHARE):
    return Limit(M, Statistic(statistic), comparison, limit, Slicing.of(where, each), scale)


def results_of(gates, rows):
    """A row is its score, or None, and its cells."""
    scores = [score for score, _ in rows if score is not None]
    samples = {each.slicing: Samples(each.slicing) for each in gates}
    for score, cells in rows:
        for each in samples.values():
            each.add(cells, score)
    tally = RowCounts(len(scores), len(rows) - len(scores), samples=samples)
    return Results((Aggregate(M, sum(scores) / len(scores) if scores else None),), {M: tally})


def first_stop(gates, rows, repeats=1):
    """As the platform finds it, one row at a time."""
    sizes = Counter((each, each.slicing.slice_of(cells)) for each in set(gates) for _, cells in rows)
    standings = {key: SliceTally(size) for key, size in sizes.items()}
    for asked, (score, cells) in enumerate(rows[:-1], 1):
        for each in set(gates) if score is not None else ():
            if (name := each.slicing.slice_of(cells)) is not None:
                standings[each, name].add(each, score)
                if standings[each, name].cannot_pass(each, repeats, ROUNDING):
                    return EarlyStop(M, each.slicing, name, sizes[each, name], len(rows) - asked, len(rows))
    return None


def draw_run(draw):
    scale, repeats = draw.choice([SHARE, SHARE, SECONDS, Scale(1, 5)]), draw.choice([1, 1, 3])
    values = [scale.low + min(scale.high - scale.low, 8) * n / 10 for n in range(11)]
    usual, lost = draw.sample(values, draw.randint(1, 4)), draw.choice([0, 0, 0.2])
    cells = [{"w": draw.choice("aab"), "c": draw.choice(["x", "y", ""])} for _ in range(draw.randint(2, 30))]
    cells[0]["w"] = "b"
    rows = [(None if draw.random() < lost else draw.choice(usual), each) for each in cells for _ in range(repeats)]
    draw.shuffle(rows)
    gates = []
    for statistic in draw.sample(list(Statistic), draw.randint(1, 2)):
        limit = draw.choice(values) * (draw.randint(1, 10) if statistic == "sum" else 1)
        slicing = draw.choice([None, {"w": "b"}]), draw.choice([None, "c"])
        gates.append(gate(statistic, draw.choice([">=", "<="]), limit, *slicing, scale))
    return Criteria(gates, rows=len(cells), repeats=repeats, max_error_rate=draw.choice([0, 0.3, 1])), rows


def test_a_stopped_run_would_have_failed_whatever_its_other_rows_had_given():
    draw, stopped_by = random.Random(18), Counter()
    for _ in range(4000):
        criteria, rows = draw_run(draw)
        if (stop := first_stop(criteria.limits, rows, criteria.repeats)) is None:
            continue
        asked, rest = rows[: -stop.unasked], rows[-stop.unasked :]
        early = stopped_verdict(criteria, results_of(criteria.limits, asked), stop)
        assert (early.phase, early.partial, early.conclusive) == ("Failed", True, True), (criteria, rows)
        lost = [each for each in early.limits if each.judged]
        assert not any(each.passed for each in early.limits)
        stopped_by.update((each.limit.statistic, each.limit.comparison) for each in lost)
        scale = criteria.limits[0].scale
        endings = [[(score, cells) for _, cells in rest] for score in (scale.low, min(scale.high, 1e6), None)]
        for whole in (asked + ending for ending in (rest, *endings)):
            verdict = decide_verdict(criteria, results_of(criteria.limits, whole))
            every_row_scored = all(score is not None for score, _ in whole)
            assert verdict.breached, (criteria, whole)
            assert verdict.phase in (["Failed"] if every_row_scored else ["Failed", "Error"])
            assert {each.limit for each in lost} <= {each.limit for each in verdict.limits if each.breached}
    assert len(stopped_by) == 2 * len(Statistic)


def test_it_stops_at_the_first_row_after_which_the_best_results_would_fail():
    draw, stops = random.Random(81), 0
    for _ in range(1500):
        criteria, rows = draw_run(draw)
        only = criteria.limits[0]
        best = only.scale.high if only.comparison == ">=" else only.scale.low
        if math.isinf(best) or any(score is None for score, _ in rows):
            continue
        criteria = Criteria([only], rows=criteria.rows, repeats=criteria.repeats)

        def could_pass(asked, criteria=criteria, rows=rows, best=best):
            whole = rows[:asked] + [(best, cells) for _, cells in rows[asked:]]
            return decide_verdict(criteria, results_of(criteria.limits, whole)).phase == "Passed"

        stop = first_stop([only], rows, criteria.repeats)
        if could_pass(0):
            assert could_pass(len(rows) - 1 - (stop.unasked if stop else 0)), (only, rows)
            stops += stop is not None
    assert stops > 100


def test_a_mean_that_just_meets_its_limit_is_never_stopped():
    assert first_stop([gate("mean", ">=", 0.85)], [(0.85, {})] * 7) is None
    assert first_stop([gate("mean", ">=", 0.7)], [(0.1, {})] * 1000 + [(1, {})] * 2000) is None


@pytest.mark.parametrize("other", [gate("mean", ">=", 0.5), gate("min", ">=", 0, each="c"), gate("p50", ">=", 1)])
def test_by_gates_that_it_has_not_lost_a_stopped_run_is_an_error_that_may_be_run_again(other):
    rows = [(0, {"c": "x"})] * 3 + [(1, {"c": "x"})] * 7
    stop = first_stop([gate("mean", ">=", 0.8)], rows)
    verdict = stopped_verdict(Criteria([other], rows=10, max_error_rate=1), results_of([other], rows[:3]), stop)
    assert (stop.unasked, verdict.phase, verdict.reason, verdict.conclusive) == (7, "Error", "StoppedEarly", False)


def test_with_no_gate_a_stopped_run_is_not_completed():
    stop = EarlyStop(M, Slicing(), "", 10, 7, 10)
    assert stopped_verdict(Criteria(rows=10, max_error_rate=1), results_of([], [(1, {})] * 3), stop).phase == "Error"
