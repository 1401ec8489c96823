"""Holds what all routes share: strict JSON bodies, the workspace, paging, and the dependencies on the database."""

import json
from collections.abc import Callable, Collection, Coroutine
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict
from pydantic_core import from_json

from evalkeeper.evaluation.errors import InvalidInput
from evalkeeper.evaluation.fields import Input
from evalkeeper.platform.store.database import Database
from evalkeeper.platform.store.records import PageRequest
from evalkeeper.platform.workers.dataset_loader import DatasetLoader
from evalkeeper.platform.workers.supervisor import Supervisor

MAX_PAGE = 10**9


class _StrictRequest(Request):
    async def json(self) -> Any:
        """Parses the body strictly.

        Python's own parser accepts NaN and broken Unicode, which could be stored but never sent back.
        """
        try:
            body = from_json(await self.body(), allow_inf_nan=False)
            json.dumps(body, allow_nan=False)  # 1e999 is well formed, and reads as infinity.
        except ValueError as error:
            raise HTTPException(422, f"the body is not valid JSON: {error}") from None
        return body


class StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def strictly(request: Request) -> Response:
            return await handler(_StrictRequest(request.scope, request.receive))

        return strictly


async def _database(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


async def _supervisor(request: Request) -> Supervisor:
    supervisor: Supervisor = request.app.state.supervisor
    return supervisor


async def _loader(request: Request) -> DatasetLoader:
    loader: DatasetLoader = request.app.state.dataset_loader
    return loader


async def _paging(
    page: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 1, per_page: Annotated[int, Query(ge=1, le=500)] = 100
) -> PageRequest:
    return PageRequest(page, per_page)


Db = Annotated[Database, Depends(_database)]
Runner = Annotated[Supervisor, Depends(_supervisor)]
Loader = Annotated[DatasetLoader, Depends(_loader)]
Paging = Annotated[PageRequest, Depends(_paging)]
Workspace = Annotated[str, Query(alias="workspace_id", min_length=1)]
#: Routes that take an id use this parameter, since an id needs no workspace.
AnyWorkspace = Annotated[str | None, Query(alias="workspace_id", min_length=1)]


class UpdateBody(Input):
    """Models the body of a PUT.

    A client may send back the whole record that it read, so the record's other fields are accepted.
    """

    model_config = ConfigDict(extra="allow")

    def check_against(self, record: BaseModel, fixed: Collection[str]) -> None:
        stored = record.model_dump()
        for key, value in (self.model_extra or {}).items():
            if key not in stored:
                raise InvalidInput(f"body.{key}: unknown key")
            if key in fixed and value != stored[key]:
                raise InvalidInput(f"body.{key}: cannot change; create a new record instead")
