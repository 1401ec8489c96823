"""Models an EvalDataset: the rows that a config scores, which are published to the built-in platform."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

from pydantic import ConfigDict, Field

from evalkeeper.domain.config.fields import NO_BLANK_ENTRY, Explained, checked, rule
from evalkeeper.domain.config.parsing import ANY
from evalkeeper.domain.connections.settings import HttpUrl
from evalkeeper.domain.datasets.columns import plain_name, value_at
from evalkeeper.domain.datasets.declarations import (
    COMPRESSED,
    ENDINGS,
    NOT_SEPARABLE,
    SEPARABLE,
    TRACE_SCHEMA,
    AnswerColumn,
    ColumnNames,
    Encoding,
    EntryName,
    Format,
    ListSeparators,
    PartitionType,
    SchemaName,
    Selector,
    SheetName,
    SpanKind,
)
from evalkeeper.domain.datasets.row_template import PromptTemplate, RowTemplate
from evalkeeper.domain.errors import FieldError, Path
from evalkeeper.resources import published
from evalkeeper.resources.base import Column, DataKey, Kind, KubeObject, ObjectName, Spec
from evalkeeper.resources.published import EntrySpec, EntryStatus

MAX_COLUMNS_SHOWN = 64
TEXT_SCHEMA: SchemaName = "gdi_text_v1"

_ONE_SOURCE = "give one of rows, configMapRef and url"
_CHECKSUM = "url and sha256 go together: `sha256sum FILE` gives the value"
_PARTITIONS = f"partitions need `schema: {TRACE_SCHEMA}`"
_NEEDS_A_FILE = "needs a file: give configMapRef or url"
_NO_COLUMNS = "must be left out: traces have no columns"
_NO_PROMPT = f"must be left out: only {TEXT_SCHEMA} has a prompt"
_NO_FORMAT = f"is required, since the file's name does not end in {ENDINGS}. An archive is not read"
_NOT_FOR_TRACES = "must be left out: traces are JSON in UTF-8"
_IN_QUOTES = "must be in quotes, or YAML may change its spelling"
_ENDS_IN_A_FORMAT = rf"(?i)^[^?]*\.(csv|tsv|json|jsonl|ndjson|xlsx|parquet)({COMPRESSED})?(\?.*)?$"
_NO_TEMPLATE = "must be left out with a promptTemplate, which replaces the messages"
_TRACES = f"self.schema == '{TRACE_SCHEMA}'"
_Text = Annotated[str, Field(min_length=1, max_length=512)]


class ConfigMapRef(Spec):
    """A file in a ConfigMap of this namespace."""

    name: ObjectName
    """The ConfigMap's name."""
    key: DataKey
    """The file's name. Its ending gives the format, as in golden.csv."""


class SelectorSpec(Selector, Spec):
    """A span matches when it meets every condition that is set."""

    # A CRD's enum has one spelling, where a catalog takes capitals too.
    span_kind: SpanKind | None = None
    """The span's kind, such as agent or tool."""


class PartitionSpec(Spec):
    """The sessions, traces or spans that a config's target names in partition_id."""

    id: EntryName
    """The partition's id, which must be unique in this namespace."""
    type: PartitionType
    """What gets one score: a session, a trace or a span."""
    selector: SelectorSpec | None = None


