"""Decides which rows a limit applies to, and how they are split into slices.

The operator, `lint` and the built-in platform share these rules.
"""

import hashlib
import re
import unicodedata
from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from evalkeeper.domain.errors import FieldError, clip, did_you_mean

MAX_SLICES = 1000
#: All the limits of one config may name this many columns together.
MAX_COLUMNS = 16
#: This many characters of a cell are kept, so a value in `where` can be no longer.
MAX_CELL = 100
_EXAMPLES = 5


def cell_text(cell: str | None) -> str:
    """Returns a cell as limits compare it.

    A long one is cut and ends in a digest, so different cells stay different.
    """
    text = _normal(cell or "")
    if len(text) <= MAX_CELL:
        return text
    return f"{text[:MAX_CELL]}…{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}"


def cell_texts(row: Mapping[str, str], columns: Iterable[str]) -> dict[str, str]:
    return {column: cell_text(row.get(column)) for column in columns}


def _normal(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def quoted(text: str) -> str:
    """Formats a column or a value for a message.

    The result is one line with no control character, and cannot be mistaken for our own words.
    """
    if not text:
        return "(blank)"
    return text if re.fullmatch(r"[\w.-]+", text) else repr(text)


@dataclass(frozen=True)
class Survey:
    """Says how many slices a slicing finds in a dataset."""

    #: Counting stops once there are too many slices. The count is 0 if no row matches.
    slices: int
    #: If no row matches, this holds a few values of each column in `where`, for the error message.
    examples: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Slicing:
    """Selects rows by `where`, and groups them by their value in the column `for_each`.

    A slicing with neither field is falsy, and puts all rows into one slice.
    """

    #: A row must have these values in these columns. The pairs are sorted.
    where: tuple[tuple[str, str], ...] = ()
    for_each: str | None = None

    @classmethod
    def of(cls, where: Mapping[str, str] | None, for_each: str | None) -> "Slicing":
        return cls(tuple(sorted((where or {}).items())), for_each)

    def __bool__(self) -> bool:
        return bool(self.where or self.for_each)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*dict(self.where), *filter(None, [self.for_each])]))

    @cached_property
    def _wanted(self) -> list[tuple[str, str]]:
        return [(column, _normal(value).casefold()) for column, value in self.where]

    def slice_of(self, cells: Mapping[str, str]) -> str | None:
        """Returns the row's value in `for_each`, or None if `where` leaves the row out. Cells come from `cell_text`.

        `where` ignores case, so that a row marked "Yes" cannot slip past a limit on "yes".
        """
        for column, value in self._wanted:
            if cells[column].casefold() != value:
                return None
        return cells[self.for_each] if self.for_each else ""

    def label(self, name: str | None = None) -> str:
        """Returns a label such as `critical=yes, each category`, or `critical=yes, category=billing` for one slice."""
        parts = [f"{quoted(column)}={quoted(value)}" for column, value in self.where]
        if self.for_each:
            parts.append(f"each {quoted(self.for_each)}" if name is None else f"{quoted(self.for_each)}={quoted(name)}")
        return ", ".join(parts)

    def survey(self, rows: Iterable[Mapping[str, str]]) -> Survey:
        """Counts the slices in a dataset's rows, and stops reading as soon as the answer is known."""
        names: set[str] = set()
        examples: dict[str, dict[str, None]] = {column: {} for column, _ in self.where}
        for row in rows:
            cells = cell_texts(row, self.columns)
            if (name := self.slice_of(cells)) is not None:
                names.add(name)
                if not self.for_each or len(names) > MAX_SLICES:
                    break
            for column, seen in examples.items():
                if len(seen) < _EXAMPLES:
                    seen[cells[column]] = None
        return Survey(len(names), {} if names else {column: list(seen) for column, seen in examples.items()})

    def absent_columns(self, columns: Collection[str]) -> Iterator[FieldError]:
        places = [(("where", column), column) for column, _ in self.where] + [(("forEach",), self.for_each)]
        for path, column in places:
            if column and column not in columns:
                yield FieldError(path, f"the dataset has no column {column!r}; {did_you_mean(column, columns)}")

    def refusal(self, survey: Survey) -> FieldError | None:
        """Returns an error if the survey found no slice, or too many."""
        if survey.slices > MAX_SLICES:
            cause = f"the column {self.for_each!r} has more than {MAX_SLICES:,} different values"
            return FieldError(
                ("forEach",), f"{cause}: name a coarser one, or hold each row to the limit with min or max"
            )
        if survey.slices:
            return None
        holds = "".join(
            f"; {quoted(column)} has values such as {', '.join(quoted(clip(each, 40)) for each in values)}"
            for column, values in survey.examples.items()
        )
        return FieldError(
            ("where",), f"no row has {Slicing(self.where).label()}, so the limit would check nothing{holds}"
        )


@dataclass
class Sample:
    """Holds one metric's results in one slice, in 8 bytes for each score."""

    scores: "array[float]" = field(default_factory=lambda: array("d"))
    unscored: int = 0


@dataclass
class Samples:
    """Collects one metric's results as they are read, and splits them by one slicing."""

    slicing: Slicing
    #: This holds at most `MAX_SLICES` + 1 slices, which is enough to refuse the limit.
    slices: dict[str, Sample] = field(default_factory=dict)
    #: This counts the results whose slice is known, including those that `where` leaves out.
    placed: int = 0

    def add(self, cells: Mapping[str, str], score: float | None) -> None:
        try:
            name = self.slicing.slice_of(cells)
        except KeyError:  # the platform did not send that cell
            return
        self.placed += 1
        if name is None:
            return
        if (sample := self.slices.get(name)) is None:
            if len(self.slices) > MAX_SLICES:
                return
            sample = self.slices[name] = Sample()
        if score is None:
            sample.unscored += 1
        else:
            sample.scores.append(score)

    def extend(self, other: "Samples") -> None:
        self.placed += other.placed
        for name, theirs in other.slices.items():
            ours = self.slices.setdefault(name, Sample())
            ours.scores += theirs.scores
            ours.unscored += theirs.unscored
