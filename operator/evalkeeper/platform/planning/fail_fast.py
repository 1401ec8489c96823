"""Prepares a run that fails fast: its limits, the size of each slice, and the order in which to ask its rows."""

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
    """Holds what a search of the dataset found out for a run that fails fast."""

    #: The preparation is valid only for this plan and this dataset version.
    plan: RunPlan
    dataset: DatasetVersion
    #: For each limit, this counts the rows in each of its slices.
    sizes: list[Counter[str]]
    #: This lists every position, in the order in which to ask the rows. None means the dataset's own order.
    order: list[int] | None


def with_full_scopes(
    limits: Sequence[StoppingLimit], targets: Sequence[TargetPlan], columns: Sequence[str]
) -> list[StoppingLimit]:
    """Returns the limits, each naming its target in full. Refuses a limit that no rows could be checked against."""
    found = []
    for number, each in enumerate(limits):
        limit = each.as_limit
        scopes = [
            Scope(metric.name, target.scope.partition_type, target.scope.partition_id)
            for target in targets
            for metric in target.metrics
            if metric.per_row
        ]
        fitting = [limit.scope] if limit.scope in scopes else [scope for scope in scopes if scope.fits(limit.scope)]
        if len(fitting) != 1:
            cause = f"{len(fitting)} targets score {limit.scope} row by row, and a limit needs exactly one"
            raise InvalidInput(f"fail_fast[{number}]: {cause}")
        for error in limit.slicing.absent_columns(columns):
            raise InvalidInput(f"fail_fast[{number}]: {error.message}")
        found.append(each.model_copy(update=vars(fitting[0])))
    return found


def prepare(database: Database, workspace: str, plan: RunPlan, dataset: DatasetVersion) -> Preparation:
    """Counts the slices, and puts the rows that failed last time first.

    It may read every row, so it must not run while a write lock is held.
    """
    limits = [each.as_limit for each in plan.fail_fast]
    sizes = {limit.slicing: Counter[str]() for limit in limits if limit.slicing}
    # For each slicing, this says whether each row is in any of its slices.
    taken = {slicing: bytearray() for slicing in sizes}
    for cells in surveys.slice_cells(database, dataset, {column for each in sizes for column in each.columns}):
        for slicing, counts in sizes.items():
            taken[slicing].append((name := slicing.slice_of(cells)) is not None)
            if name is not None:
                counts[name] += plan.repeats
                if len(counts) > MAX_SLICES and (refusal := slicing.refusal(Survey(len(counts)))):
                    raise InvalidInput(f"fail_fast: {refusal.message}")
    sizes_by_limit = [
        sizes[each.as_limit.slicing] if each.as_limit.slicing else Counter({"": plan.target_for(each).row_count})
        for each in plan.fail_fast
    ]
    shortfalls: dict[int, float] = {}
    for position, margin in _earlier_failures(database, workspace, plan, dataset, taken):
        shortfalls[position] = min(margin, shortfalls.get(position, 0))
    if not shortfalls:
        return Preparation(plan, dataset, sizes_by_limit, None)
    failed = sorted(shortfalls, key=lambda row: (shortfalls[row], row))
    first = [row * plan.repeats + repeat for row in failed for repeat in range(plan.repeats)]
    rest = (position for position in range(plan.row_count) if plan.dataset_position(position) not in shortfalls)
    return Preparation(plan, dataset, sizes_by_limit, [*first, *rest])


def _earlier_failures(
    database: Database, workspace: str, plan: RunPlan, dataset: DatasetVersion, taken: dict[Slicing, bytearray]
) -> Iterator[tuple[int, float]]:
    """Yields each row that was beyond a limit in the last run like this one, with its relative margin."""
    with database.read() as db:
        if (last := runs.last_like(db, workspace, plan, dataset.seq)) is None:
            return
        for each in plan.fail_fast:
            limit, rows = each.as_limit, plan.target_for(each).rows
            if limit.statistic is Statistic.SUM:  # a limit on a sum says nothing about one row
                continue
            for position, score in results.scores_beyond(db, last, limit):
                row = last.plan.dataset_position(position)
                if row * plan.repeats in rows and (not limit.slicing or taken[limit.slicing][row]):
                    yield row, limit.relative_margin(score)
