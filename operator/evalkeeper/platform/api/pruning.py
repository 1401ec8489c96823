"""These routes prune old runs and dataset versions: one gives the plan, and the other removes the rows."""

import time
from datetime import UTC, timedelta
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import AwareDatetime, Field

from evalkeeper.evaluation.errors import InvalidInput
from evalkeeper.evaluation.fields import Input, Label
from evalkeeper.platform.api.routing import AnyWorkspace, Db, StrictRoute
from evalkeeper.platform.client.prune_plan import PrunePlan, PruneProgress
from evalkeeper.platform.store import pruning
from evalkeeper.platform.store.records import now
from evalkeeper.platform.store.retention import Selection

#: A request works only this long, so that a proxy does not time it out, and it does not hold up a shutdown.
_SECONDS_PER_REQUEST = 5
_CENTURY = 36500 * 86400

router = APIRouter(prefix="/prune", tags=["pruning"], route_class=StrictRoute)


class PruneRequest(Input):
    before: Annotated[AwareDatetime, Field(strict=False, description="The time that GET /prune gave.")]
    workspace_id: Label | None = None


@router.get("")
def plan_prune(
    database: Db, older_than_seconds: Annotated[int, Query(ge=0, le=_CENTURY)], workspace: AnyWorkspace = None
) -> PrunePlan:
    with database.read() as db:
        return pruning.plan(db, Selection(now() - timedelta(seconds=older_than_seconds), workspace))


@router.post("")
def prune(database: Db, body: PruneRequest) -> PruneProgress:
    if not now() - timedelta(seconds=2 * _CENTURY) < body.before <= now():
        raise InvalidInput("body.before: must be in the past: send the time that GET /prune gave")
    # The time is converted to UTC, because SQLite compares times as text.
    steps = pruning.steps(database, Selection(body.before.astimezone(UTC), body.workspace_id))
    next(steps, None)  # The search comes before the clock starts, so that a slow one cannot use up every request.
    deadline = time.monotonic() + _SECONDS_PER_REQUEST
    return PruneProgress(done=all(time.monotonic() < deadline for _ in steps))
