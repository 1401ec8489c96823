"""Stores projects, SUTs and partitions. A run copies what it uses, so a later load changes only later runs."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field
from sqlalchemy import Column, Connection, Select, Table, Text, and_, bindparam, delete, insert, or_, select, update

from evalkeeper.domain.datasets.declarations import TRACE_SCHEMA, SchemaName, Selector
from evalkeeper.domain.errors import did_you_mean
from evalkeeper.domain.records.workspaces import lookup_order, split_workspace
from evalkeeper.evaluation import catalog as entries
from evalkeeper.evaluation.catalog import PartitionEntry
from evalkeeper.evaluation.datasets.declared import INVALID_DATASET, DeclaredPartition
from evalkeeper.evaluation.errors import InvalidInput, RefusedInput
from evalkeeper.platform.store.errors import NotFound
from evalkeeper.platform.store.records import OrmModel, new_id
from evalkeeper.platform.store.tables import datasets, partitions, projects, suts


class StoredProject(OrmModel):
    id: str
    name: str
    schema_name: SchemaName = Field(serialization_alias="schema")
    metrics: list[str]


class StoredSut(OrmModel):
    id: str
    connection_id: str | None


def in_lookup_order(table: Table) -> Select[Any]:
    """Selects the entries that a workspace sees, with a namespace's own before the shared ones.

    The query takes the parameters that `workspaces` returns.
    """
    own, shared = bindparam("workspace", type_=Text), bindparam("shared", type_=Text)
    return select(table).where(table.c.workspace_id.in_([own, shared])).order_by(table.c.workspace_id != own)


def workspaces(workspace: str) -> dict[str, str]:
    return {"workspace": workspace, "shared": split_workspace(workspace)[0]}


def by_id_or_name(table: Table) -> Select[Any]:
    """Narrows `in_lookup_order` to the entries whose id or name is the parameter `ref`. An id wins over a name."""
    named = or_(table.c.id == bindparam("ref"), table.c.name == bindparam("ref"))
    return in_lookup_order(table).where(named).order_by(table.c.id != bindparam("ref"))


_PROJECT = by_id_or_name(projects)
_PARTITION = (
    in_lookup_order(partitions)
    .with_only_columns(partitions.c.id, projects.c.name.label("project"), partitions.c.type, partitions.c.selector)
    .join_from(partitions, projects)
    .where(partitions.c.id == bindparam("id"))
)
_SUT = in_lookup_order(suts).where(suts.c.id == bindparam("id"))


def get_project(db: Connection, workspace: str, ref: str) -> StoredProject:
    """Returns a project by its id or name.

    A namespace's project is only a name for its datasets, so a shared project of that name, with its metrics, wins.
    """
    if rows := db.execute(_PROJECT, workspaces(workspace) | {"ref": ref}).all():
        return StoredProject.model_validate(next(row for row in rows if row.workspace_id == rows[-1].workspace_id))
    raise not_found(db, workspace, "project", ref, projects.c.name)


def get_sut(db: Connection, workspace: str, sut_id: str) -> StoredSut:
    if row := db.execute(_SUT, workspaces(workspace) | {"id": sut_id}).first():
        return StoredSut.model_validate(row)
    raise not_found(db, workspace, "SUT", sut_id, suts.c.id)


def put_project(db: Connection, workspace: str, project: entries.ProjectEntry) -> None:
    key = {"workspace_id": workspace, "name": project.name}
    upsert(db, projects, key, {"schema_name": project.schema_name, "metrics": project.metrics}, id=new_id())


def put_sut(db: Connection, workspace: str, sut: entries.SutEntry) -> None:
    upsert(db, suts, {"workspace_id": workspace, "id": sut.id}, {"connection_id": sut.connection})


def not_found(db: Connection, workspace: str, kind: str, ref: str, names: Column[Any]) -> NotFound:
    known = db.scalars(select(names).where(names.table.c.workspace_id.in_(lookup_order(workspace))))
    return NotFound(f"{kind} {ref!r} is not in workspace {workspace!r}: {did_you_mean(ref, known)}")


def upsert(db: Connection, table: Table, key: dict[str, str], values: dict[str, Any], **if_new: str) -> None:
    matches = and_(*(table.c[column] == value for column, value in key.items()))
    if not db.execute(update(table).where(matches).values(values)).rowcount:
        db.execute(insert(table).values(key | values | if_new))


def get_partition(
    db: Connection, workspace: str, partition_id: str, project: StoredProject | None = None
) -> PartitionEntry:
    if (row := db.execute(_PARTITION, workspaces(workspace) | {"id": partition_id}).mappings().first()) is None:
        raise not_found(db, workspace, "partition", partition_id, partitions.c.id)
    partition = PartitionEntry.model_validate(dict(row))
    if project is not None and partition.project != project.name:
        raise NotFound(f"partition {partition_id!r} belongs to project {partition.project!r}, not {project.name!r}")
    return partition


def put_partition(db: Connection, workspace: str, partition: PartitionEntry) -> None:
    project = get_project(db, workspace, partition.project)
    if project.schema_name != TRACE_SCHEMA:
        raise InvalidInput(f"project {project.name!r} is {project.schema_name}, and only {TRACE_SCHEMA} has partitions")
    key = {"workspace_id": workspace, "id": partition.id}
    owner = db.scalar(select(partitions.c.project_id).filter_by(**key))
    if owner not in (None, project.id):
        taken_by = get_project(db, workspace, owner).name
        raise InvalidInput(f"the id is taken by project {taken_by!r}: pick another for {project.name!r}")
    values = {"project_id": project.id, "type": partition.type, "selector": partition.selector.model_dump()}
    upsert(db, partitions, key, values)


def own_project(db: Connection, workspace: str, name: str, schema: SchemaName) -> str:
    """Returns the id of a namespace's project, and creates it if needed. Its datasets may have any schema."""
    if found := db.scalar(select(projects.c.id).filter_by(workspace_id=workspace, name=name)):
        return str(found)
    project_id = new_id()
    db.execute(
        insert(projects).values(id=project_id, workspace_id=workspace, name=name, schema_name=schema, metrics=[])
    )
    return project_id


def check_partitions_are_free(
    db: Connection, workspace: str, dataset: str, declared: Sequence[DeclaredPartition]
) -> None:
    taken = (
        select(partitions.c.id, datasets.c.name)
        .join_from(partitions, datasets, partitions.c.dataset_id == datasets.c.id)
        .where(partitions.c.workspace_id == workspace, datasets.c.name != dataset)
        .where(partitions.c.id.in_([each.id for each in declared]))
    )
    if declared and (row := db.execute(taken).first()):
        raise RefusedInput(
            f"partition {row.id!r} is declared by dataset {row.name!r}: pick another id", INVALID_DATASET
        )


def replace_partitions(
    db: Connection, workspace: str, dataset_id: str, project_id: str, declared: Sequence[DeclaredPartition]
) -> None:
    remove_partitions(db, workspace, dataset_id)
    for partition in declared:
        values = {
            "id": partition.id,
            "type": partition.type,
            "selector": (partition.selector or Selector()).model_dump(),
        }
        db.execute(
            insert(partitions).values(workspace_id=workspace, project_id=project_id, dataset_id=dataset_id, **values)
        )


def remove_partitions(db: Connection, workspace: str, dataset_id: str) -> None:
    db.execute(delete(partitions).filter_by(workspace_id=workspace, dataset_id=dataset_id))
