"""Tells which of a dataset's rows some metrics could never score, without launching a run."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from evalkeeper.domain.metrics.params import effective_params
from evalkeeper.domain.metrics.scorer_params import check_metric_params
from evalkeeper.domain.records.replies import MetricRowCheck, RowCheck
from evalkeeper.domain.records.workspaces import DEFAULT_WORKSPACE
from evalkeeper.evaluation.errors import InvalidInput
from evalkeeper.evaluation.fields import Input, Label
from evalkeeper.evaluation.scorers.registry import METRICS, not_registered
from evalkeeper.platform.api.routing import Db, StrictRoute, Workspace
from evalkeeper.platform.store import datasets
from evalkeeper.platform.workers.row_checker import RowChecker

_MAX_METRICS = 1024
_WAIT_SECONDS = 3

router = APIRouter(tags=["catalog"], route_class=StrictRoute)


class RowCheckRequest(Input):
    #: These are the params of each metric. Those that are left out take their defaults.
    metrics: Annotated[dict[Label, dict[str, Any]], Field(max_length=_MAX_METRICS)]


@router.post("/datasets/{ref}/check")
async def check_rows(
    database: Db, request: Request, ref: str, body: RowCheckRequest, workspace: Workspace = DEFAULT_WORKSPACE
) -> RowCheck:
    def resolve() -> tuple[datasets.DatasetVersion, dict[str, dict[str, Any]]]:
        with database.read() as db:
            dataset = datasets.get(db, workspace, ref)
        if dataset.holds_traces:
            raise InvalidInput(f"dataset {ref!r} holds traces, which have no cells to check")
        return dataset, {name: _params(name, given) for name, given in body.metrics.items()}

    checker: RowChecker = request.app.state.row_checker
    try:
        found = await asyncio.wait_for(checker.check(*await run_in_threadpool(resolve)), _WAIT_SECONDS)
    except TimeoutError:
        return RowCheck(metrics=None)
    return RowCheck(metrics=[MetricRowCheck.model_validate(each) for each in found])


def _params(name: str, given: dict[str, Any]) -> dict[str, Any]:
    if name not in METRICS:
        raise InvalidInput(not_registered(name))
    check_metric_params(name, given, METRICS[name].config_schema, ("metrics", name))
    return effective_params(METRICS[name].default_params, given)
