"""The connections that a run calls, as a catalog or an EvalConnection declares them."""

import operator
import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator
from pydantic.alias_generators import to_camel

from evalkeeper.domain.connections.settings import (
    MAX_HEADERS,
    ONLY_HOW_IT_IS_CALLED,
    ConnectionSettings,
    HeaderName,
    HeaderValue,
    check_headers,
)
from evalkeeper.domain.datasets.declarations import EntryName
from evalkeeper.domain.digest import digest
from evalkeeper.domain.records.workspaces import split_workspace
from evalkeeper.evaluation.fields import Input

CANNOT_CHANGE_A_SCORE = ("id", "workspace_id", *ONLY_HOW_IT_IS_CALLED)
#: Whoever may read an EvalRun sees its pins, so these are pinned as digests.
_CONFIDENTIAL = ("system_prompt", "extra_body", "http", "tools")
#: The settings that the platform's advice names, and that an EvalConnection spells in camelCase.
_NAMED_IN_ADVICE = re.compile(r"\b(sampling\.max_tokens|accept_finish_reasons|structured_output|ca_bundle)\b")


def _not_ours(variable: str) -> str:
    if variable.startswith("AIP_") or variable == "PGPASSWORD":
        raise ValueError("must not name an AIP_ variable or PGPASSWORD: those hold the platform's own credentials")
    return variable


Variable = Annotated[str, Field(pattern=r"^[A-Z_][A-Z0-9_]*$", max_length=128), AfterValidator(_not_ours)]


class Header(Input):
    name: HeaderName
    value: HeaderValue | None = None
    value_env: Variable | None = None

    @model_validator(mode="after")
    def _has_one_value(self) -> Self:
        if (self.value is None) == (self.value_env is None):
            raise ValueError("give one of value and value_env")
        return self


class DeclaredHeader(Input):
    name: HeaderName
    value: HeaderValue | None = None
    secret: bool = False

    @model_validator(mode="after")
    def _has_one_value(self) -> Self:
        if (self.value is not None) == self.secret:
            raise ValueError("give one of value and `secret: true`")
        return self


class CatalogConnection(ConnectionSettings):
    """A catalog's connection. It holds the names of its secrets' variables, never the secrets."""

    id: EntryName
    api_key_env: Variable | None = None
    # Not written while empty, so that an older replica can read the connection during an upgrade.
    headers: list[Header] = Field(default_factory=list, max_length=MAX_HEADERS, exclude_if=operator.not_)

    @model_validator(mode="after")
    def _headers_are_unique(self) -> Self:
        check_headers((header.name for header in self.headers), with_key=self.api_key_env is not None)
        return self

    def pins(self) -> dict[str, Any]:
        return _pins(self)

    def key(self, workspace: str) -> str:
        """The key under which its calls in flight are counted, by all namespaces. The database calls it `lane`."""
        return f"{split_workspace(workspace)[0]}/{self.id}"

    @property
    def credential_fields(self) -> str:
        return _credential_fields(self, "api_key_env" if self.api_key_env else None) or "api_key_env"

    def reworded(self, message: str) -> str:
        return message


class _DeclaredSettings(ConnectionSettings):
    api_key: bool = False
    headers: list[DeclaredHeader] = Field(default_factory=list, max_length=MAX_HEADERS)

    @model_validator(mode="after")
    def _headers_are_unique(self) -> Self:
        check_headers((header.name for header in self.headers), with_key=self.api_key)
        return self


class ConnectionDeclaration(_DeclaredSettings):
    """What the operator sends for an EvalConnection."""

    #: Opaque. It changes when a Secret does.
    secret_versions: dict[str, str] = Field(default_factory=dict)


class NamespaceConnection(_DeclaredSettings):
    """A connection whose destination a namespace chose. It is under the address rule, and can name no variable."""

    id: EntryName
    workspace_id: str

    def pins(self) -> dict[str, Any]:
        return _pins(self)

    def key(self, workspace: str) -> str:
        return f"{self.workspace_id}/{self.id}"

    @property
    def has_secrets(self) -> bool:
        return self.api_key or any(header.secret for header in self.headers)

    @property
    def destination(self) -> str:
        """A digest of what decides who gets the secrets. A gateway may route by a plain header."""
        headers = {header.name: header.value for header in self.headers}
        return digest([self.url, self.ca_bundle, self.api_key, headers])

    @property
    def credential_fields(self) -> str:
        return _credential_fields(self, "apiKeySecretRef" if self.api_key else None) or "apiKeySecretRef"

    def reworded(self, message: str) -> str:
        """The message, with settings named as an EvalConnection names them."""
        return _NAMED_IN_ADVICE.sub(lambda name: ".".join(map(to_camel, name[0].split("."))), message)


AnyConnection = CatalogConnection | NamespaceConnection


def _pins(connection: AnyConnection) -> dict[str, Any]:
    """The settings that a run pins: every field but those in `CANNOT_CHANGE_A_SCORE`.

    Defaults are left out, so that a field which a later release adds changes no earlier run's pins.
    """
    settings = connection.model_dump(exclude={*CANNOT_CHANGE_A_SCORE, "headers"}, exclude_defaults=True)
    if headers := {each.name.lower(): digest(each.value) if each.value else "secret" for each in connection.headers}:
        settings["headers"] = headers
    return settings | {key: digest(settings[key]) for key in _CONFIDENTIAL if key in settings}


def _credential_fields(connection: AnyConnection, key_field: str | None) -> str:
    """What to check when the endpoint refuses the credentials."""
    headers = (f"the header {header.name}" for header in connection.headers if header.value is None)
    return " and ".join(filter(None, (key_field, *headers)))
