"""What `lint` reports, and the objects that it has read."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Generic, Literal

from evalkeeper.domain.config.content import Pin
from evalkeeper.domain.errors import FieldError, Path
from evalkeeper.lint.kubectl_yaml import YamlDocument
from evalkeeper.resources.base import Kind, SpecT

Severity = Literal["error", "warning"]


class Code(StrEnum):
    MALFORMED_YAML = "malformed-yaml"
    PAST_A_LIMIT = "past-a-limit"
    UNSUPPORTED_VERSION = "unsupported-version"
    INVALID_FIELD = "invalid-field"
    MISSING_FIELD = "missing-field"
    INVALID_DATASET = "invalid-dataset"
    REFERENCE = "reference"
    PLATFORM = "platform"
    NOTICE = "notice"


@dataclass(frozen=True, order=True)
class LintFinding:
    file: str
    line: int
    severity: Severity
    code: Code
    field: str
    message: str
    #: YAML to paste.
    fix: str = ""

    def __str__(self) -> str:
        where = f"{self.field}: " if self.field else ""
        return f"{self.file}:{self.line}: {self.severity}: {where}{self.message} [{self.code}]"


@dataclass(frozen=True)
class Location:
    """Where an object is in a file. It maps an error's manifest path to a line, also in a bare config file."""

    file: str
    document: YamlDocument
    #: The object's path in the document, and the path in a manifest that it corresponds to.
    root: Path = ()
    manifest_path: Path = ()

    def finding(self, error: FieldError, code: Code = Code.INVALID_FIELD, severity: Severity = "error") -> LintFinding:
        depth = len(self.manifest_path)
        path = (*self.root, *error.path[depth:]) if error.path[:depth] == self.manifest_path else self.root
        return LintFinding(
            self.file, self.document.line(path), severity, code, FieldError(path, "").field, error.message
        )

    def notice(self, path: Path, message: str) -> LintFinding:
        return self.finding(FieldError(path, message), Code.NOTICE, "warning")

    @property
    def line(self) -> int:
        return self.document.line(self.root)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class ParsedObject(Generic[SpecT]):
    """One of our objects, as read from a file."""

    location: Location
    kind: Kind[SpecT, Any]
    #: None when it is invalid.
    spec: SpecT | None
    name: str | None = None
    namespace: str | None = None
    is_hook: bool = False
    #: A bare eval config file, or the body of a request to publish one.
    bare: bool = False
    #: The template values of the LatticeFlow run file that it came from.
    values: dict[str, Any] | None = None

    @property
    def published_name(self) -> str:
        return getattr(self.spec, "config_name", None) or self.name or ""

    @property
    def pin(self) -> Pin:
        """The pin that a valid MetricConfig declares."""
        spec: Any = self.spec
        return Pin(spec.metric, self.published_name, spec.config_version)
