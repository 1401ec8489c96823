"""Applying a catalog: one transaction, so a refusal anywhere leaves everything as it was."""

from sqlalchemy import Connection

from evalkeeper.platform.catalog.entries import DatasetTable, LoadedDataset, Receipt, Upload
from evalkeeper.platform.catalog.rows import checked_rows
from evalkeeper.platform.errors import PlatformError, Refused, listed
from evalkeeper.platform.metrics.registry import METRICS, not_registered
from evalkeeper.platform.schemas import SCHEMAS
from evalkeeper.platform.store import datasets, entities
from evalkeeper.platform.store.database import Database


def load_catalog(database: Database, upload: Upload) -> Receipt:
    workspace = upload.workspace_id
    faults: list[str] = []
    loaded = []
    with database.write() as db:
        for project in upload.projects:
            unknown = [metric for metric in project.metrics if metric not in METRICS]
            faults += [f"project {project.name!r}: {not_registered(metric)}" for metric in unknown]
            entities.put_project(db, workspace, project)
        for connection in upload.connections:
            entities.put_connection(db, workspace, connection)
        for sut in upload.suts:
            try:
                entities.put_sut(db, workspace, sut)
            except PlatformError as error:
                faults.append(f"SUT {sut.id!r}: {error.message}")
        for table in upload.datasets:
            try:
                loaded.append(_load_dataset(db, workspace, table))
            except PlatformError as error:
                faults.append(f"dataset {table.name!r}: {error.message}")
        if faults:
            raise Refused(f"nothing was loaded: {listed(faults)}")
    return Receipt(
        workspace_id=workspace,
        projects=len(upload.projects),
        connections=len(upload.connections),
        suts=len(upload.suts),
        datasets=loaded,
    )


def _load_dataset(db: Connection, workspace: str, table: DatasetTable) -> LoadedDataset:
    project = entities.get_project(db, workspace, table.project)
    rows = checked_rows(table, SCHEMAS[project.schema_name])
    version, is_new = datasets.put(db, workspace, table.name, project, table.columns, rows)
    return LoadedDataset(name=table.name, version=version, row_count=len(rows), new_version=is_new)
