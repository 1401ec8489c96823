import math
import random
from array import array

import numpy as np
import pytest
from scipy import stats

from evalkeeper.domain.config.inputs import changed_params
from evalkeeper.domain.errors import Invalid
from evalkeeper.domain.records.entities import Scale, Scope
from evalkeeper.domain.records.run_results import Aggregate, Results, RowCounts
from evalkeeper.domain.verdict.baseline import Tolerance, compare, interval, too_wide
from evalkeeper.domain.verdict.decision import Criteria
from evalkeeper.domain.verdict.limits import Limit
from evalkeeper.domain.verdict.statistics import Statistic

M = Scope("m")


def scored(scores, first=0):
    tally = RowCounts(len(scores), ids=array("q", range(first, first + len(scores))), scores=array("d", scores))
    return Results((Aggregate(M, sum(scores) / len(scores)),), {M: tally})


def passes(before, after, allowed=0.02, higher_is_better=True, significant_only=False):
    return compare(
        Tolerance(M, allowed, higher_is_better), scored(before), scored(after), Criteria(), significant_only
    ).passed


@pytest.mark.parametrize(
    ("after", "higher_is_better", "passed"),
    [
        (0.86, True, False),
        (0.9, True, True),
        (0.99, True, True),
        (0.86, False, True),
        (0.94, False, True),
        (0.95, False, False),
    ],
)
def test_a_run_fails_when_it_worsens_by_more_than_the_tolerance_whichever_way_is_worse(after, higher_is_better, passed):
    assert passes([0.92] * 7, [after] * 7, higher_is_better=higher_is_better) is passed


def test_significant_only_forgives_noise_and_not_a_steady_slide():
    before, noisy = [1, 0] * 20, [0, 1] * 18 + [0, 0] * 2
    assert (passes(before, noisy), passes(before, noisy, significant_only=True)) == (False, True)
    assert not passes([0.9] * 40, [0.85] * 40, significant_only=True)


def test_rows_are_paired_by_id_and_runs_on_other_rows_are_not_compared():
    before, after = scored([0, 1, 1, 1, 1]), scored([1, 1, 1, 1, 0.5], first=1)
    found = compare(Tolerance(M, 0, True), before, after, Criteria(max_error_rate=0.2), False)
    assert (found.difference, found.pairs) == (0, 4)
    with pytest.raises(Invalid, match="only 4 of 6 rows"):
        compare(Tolerance(M, 0, True), before, after, Criteria(), False)


@pytest.mark.parametrize(("score", "higher_is_better", "difference"), [(1, True, -0.1), (0, False, 0.1), (0, True, 0)])
def test_a_row_that_only_the_candidate_lost_counts_with_the_worst_score(score, higher_is_better, difference):
    tolerance, criteria = Tolerance(M, 0, higher_is_better), Criteria(rows=10, max_error_rate=0.1)
    found = compare(tolerance, scored([score] * 10), scored([score] * 9), criteria, False)
    assert (found.difference, found.lost, found.passed) == (pytest.approx(difference), 1, difference == 0)
    assert compare(tolerance, scored([score] * 9), scored([score] * 10), criteria, False).passed


def test_without_rows_the_candidates_further_errors_count_with_the_worst_score():
    before, after = (Results((Aggregate(M, 1, 10 - n, n),), {M: RowCounts(10 - n, n)}, has_rows=False) for n in (0, 1))
    found = compare(Tolerance(M, 0, True), before, after, Criteria(max_error_rate=0.1), False)
    assert (found.difference, found.passed) == (pytest.approx(-0.1), False)


def test_a_metric_of_the_whole_dataset_has_no_interval_and_can_still_fail():
    before, after = (Results((Aggregate(M, mean),), {}) for mean in (0.9, 0.8))
    found = compare(Tolerance(M, 0.02, True), before, after, Criteria(whole_dataset_metrics=["m"]), True)
    assert (found.interval, found.passed) == (None, False)


def test_a_param_diff_gives_both_values():
    assert list(map(str, changed_params("m", {"k": 5, "a": 1}, {"k": 5.0, "a": True, "b": "x"}))) == [
        "m.a was 1, and is true",
        'm.b was unset, and is "x"',
    ]


@pytest.mark.parametrize("size", [30, 300])
def test_the_interval_agrees_with_scipys(size):
    sample = np.random.default_rng(size).beta(2, 5, size) - 0.3
    theirs = stats.bootstrap((sample,), np.mean, method="percentile", rng=1).confidence_interval
    assert interval(list(sample)) == pytest.approx(tuple(theirs), abs=0.03 * (theirs.high - theirs.low))


