"""Finds, writes and withdraws the datasets that a namespace declares."""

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
    #: The declaration is kept exactly as it was sent.
    declaration: dict[str, Any]


class DeclaredDataset(_Entry):
    stored: StoredVersion


@dataclass(frozen=True)
class DatasetWrite:
    """Holds a request to create or change a declared dataset."""

    workspace: str
    name: str
    #: If this is None, the write creates the dataset.
    dataset_id: str | None
    description: str
    sent: dict[str, Any]
    declaration: DatasetDeclaration

    @property
    def source(self) -> str:
        """Returns a digest of where the file is and how it is read. Writes with the same source share a load."""
        return digest([self.declaration.reading, self.declaration.url])


@dataclass(frozen=True)
class PendingLoad:
    """Says that a write's file is not stored yet."""

    #: This is None if another write has replaced this one.
    load_id: str | None
    #: If this is true, the caller has to run the load.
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
    """Withdraws a dataset's declaration. Its versions stay, for the runs that used them."""
    dataset_loads.end(db, workspace, get(db, workspace, dataset_id).name)
    entities.remove_partitions(db, workspace, dataset_id)
    db.execute(update(datasets).filter_by(id=dataset_id).values(declaration=None, description=""))


def submit(
    database: Database, write: DatasetWrite, lease_seconds: float
) -> DeclaredDataset | PendingLoad | RefusedInput:
    """Applies a write, or starts its load in place of any earlier write's.

    A refusal that a load left is returned and not raised, so that the transaction commits.
    """
    with database.write(LockKey.CATALOG) as db:
        current = _check(db, write)
        if current and DatasetDeclaration.parse(current.declaration).reading == write.declaration.reading:
            return _declare(db, write, current.id)
        if outcome := _outcome(database, db, write):
            return outcome
        load_id = dataset_loads.begin(database, db, write.workspace, write.name, write.source, lease_seconds)
        return PendingLoad(load_id, is_new=True)


def collect(database: Database, write: DatasetWrite) -> DeclaredDataset | PendingLoad | RefusedInput:
    """Returns the write's outcome after the caller has waited for its load. A newer write is left alone."""
    with database.write(LockKey.CATALOG) as db:
        _check(db, write)
        return _outcome(database, db, write) or PendingLoad(None)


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


def _check(db: Connection, write: DatasetWrite) -> DeclaredDataset | None:
    """Refuses a write whose name or partitions are taken, and returns the record that it changes, if any."""
    if write.dataset_id is None and (
        taken := db.execute(_declared(write.workspace).filter_by(name=write.name)).first()
    ):
        raise Conflict(
            f"workspace {write.workspace!r} already has a dataset {write.name!r} ({taken.id})", "AlreadyExists"
        )
    current = None if write.dataset_id is None else get(db, write.workspace, write.dataset_id)
    entities.check_partitions_are_free(db, write.workspace, write.name, write.declaration.partitions)
    return current


def _outcome(
    database: Database, db: Connection, write: DatasetWrite
) -> DeclaredDataset | PendingLoad | RefusedInput | None:
    """Returns the state of the write's load, or None if it has none. A finished load's version becomes visible."""
    load = dataset_loads.find(database, db, write.workspace, write.name)
    if load is None or load.source != write.source:
        return None
    if load.state == dataset_loads.RUNNING:
        return PendingLoad(load.id)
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


def _next_number(db: Connection, write: DatasetWrite, version: Row[Any]) -> int:
    """Returns the number for a new version.

    A dataset that moves from the catalog into a namespace keeps its number, which a frozen config may name.
    """
    highest = db.scalar(select(func.max(dataset_versions.c.version)).filter_by(dataset_id=version.dataset_id)) or 0
    if highest > 0:
        return int(highest + 1)
    shared = latest_version(db, split_workspace(write.workspace)[0], write.name)
    return int(shared.version) if shared and shared.digest == version.digest else 1


def _declare(db: Connection, write: DatasetWrite, dataset_id: str) -> DeclaredDataset:
    dataset_loads.end(db, write.workspace, write.name)
    project_id = entities.own_project(db, write.workspace, write.declaration.project, write.declaration.schema_name)
    values = {"project_id": project_id, "description": write.description, "declaration": write.sent}
    db.execute(update(datasets).filter_by(id=dataset_id).values(values))
    entities.replace_partitions(db, write.workspace, dataset_id, project_id, write.declaration.partitions)
    return get(db, write.workspace, dataset_id)
