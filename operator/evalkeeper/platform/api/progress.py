"""Following many runs at little cost. As a long poll, it tells of a run's end at once."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from evalkeeper.platform.api.routing import Db, Runner, StrictRoute
from evalkeeper.platform.api.runs import MAX_IDS, ProgressView
from evalkeeper.platform.store import runs

#: Well within the time that the server gives open requests when it stops.
MAX_WAIT_SECONDS = 2
# Only the database tells of a run that another replica has ended.
_LOOK_SECONDS = 0.05

router = APIRouter(tags=["runs"], route_class=StrictRoute)


class ActiveRun(BaseModel):
    id: str
    status: runs.RunStatus
    #: Null for a run that release 0.1.0 launched.
    progress: ProgressView | None
    served_models: list[str]


class ActiveRuns(BaseModel):
    items: list[ActiveRun]


@router.get("/active-runs")
async def list_active_runs(
    database: Db,
    supervisor: Runner,
    ids: Annotated[set[str], Query(alias="id", max_length=MAX_IDS)],
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait while all are active.")] = 0,
) -> ActiveRuns:
    """Those of these runs that are pending or running, in any workspace."""

    def active() -> list[ActiveRun]:
        with database.read() as db:
            found = runs.unfinished_among(db, ids)
        return [
            ActiveRun(
                id=run.id,
                status=run.status,
                progress=None if run.row_count is None else ProgressView(completed=sum(run.done), total=run.row_count),
                served_models=run.served_models,
            )
            for run in found
        ]

    loop = asyncio.get_running_loop()
    deadline = loop.time() + wait
    with supervisor.listening(ids) as left_off:
        while len(found := await run_in_threadpool(active)) == len(ids) and (left := deadline - loop.time()) > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(left_off.wait(), min(left, _LOOK_SECONDS) if database.shared else left)
            left_off.clear()
    return ActiveRuns(items=found)
