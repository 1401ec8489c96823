"""These routes load the catalog, and look up what it declared."""

from tempfile import SpooledTemporaryFile
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, TypeAdapter, ValidationError

from evalkeeper.domain.connections.interface import Interface
from evalkeeper.domain.records.replies import DatasetSlices, Suggestions
from evalkeeper.domain.records.workspaces import DEFAULT_WORKSPACE
from evalkeeper.domain.verdict.slices import MAX_COLUMNS, Slicing
from evalkeeper.evaluation.catalog import PartitionEntry, Receipt
from evalkeeper.evaluation.connections import CatalogConnection, NamespaceConnection
from evalkeeper.evaluation.datasets.upload_stream import MEDIA_TYPE, read_stream
from evalkeeper.evaluation.errors import InvalidInput
from evalkeeper.platform.api.routing import Db, Loader, Workspace
from evalkeeper.platform.planning.suggestions import suggest
from evalkeeper.platform.store import connections, datasets, entities
from evalkeeper.platform.store.catalog_loader import load_catalog
from evalkeeper.platform.store.surveys import survey

_IN_MEMORY_BYTES = 2**20
_WHERE = TypeAdapter[dict[str, str]](Annotated[dict[str, str], Field(max_length=MAX_COLUMNS)])

router = APIRouter(tags=["catalog"])


class ConnectionView(CatalogConnection):
    #: This has every setting that can change an answer.
    pinned_settings: dict[str, Any]
    takes_and_returns: Interface


class NamespaceConnectionView(NamespaceConnection):
    pinned_settings: dict[str, Any]
    takes_and_returns: Interface


@router.post("/catalog")
async def post_catalog(database: Db, loader: Loader, request: Request) -> Receipt:
    # The body is streamed to a file. As a parameter it would be held whole in memory, and parsed on the event loop.
    in_lines = request.headers.get("content-type", "").startswith(MEDIA_TYPE)
    with SpooledTemporaryFile(_IN_MEMORY_BYTES) as body:
        async for piece in request.stream():
            await run_in_threadpool(body.write, piece)
        is_large = body.tell() > _IN_MEMORY_BYTES
        body.seek(0)

        def load() -> Receipt:
            return load_catalog(database, *read_stream(body, in_lines=in_lines))

        return await (loader.read_large(load, whole=True) if is_large else run_in_threadpool(load))


@router.get("/projects/{ref}")
def get_project(database: Db, ref: str, workspace: Workspace = DEFAULT_WORKSPACE) -> entities.StoredProject:
    with database.read() as db:
        return entities.get_project(db, workspace, ref)


@router.get("/datasets/{ref}")
def get_dataset(
    database: Db, ref: str, project: str | None = None, workspace: Workspace = DEFAULT_WORKSPACE
) -> datasets.DatasetVersion:
    with database.read() as db:
        owner = None if project is None else entities.get_project(db, workspace, project)
        return datasets.get(db, workspace, ref, owner)


@router.get("/datasets/{ref}/slices")
def get_slices(
    database: Db,
    ref: str,
    where: Annotated[str, Query(description="A JSON object of columns and the values that a row must have.")] = "{}",
    for_each: Annotated[str, Query(description="The column whose values are counted.")] = "",
    workspace: Workspace = DEFAULT_WORKSPACE,
) -> DatasetSlices:
    try:
        slicing = Slicing.of(_WHERE.validate_json(where), for_each or None)
    except ValidationError:
        raise InvalidInput(f"where: must be a JSON object of at most {MAX_COLUMNS} strings") from None
    with database.read() as db:
        dataset = datasets.get(db, workspace, ref)
    if dataset.holds_traces:
        raise InvalidInput(f"dataset {ref!r} holds traces, which have no columns to slice by")
    return DatasetSlices.model_validate(survey(database, dataset, slicing))


@router.get("/check-suggestions")
def get_suggestions(database: Db, dataset_id: str, workspace: Workspace = DEFAULT_WORKSPACE) -> Suggestions:
    with database.read() as db:
        dataset = datasets.get(db, workspace, dataset_id)
        return suggest(dataset, entities.get_project(db, workspace, dataset.project))


@router.get("/partitions/{partition_id}")
def get_partition(
    database: Db, partition_id: str, project: str | None = None, workspace: Workspace = DEFAULT_WORKSPACE
) -> PartitionEntry:
    with database.read() as db:
        owner = None if project is None else entities.get_project(db, workspace, project)
        return entities.get_partition(db, workspace, partition_id, owner)


@router.get("/suts/{sut_id}")
def get_sut(database: Db, sut_id: str, workspace: Workspace = DEFAULT_WORKSPACE) -> entities.StoredSut:
    with database.read() as db:
        return entities.get_sut(db, workspace, sut_id)


@router.get("/connections/{connection_id}")
def get_connection(
    database: Db, connection_id: str, workspace: Workspace = DEFAULT_WORKSPACE
) -> ConnectionView | NamespaceConnectionView:
    with database.read() as db:
        connection = connections.get(db, workspace, connection_id)
    view = ConnectionView if isinstance(connection, CatalogConnection) else NamespaceConnectionView
    return view(**dict(connection), pinned_settings=connection.pins(), takes_and_returns=connection.interface())