class EvalDatasetSpec(EntrySpec):
    """Where the rows are, and what their columns mean."""

    model_config = ConfigDict(
        json_schema_extra=checked(
            published.PLATFORM_IS_IMMUTABLE,
            rule("[has(self.rows), has(self.configMapRef), has(self.url)].exists_one(given, given)", _ONE_SOURCE),
            rule("has(self.url) == has(self.sha256)", _CHECKSUM, fieldPath=".sha256"),
            published.URL_IS_HTTP,
            rule(f"!has(self.partitions) || {_TRACES}", _PARTITIONS, fieldPath=".partitions"),
            rule(
                "!has(self.partitions) || self.partitions.all(a, self.partitions.exists_one(b, a.id == b.id))",
                "an id is declared twice",
                fieldPath=".partitions",
            ),
            rule("!(has(self.rows) && has(self.format))", _NEEDS_A_FILE, fieldPath=".format"),
            *(
                rule(f"!(has(self.rows) && has(self.{key}))", _NEEDS_A_FILE, fieldPath=f".{key}")
                for key in ("encoding", "sheet", "header")
            ),
            *(
                rule(f"!(has(self.{key}) && {_TRACES})", _NOT_FOR_TRACES, fieldPath=f".{key}")
                for key in ("listSeparators", "encoding", "sheet", "header")
            ),
            rule(
                f"!has(self.listSeparators) || self.listSeparators.all(column, column in {list(SEPARABLE)})",
                NOT_SEPARABLE,
                fieldPath=".listSeparators",
            ),
            rule(f"!(has(self.rows) && {_TRACES})", _NEEDS_A_FILE, fieldPath=".schema"),
            rule(f"!(has(self.columns) && {_TRACES})", _NO_COLUMNS, fieldPath=".columns"),
            *(
                rule(f"!has(self.{key}) || self.schema == '{TEXT_SCHEMA}'", _NO_PROMPT, fieldPath=f".{key}")
                for key in ("promptTemplate", "lastMessage")
            ),
            rule("!(has(self.lastMessage) && has(self.promptTemplate))", _NO_TEMPLATE, fieldPath=".lastMessage"),
            rule(
                r"!has(self.promptTemplate) || self.promptTemplate.matches(r'<<\s*row\.')",
                "has no placeholder: write one as << row.column >>",
                fieldPath=".promptTemplate",
            ),
            rule(
                f"has(self.format) || {_TRACES} || (has(self.url) ? self.url.matches(r'{_ENDS_IN_A_FORMAT}') : "
                f"!has(self.configMapRef) || self.configMapRef.key.matches(r'{_ENDS_IN_A_FORMAT}'))",
                _NO_FORMAT,
                fieldPath=".format",
            ),
        )
    )

    rows: Annotated[list[dict[str, Any]], Field(min_length=1)] | None = None
    """One object for each row, for a small dataset. Put a number in quotes."""
    config_map_ref: ConfigMapRef | None = None
    url: HttpUrl | None = None
    """The URL of a file of up to 128 MiB, which the platform fetches once."""
    sha256: (
        Annotated[str, Field(max_length=64, pattern="^[0-9a-fA-F]{64}$"), Explained("must be 64 hexadecimal digits")]
        | None
    ) = None
    """The SHA-256 checksum of the file at url. Any other file is refused."""
    format: Format | None = None
    """The file's format, if its name does not end in it."""
    project: EntryName | None = None
    """The dataset's project on the platform, which is created as needed. Defaults to the namespace's name."""
    schema_name: SchemaName = Field(TEXT_SCHEMA, alias="schema")
    """What the rows hold: text, the bounding boxes of images, or the traces of agents."""
    columns: Annotated[dict[str, _Text], Field(max_length=32)] | None = Field(
        None, json_schema_extra=checked(NO_BLANK_ENTRY)
    )
    """Maps a schema's column, such as prompt, to the file's own, or to a nested field such as item.text."""
    prompt_template: PromptTemplate | None = None
    """Makes each row's prompt from its columns, as in "<< row.question >>"."""
    list_separators: ListSeparators | None = Field(None, json_schema_extra=checked(NO_BLANK_ENTRY))
    """For a column whose cells are lists, what stands between the items, as in {retrieved_context: "|"}."""
    encoding: Encoding | None = None
    """The character encoding of a text file that is not UTF-8."""
    sheet: SheetName | None = None
    """The sheet to read, in a workbook that has several."""
    header: ColumnNames | None = None
    """The names of the columns, for a CSV file, a TSV file or a sheet that has no header line."""
    last_message: AnswerColumn | None = None
    """Where each prompt is a list of messages that ends with the answer, the column that takes that message."""
    partitions: Annotated[list[PartitionSpec], Field(max_length=32)] | None = None
    """Named selections of sessions, traces or spans, for a dataset of traces."""

    def field_errors(self) -> Iterator[FieldError]:
        if (given := sum(source is not None for source in (self.rows, self.config_map_ref, self.url))) != 1:
            yield FieldError((), _ONE_SOURCE, "" if given else "missing")
        if (self.url is None) != (self.sha256 is None):
            yield FieldError(("sha256",), _CHECKSUM, "missing")
        if self.partitions is not None and self.schema_name != TRACE_SCHEMA:
            yield FieldError(("partitions",), _PARTITIONS)
        for name, count in Counter(each.id for each in self.partitions or ()).items():
            if count > 1:
                yield FieldError(("partitions",), f"{name!r} is declared {count} times")
        if self.rows and (self.format or self.schema_name == TRACE_SCHEMA):
            yield FieldError(("format" if self.format else "schema",), _NEEDS_A_FILE)
        for key, value in (
            ("listSeparators", self.list_separators),
            ("encoding", self.encoding),
            ("sheet", self.sheet),
            ("header", self.header),
        ):
            if value is not None and self.schema_name == TRACE_SCHEMA:
                yield FieldError((key,), _NOT_FOR_TRACES)
            elif value is not None and self.rows and key != "listSeparators":
                yield FieldError((key,), _NEEDS_A_FILE)
        file = self.url or (self.config_map_ref and self.config_map_ref.key)
        for key, value in (("promptTemplate", self.prompt_template), ("lastMessage", self.last_message)):
            if value and self.schema_name != TEXT_SCHEMA:
                yield FieldError((key,), _NO_PROMPT)
        if self.last_message and self.prompt_template:
            yield FieldError(("lastMessage",), _NO_TEMPLATE)
        if self.columns is not None and self.schema_name == TRACE_SCHEMA:
            yield FieldError(("columns",), _NO_COLUMNS)
        if file and self.schema_name != TRACE_SCHEMA and not self.format and not re.match(_ENDS_IN_A_FORMAT, file):
            yield FieldError(("format",), _NO_FORMAT)
        yield from self._respelled_cells()

    def declaration(self, namespace: str, sha256: str) -> dict[str, Any]:
        """Returns the dataset's declaration as the platform takes it, for a file with this checksum."""
        if self.url:
            file = unquote(urlsplit(self.url).path.rpartition("/")[2])
        else:
            file = self.config_map_ref.key if self.config_map_ref else "rows.json"
        reading = {"columns", "prompt_template", "list_separators", "encoding", "sheet", "header", "last_message"}
        return self.model_dump(include={"url", "partitions", *reading}, exclude_none=True) | {
            "project": self.project or namespace,
            "schema": self.schema_name,
            "file": f"file.{self.format}" if self.format else file or "file",
            "sha256": sha256,
        }

    def _respelled_cells(self) -> Iterator[FieldError]:
        """Yields an error for each inline cell that YAML may have respelled: 007 reaches us as 7, and no as false.

        A whole number is allowed as an id, which only has to be unique.
        """
        columns = self.columns or {}
        id_column = columns.get("input_id", "input_id")
        references = plain_name(columns.get("expected_output", "expected_output"))
        templated = RowTemplate.parse(self.prompt_template).columns if self.prompt_template else ()
        paths = [name for name in (*columns.values(), *templated) if "." in name]
        for number, row in enumerate(self.rows or ()):
            for column, cell in ({path: value_at(row, path) for path in paths} | row).items():
                where: Path = ("rows", number, *([column] if column in row else column.split(".")))
                if isinstance(cell, int | float) and not (column == id_column and type(cell) is int):
                    yield FieldError(where, _IN_QUOTES)
                elif isinstance(cell, list) and plain_name(column) == references:
                    yield from (
                        FieldError((*where, at), _IN_QUOTES)
                        for at, item in enumerate(cell)
                        if isinstance(item, int | float)
                    )


