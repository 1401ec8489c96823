"""Stores connections: the catalog's, and those that a namespace declares, with their encrypted secrets."""

from typing import Any

from sqlalchemy import Connection, Row, Select, bindparam, delete, select, update

from evalkeeper.evaluation.connections import AnyConnection, CatalogConnection, NamespaceConnection
from evalkeeper.evaluation.plan import RunPlan
from evalkeeper.evaluation.targets.credentials import tls_context
from evalkeeper.platform.store.entities import in_lookup_order, not_found, upsert, workspaces
from evalkeeper.platform.store.errors import NotFound
from evalkeeper.platform.store.records import OrmModel, Page, PageRequest, page_of
from evalkeeper.platform.store.runs import UNFINISHED
from evalkeeper.platform.store.tables import connection_secrets, connections, runs

_VISIBLE = in_lookup_order(connections).where(
    connections.c.id == bindparam("id"),
    connections.c.declaration.is_(None) | (connections.c.workspace_id == bindparam("workspace")),
)
_RETIRED = select(connection_secrets).where(connection_secrets.c.retired)


class DeclaredConnection(OrmModel):
    id: str
    workspace_id: str
    name: str
    description: str
    declaration: dict[str, Any]


def get(db: Connection, workspace: str, connection_id: str) -> AnyConnection:
    if row := db.execute(_VISIBLE, workspaces(workspace) | {"id": connection_id}).first():
        return (CatalogConnection if row.declaration is None else NamespaceConnection).model_validate(row.settings)
    raise not_found(db, workspace, "connection", connection_id, connections.c.id)


def put(db: Connection, workspace: str, connection: CatalogConnection) -> None:
    tls_context(connection)
    upsert(db, connections, {"workspace_id": workspace, "id": connection.id}, {"settings": connection.model_dump()})


def _declared(workspace: str) -> Select[Any]:
    own = select(connections, connections.c.id.label("name")).filter_by(workspace_id=workspace)
    return own.where(connections.c.declaration.is_not(None)).order_by(connections.c.id)


def search_declared(db: Connection, workspace: str, name: str | None, paging: PageRequest) -> Page[DeclaredConnection]:
    query = _declared(workspace) if name is None else _declared(workspace).where(connections.c.id == name)
    return page_of(db, query, paging, DeclaredConnection)


def get_declared(db: Connection, workspace: str, name: str) -> DeclaredConnection:
    if found := search_declared(db, workspace, name, PageRequest(1, 2)).items:
        return found[0]
    raise NotFound(f"workspace {workspace!r} declares no connection {name!r}")


def declare(
    db: Connection, connection: NamespaceConnection, description: str, declaration: dict[str, Any], sealed: str | None
) -> None:
    """Stores a namespace's connection and its encrypted secrets.

    Like every function that retires or deletes secrets, it needs the lock that launches take, so that no run is
    planned on secrets that are then deleted.
    """
    values = {"settings": connection.model_dump(), "description": description, "declaration": declaration}
    upsert(db, connections, {"workspace_id": connection.workspace_id, "id": connection.id}, values)
    _retire_secrets(db, connection.workspace_id, connection.id)
    if sealed is not None:
        upsert(db, connection_secrets, _secrets_key(connection), {"sealed": sealed, "retired": False})
    delete_unused_secrets(db, connection.workspace_id)


def withdraw(db: Connection, declared: DeclaredConnection) -> None:
    db.execute(delete(connections).filter_by(workspace_id=declared.workspace_id, id=declared.id))
    _retire_secrets(db, declared.workspace_id, declared.id)
    delete_unused_secrets(db, declared.workspace_id)


def sealed_secrets(db: Connection, connection: NamespaceConnection) -> str | None:
    sealed: str | None = db.scalar(select(connection_secrets.c.sealed).filter_by(**_secrets_key(connection)))
    return sealed


def unused_secrets(db: Connection, workspace: str | None = None) -> list[dict[str, str]]:
    """Returns the keys of the retired secrets that no unfinished run needs."""
    query = _RETIRED if workspace is None else _RETIRED.filter_by(workspace_id=workspace)
    if not (retired := db.execute(query).all()):
        return []
    owners = {row.workspace_id for row in retired}
    unfinished = select(runs.c.plan).where(runs.c.status.in_(UNFINISHED), runs.c.workspace_id.in_(owners))
    needed = [
        _secrets_key(connection)
        for plan in map(RunPlan.model_validate, db.scalars(unfinished))
        for connection in plan.called
        if isinstance(connection, NamespaceConnection)
    ]
    return [key for key in map(_key_of_row, retired) if key not in needed]


def delete_unused_secrets(db: Connection, workspace: str | None = None) -> None:
    for key in unused_secrets(db, workspace):
        db.execute(delete(connection_secrets).filter_by(**key))


def _retire_secrets(db: Connection, workspace: str, name: str) -> None:
    db.execute(update(connection_secrets).filter_by(workspace_id=workspace, connection_id=name).values(retired=True))


def _secrets_key(connection: NamespaceConnection) -> dict[str, str]:
    return {
        "workspace_id": connection.workspace_id,
        "connection_id": connection.id,
        "destination": connection.destination,
    }


def _key_of_row(row: Row[Any]) -> dict[str, str]:
    return {column.name: getattr(row, column.name) for column in connection_secrets.primary_key}
