"""Prepares a run that fails fast: its gates, the size of each slice, and the order in which to ask its rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalkeeper.domain.records.entities import Scope
from evalkeeper.domain.verdict.slices import MAX_SLICES, Slicing, Survey
from evalkeeper.domain.verdict.statistics import Statistic
from evalkeeper.evaluation.errors import InvalidInput
from evalkeeper.evaluation.plan import RunPlan, StoppingLimit, TargetPlan
from evalkeeper.platform.store import results, runs, surveys
from evalkeeper.platform.store.database import Database
from evalkeeper.platform.store.datasets import DatasetVersion


@dataclass(frozen=True)
class Preparation:
    #: It holds only for these two.
    plan: RunPlan
    dataset: DatasetVersion
    #: For each gate, the rows in each of its slices.
    sizes: list[Counter[str]]
    #: Every position, in the order in which to ask them. None for the dataset's own.
    order: list[int] | None


def placed(
    gates: Sequence[StoppingLimit], targets: Sequence[TargetPlan], columns: Sequence[str]
) -> list[StoppingLimit]:
    """Each gate with its whole target. Refuses one that no rows could lose."""
    found = []
    for number, each in enumerate(gates):
        gate = each.as_limit
        scopes = [
            Scope(metric.name, target.scope.partition_type, target.scope.partition_id)
            for target in targets
            for metric in target.metrics
            if metric.per_row
        ]
        fitting = [gate.scope] if gate.scope in scopes else [scope for scope in scopes if scope.fits(gate.scope)]
        if len(fitting) != 1:
            cause = f"{len(fitting)} targets score {gate.scope} row by row, and a gate needs exactly one"
            raise InvalidInput(f"fail_fast[{number}]: {cause}")
        for error in gate.slicing.absent_columns(columns):
            raise InvalidInput(f"fail_fast[{number}]: {error.message}")
        found.append(each.model_copy(update=vars(fitting[0])))
    return found


def prepare(database: Database, workspace: str, plan: RunPlan, dataset: DatasetVersion) -> Preparation:
    """It may read every row, so no writer should wait for it."""
    gates = [each.as_limit for each in plan.fail_fast]
    sizes = {gate.slicing: Counter[str]() for gate in gates if gate.slicing}
    # Whether each row is in any of the slices.
    taken = {slicing: bytearray() for slicing in sizes}
    for cells in surveys.slice_cells(database, dataset, {column for each in sizes for column in each.columns}):
        for slicing, counts in sizes.items():
            taken[slicing].append((name := slicing.slice_of(cells)) is not None)
            if name is not None:
                counts[name] += plan.repeats
                if len(counts) > MAX_SLICES and (refusal := slicing.refusal(Survey(len(counts)))):
                    raise InvalidInput(f"fail_fast: {refusal.message}")
    of_gates = [
        sizes[each.as_limit.slicing] if each.as_limit.slicing else Counter({"": plan.target_for(each).row_count})
        for each in plan.fail_fast
    ]
    shortfalls: dict[int, float] = {}
    for position, margin in _failures(database, workspace, plan, dataset, taken):
        shortfalls[position] = min(margin, shortfalls.get(position, 0))
    if not shortfalls:
        return Preparation(plan, dataset, of_gates, None)
    failed = sorted(shortfalls, key=lambda row: (shortfalls[row], row))
    first = [row * plan.repeats + repeat for row in failed for repeat in range(plan.repeats)]
    rest = (position for position in range(plan.row_count) if plan.dataset_position(position) not in shortfalls)
    return Preparation(plan, dataset, of_gates, [*first, *rest])


def _failures(
    database: Database, workspace: str, plan: RunPlan, dataset: DatasetVersion, taken: dict[Slicing, bytearray]
) -> Iterator[tuple[int, float]]:
    """The rows that were beyond a gate's limit in the last run like this one, each with how far."""
    with database.read() as db:
        if (last := runs.last_like(db, workspace, plan, dataset.seq)) is None:
            return
        for each in plan.fail_fast:
            gate, rows = each.as_limit, plan.target_for(each).rows
            if gate.statistic is Statistic.SUM:  # its limit says nothing of one row
                continue
            for position, score in results.scores_beyond(db, last, gate):
                row = last.plan.dataset_position(position)
                if row * plan.repeats in rows and (not gate.slicing or taken[gate.slicing][row]):
                    yield row, gate.relative_margin(score)
