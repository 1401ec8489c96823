"""Scores a row that has several references. The best one counts, so that no metric needs to know of the others."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from evalkeeper.domain.errors import clip
from evalkeeper.evaluation.cells.schemas import EXPECTED_OUTPUT, REFERENCES
from evalkeeper.evaluation.errors import Unscorable
from evalkeeper.evaluation.scorers.metric import Cells, Grade, Metric, Params, Question, is_blank
from evalkeeper.evaluation.scorers.text import normalize

T = TypeVar("T")

_ANY_ONE = (
    "`reference` is a list of alternatives, each of which is a whole, correct answer. "
    "Grade against the one that suits the response best, and disregard the others."
)


class _WatchedCells(Mapping[str, str]):
    """Wraps a row, and notes whether the metric reads its reference. For some metrics, that depends on their params."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self.was_compared = False

    def __getitem__(self, column: str) -> str:
        self.was_compared |= column == EXPECTED_OUTPUT
        return self._cells[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)


def references_of(cells: Cells) -> list[str]:
    others = json.loads(cells[REFERENCES])[1:] if REFERENCES in cells else []
    return [cells.get(EXPECTED_OUTPUT, ""), *others]


def best_of_references(
    metric: Metric, score: Callable[[Cells, Params], T], cells: Cells, params: Params
) -> T | Grade | Question:
    """Scores the row against each of its references, and returns the best grade.

    A reference that the metric cannot use, such as a word where it needs a number, is skipped.
    """
    if REFERENCES not in cells:
        return score(cells, params)
    references = references_of(cells)
    lowest, highest = metric.score_range
    sign, perfect = (1, highest) if metric.direction == "higher_is_better" else (-1, lowest)
    grades: list[tuple[Grade, str]] = []
    errors = []
    for reference in references:
        row = _WatchedCells({**cells, EXPECTED_OUTPUT: reference})
        try:
            found = score(row, params)
        except Unscorable as error:
            if not row.was_compared:
                raise
            errors.append(error)
            continue
        # A judge sees all references in one question. A scoring service is given the row, which has them all.
        if isinstance(found, Question) and "reference" in found.evidence:
            shown = [normalize(each) for each in references if not is_blank(each)]
            return replace(found, rubric=f"{found.rubric}\n{_ANY_ONE}", evidence={**found.evidence, "reference": shown})
        if not (row.was_compared and isinstance(found, Grade | int | float)):
            return found
        grades.append((grade := found if isinstance(found, Grade) else Grade(found), reference))
        if grade.value == perfect:
            break
    if not grades:
        raise errors[0]
    grade, reference = max(grades, key=lambda each: sign * each[0].value)
    note = f"against {clip(reference, 200)!r}, the best of {len(references)} references"
    return replace(grade, reason=f"{grade.reason} ({note})" if grade.reason else note)
