"""What all routes share: strict JSON bodies, the workspace, paging, and the way to the database."""

import json
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic_core import from_json

from evalkeeper.platform.runs.supervisor import Supervisor
from evalkeeper.platform.store.database import Database
from evalkeeper.platform.store.records import Window

MAX_PAGE = 10**9


class _StrictRequest(Request):
    async def json(self) -> Any:
        """Python's own parser takes NaN and broken Unicode, which could be stored and never sent back."""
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


async def _window(
    page: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 1, per_page: Annotated[int, Query(ge=1, le=500)] = 100
) -> Window:
    return Window(page, per_page)


Db = Annotated[Database, Depends(_database)]
Runner = Annotated[Supervisor, Depends(_supervisor)]
Paging = Annotated[Window, Depends(_window)]
Workspace = Annotated[str, Query(alias="workspace_id", min_length=1)]
#: For routes that take an id, which needs no workspace.
AnyWorkspace = Annotated[str | None, Query(alias="workspace_id", min_length=1)]
