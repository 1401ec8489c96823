import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalkeeper.domain.content import Pin
from evalkeeper.domain.entities import Aggregate, Results, Tally
from evalkeeper.domain.gates import Gate
from evalkeeper.domain.verdict import Phase, Terms, judge


def floor(bound, metric="m"):
    return Gate(metric, ">=", bound)


def ceiling(bound, metric="m"):
    return Gate(metric, "<=", bound)


def results(mean, scored=10, unscored=0, **tally):
    return Results((Aggregate("m", mean, scored, unscored),), {"m": Tally(scored, unscored, **tally)})


@pytest.mark.parametrize(
    ("gate", "mean", "phase"),
    [
        (floor(0.6), 0.61, "Passed"),
        (floor(0.6), 0.6, "Passed"),
        (floor(0.6), 0.6 - 1e-8, "Failed"),
        (floor(0.85), sum([0.85] * 7) / 7, "Passed"),
        (floor(0), 0.0, "Passed"),
        (ceiling(0.1), 0.9, "Failed"),
        (ceiling(0.1), 0.1 + 1e-12, "Passed"),
        (ceiling(0), 0.2, "Failed"),
        (ceiling(0), 0.0, "Passed"),
    ],
)
def test_a_threshold_is_a_floor_a_ceiling_its_opposite_and_equality_passes(gate, mean, phase):
    assert judge(Terms([gate]), results(mean)).phase == phase


@pytest.mark.parametrize("gate", [floor(0), ceiling(1)])
@pytest.mark.parametrize("mean", [math.nan, None, math.inf, -math.inf])
def test_a_mean_that_is_no_number_is_an_error(gate, mean):
    verdict = judge(Terms([gate]), results(mean))
    assert verdict.phase == "Error"
    assert verdict.scores[0].mean is None


def test_unscored_rows_are_counted_in_the_message_with_the_first_cause():
    verdict = judge(Terms([floor(0.9)]), results(1.0, scored=1, unscored=9, first_error="HTTP 500"))
    assert (verdict.phase, verdict.reason) == ("Error", "TooManyErrors")
    assert "9 of 10 rows went unscored" in verdict.message
    assert "HTTP 500" in verdict.message


@pytest.mark.parametrize(("allowed", "phase"), [(0.3, "Passed"), (0.29, "Error")])
def test_max_error_rate_is_inclusive(allowed, phase):
    assert judge(Terms([floor(0.5)], max_error_rate=allowed), results(1.0, 7, 3)).phase == phase


@pytest.mark.parametrize(
    ("terms", "found"),
    [
        ({"rows": 11}, results(1.0)),
        ({}, Results((Aggregate("m", 1.0, 10),), {"m": Tally(9, 1)})),
        ({}, Results((Aggregate("m", 1.0, 10),), {"m": Tally(9, 0)})),
        ({}, Results((Aggregate("m", 1.0, 9),), {"m": Tally(10, 0)})),
        ({}, Results((Aggregate("m", 1.0, 10, 1),), {"m": Tally(10, 0)})),
    ],
    ids=["dropped row", "no error_count", "rows withheld", "mean over fewer", "error row withheld"],
)
def test_where_the_counts_disagree_the_worse_stands(terms, found):
    assert judge(Terms([floor(0.5)], **terms), found).reason == "TooManyErrors"


@pytest.mark.parametrize("gates", [[], [floor(0)]])
@pytest.mark.parametrize("found", [Results((), {}), results(None, 0, 10), results(0.0, 0, 10), results(1.0, 0, 0)])
def test_a_run_that_scored_nothing_is_an_error_whatever_is_allowed(gates, found):
    assert judge(Terms(gates, max_error_rate=1), found).reason == "NothingScored"


def test_a_gated_metric_that_is_absent_is_named_and_outweighs_a_breach():
    verdict = judge(Terms([floor(0.9), floor(0.5, "llm.bleu")]), results(0.1))
    assert (verdict.phase, verdict.reason) == ("Error", "ScoreMissing")
    assert "llm.bleu" in verdict.message


def test_several_results_for_a_gated_metric_are_an_error():
    twice = Results((Aggregate("m", 1.0, 10), Aggregate("m", 0.0, 10)), {"m": Tally(10)})
    assert judge(Terms([floor(0.5)]), twice).reason == "ScoreMissing"


def test_errors_in_a_metric_without_a_gate_do_not_block():
    found = Results((Aggregate("m", 1.0, 2), Aggregate("other", None, 0, 2)), {"m": Tally(2), "other": Tally(0, 2)})
    assert judge(Terms([floor(0.5)]), found).phase == "Passed"


def test_row_counts_do_not_apply_to_a_whole_dataset_metric():
    terms = Terms([floor(0.5)], rows=100, whole_dataset_metrics=["m"])
    assert judge(terms, Results((Aggregate("m", 0.7, 1),), {})).phase == "Passed"


@pytest.mark.parametrize(
    ("pins", "reported", "phase"),
    [
        ([Pin("m", "a", "1")], {("a", "1")}, "Completed"),
        ([Pin("m", "a", "1")], set(), "Completed"),
        ([Pin("m", "a", "1")], {("a", "2")}, "Error"),
        ([Pin("m", "a", "1")], {("a", "1"), ("b", "1")}, "Error"),
        ([], {("a", "1")}, "Error"),
    ],
)
def test_a_reported_identity_must_be_the_pin(pins, reported, phase):
    assert judge(Terms(pins=pins), results(1.0, identities=reported)).phase == phase


@pytest.mark.parametrize("gates", [[], [floor(0.5)]])
def test_the_platforms_failed_gate_never_passes(gates):
    assert judge(Terms(gates), results(1.0), platform_gate_failed=True).phase == "Failed"


def test_a_near_miss_is_shown_with_enough_digits_to_read_true():
    assert floor(0.6).describe(0.59996) == "m 0.59996 < 0.6"
    assert floor(0.6).describe(0.41234) == "m 0.412 < 0.6"


@settings(derandomize=True, database=None, max_examples=300)
@given(st.none() | st.floats(), st.floats(0, 1), st.integers(0, 5), st.integers(0, 5), st.integers(0, 6))
def test_green_means_every_row_was_scored_and_the_mean_cleared_the_floor(mean, bound, scored, unscored, rows):
    if judge(Terms([floor(bound)], rows=rows), results(mean, scored, unscored)).phase is not Phase.PASSED:
        return
    assert math.isfinite(mean)
    assert mean >= bound - 2e-9
    assert unscored == 0
    assert scored >= max(rows, 1)
