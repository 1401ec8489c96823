"""Stores a catalog in one transaction, so a refusal anywhere leaves everything as it was."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from sqlalchemy import Connection

from evalkeeper.domain.datasets.declarations import TRACE_SCHEMA
from evalkeeper.domain.records.workspaces import split_workspace
from evalkeeper.evaluation.catalog import DatasetTable, LoadedDataset, Receipt, Upload
from evalkeeper.evaluation.datasets.checked_rows import CheckedRows, RereadableRows, trace_rows
from evalkeeper.evaluation.datasets.upload_stream import StreamedRows
from evalkeeper.evaluation.errors import EvaluationError, InvalidInput, listed
from evalkeeper.evaluation.scorers.registry import METRICS, not_registered
from evalkeeper.platform.store import connections, datasets, entities, metric_configs
from evalkeeper.platform.store.database import Database, LockKey


def load_catalog(database: Database, upload: Upload, streamed: Mapping[str, StreamedRows] | None = None) -> Receipt:
    workspace = upload.workspace_id
    if namespace := split_workspace(workspace)[1]:
        raise InvalidInput(
            f"workspace {workspace!r} is filled by the EvalDatasets and EvalConnections of namespace {namespace}: "
            "`evalkeeper import` turns a catalog into them"
        )
    faults: list[str] = []
    loaded = []
    traces: dict[str, tuple[list[str], RereadableRows]] = {}
    tables = []
    # Traces are read outside the transaction: a large file takes seconds, and other writers would wait.
    for table in upload.datasets:
        with _collecting(faults, f"dataset {table.name!r}"):
            if table.otlp is not None:
                traces[table.name] = trace_rows(table.otlp)
            tables.append(table)
    with database.write(LockKey.CATALOG) as db:
        for project in upload.projects:
            unknown = [metric for metric in project.metrics if metric not in METRICS]
            faults += [f"project {project.name!r}: {not_registered(metric)}" for metric in unknown]
            entities.put_project(db, workspace, project)
        for connection in upload.connections:
            with _collecting(faults, f"connection {connection.id!r}"):
                connections.put(db, workspace, connection)
        for sut in upload.suts:
            with _collecting(faults, f"SUT {sut.id!r}"):
                if sut.connection is not None:
                    connections.get(db, workspace, sut.connection)
                entities.put_sut(db, workspace, sut)
        for partition in upload.partitions:
            with _collecting(faults, f"partition {partition.id!r}"):
                entities.put_partition(db, workspace, partition)
        for table in tables:
            with _collecting(faults, f"dataset {table.name!r}"):
                rows = (streamed or {}).get(table.name)
                loaded.append(_load_dataset(db, workspace, table, traces.get(table.name), rows))
        if faults:
            raise InvalidInput(f"nothing was loaded: {listed(faults)}")
    metric_configs.seed_defaults(database, workspace)
    return Receipt(
        workspace_id=workspace,
        projects=len(upload.projects),
        connections=len(upload.connections),
        suts=len(upload.suts),
        partitions=len(upload.partitions),
        datasets=loaded,
    )


@contextmanager
def _collecting(faults: list[str], entry: str) -> Iterator[None]:
    try:
        yield
    except EvaluationError as error:
        faults.append(f"{entry}: {error.message}")


def _load_dataset(
    db: Connection,
    workspace: str,
    table: DatasetTable,
    traces: tuple[list[str], RereadableRows] | None,
    streamed: StreamedRows | None,
) -> LoadedDataset:
    project = entities.get_project(db, workspace, table.project)
    if project.schema_name == TRACE_SCHEMA:
        if traces is None:
            raise InvalidInput(f"project {project.name!r} is {TRACE_SCHEMA}, so its datasets are OTLP JSON traces")
        columns, rows = traces
    elif traces is None:
        columns, rows = table.columns, CheckedRows(table.columns, streamed or table.rows, project.schema_name)
    else:
        raise InvalidInput(f"it holds traces, so project {project.name!r} needs `schema: {TRACE_SCHEMA}`")
    version, is_new = datasets.put(db, workspace, table.name, project, columns, rows)
    warning = rows.warning if isinstance(rows, CheckedRows) else None
    return LoadedDataset(name=table.name, version=version, row_count=len(rows), new_version=is_new, warning=warning)
