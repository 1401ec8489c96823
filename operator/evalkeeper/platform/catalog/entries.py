"""A catalog's entries. The file and the upload differ only in how they give a dataset's rows."""

import operator
import re
from collections import Counter
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import AfterValidator, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from evalkeeper.domain.connections import (
    MAX_HEADERS,
    ONLY_HOW_IT_IS_CALLED,
    ConnectionSettings,
    HeaderName,
    HeaderValue,
    check_headers,
)
from evalkeeper.domain.datasets import (
    AnswerColumn,
    ColumnNames,
    Encoding,
    EntryName,
    ListSeparators,
    PartitionType,
    SchemaName,
    Selector,
    SheetName,
)
from evalkeeper.domain.digest import digest
from evalkeeper.domain.row_template import PromptTemplate
from evalkeeper.domain.workspaces import DEFAULT_WORKSPACE, split_workspace
from evalkeeper.platform.fields import Input, Label

MAX_UPLOAD_BYTES = 128 * 2**20
#: The part of an upload that is parsed in one piece: the entries, their traces, and any rows that are not streamed.
MAX_DOCUMENT_BYTES = 64 * 2**20
#: One row of a table, as the JSON that is stored. A run needs several copies of a row in memory.
MAX_ROW_BYTES = 8 * 2**20


class ProjectEntry(Input):
    name: EntryName
    schema_name: SchemaName = Field(default="gdi_text_v1", alias="schema")
    metrics: list[Label] = Field(default_factory=list)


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


class Connection(ConnectionSettings):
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


AnyConnection = Connection | NamespaceConnection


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


class SutEntry(Input):
    id: EntryName
    connection: Annotated[EntryName | None, Field(exclude_if=lambda name: name is None)] = None

    @field_validator("connection", mode="before")
    @classmethod
    def _is_not_blank(cls, connection: Any) -> Any:
        if connection is None:
            raise ValueError("is left blank: name the SUT's connection")
        return connection


class Partition(Input):
    id: EntryName
    project: EntryName
    type: PartitionType
    selector: Selector = Selector()


class DatasetEntry(Input):
    name: EntryName
    project: EntryName


class ReadingOptions(Input):
    """How a table's file becomes rows."""

    #: Maps a schema's column name to the file's.
    columns: dict[str, Label] = Field(default_factory=dict)
    prompt_template: PromptTemplate | None = None
    list_separators: ListSeparators = Field(default_factory=dict)
    encoding: Encoding | None = None
    sheet: SheetName | None = None
    #: The names of the columns, for a file that has no header line.
    header: ColumnNames | None = None
    #: The column that takes the assistant's message at the end of each prompt's list of messages.
    last_message: AnswerColumn | None = None

    def of_the_format(self) -> dict[str, Any]:
        """Returns the options that are set, other than the columns and the template."""
        options = {"list_separators", "encoding", "sheet", "header", "last_message"}
        return self.model_dump(include=options, exclude_defaults=True)


class DatasetFile(DatasetEntry, ReadingOptions):
    file: Annotated[str, Field(min_length=1)]


class DatasetTable(DatasetEntry):
    """Rows by value: the server opens no path that came over HTTP. Only JSON has null cells."""

    columns: list[Label] = Field(default_factory=list)
    rows: list[list[str | None]] = Field(default_factory=list)
    #: In place of rows, how many of the lines after the catalog are this dataset's.
    streamed_rows: int = Field(default=0, ge=0, le=MAX_UPLOAD_BYTES)
    #: In place of columns and rows, the text of an OTLP JSON file.
    otlp: str | None = None

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if self.otlp is not None and (self.columns or self.rows or self.streamed_rows):
            raise ValueError("give otlp, or columns and rows, not both")
        if self.rows and self.streamed_rows:
            raise ValueError("give rows or streamed_rows, not both")
        return self


DatasetT = TypeVar("DatasetT", bound=DatasetEntry)


class Catalog(Input, Generic[DatasetT]):
    projects: list[ProjectEntry] = Field(default_factory=list)
    datasets: list[DatasetT] = Field(default_factory=list)
    connections: list[Connection] = Field(default_factory=list)
    suts: list[SutEntry] = Field(default_factory=list)
    partitions: list[Partition] = Field(default_factory=list)

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        names = [
            *(("project", project.name) for project in self.projects),
            *(("dataset", dataset.name) for dataset in self.datasets),
            *(("connection", connection.id) for connection in self.connections),
            *(("SUT", sut.id) for sut in self.suts),
            *(("partition", partition.id) for partition in self.partitions),
        ]
        for (kind, name), count in Counter(names).items():
            if count > 1:
                raise ValueError(f"{kind} {name!r} is declared {count} times")
        return self


class Upload(Catalog[DatasetTable]):
    workspace_id: Label = DEFAULT_WORKSPACE


class LoadedDataset(Input):
    name: str
    version: int
    row_count: int
    new_version: bool
    warning: Annotated[str | None, Field(exclude_if=operator.not_)] = None

    def __str__(self) -> str:
        state = "new version" if self.new_version else "unchanged"
        return f"dataset {self.name}@v{self.version}: {self.row_count} rows, {state}"


class Receipt(Input):
    workspace_id: str
    projects: int
    connections: int
    suts: int
    partitions: int
    datasets: list[LoadedDataset]

    def lines(self) -> list[str]:
        return [
            f"catalog loaded into workspace {self.workspace_id!r}: {self.projects} project(s), "
            f"{len(self.datasets)} dataset(s), {self.connections} connection(s), {self.suts} SUT(s), "
            f"{self.partitions} partition(s)",
            *map(str, self.datasets),
            *(f"warning: dataset {each.name}: {each.warning}" for each in self.datasets if each.warning),
        ]
