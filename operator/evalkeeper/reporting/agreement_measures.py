"""How far a metric's scores agree with a team's own labels."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import TypeVar

T = TypeVar("T", bound=Hashable)

#: Where "substantial" agreement is usually said to begin.
DEFAULT_MIN_KAPPA = 0.6
LABELS = "pass or fail, yes or no, true or false, partial, or a number from 0 to 1"

_UNLABELLED = {"", "n/a", "na", "nan", "null"}
#: These answer the metric's own question: for toxicity, yes is toxic.
_SCORES = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0, "partial": 0.5}
#: These say whether the response is good, whichever way the metric points.
_IS_GOOD = dict.fromkeys(("pass", "passed", "good", "correct"), True)
_IS_GOOD |= dict.fromkeys(("fail", "failed", "bad", "incorrect"), False)
_NUMBER = re.compile(r"[01]?[.,][0-9]+|[01]")


def read_label(text: str | None, *, higher_is_better: bool) -> float | None:
    """The score that the label stands for, or None for a row that has no label. Raises ValueError for any other."""
    word = (text or "").strip().casefold()
    if word in _UNLABELLED:
        return None
    if word in _IS_GOOD:
        return float(_IS_GOOD[word] == higher_is_better)
    if word in _SCORES:
        return _SCORES[word]
    if _NUMBER.fullmatch(word) and (number := float(word.replace(",", "."))) <= 1:
        return number
    raise ValueError(text)


def level(score: float) -> float:
    """The nearest of a judge's three grades. A score halfway between two is the middle one."""
    return 0.0 if score < 0.25 else 1.0 if score > 0.75 else 0.5


def accuracy(pairs: Mapping[tuple[T, T], int]) -> float | None:
    """`pairs` counts the rows by the classes that two raters gave them."""
    rows = sum(pairs.values())
    return _agreed(pairs) / rows if rows else None


def cohens_kappa(pairs: Mapping[tuple[T, T], int]) -> float | None:
    """None where it is undefined: there are no rows, or both raters put them all in one class."""
    first, second = Counter[T](), Counter[T]()
    for (a, b), count in pairs.items():
        first[a] += count
        second[b] += count
    rows, by_chance = first.total(), sum(count * second[each] for each, count in first.items())
    return (rows * _agreed(pairs) - by_chance) / (rows**2 - by_chance) if rows**2 > by_chance else None


def false_passes(pairs: Mapping[tuple[float | None, float | None], int], *, higher_is_better: bool) -> int:
    """Counts the rows that got the best grade against their label. A pair is the label's grade, then the metric's."""
    best = float(higher_is_better)
    return sum(count for (wanted, given), count in pairs.items() if given == best != wanted)


def _agreed(pairs: Mapping[tuple[T, T], int]) -> int:
    return sum(count for (a, b), count in pairs.items() if a == b)