def test_the_same_rows_in_any_order_give_the_same_interval():
    sample = [random.Random(n).random() for n in range(50)]
    assert interval(sample) == interval(sample[::-1])


@pytest.mark.parametrize(
    ("draw", "mean"),
    [
        (lambda rng: rng.normal(-0.02, 0.2, 80), -0.02),
        (lambda rng: rng.choice([-1, 0, 1], 80, p=[0.15, 0.75, 0.1]), -0.05),
    ],
    ids=["continuous", "pass or fail"],
)
def test_the_interval_holds_the_true_difference_about_95_times_in_100(draw, mean):
    rng = np.random.default_rng(7)
    held = sum(low <= mean <= high for low, high in (interval(draw(rng)) for _ in range(300)))
    assert 0.92 <= held / 300 <= 0.98


def test_a_pass_that_rests_on_the_interval_says_so():
    def told(after):
        return str(compare(Tolerance(M, 0.02, True), scored([1.0] * 10), scored(after), Criteria(), True))

    assert told([0.0] + [1.0] * 9) == "m -0.1 on 1 (more than 0.02 worse, but not significantly)"
    assert told([0.99] * 10) == "m -0.01 on 1"
    assert told([0.5] * 10) == "m -0.5 on 1"


def repeated(rows):
    """Each row is the scores of its repeats, with None for an unscored one."""
    kept = [(row, score) for row, scores in enumerate(rows) for score in scores if score is not None]
    ids, scores = array("q", [row for row, _ in kept]), array("d", [s for _, s in kept])
    tally = RowCounts(len(kept), sum(map(len, rows)) - len(kept), ids=ids, scores=scores)
    return Results((Aggregate(M, sum(scores) / len(scores)),), {M: tally})


def test_the_interval_resamples_rows_so_that_repeats_that_agree_do_not_narrow_it():
    before, after = [1, 1, 0, 1, 0, 1, 1, 0], [0, 1, 1, 0, 0, 1, 0, 0]
    once = compare(Tolerance(M, 0, True), scored(before), scored(after), Criteria(rows=8), True)
    for repeats_then in (1, 5):
        runs = repeated([[s] * repeats_then for s in before]), repeated([[s] * 5 for s in after])
        often = compare(Tolerance(M, 0, True), *runs, Criteria(rows=8, repeats=5), True)
        assert (often.difference, often.interval, often.pairs, often.lost) == (once.difference, once.interval, 8, 0)


def test_a_lost_repeat_counts_as_worst_unless_the_baseline_lost_one_too():
    before, after = repeated([[1, 1], [1, None]]), repeated([[1, None], [None, 1]])
    found = compare(Tolerance(M, 0, True), before, after, Criteria(rows=2, repeats=2, max_error_rate=0.5), False)
    assert (found.difference, found.lost) == (-0.25, 1)


def test_a_lost_row_of_an_unbounded_metric_counts_as_the_worst_that_either_run_had():
    tolerance = Tolerance(M, 0.001, False, scale=Scale(0, math.inf, "USD"))
    before, after = repeated([[0.002], [0.002]]), repeated([[0.004], [None]])
    found = compare(tolerance, before, after, Criteria(max_error_rate=0.5), False)
    assert (found.passed, str(found)) == (
        False,
        "m +0.002 USD on 0.002 USD (1 unscored here and not there, counted as worst)",
    )


@pytest.mark.parametrize(
    ("scale", "beyond_one", "refused"),
    [(Scale(0, 1), True, True), (Scale(0, math.inf), False, False), (Scale(), False, True), (Scale(), True, False)],
)
def test_a_tolerance_above_one_needs_a_metric_whose_scores_can_fall_that_far(scale, beyond_one, refused):
    gate = Limit(Scope("m"), Statistic.MEAN, "<=", 2 if beyond_one else 1)
    assert bool(too_wide(5, scale, [gate])) is refused


@pytest.mark.parametrize(
    ("after", "difference", "lost"),
    [([1, 1, 0, 0], 0, 0), ([1, 0, 1, 1], -0.5, 0), ([1, None, 1, 1], -0.5, 1)],
)
def test_a_release_is_compared_on_the_rows_that_its_baseline_scored_however_few(after, difference, lost):
    runs = repeated([[1], [1], [None], [None]]), repeated([[score] for score in after])
    arguments = Tolerance(M, 0, True), *runs, Criteria(rows=4, max_error_rate=0.25), False
    found = compare(*arguments, of_a_release=True)
    assert (found.difference, found.lost) == (difference, lost)
    with pytest.raises(Invalid, match="2 of 4 rows went unscored"):
        compare(*arguments)
