"""Runs. A run's plan is written once, and a run that has ended never changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Connection, insert, select, update

from evalkeeper.platform.errors import NotFound
from evalkeeper.platform.runs.gate import Gate, Summary
from evalkeeper.platform.runs.plan import Plan
from evalkeeper.platform.store.records import Page, Record, Window, new_id, now, page_of, with_id
from evalkeeper.platform.store.tables import metric_configs, run_metrics, run_tags, runs


class Status(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (Status.PENDING, Status.RUNNING)


class Run(Record):
    seq: int
    id: str
    workspace_id: str
    request_digest: str
    version_seq: int
    plan: Plan
    status: Status
    gate: Gate | None
    error: str | None
    #: The rows stored so far, for each of the plan's targets.
    done_by_target: list[int]
    served_models: list[str]
    #: Kept when the run ends, so that a page of results doesn't read every score again.
    summaries: list[Summary] | None
    created_at: datetime
    finished_at: datetime | None

    @property
    def rows_done(self) -> int:
        return sum(self.done_by_target)

    @property
    def result_count(self) -> int:
        targets = zip(self.plan.targets, self.done_by_target, strict=True)
        return sum(done * len(target.metrics) for target, done in targets)


@dataclass(frozen=True)
class Filter:
    ids: Sequence[str] | None
    tags: Sequence[tuple[str, str]]
    status: Status | None
    metric: str | None
    metric_config_name: str | None


def get(db: Connection, workspace: str | None, run_id: str) -> Run:
    if row := db.execute(select(runs).where(with_id(runs, run_id, workspace))).first():
        return Run.model_validate(row)
    raise NotFound(f"run {run_id!r} does not exist")


def with_key(db: Connection, workspace: str, idempotency_key: str) -> Run | None:
    row = db.execute(select(runs).filter_by(workspace_id=workspace, idempotency_key=idempotency_key)).first()
    return Run.model_validate(row) if row else None


def search(db: Connection, workspace: str, wanted: Filter, window: Window) -> Page[Run]:
    query = select(runs).filter_by(workspace_id=workspace).order_by(runs.c.seq)
    if wanted.ids is not None:
        query = query.where(runs.c.id.in_(wanted.ids))
    for key, value in wanted.tags:
        query = query.where(runs.c.seq.in_(select(run_tags.c.run_seq).filter_by(key=key, value=value)))
    if wanted.status is not None:
        query = query.where(runs.c.status == wanted.status)
    if wanted.metric is not None or wanted.metric_config_name is not None:
        uses = select(run_metrics.c.run_seq)
        if wanted.metric is not None:
            uses = uses.where(run_metrics.c.metric == wanted.metric)
        if wanted.metric_config_name is not None:
            uses = uses.join(metric_configs).where(metric_configs.c.config_name == wanted.metric_config_name)
        query = query.where(runs.c.seq.in_(uses))
    return page_of(db, query, window, Run)


def unfinished(db: Connection, limit: int) -> list[str]:
    """The ids of the oldest runs that have work left."""
    return list(db.scalars(select(runs.c.id).where(runs.c.status.in_(UNFINISHED)).order_by(runs.c.seq).limit(limit)))


def create(
    db: Connection,
    workspace: str,
    plan: Plan,
    version_seq: int,
    idempotency_key: str | None,
    request_digest: str,
) -> Run:
    run_id = new_id()
    db.execute(
        insert(runs).values(
            id=run_id,
            workspace_id=workspace,
            idempotency_key=idempotency_key,
            request_digest=request_digest,
            version_seq=version_seq,
            plan=plan.model_dump(mode="json"),
            status=Status.PENDING,
            done_by_target=[0] * len(plan.targets),
            served_models=[],
            created_at=now(),
        )
    )
    run = get(db, workspace, run_id)
    for key, value in plan.tags.items():
        db.execute(insert(run_tags).values(run_seq=run.seq, key=key, value=value))
    for metric, pin_id in {metric.name: metric.pin_id for metric in plan.metrics}.items():
        db.execute(insert(run_metrics).values(run_seq=run.seq, metric=metric, metric_config_id=pin_id))
    return run


def start(db: Connection, run_id: str) -> Run:
    db.execute(update(runs).filter_by(id=run_id, status=Status.PENDING).values(status=Status.RUNNING))
    return get(db, None, run_id)


def end(
    db: Connection,
    run: Run,
    status: Status,
    summaries: Sequence[Summary],
    gate: Gate | None,
    error: str | None,
) -> Run:
    db.execute(
        update(runs)
        .where(runs.c.seq == run.seq, runs.c.status.in_(UNFINISHED))
        .values(
            status=status,
            summaries=[summary.model_dump() for summary in summaries],
            gate=gate,
            error=error,
            finished_at=now(),
        )
    )
    return get(db, None, run.id)
