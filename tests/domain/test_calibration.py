from collections import Counter

import pytest

from evalkeeper.reporting.agreement_measures import accuracy, cohens_kappa, false_passes, level, read_label


@pytest.mark.parametrize(
    ("written", "where_higher_is_better", "where_lower_is_better"),
    [
        *((text, 1, 1) for text in ("yes", " Yes ", "Y", "TRUE", "1", "1.0", "1,00")),
        *((text, 0, 0) for text in ("no", "n", "False", "0", "0.0")),
        *((text, 0.5, 0.5) for text in ("0.5", ".5", "0,5", "Partial")),
        *((text, 1, 0) for text in ("pass", "PASSED", "good", "correct")),
        *((text, 0, 1) for text in ("fail", "Failed", "bad", "incorrect")),
        *((text, None, None) for text in (None, "", "  ", "N/A", "null", "NaN")),
    ],
)
def test_labels_are_read_as_people_write_them(written, where_higher_is_better, where_lower_is_better):
    assert read_label(written, higher_is_better=True) == where_higher_is_better
    assert read_label(written, higher_is_better=False) == where_lower_is_better


@pytest.mark.parametrize("written", ["maybe", "2", "1.5", "-1", "inf", "1e0", "50%", "yes?", "1_0"])
def test_any_other_label_is_not_guessed_at(written):
    with pytest.raises(ValueError, match=written[0]):
        read_label(written, higher_is_better=True)


def test_a_score_counts_as_the_nearest_grade():
    assert [level(score) for score in (0, 0.24, 0.25, 0.56, 0.75, 0.76, 1)] == [0, 0, 0.5, 0.5, 0.5, 1, 1]


@pytest.mark.parametrize(
    ("table", "share", "kappa"),
    [
        ([[20, 5], [10, 15]], 0.7, (0.7 - 0.5) / (1 - 0.5)),
        ([[45, 15], [25, 15]], 0.6, (0.6 - 0.54) / (1 - 0.54)),
        ([[4, 1, 0], [1, 1, 0], [0, 1, 2]], 0.7, (0.7 - 0.37) / (1 - 0.37)),
        ([[5, 0], [0, 5]], 1, 1),
        ([[0, 5], [5, 0]], 0, -1),
        ([[95, 0], [5, 0]], 0.95, 0),
        ([[9, 0], [0, 0]], 1, None),
        ([], None, None),
    ],
)
def test_kappa_is_the_agreement_beyond_chance(table, share, kappa):
    pairs = Counter({(a, b): count for a, row in enumerate(table) for b, count in enumerate(row)})
    assert (accuracy(pairs), cohens_kappa(pairs)) == pytest.approx((share, kappa))


@pytest.mark.parametrize(("higher_is_better", "count"), [(True, 2 + 4), (False, 16)])
def test_a_false_pass_is_the_best_grade_for_a_row_with_a_worse_label(higher_is_better, count):
    pairs = {(1, 1): 1, (0, 1): 2, (0.5, 1): 4, (0, 0.5): 8, (1, 0): 16, (0, None): 32, (0, 0): 64}
    assert false_passes(pairs, higher_is_better=higher_is_better) == count
