"""The datasets that a namespace declares: finding, writing and withdrawing them."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, Row, Select, func, select, update

from evalkeeper.domain.digest import digest
from evalkeeper.domain.records.workspaces import split_workspace
from evalkeeper.evaluation.datasets.declared import INVALID_DATASET, DatasetDeclaration
from evalkeeper.evaluation.errors import RefusedInput
from evalkeeper.platform.store import dataset_loads, entities
from evalkeeper.platform.store.database import Database, LockKey
from evalkeeper.platform.store.datasets import LOADING, STORED, latest_version
from evalkeeper.platform.store.errors import Conflict, NotFound
from evalkeeper.platform.store.records import OrmModel, Page, PageRequest, now, page_of
from evalkeeper.platform.store.tables import dataset_versions, datasets


class StoredVersion(BaseModel):
    version: int
    row_count: int
    columns: list[str]
    digest: str


class _Entry(OrmModel):
    id: str
    workspace_id: str
    name: str
    description: str
    #: Exactly as it was sent.
    declaration: dict[str, Any]


class DeclaredDataset(_Entry):
    stored: StoredVersion


@dataclass(frozen=True)
class Write:
    workspace: str
    name: str
    #: None creates the dataset.
    dataset_id: str | None
    description: str
    sent: dict[str, Any]
    declaration: DatasetDeclaration

    @property
    def source(self) -> str:
        """Writes with the same source share a load."""
        return digest([self.declaration.reading, self.declaration.url])


@dataclass(frozen=True)
class Loading:
    #: None if another write has taken this one's place.
    load_id: str | None
    #: Whether the caller has to run it.
    is_new: bool = False


def get(db: Connection, workspace: str, dataset_id: str) -> DeclaredDataset:
    if (row := db.execute(_declared(workspace).filter_by(id=dataset_id)).first()) is None:
        raise NotFound(f"declared dataset {dataset_id!r} does not exist")
    return _with_version(db, _Entry.model_validate(row))


def search(db: Connection, workspace: str, name: str | None, paging: PageRequest) -> Page[DeclaredDataset]:
    query = _declared(workspace) if name is None else _declared(workspace).filter_by(name=name)
    page = page_of(db, query, paging, _Entry)
    return Page(items=[_with_version(db, entry) for entry in page.items], total=page.total)


def withdraw(db: Connection, workspace: str, dataset_id: str) -> None:
    """Its versions stay, for the runs that used them."""
    dataset_loads.end(db, workspace, get(db, workspace, dataset_id).name)
    entities.remove_partitions(db, workspace, dataset_id)
    db.execute(update(datasets).filter_by(id=dataset_id).values(declaration=None, description=""))


def submit(database: Database, write: Write, lease_seconds: float) -> DeclaredDataset | Loading | RefusedInput:
    """Takes the place of any earlier write. A refusal that a load left is returned, so that the transaction commits."""
    with database.write(LockKey.CATALOG) as db:
        current = _check(db, write)
        if current and DatasetDeclaration.parse(current.declaration).reading == write.declaration.reading:
            return _declare(db, write, current.id)
        if outcome := _outcome(database, db, write):
            return outcome
        load_id = dataset_loads.begin(database, db, write.workspace, write.name, write.source, lease_seconds)
        return Loading(load_id, is_new=True)


def collect(database: Database, write: Write) -> DeclaredDataset | Loading | RefusedInput:
    """A second look, after waiting for the load. A write that has come since is left alone."""
    with database.write(LockKey.CATALOG) as db:
        _check(db, write)
        return _outcome(database, db, write) or Loading(None)


def _declared(workspace: str) -> Select[Any]:
    own = select(datasets).filter_by(workspace_id=workspace)
    return own.where(datasets.c.declaration.is_not(None)).order_by(datasets.c.name)


def _with_version(db: Connection, entry: _Entry) -> DeclaredDataset:
    latest = latest_version(db, entry.workspace_id, entry.name)
    assert latest is not None
    stored = StoredVersion(
        version=latest.version, row_count=latest.row_count, columns=latest.column_names, digest=latest.digest
    )
    return DeclaredDataset(**dict(entry), stored=stored)


def _check(db: Connection, write: Write) -> DeclaredDataset | None:
    """The record that the write changes."""
    if write.dataset_id is None and (
        taken := db.execute(_declared(write.workspace).filter_by(name=write.name)).first()
    ):
        raise Conflict(
            f"workspace {write.workspace!r} already has a dataset {write.name!r} ({taken.id})", "AlreadyExists"
        )
    current = None if write.dataset_id is None else get(db, write.workspace, write.dataset_id)
    entities.check_partitions_are_free(db, write.workspace, write.name, write.declaration.partitions)
    return current


def _outcome(database: Database, db: Connection, write: Write) -> DeclaredDataset | Loading | RefusedInput | None:
    """None if the write has no load."""
    load = dataset_loads.find(database, db, write.workspace, write.name)
    if load is None or load.source != write.source:
        return None
    if load.state == dataset_loads.RUNNING:
        return Loading(load.id)
    if load.state == dataset_loads.FAILED:
        # The same bytes would be refused again, so they are not fetched again. Anything else may have been fixed.
        if load.error_code != INVALID_DATASET:
            dataset_loads.end(db, write.workspace, write.name)
        return RefusedInput(load.detail, load.error_code)
    version = db.execute(select(dataset_versions).filter_by(seq=load.version_seq)).one()
    if version.state == LOADING:
        visible = {"version": _next_number(db, write, version), "state": STORED, "created_at": now()}
        db.execute(update(dataset_versions).filter_by(seq=version.seq).values(visible))
    elif version.state != STORED:
        # A withdrawn dataset's version held the same rows, and has been pruned since.
        return None
    return _declare(db, write, version.dataset_id)


def _next_number(db: Connection, write: Write, version: Row[Any]) -> int:
    """A dataset that moves out of the catalog keeps its number, which a frozen config may name."""
    highest = db.scalar(select(func.max(dataset_versions.c.version)).filter_by(dataset_id=version.dataset_id)) or 0
    if highest > 0:
        return int(highest + 1)
    shared = latest_version(db, split_workspace(write.workspace)[0], write.name)
    return int(shared.version) if shared and shared.digest == version.digest else 1


def _declare(db: Connection, write: Write, dataset_id: str) -> DeclaredDataset:
    dataset_loads.end(db, write.workspace, write.name)
    project_id = entities.own_project(db, write.workspace, write.declaration.project, write.declaration.schema_name)
    values = {"project_id": project_id, "description": write.description, "declaration": write.sent}
    db.execute(update(datasets).filter_by(id=dataset_id).values(values))
    entities.replace_partitions(db, write.workspace, dataset_id, project_id, write.declaration.partitions)
    return get(db, write.workspace, dataset_id)
