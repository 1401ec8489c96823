"""These routes manage the connections that a namespace declares. Secrets are encrypted, and never returned."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from pydantic import Field, ValidationError
from sqlalchemy import Connection

from evalkeeper.domain.datasets.declarations import EntryName
from evalkeeper.domain.records.workspaces import split_workspace
from evalkeeper.evaluation.connections import ConnectionDeclaration, NamespaceConnection
from evalkeeper.evaluation.errors import InvalidInput, RefusedInput, field_faults
from evalkeeper.evaluation.fields import Input, Label
from evalkeeper.evaluation.targets.addresses import AddressRule
from evalkeeper.evaluation.targets.credentials import Secrets, tls_context
from evalkeeper.platform.api.routing import AnyWorkspace, Db, Paging, StrictRoute, UpdateBody, Workspace
from evalkeeper.platform.store import connections
from evalkeeper.platform.store.connections import DeclaredConnection
from evalkeeper.platform.store.database import LockKey
from evalkeeper.platform.store.errors import Conflict
from evalkeeper.platform.store.keyring import Keyring
from evalkeeper.platform.store.records import Page, PageRequest

router = APIRouter(prefix="/declared-connections", tags=["declared connections"], route_class=StrictRoute)

_VERSIONS = "secret_versions"
_SecretValues = Annotated[
    dict[str, Any] | None, Field(repr=False, description="{api_key, headers: {name: value}}. Never returned.")
]


class NewConnection(Input):
    workspace_id: Label
    name: EntryName
    description: str | None = None
    declaration: dict[str, Any]
    secrets: _SecretValues = None


class ConnectionChange(UpdateBody):
    description: str | None = None
    declaration: dict[str, Any] | None = None
    #: The secrets may be left out while the destination and `secret_versions` stay the same.
    secrets: _SecretValues = None


async def _keyring(request: Request) -> Keyring:
    keyring: Keyring = request.app.state.keyring
    return keyring


async def _namespace_workspace(workspace: Workspace) -> str:
    return _of_a_namespace(workspace)


Keys = Annotated[Keyring, Depends(_keyring)]
OwnWorkspace = Annotated[str, Depends(_namespace_workspace)]


@router.post("", status_code=201)
def create_declared_connection(
    database: Db, keyring: Keys, request: Request, body: NewConnection, workspace: AnyWorkspace = None
) -> DeclaredConnection:
    if workspace not in (None, body.workspace_id):
        raise InvalidInput("the query and the body name different workspaces")
    workspace = _of_a_namespace(body.workspace_id)
    connection = _checked(workspace, body.name, body.declaration, request.app.state.address_rule)
    sealed = keyring.seal(connection, Secrets.given(connection, body.secrets))
    with database.write(LockKey.CONFIGS) as db:
        if connections.search_declared(db, workspace, body.name, PageRequest(1, 2)).total:
            raise Conflict(f"workspace {workspace!r} already has a connection {body.name!r}", "AlreadyExists")
        connections.declare(db, connection, body.description or "", body.declaration, sealed)
        return connections.get_declared(db, workspace, body.name)


@router.get("")
def list_declared_connections(
    database: Db, keyring: Keys, paging: Paging, workspace: OwnWorkspace, name: str | None = None
) -> Page[DeclaredConnection]:
    with database.read() as db:
        found = connections.search_declared(db, workspace, name, paging)
        return Page(items=[_view(db, keyring, each) for each in found.items], total=found.total)


@router.get("/{connection_id}")
def get_declared_connection(
    database: Db, keyring: Keys, connection_id: str, workspace: OwnWorkspace
) -> DeclaredConnection:
    with database.read() as db:
        return _view(db, keyring, connections.get_declared(db, workspace, connection_id))


@router.put("/{connection_id}")
def change_declared_connection(
    database: Db, keyring: Keys, request: Request, connection_id: str, body: ConnectionChange, workspace: OwnWorkspace
) -> DeclaredConnection:
    with database.write(LockKey.CONFIGS) as db:
        stored = connections.get_declared(db, workspace, connection_id)
        body.check_against(stored, fixed=("workspace_id", "name"))
        declaration = stored.declaration if body.declaration is None else body.declaration
        connection = _checked(workspace, stored.name, declaration, request.app.state.address_rule)
        keeps_secrets = body.secrets is None and declaration.get(_VERSIONS) == stored.declaration.get(_VERSIONS)
        sealed = connections.sealed_secrets(db, connection) if keeps_secrets else None
        sealed = sealed or keyring.seal(connection, Secrets.given(connection, body.secrets))
        description = stored.description if body.description is None else body.description
        connections.declare(db, connection, description, declaration, sealed)
        return _view(db, keyring, connections.get_declared(db, workspace, connection_id))


@router.delete("/{connection_id}", status_code=204)
def delete_declared_connection(database: Db, connection_id: str, workspace: OwnWorkspace) -> None:
    with database.write(LockKey.CONFIGS) as db:
        connections.withdraw(db, connections.get_declared(db, workspace, connection_id))


def _of_a_namespace(workspace: str) -> str:
    if split_workspace(workspace)[1] is None:
        raise InvalidInput(f"workspace {workspace!r} is not a namespace's: its connections come from the catalog")
    return workspace


def _checked(workspace: str, name: str, declaration: dict[str, Any], rule: AddressRule) -> NamespaceConnection:
    try:
        settings = ConnectionDeclaration.model_validate(declaration).model_dump(exclude={_VERSIONS})
        connection = NamespaceConnection.model_validate(settings | {"workspace_id": workspace, "id": name})
    except ValidationError as error:
        raise RefusedInput(field_faults(error.errors()), "InvalidConnection") from None
    try:
        tls_context(connection)
    except InvalidInput as error:
        raise RefusedInput(error.message, "InvalidConnection") from None
    rule.check_url(connection.url)
    return connection


def _view(db: Connection, keyring: Keyring, record: DeclaredConnection) -> DeclaredConnection:
    """Returns the record, but without `secret_versions` if its secrets were encrypted under another token.

    That makes the operator send the secrets again.
    """
    connection = connections.get(db, record.workspace_id, record.id)
    assert isinstance(connection, NamespaceConnection)
    if not connection.has_secrets or keyring.unseal(connection, connections.sealed_secrets(db, connection)):
        return record
    declaration = {key: value for key, value in record.declaration.items() if key != _VERSIONS}
    return record.model_copy(update={"declaration": declaration})
