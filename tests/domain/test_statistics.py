"""Gates on statistics and slices, from a run's results to its verdict and status."""

import json
import math
import random
from fractions import Fraction

import numpy as np
import pytest

from evalkeeper.domain.records.entities import Scale, Scope
from evalkeeper.domain.records.run_results import Aggregate, Results, RowCounts
from evalkeeper.domain.verdict.decision import Criteria, decide_verdict
from evalkeeper.domain.verdict.limits import Limit
from evalkeeper.domain.verdict.slices import MAX_SLICES, Samples, Slicing, cell_text
from evalkeeper.domain.verdict.statistics import Statistic
from evalkeeper.resources.runstatus import MAX_STATUS_BYTES, EvalRunStatus

M = Scope("m")
SHARE, SECONDS = Scale(0, 1), Scale(0, math.inf, "s")


def gate(statistic, comparison, limit, where=None, each=None, scale=SHARE):
    return Limit(M, Statistic(statistic), comparison, limit, Slicing.of(where, each), scale)


def judge(gates, rows, /, **criteria):
    """A row is a score, or a score and its cell in the column c, or a score and its cells."""
    rows = [row if isinstance(row, tuple) else (row, "") for row in rows]
    scores = [score for score, _ in rows if score is not None]
    samples = {each.slicing: Samples(each.slicing) for each in gates}
    for score, cells in rows:
        for each in samples.values():
            each.add({"c": cell_text(cells)} if isinstance(cells, str) else cells, score)
    tally = RowCounts(len(scores), len(rows) - len(scores), samples=samples)
    mean = sum(scores) / len(scores) if scores else None
    return decide_verdict(Criteria(gates, **criteria), Results((Aggregate(M, mean),), {M: tally}))


def reference(statistic, scores, repeats):
    if statistic == "sum":
        return sum(scores) / repeats
    if statistic.startswith("p"):
        share = Fraction(int(statistic[1:]), 100)
        return min(s for s in scores if sum(other <= s for other in scores) >= share * len(scores))
    return {"mean": sum(scores) / len(scores), "min": min(scores), "max": max(scores)}[statistic]


def expected_outcome(spec, rows, allowed, repeats):
    """The phase, and whether a slice is breached whatever the phase."""
    statistic, comparison, limit, where, each, scale = spec

    def holds(scores):
        value = reference(statistic, scores, repeats)
        return value >= limit - 1e-9 if comparison == ">=" else value <= limit + 1e-9

    def too_many(scores):
        return scores.count(None) > allowed * len(scores) + 1e-9 or set(scores) == {None}

    groups = {}
    for score, cells in rows:
        if not where or cells["w"] == where["w"]:
            groups.setdefault(cells["c"] if each else "", []).append(score)
    error, failed, hopeless = not groups or too_many([score for score, _ in rows]), False, False
    for scores in groups.values():
        ends = {holds([end if s is None else s for s in scores]) for end in (scale.low, scale.high)}
        hopeless |= ends == {False}
        if too_many(scores) or (statistic != "mean" and len(ends) == 2):
            error = True
        else:
            failed |= not holds([s for s in scores if s is not None]) if statistic == "mean" else ends == {False}
    return "Error" if error else "Failed" if failed else "Passed", hopeless or failed


def test_verdicts_agree_with_a_plain_reference_and_no_unscored_row_hides_a_breach():
    draw, phases = random.Random(16), set()
    for _ in range(3000):
        scale, repeats = draw.choice([SHARE, SECONDS, Scale(1, 5)]), draw.choice([1, 1, 3])
        values = [scale.low + min(scale.high - scale.low, 8) * n / 4 for n in range(5)]
        lost, allowed = draw.choice([0, 0, 0.05, 0.3]), draw.choice([0, 0.2, 0.5, 1])
        cells = [{"w": draw.choice("aab"), "c": draw.choice(["x", "y", ""])} for _ in range(draw.randint(1, 25))]
        rows = [(None if draw.random() < lost else draw.choice(values), c) for c in cells for _ in range(repeats)]
        if all(score is None for score, _ in rows):
            continue
        statistic = draw.choice(list(Statistic)).value
        limit = draw.choice(values) * (draw.randint(1, 10) if statistic == "sum" else 1)
        where, each = draw.choice([None, {"w": "b"}]), draw.choice([None, "c"])
        spec = statistic, draw.choice([">=", "<="]), limit, where, each, scale
        verdict = judge([gate(*spec)], rows, rows=len(cells), repeats=repeats, max_error_rate=allowed)
        phase, breached = expected_outcome(spec, rows, allowed, repeats)
        assert (verdict.phase, verdict.breached) == (phase, breached), (spec, rows, allowed)
        phases.add((statistic, phase))
        if phase == "Passed" and statistic != "mean":
            whole = [(draw.choice(values) if score is None else score, c) for score, c in rows]
            assert judge([gate(*spec)], whole, repeats=repeats).phase == "Passed"
    assert len(phases) == 3 * len(Statistic)


@pytest.mark.parametrize("size", [1, 2, 19, 20, 21, 100, 101])
@pytest.mark.parametrize("percent", [50, 95, 99])
def test_a_percentile_is_by_nearest_rank(size, percent):
    scores = random.Random(size).sample(range(1000), size)
    assert Statistic(f"p{percent}").of(scores) == np.percentile(scores, percent, method="inverted_cdf")


