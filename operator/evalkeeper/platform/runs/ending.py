"""The three ways in which a run ends. The first one holds."""

from evalkeeper.platform.runs.gate import decide
from evalkeeper.platform.store import results, runs
from evalkeeper.platform.store.database import Database
from evalkeeper.platform.store.runs import UNFINISHED, Run, Status


def complete(database: Database, run_id: str) -> Run:
    return _end(database, None, run_id, Status.COMPLETED)


def fail(database: Database, run_id: str, cause: str) -> Run:
    return _end(database, None, run_id, Status.FAILED, cause)


def cancel(database: Database, workspace: str | None, run_id: str) -> Run:
    return _end(database, workspace, run_id, Status.CANCELLED)


def _end(database: Database, workspace: str | None, run_id: str, status: Status, error: str | None = None) -> Run:
    with database.write() as db:
        run = runs.get(db, workspace, run_id)
        if run.status not in UNFINISHED:
            return run
        if status is Status.COMPLETED and run.rows_done != run.plan.row_count:
            raise RuntimeError(f"only {run.rows_done} of {run.plan.row_count} rows were stored")
        summaries = results.summaries(db, run)
        gate = decide(summaries, run.plan.thresholds) if status is Status.COMPLETED else None
        return runs.end(db, run, status, summaries, gate, error)
