"""A run's state and results, from its task results. Finished does not mean succeeded."""

from collections.abc import Callable, Iterator

from evalkeeper.domain.entities import Aggregate, Results, Run, RunState, Scope, Tally
from evalkeeper.providers.latticeflow import wire

_STATES = {
    "not_started": RunState.CREATED,
    "pending": RunState.RUNNING,
    "cancelled": RunState.CANCELLED,
    "finished": RunState.COMPLETED,
}


def run_of(run: wire.Run, quote: Callable[[str], str]) -> Run:
    state, tasks = _STATES[run.execution_status], run.task_results or []
    shares = [min(max(task.progress.progress or 0, 0), 1) if task.progress else 0 for task in tasks]
    progress = f"{sum(shares) / len(shares):.0%}" if shares else None
    if state is RunState.COMPLETED and (faults := [fault for task in tasks for fault in _faults(task)]):
        return Run(run.id, RunState.FAILED, progress=progress, error=quote("; ".join(faults)))
    return Run(run.id, state, progress=progress)


def _faults(task: wire.TaskResult) -> Iterator[str]:
    if task.result_status != "succeeded":
        causes = (": ".join(filter(None, (each.error_type, each.message, each.hint))) for each in task.errors or ())
        yield f"task {task.key} {task.result_status or 'has no result'}: {', '.join(causes) or 'no cause given'}"
    elif task.is_cached:
        yield f"task {task.key} was served from the cache, so it says nothing of today's model"
    elif task.failures is None:
        yield f"task {task.key} does not say how many of its samples failed"


def results_of(run: wire.Run) -> Results:
    """Each value is also given under a shorter and a fuller name. Two under one name make a gate ambiguous."""
    aggregates, tallies, tasks = [], {}, set()
    for task in run.task_results or ():
        if task.failures is None or any(_faults(task)):
            continue
        errors = task.failures.num_errors
        tally = Tally(max(task.failures.num_total - errors, 0), errors)
        tasks.add(task.key)
        for metric in task.metrics or ():
            for name, value in metric.values.items():
                aliases = [name, f"{task.key}/{metric.metric_key}/{name}"]
                for scope, alias in ((Scope(f"{task.key}/{name}"), False), *((Scope(each), True) for each in aliases)):
                    aggregates.append(Aggregate(scope, value, tally.scored, errors, alias))
                    tallies[scope] = tally
    return Results(tuple(aggregates), tallies, has_rows=False, tasks=frozenset(tasks))
