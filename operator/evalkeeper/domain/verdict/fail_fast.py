"""Stopping a run once no result of its remaining rows could save a gate. That is arithmetic, not statistics.

The built-in platform stops a run by `SliceTally`. The operator works it out again from the rows, by its own gates.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from evalkeeper.domain.errors import Invalid, Reason
from evalkeeper.domain.records.entities import Scale
from evalkeeper.domain.records.run_results import Results
from evalkeeper.domain.records.run_state import EarlyStop
from evalkeeper.domain.verdict.decision import (
    Criteria,
    LimitResult,
    Phase,
    SliceResult,
    Verdict,
    breaches,
    metric_results,
    pin_errors,
    result_of,
)
from evalkeeper.domain.verdict.limits import Limit
from evalkeeper.domain.verdict.statistics import Statistic

#: The platform waits for this much more, as a share of the limit, so that no rounding of its sum can mislead it.
ROUNDING = 1e-7


@dataclass
class SliceTally:
    """How one slice stands against one gate. A row with no score, asked or not, could still have the best."""

    #: All of the slice's. Each repeat counts.
    rows: int
    scored: int = 0
    #: The scores that would breach the gate on their own.
    beyond: int = 0
    total: float = 0

    def add(self, gate: Limit, score: float) -> None:
        self.scored += 1
        self.beyond += not gate.holds(score)
        self.total += score

    def cannot_pass(self, gate: Limit, repeats: int, rounding: float = 0) -> bool:
        at_least = gate.comparison == ">="
        if (rank := gate.statistic.rank(self.rows)) is not None:
            return self.beyond > (rank if at_least else self.rows - 1 - rank)
        best, left = gate.scale.high if at_least else gate.scale.low, self.rows - self.scored
        total = self.total + (best * left if left else 0)
        spare = rounding * max(1, abs(gate.bound)) * (1 if at_least else -1)
        return not gate.holds(total / (repeats if gate.statistic is Statistic.SUM else self.rows) + spare)


def stopping_limits(criteria: Criteria) -> list[Limit]:
    """A metric of the whole dataset has no value until its last row."""
    return [gate for gate in criteria.limits if gate.scope.metric not in criteria.whole_dataset_metrics]


def stopped_verdict(criteria: Criteria, results: Results, stop: EarlyStop) -> Verdict:
    """Never green. It is an Error if none of these gates is lost, as when the run was stopped for another."""
    scores = metric_results(results, replace(criteria, rows=None))
    gates = tuple(_judge(gate, criteria, results, stop) for gate in criteria.limits)
    stopped = f"stopped with {stop.unasked:,} of {stop.total:,} rows to go"
    verdict = partial(Verdict, limits=gates, scores=scores, partial=True)
    if errors := pin_errors(criteria.pins, results):
        return verdict(Phase.ERROR, errors[0].reason, "; ".join(each.message for each in errors))
    if lost := [each for each in gates if each.surely_breached]:
        message = f"{breaches(lost, len(gates))}; {stopped}, as no result of theirs could have saved it"
        return verdict(Phase.FAILED, Reason.GATE_BREACHED, message, breached=True)
    if results.pruned and any(gate.needs_rows and gate.scope.fits(stop.scope) for gate in criteria.limits):
        fix = "to score again, change spec.runKey, or the revision behind an EvalGate"
        message = f"the run was {stopped} for a lost gate, and its rows were pruned: {fix}"
        return verdict(Phase.ERROR, Reason.ROWS_PRUNED, message, pruned=True)
    message = f"the run was {stopped}, for a gate on {stop.scope} that this run does not have: create a new EvalRun"
    return verdict(Phase.ERROR, Reason.STOPPED_EARLY, message)


def _judge(gate: Limit, criteria: Criteria, results: Results, stop: EarlyStop) -> LimitResult:
    # A status leaves out the usual scale.
    scaled = gate if gate.scale.known else replace(gate, scale=Scale(0, 1))
    lost = list(_lost_slices(scaled, criteria, results, stop)) if gate in stopping_limits(criteria) else []
    if not lost:
        return LimitResult(gate, None, Invalid(Reason.STOPPED_EARLY, "the run was stopped before it could be judged"))
    lost.sort(key=lambda each: (gate.margin(each.score or 0), each.name))
    return LimitResult(gate, lost[0].score, surely_breached=True, slices=lost if gate.needs_rows else (), partial=True)


def _lost_slices(gate: Limit, criteria: Criteria, results: Results, stop: EarlyStop) -> Iterator[SliceResult]:
    try:
        whole = result_of(gate.scope, results, replace(criteria, rows=None))
    except Invalid:
        return

    def is_lost(name: str, asked: SliceTally) -> bool:
        """Only the platform knows a slice's size. Any but the one that it names may have none or all of the rest."""
        named = (whole.scope, gate.slicing, name) == (stop.scope, stop.slicing, stop.slice)
        sizes = [max(stop.rows, asked.rows)] if named else [asked.rows, asked.rows + stop.unasked]
        return asked.scored > 0 and all(replace(asked, rows=size).cannot_pass(gate, criteria.repeats) for size in sizes)

    if not gate.needs_rows:
        count, mean = whole.count, whole.mean
        if mean is not None and is_lost("", SliceTally(count + whole.error_count, count, total=mean * count)):
            yield SliceResult("", mean, count, whole.error_count, surely_breached=True)
        return
    for name, sample in results.samples(whole.scope, gate.slicing).slices.items():
        asked = SliceTally(len(sample.scores) + sample.unscored)
        for score in sample.scores:
            asked.add(gate, score)
        if is_lost(name, asked):
            so_far = gate.statistic.of(sample.scores, criteria.repeats)
            yield SliceResult(name, so_far, asked.scored, sample.unscored, surely_breached=True)
