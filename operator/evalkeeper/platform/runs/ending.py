"""The three ways in which a run ends. The first one holds."""

from sqlalchemy import Connection

from evalkeeper.platform.runs.gate import decide, summaries
from evalkeeper.platform.store import runs
from evalkeeper.platform.store.database import Database, Turn
from evalkeeper.platform.store.runs import Run, Standing, Status


def complete(db: Connection, run: Run, standing: Standing) -> bool:
    """Only when every row is stored."""
    if standing.status is not Status.RUNNING or standing.rows_done < run.plan.row_count:
        return False
    runs.end(db, run, Status.COMPLETED, gate=decide(summaries(run.plan, standing.tallies), run.plan.thresholds))
    return True


def fail(db: Connection, run_id: str, cause: str) -> None:
    runs.end(db, runs.get(db, None, run_id), Status.FAILED, error=cause)


def cancel(database: Database, workspace: str | None, run_id: str) -> Run:
    with database.write(Turn.WORK) as db:
        runs.end(db, runs.get(db, workspace, run_id), Status.CANCELLED)
        return runs.get(db, workspace, run_id)
