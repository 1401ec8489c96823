"""A long poll for the end of runs, so that a client hears of it at once."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from evalkeeper.platform.api.routing import Db, Runner, StrictRoute
from evalkeeper.platform.api.runs import MAX_IDS
from evalkeeper.platform.store import runs

#: Well within the time that the server gives open requests when it stops.
MAX_WAIT_SECONDS = 2
# Only the database tells of a run that another replica has ended.
_LOOK_SECONDS = 0.05

router = APIRouter(tags=["runs"], route_class=StrictRoute)


class Endings(BaseModel):
    ended: list[str]


@router.get("/run-endings")
async def wait_for_endings(
    database: Db,
    supervisor: Runner,
    ids: Annotated[list[str], Query(alias="id", max_length=MAX_IDS)],
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait while none has ended.")] = 0,
) -> Endings:
    def ended() -> list[str]:
        with database.read() as db:
            return runs.ended_among(db, ids)

    loop = asyncio.get_running_loop()
    deadline = loop.time() + wait
    with supervisor.listening(ids) as left_off:
        while not (found := await run_in_threadpool(ended)) and (left := deadline - loop.time()) > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(left_off.wait(), min(left, _LOOK_SECONDS) if database.shared else left)
            left_off.clear()
    return Endings(ended=found)
