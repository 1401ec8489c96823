"""The platform's own eval config document."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema, model_validator

from evalkeeper.domain.fields import (
    MAX_METRICS,
    NO_BLANK_BOUND,
    Bound,
    Closed,
    MetricName,
    Name,
    ParamsByMetric,
    Tags,
    Version,
    checked,
    describe,
    rule,
)
from evalkeeper.domain.problems import Invalid, Reason

ONE_OF_THE_PAIR = "give metrics or its older name scorers, not both"


def _version_as_text(value: Any) -> Any:
    return str(int(value)) if type(value) in (int, float) and value in (1, 2, 3) else value


SchemaVersion = Annotated[
    Literal["1"],
    BeforeValidator(_version_as_text),
    WithJsonSchema(
        checked(rule("string(self) == '1'", 'the supported version is "1"'))
        | {"x-kubernetes-int-or-string": True, "maxLength": 8}
    ),
]
Metrics = Annotated[list[MetricName], Field(min_length=1, max_length=MAX_METRICS)]


@dataclass(frozen=True, order=True)
class Pin:
    """The identity of a stored metric config."""

    metric: str
    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name}@{self.version} of {self.metric}"


class MetricConfigRef(Closed):
    """A stored metric config, by name and version."""

    config_name: Name
    """The MetricConfig's configName, which defaults to its metadata.name."""
    config_version: Version
    """The MetricConfig's configVersion, in quotes."""


class Content(Closed):
    """The platform's own eval config document, so that an existing file pastes in unchanged."""

    model_config = ConfigDict(
        json_schema_extra=checked(rule("!(has(self.metrics) && has(self.scorers))", ONE_OF_THE_PAIR))
    )

    version: SchemaVersion
    """The document's schema version: "1"."""
    project: Name
    """The project's name or id."""
    dataset: Annotated[str, Field(max_length=200, pattern=r"^[^\s.@][^@]*(@v[0-9]{1,9})?$")]
    """The dataset's name or id. `name@v3` pins a version; without one, each run takes the latest."""
    sut_id: Name | None = None
    """The registered system under test."""
    connection_id: Name | None = None
    """The endpoint that answers the prompts. Without one, the dataset's recorded responses are scored."""
    judge_connection_id: Name | None = None
    """The endpoint that judged metrics call."""
    metrics: Metrics | None = None
    """The metrics to compute. Without them, the project's defaults."""
    scorers: Metrics | None = None
    """The older name of `metrics`."""
    metric_configs: ParamsByMetric | None = None
    """Params for each metric. They outrank a pinned config's, key by key."""
    metric_config_refs: Annotated[dict[MetricName, MetricConfigRef], Field(max_length=MAX_METRICS)] | None = None
    """The stored config that each metric uses. A run freezes the versions that it pins."""
    thresholds: Annotated[dict[MetricName, Bound], Field(min_length=1, max_length=MAX_METRICS)] | None = Field(
        None, json_schema_extra=checked(NO_BLANK_BOUND, nullable=True)
    )
    """The lowest passing mean of each metric, from 0 to 1."""
    tags: Tags | None = None
    """Labels for the platform's runs. Values are strings: quote numbers."""
    parameters: dict[str, Any] | None = None
    """Stored with the config, and never sent to a run."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.metrics and self.scorers:
            raise ValueError(ONE_OF_THE_PAIR)
        if "thresholds" in self.model_fields_set and self.thresholds is None:
            raise ValueError("thresholds is left blank: give it a metric and a number, or remove it")
        return self

    @property
    def selected(self) -> list[str]:
        """The metrics that the document names itself, once each."""
        return list(dict.fromkeys(self.metrics or self.scorers or ()))

    @property
    def pins(self) -> list[Pin]:
        refs = self.metric_config_refs or {}
        return sorted(Pin(metric, ref.config_name, ref.config_version) for metric, ref in refs.items())

    def document(self) -> dict[str, Any]:
        """What the platform stores."""
        return normal_form(self.model_dump())


def normal_form(document: Mapping[str, Any]) -> dict[str, Any]:
    """One spelling for documents that mean the same, whether we wrote them or a platform filled them out."""
    normal = {key: value for key, value in document.items() if value not in (None, {}, [])}
    if "scorers" in normal and "metrics" not in normal:
        normal["metrics"] = normal.pop("scorers")
    if "version" in normal:
        normal["version"] = _version_as_text(normal["version"])
    return normal


def split_dataset(ref: str) -> tuple[str, int | None]:
    """`golden@v3` is `("golden", 3)`."""
    name, at, version = ref.rpartition("@v")
    return (name, int(version)) if at and version.isdecimal() else (ref, None)


def parse_content(raw: Mapping[str, Any]) -> Content:
    try:
        return Content.model_validate(raw)
    except ValidationError as error:
        raise Invalid(Reason.INVALID_SPEC, describe(error, "content")) from None
