"""These routes manage the datasets that a namespace's EvalDatasets declare."""

import base64
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from evalkeeper.domain.datasets.declarations import EntryName
from evalkeeper.domain.records.workspaces import split_workspace
from evalkeeper.evaluation.datasets.declared import INVALID_DATASET, MAX_CONTENT_BYTES, DatasetDeclaration
from evalkeeper.evaluation.errors import RefusedInput
from evalkeeper.evaluation.fields import Input, Label
from evalkeeper.platform.api.routing import AnyWorkspace, Db, Loader, Paging, StrictRoute, UpdateBody
from evalkeeper.platform.store import declared_datasets
from evalkeeper.platform.store.database import LockKey
from evalkeeper.platform.store.declared_datasets import DatasetWrite, DeclaredDataset
from evalkeeper.platform.store.records import Page
from evalkeeper.platform.workers.dataset_loader import DatasetLoader

router = APIRouter(prefix="/declared-datasets", tags=["declared datasets"], route_class=StrictRoute)


class DatasetBody(Input):
    description: str | None = None
    declaration: dict[str, Any]
    content: str | None = Field(None, description="Without a url, the file's bytes in base64.")


class NewDataset(DatasetBody):
    workspace_id: Label | None = None
    name: EntryName


class DatasetChange(DatasetBody, UpdateBody):
    model_config = UpdateBody.model_config


class StillLoading(BaseModel):
    detail: str = "the file is being fetched and stored"


_ACCEPTED: dict[int | str, dict[str, Any]] = {202: {"model": StillLoading, "description": "Repeat the request."}}


async def _of_a_namespace(workspace: AnyWorkspace = None) -> str:
    if workspace is None or not split_workspace(workspace)[1]:
        raise RefusedInput("workspace_id must be a namespace's, as in default/namespaces/team-a", INVALID_DATASET)
    return workspace


OwnWorkspace = Annotated[str, Depends(_of_a_namespace)]


@router.post("", status_code=201, response_model=DeclaredDataset, responses=_ACCEPTED)
async def declare_dataset(loader: Loader, body: NewDataset, queried: AnyWorkspace = None) -> DeclaredDataset | Response:
    workspace = await _of_a_namespace(body.workspace_id or queried)
    if queried not in (None, workspace):
        raise RefusedInput("the query and the body name different workspaces", INVALID_DATASET)
    declaration = DatasetDeclaration.parse(body.declaration)
    return await _write(
        loader, DatasetWrite(workspace, body.name, None, body.description or "", body.declaration, declaration), body
    )


@router.get("")
def list_declared_datasets(
    database: Db, paging: Paging, workspace: OwnWorkspace, name: str | None = None
) -> Page[DeclaredDataset]:
    with database.read() as db:
        return declared_datasets.search(db, workspace, name, paging)


@router.get("/{dataset_id}")
def get_declared_dataset(database: Db, dataset_id: str, workspace: OwnWorkspace) -> DeclaredDataset:
    with database.read() as db:
        return declared_datasets.get(db, workspace, dataset_id)


@router.put("/{dataset_id}", response_model=DeclaredDataset, responses=_ACCEPTED)
async def change_declared_dataset(
    database: Db, loader: Loader, dataset_id: str, body: DatasetChange, workspace: OwnWorkspace
) -> DeclaredDataset | Response:
    current = await run_in_threadpool(get_declared_dataset, database, dataset_id, workspace)
    body.check_against(current, fixed=("workspace_id", "name"))
    description = current.description if body.description is None else body.description
    declaration = DatasetDeclaration.parse(body.declaration)
    return await _write(
        loader, DatasetWrite(workspace, current.name, dataset_id, description, body.declaration, declaration), body
    )


@router.delete("/{dataset_id}", status_code=204)
async def withdraw_declared_dataset(database: Db, loader: Loader, dataset_id: str, workspace: OwnWorkspace) -> None:
    def withdraw() -> None:
        with database.write(LockKey.CATALOG) as db:
            declared_datasets.withdraw(db, workspace, dataset_id)

    await run_in_threadpool(withdraw)
    loader.wake()


async def _write(loader: DatasetLoader, write: DatasetWrite, body: DatasetBody) -> DeclaredDataset | Response:
    if (body.content is None) == (write.declaration.url is None):
        raise RefusedInput("give one of content and declaration.url", INVALID_DATASET)
    record = await loader.write(write, None if body.content is None else _decoded(body.content))
    return record or JSONResponse(StillLoading().model_dump(), 202)


def _decoded(content: str) -> bytes:
    try:
        decoded = base64.b64decode(content, validate=True)
    except ValueError:
        raise RefusedInput("content must be base64", INVALID_DATASET) from None
    if len(decoded) > MAX_CONTENT_BYTES:
        raise RefusedInput(
            f"content is over the limit of {MAX_CONTENT_BYTES // 2**20} MiB: give a url", INVALID_DATASET
        )
    return decoded