@pytest.mark.parametrize(
    ("asked", "rows", "worst"),
    [
        (gate("p95", "<=", 2, scale=SECONDS), [1, 2.3104], "m p95 2.31 s > 2 s"),
        (gate("mean", "<=", 0.001, scale=Scale(0, math.inf, "USD")), [0.00004321], "m 4.32e-05 USD <= 0.001 USD"),
        (gate("min", ">=", 1, {"c": "yes"}), [(1, "yes"), (0, " YES "), (1, "no")], "m min [c=yes] 0 < 1"),
        (gate("mean", ">=", 0.5, each="c"), [(1, "a"), (0, " ")], "m [c=(blank)] 0 < 0.5 (1 of 2 slices breached)"),
        (
            gate("sum", ">=", 1, each="c"),
            [(1, "a\x1b\nb"), (1, "z")],
            r"m sum [c='a\x1b\nb'] 1 >= 1 (worst of 2 slices)",
        ),
    ],
)
def test_a_gate_is_shown_with_its_statistic_slice_and_unit(asked, rows, worst):
    assert str(judge([asked], rows).limits[0]) == worst


def test_the_worst_gate_is_not_chosen_by_the_size_of_its_unit():
    gates = [gate("max", "<=", 1000, scale=Scale(0, math.inf, "tokens")), gate("min", "<=", 2, scale=SECONDS)]
    status = EvalRunStatus()
    status.record(judge(gates, [4, 1010]))
    assert (status.gates_passed, status.worst_gate) == ("0/2", "m min 4 s > 2 s")


def test_max_error_rate_holds_within_each_slice():
    rows = [(1, "large")] * 18 + [(1, "small"), (None, "small")]
    verdict = judge([gate("mean", ">=", 0.5, each="c")], rows, max_error_rate=0.1)
    assert (verdict.reason, verdict.conclusive) == ("TooManyErrors", False)
    assert "m [c=small]: 1 of 2 rows went unscored" in verdict.message


def test_a_run_stands_if_one_slice_is_surely_breached_while_another_went_unscored():
    verdict = judge([gate("mean", ">=", 0.5, each="c")], [(None, "a"), (0, "b")])
    assert (verdict.phase, verdict.conclusive) == ("Error", True)
    assert verdict.message.endswith("best score for those rows: m [c=b]")
    rows = [(None, "a"), (0.4, "b"), (0.4, "b"), (None, "b")]
    verdict = judge([gate("mean", ">=", 0.5, each="c")], rows, max_error_rate=0.5)
    assert (verdict.phase, verdict.conclusive) == ("Error", True)
    assert verdict.message.endswith("m [c=b] is breached all the same")


def test_a_dropped_row_could_be_the_worst_or_be_in_any_slice():
    assert judge([gate("min", ">=", 1)], [1, 1], rows=3, max_error_rate=1).reason == "TooManyErrors"
    assert judge([gate("min", ">=", 1)], [1, 1], rows=1, repeats=3, max_error_rate=1).reason == "TooManyErrors"
    sliced = gate("mean", ">=", 1, each="c")
    assert judge([sliced], [1, 1], rows=3, max_error_rate=1).reason == "ScoreMissing"
    assert judge([sliced], [(1, "a"), (0, {})], max_error_rate=1).reason == "ScoreMissing"


def test_too_many_slices_and_a_sum_that_overflows_are_never_green():
    verdict = judge([gate("mean", ">=", 0, each="c")], [(1, str(n)) for n in range(MAX_SLICES + 5)])
    assert (verdict.phase, "more than 1,000 different values" in verdict.message) == ("Error", True)
    assert judge([gate("sum", ">=", 0, scale=Scale())], [1e308, 1e308]).phase == "Error"


def test_long_cells_that_differ_only_at_their_end_are_different_slices():
    assert judge([gate("mean", ">=", 0.5, each="c")], [(1, "x" * 5000 + "a"), (0, "x" * 5000 + "b")]).phase == "Failed"


def test_the_status_is_bounded_with_the_most_gates_and_slices_and_names_the_worst():
    gates = [gate("mean", ">=", 0.9 + n / 1000, each="c") for n in range(32)]
    rows = [(0 if n == 617 else 0.5, f"{n:04} " + "x" * 300) for n in range(MAX_SLICES)]
    status = EvalRunStatus()
    status.record(judge(gates, rows))
    written = status.wire()
    assert len(json.dumps(written)) <= MAX_STATUS_BYTES
    assert {
        (each["slices"]["breached"], each["slices"]["worst"][0]["value"][:4]) for each in written["thresholds"]
    } == {(MAX_SLICES, "0617")}
    assert "0617" in written["worstGate"]


def test_a_gate_on_one_target_reads_only_that_targets_rows():
    scopes = {Scope("m", "span"): 0, Scope("m", "span", "tools"): 1}
    tallies = {scope: RowCounts(1, samples={Slicing(): Samples(Slicing())}) for scope in scopes}
    for scope, score in scopes.items():
        tallies[scope].samples[Slicing()].add({}, score)
    results = Results(tuple(Aggregate(*each) for each in scopes.items()), tallies)
    gates = [Limit(scope, statistic, ">=", 1) for scope in scopes for statistic in (Statistic.MEAN, Statistic.MIN)]
    assert [each.score for each in decide_verdict(Criteria(gates), results).limits] == [0, 0, 1, 1]
