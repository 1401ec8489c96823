"""Defines what `lint` reports, and the objects that it reads from the files."""

from dataclasses import dataclass
from dataclasses import field as dataclass_field
from enum import StrEnum
from typing import Any, Generic, Literal

from evalkeeper.domain.config.content import Pin
from evalkeeper.domain.errors import FieldError, Path
from evalkeeper.lint.kubectl_yaml import YamlDocument
from evalkeeper.resources.base import Kind, SpecT

Severity = Literal["error", "warning"]

#: The `type` of a FieldError that only the platform can confirm.
GUESS = "guess"


class Code(StrEnum):
    """Names the kind of a finding, so that scripts need not read its message."""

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
    """Describes one error or warning, at one line of a file."""

    file: str
    line: int
    severity: Severity
    code: Code
    field: str
    message: str
    #: The YAML that the user can paste to fix it.
    fix: str = ""
    #: This says whether only the platform can confirm this finding. `lint --live` replaces it with the platform's
    #: answer.
    is_guess: bool = dataclass_field(default=False, compare=False)

    def wire(self) -> dict[str, Any]:
        """Returns the finding as `lint -o json` prints it."""
        return {key: value for key, value in vars(self).items() if key != "is_guess"}

    def __str__(self) -> str:
        where = f"{self.field}: " if self.field else ""
        return f"{self.file}:{self.line}: {self.severity}: {where}{self.message} [{self.code}]"


@dataclass(frozen=True)
class Location:
    """Says where an object is in a file, and turns the path of an error in it into a line number."""

    file: str
    document: YamlDocument
    #: The object's path in the document.
    root: Path = ()
    #: The path that the object would have in a manifest, since errors use such paths. A bare config file sets it.
    manifest_path: Path = ()

    def finding(self, error: FieldError, code: Code = Code.INVALID_FIELD, severity: Severity = "error") -> LintFinding:
        depth = len(self.manifest_path)
        path = (*self.root, *error.path[depth:]) if error.path[:depth] == self.manifest_path else self.root
        # A pin may name a record that is only on the platform.
        is_guess = code is Code.REFERENCE and (error.type == GUESS or "metric_config_refs" in path)
        line, field = self.document.line(path), FieldError(path, "").field
        return LintFinding(self.file, line, severity, code, field, error.message, is_guess=is_guess)

    def notice(self, path: Path, message: str) -> LintFinding:
        return self.finding(FieldError(path, message), Code.NOTICE, "warning")

    @property
    def line(self) -> int:
        return self.document.line(self.root)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class ParsedObject(Generic[SpecT]):
    """Holds one evalkeeper object, as it was read from a file."""

    location: Location
    kind: Kind[SpecT, Any]
    #: The spec is None if it is invalid.
    spec: SpecT | None
    name: str | None = None
    namespace: str | None = None
    is_hook: bool = False
    #: This says whether it came from a plain eval config file, or the body of a request to publish one, and not from a
    #: manifest.
    bare: bool = False
    #: The template values of the LatticeFlow run file that it came from.
    values: dict[str, Any] | None = None

    @property
    def published_name(self) -> str:
        return getattr(self.spec, "config_name", None) or self.name or ""

    @property
    def pin(self) -> Pin:
        """Returns the pin that this object declares. The object must be a valid MetricConfig."""
        spec: Any = self.spec
        return Pin(spec.metric, self.published_name, spec.config_version)
