"""Saved partitions. A run copies the selector, so a later load changes only later runs."""

from sqlalchemy import Connection, select

from evalkeeper.platform.catalog.entries import Partition
from evalkeeper.platform.errors import NotFound, Refused
from evalkeeper.platform.schemas import TRACE_SCHEMA
from evalkeeper.platform.store.entities import Project, get_project, not_found, upsert
from evalkeeper.platform.store.tables import partitions, projects

_PARTITIONS = select(
    partitions.c.id, projects.c.name.label("project"), partitions.c.type, partitions.c.selector
).join_from(partitions, projects)


def get(db: Connection, workspace: str, partition_id: str, project: Project | None = None) -> Partition:
    query = _PARTITIONS.where(partitions.c.workspace_id == workspace, partitions.c.id == partition_id)
    if (row := db.execute(query).mappings().first()) is None:
        raise not_found(db, workspace, "partition", partition_id, partitions.c.id)
    partition = Partition.model_validate(dict(row))
    if project is not None and partition.project != project.name:
        raise NotFound(f"partition {partition_id!r} belongs to project {partition.project!r}, not {project.name!r}")
    return partition


def put(db: Connection, workspace: str, partition: Partition) -> None:
    project = get_project(db, workspace, partition.project)
    if project.schema_name != TRACE_SCHEMA:
        raise Refused(f"project {project.name!r} is {project.schema_name}, and only {TRACE_SCHEMA} has partitions")
    key = {"workspace_id": workspace, "id": partition.id}
    owner = db.scalar(select(partitions.c.project_id).filter_by(**key))
    if owner not in (None, project.id):
        taken_by = get_project(db, workspace, owner).name
        raise Refused(f"the id is taken by project {taken_by!r}: pick another for {project.name!r}")
    values = {"project_id": project.id, "type": partition.type, "selector": partition.selector.model_dump()}
    upsert(db, partitions, key, values)
