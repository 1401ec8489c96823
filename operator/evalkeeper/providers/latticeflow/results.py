"""Translates a LatticeFlow run into our own records: its state, its results, and the content of what it used."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from evalkeeper.domain.config.parsing import walk
from evalkeeper.domain.digest import digest, short
from evalkeeper.domain.records.entities import Scope
from evalkeeper.domain.records.run_results import Aggregate, Results, RowCounts
from evalkeeper.domain.records.run_state import Run, RunState
from evalkeeper.providers.latticeflow import wire

_STATES = {
    "not_started": RunState.CREATED,
    "pending": RunState.RUNNING,
    "cancelled": RunState.CANCELLED,
    "finished": RunState.COMPLETED,
}


def run_of(run: wire.LatticeFlowRun, quote: Callable[[str], str]) -> Run:
    state, tasks = _STATES[run.execution_status], run.task_results or []
    shares = [min(max(task.progress.progress or 0, 0), 1) if task.progress else 0 for task in tasks]
    progress = f"{sum(shares) / len(shares):.0%}" if shares else None
    if state is RunState.COMPLETED and (errors := [field_error for task in tasks for field_error in _errors(task)]):
        return Run(run.id, RunState.FAILED, progress=progress, error=quote("; ".join(errors)))
    return Run(run.id, state, progress=progress)


def _errors(task: wire.TaskResult) -> Iterator[str]:
    if task.result_status != "succeeded":
        causes = (": ".join(filter(None, (each.error_type, each.message, each.hint))) for each in task.errors or ())
        yield f"task {task.key} {task.result_status or 'has no result'}: {', '.join(causes) or 'no cause given'}"
    elif task.is_cached:
        yield f"task {task.key} was served from the cache, so it says nothing of today's model"
    elif task.failures is None:
        yield f"task {task.key} does not say how many of its samples failed"


def results_of(run: wire.LatticeFlowRun) -> Results:
    """Returns each value under the name task/value, and also under a shorter and a fuller alias.

    A limit is ambiguous if two values have the name that it uses.
    """
    aggregates, tallies, tasks = [], {}, set()
    for task in run.task_results or ():
        if task.failures is None or any(_errors(task)):
            continue
        errors = task.failures.num_errors
        tally = RowCounts(max(task.failures.num_total - errors, 0), errors)
        tasks.add(task.key)
        for metric in task.metrics or ():
            for name, value in metric.values.items():
                aliases = [name, f"{task.key}/{metric.metric_key}/{name}"]
                for scope, alias in ((Scope(f"{task.key}/{name}"), False), *((Scope(each), True) for each in aliases)):
                    aggregates.append(Aggregate(scope, value, tally.scored, errors, alias))
                    tallies[scope] = tally
    return Results(tuple(aggregates), tallies, has_rows=False, tasks=frozenset(tasks))


def content_of(kind: str, record: dict[str, Any]) -> str | None:
    """Returns a digest of a model's or a dataset's content, or None if the record does not give it."""
    with suppress(ValidationError):
        if kind == "dataset":
            return digest(wire.LatticeFlowDataset.model_validate(record).data_version)
        model = wire.LatticeFlowModel.model_validate(record)
        return digest([model.config, model.adapter_id])
    return None


def scored_by(run: wire.LatticeFlowRun, used: wire.LatticeFlowEntities) -> dict[str, str]:
    """Returns a digest of each task, dataset and model that scored the run.

    The model or dataset under test is meant to change, so it is left out unless it also served as a judge.
    """
    results = run.task_results or ()
    evaluated = {(task.evaluated_entity_type, task.evaluated_entity_id) for task in results}
    settings = {value for task in results for _, value in walk(task.task_config) if isinstance(value, str)}
    adapters = {each.id: [each.process_input, each.process_output] for each in used.model_adapters}
    contents: dict[str, Any] = {f"the task {each.key}": [each.definition, each.config_spec] for each in used.tasks}
    for dataset in used.datasets:
        if ("dataset", dataset.id) not in evaluated:
            contents[f"the dataset {dataset.key}"] = dataset.data_version
    for model in used.models:
        if ("model", model.id) not in evaluated or settings & {model.id, model.key}:
            contents[f"the model {model.key}"] = [model.config, adapters.get(model.adapter_id)]
    return {name: short(digest(content)) for name, content in contents.items()}