class EvalDatasetStatus(EntryStatus):
    """The dataset version that holds the rows. If a new file cannot be read, this is the last good version."""

    version: int | None = None
    """The version's number, as the 2 in golden@v2. A change to the rows makes the next version."""
    rows: int | None = None
    """The number of rows, or of traces."""
    columns: list[str] | None = None
    """The first 64 columns, under the schema's names."""
    digest: str | None = None
    """The digest of the rows, which a run pins."""
    version_source: str | None = None
    """The status.source that this version was made from. Unlike source, it stays while the platform is unreachable."""


EVAL_DATASET = Kind(
    name="EvalDataset",
    short_name="evd",
    description="A dataset that is kept in git and published to the built-in platform.",
    spec=EvalDatasetSpec,
    status=EvalDatasetStatus,
    rules=(published.CONFIG_NAME_IS_IMMUTABLE, published.NAME_FITS),
    no_blanks=(
        *published.NO_BLANKS,
        ("columns", ANY),
        ("promptTemplate",),
        ("header",),
        ("lastMessage",),
        ("listSeparators", ANY),
        ("partitions", ANY, "selector"),
        *(("partitions", ANY, "selector", key) for key in ("spanKind", "name", "subagent", "attributes")),
    ),
    columns=(
        published.READY,
        Column("Version", ".status.version", "integer"),
        Column("Rows", ".status.rows", "integer"),
        published.REASON,
        published.AGE,
        published.MESSAGE,
    ),
)
EvalDataset = KubeObject[EvalDatasetSpec, EvalDatasetStatus]
