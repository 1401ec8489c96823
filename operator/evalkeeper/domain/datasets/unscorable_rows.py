"""Decides what to do about dataset rows that a metric could never score, so that no call is paid for in vain.

A faulty cell is a mistake, and stops every run. A blank one may be meant, and stops a run that allows too few errors.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from evalkeeper.domain.config.parameters import ROOT
from evalkeeper.domain.config.validation import Incompatible, Mismatch
from evalkeeper.domain.errors import FieldError, Reason
from evalkeeper.domain.verdict.limits import TOLERANCE

UNSCORABLE_ROWS = "OpUnscorableRows"


@dataclass(frozen=True)
class UnscorableRows:
    """Describes the rows of one dataset version that one metric cannot score, whatever the system answers."""

    metric: str
    dataset: str
    #: This counts the rows that were checked, which is all of them unless one is faulty.
    rows: int = 0
    #: These are the first few faulty rows, each with its number and the cause.
    faults: tuple[str, ...] = ()
    #: This counts the rows that have nothing in a column that the metric needs.
    blank: int = 0
    first_blank: str = ""

    @property
    def refusal(self) -> str | None:
        """Says why no run can work, whatever errors it allows."""
        if self.faults:
            cause = f"{self.metric} cannot score {self.dataset}: {'; '.join(self.faults)}"
            return f"{cause}. Correct or remove such rows, or leave the metric out"
        return f"{self.warning}. Fill in the column, or leave the metric out" if 0 < self.blank == self.rows else None

    @property
    def warning(self) -> str:
        share = f"{self.blank:,} of the {self.rows:,} rows of {self.dataset}"
        return f"{self.metric} cannot score {share}. The first is {self.first_blank}"


def faults_in(found: Iterable[UnscorableRows]) -> list[Mismatch]:
    return [Mismatch(UNSCORABLE_ROWS, each.metric, each.refusal) for each in found if each.refusal]


def refuse_faulty_rows(found: Iterable[UnscorableRows]) -> None:
    _refuse(faults_in(found))


def refuse_too_many_blanks(found: Iterable[UnscorableRows], gated: Collection[str], max_error_rate: float) -> None:
    """Refuses a run that could only end with too many errors."""
    fix = (
        f"spec.maxErrorRate is {max_error_rate:g}, so the run could not pass: fill in or remove such rows, or raise it"
    )
    too_many = (each for each in found if each.blank and each.blank / each.rows > max_error_rate + TOLERANCE)
    _refuse(
        [Mismatch(UNSCORABLE_ROWS, each.metric, f"{each.warning}. {fix}") for each in too_many if each.metric in gated]
    )


def blank_row_warnings(found: Iterable[UnscorableRows]) -> Iterator[str]:
    return (
        f"{each.warning}. A limit on this metric needs a maxErrorRate that allows such rows"
        for each in found
        if each.blank
    )


def _refuse(mismatches: list[Mismatch]) -> None:
    if mismatches:
        errors = [FieldError((*ROOT, "dataset"), each.detail) for each in mismatches]
        raise Incompatible(Reason.METRIC_MISMATCH, "; ".join(map(str, errors)), mismatches, errors)
