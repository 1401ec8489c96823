"""Defines the fields of an eval config document, which a template and rendered content share."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema
from pydantic_core import PydanticCustomError

from evalkeeper.domain.config.fields import (
    MAX_METRICS,
    NO_BLANK_ENTRY,
    TAG_RULES,
    Bound,
    Explained,
    MetricName,
    Name,
    Params,
    Placeholder,
    Tags,
    Version,
    checked,
    rule,
)
from evalkeeper.domain.config.parsing import ANY, BLANK, StrictModel
from evalkeeper.domain.config.validation import MAX_TARGETS
from evalkeeper.domain.datasets.declarations import PartitionType
from evalkeeper.domain.errors import FieldError, clip
from evalkeeper.domain.metrics.scorer_params import errors_by_metric

UNSUPPORTED_VERSION = "unsupported_version"

_VERSIONS = 'the supported versions are "1" (flat metrics) and "2" (targets)'
_ONE_OF_THE_PAIR = "give metrics or its older name scorers, not both"
_FLAT = 'version "1" has no targets: use metrics, or set version "2"'
_TARGETED = 'version "2" needs targets, and has metrics and metric_configs only inside them'
NO_THRESHOLD = "is empty, or its only threshold is left blank: give a metric a number from 0 to 1"
_CLAIMED = "this limit could apply to more than one target: name the metric in exactly one, or split the config"


def version_as_text(value: Any) -> Any:
    """Turns an unquoted `version: 1` into "1", and 2 into "2"."""
    return str(int(value)) if type(value) in (int, float) and value in (1, 2) else value


def _supported(value: Any) -> Any:
    if (text := version_as_text(value)) not in ("1", "2"):
        raise PydanticCustomError(UNSUPPORTED_VERSION, f"{clip(repr(value), 40)} is not supported: {_VERSIONS}")
    return text


SchemaVersion = Annotated[
    Literal["1", "2"],
    BeforeValidator(_supported),
    WithJsonSchema(
        checked(rule("string(self) in ['1', '2']", _VERSIONS)) | {"x-kubernetes-int-or-string": True, "maxLength": 8}
    ),
]
Ref = Annotated[Name, Placeholder()]
DatasetRef = Annotated[
    str,
    Field(max_length=200, pattern=r"^[^\s.@][^@]*(@v[0-9]{1,9})?$"),
    Explained("must be a name, or a name with a version as in golden@v3"),
    Placeholder(),
]
Metrics = Annotated[list[MetricName], Field(min_length=1, max_length=MAX_METRICS)]
InlineParams = Annotated[dict[MetricName, Annotated[Params, Placeholder()]], Field(max_length=MAX_METRICS)]
Thresholds = Annotated[dict[MetricName, Annotated[Bound, Placeholder()]], Field(max_length=MAX_METRICS)]

# A field that takes a placeholder and is not a string has no type in the CRD, so rules reach it through dyn().
_SELF = "dyn(self)"
RULES = (
    rule(f"!(has({_SELF}.metrics) && has({_SELF}.scorers))", _ONE_OF_THE_PAIR, fieldPath=".scorers"),
    rule("!has(self.version) || string(self.version) != '1' || !has(self.targets)", _FLAT, fieldPath=".targets"),
    rule(
        "!has(self.version) || string(self.version) != '2' || has(self.targets) && "
        f"!has({_SELF}.metrics) && !has({_SELF}.scorers) && !has({_SELF}.metric_configs)",
        _TARGETED,
    ),
    rule(
        f"!has({_SELF}.thresholds) || {_SELF}.thresholds.all(k, {_SELF}.thresholds[k] != null)",
        f"a threshold {BLANK}",
        fieldPath=".thresholds",
    ),
    rule(f"!has({_SELF}.thresholds) || size({_SELF}.thresholds) > 0", NO_THRESHOLD, fieldPath=".thresholds"),
    rule(
        f"!has(self.targets) || !has({_SELF}.thresholds) || {_SELF}.thresholds.all(k, size(self.targets.filter("
        "t, !has(t.metrics) || k in t.metrics)) <= 1)",
        _CLAIMED,
        fieldPath=".thresholds",
    ),
)
NO_BLANKS = (
    ("sut_id",),
    ("connection_id",),
    ("judge_connection_id",),
    ("thresholds",),
    ("thresholds", ANY),
    ("metric_config_refs", ANY),
    ("targets", ANY, "partition_id"),
)


class MetricConfigRef(StrictModel):
    """A stored metric config, by name and version."""

    config_name: Ref
    """The MetricConfig's configName, which defaults to its metadata.name."""
    config_version: Annotated[Version, Placeholder()]
    """The MetricConfig's configVersion, in quotes."""


class Target(StrictModel):
    """A part of the recorded traces, and the metrics that score it."""

    partition_type: Annotated[PartitionType, Placeholder()] | None = None
    """What one row is: a session, a trace or a span."""
    partition_id: Ref | None = None
    """A saved partition, whose selector picks what is scored."""
    span_kind: Ref | None = None
    """A span kind. It is stored, but a run refuses it: name a span partition in partition_id instead."""
    metrics: Metrics | None = None
    """The metrics for this target. A run needs at least one."""
    metric_configs: InlineParams | None = None
    """Params for each of this target's metrics. They override a pinned config's, key by key."""


class ConfigSchema(StrictModel):
    version: SchemaVersion
    """The document's schema version: "1" for flat metrics, "2" for targets."""
    project: Ref
    """The project's name or id."""
    dataset: DatasetRef
    """The dataset's name or id. `name@v3` pins a version; without one, each run takes the latest."""
    sut_id: Ref | None = None
    """The registered system under test."""
    connection_id: Ref | None = None
    """The endpoint that answers the prompts. Without one, the dataset's recorded responses are scored."""
    judge_connection_id: Ref | None = None
    """The endpoint that judged metrics call."""
    metrics: Annotated[Metrics, Placeholder()] | None = None
    """Version 1: the metrics to compute. Without them, the project's defaults."""
    scorers: Annotated[Metrics, Placeholder()] | None = None
    """The older name of `metrics`."""
    metric_configs: InlineParams | None = None
    """Version 1: params for each metric. They override a pinned config's, key by key."""
    targets: Annotated[list[Target], Field(min_length=1, max_length=MAX_TARGETS)] | None = None
    """Version 2: what to score in recorded traces. All targets are scored in one run."""
    metric_config_refs: Annotated[dict[MetricName, MetricConfigRef], Field(max_length=MAX_METRICS)] | None = Field(
        None, json_schema_extra=checked(NO_BLANK_ENTRY)
    )
    """The stored config that each metric uses. A run freezes the versions that it pins."""
    thresholds: Thresholds | None = None
    """The lowest passing mean of each metric, from 0 to 1."""
    tags: Tags | None = Field(None, json_schema_extra=checked(*TAG_RULES))
    """Labels for the platform's runs. Values are strings: quote numbers."""
    parameters: dict[str, Any] | None = None
    """Free-form data that is stored with the config, and never sent to a run."""

    def field_errors(self) -> Iterator[FieldError]:
        if self.metrics and self.scorers:
            yield FieldError(("scorers",), _ONE_OF_THE_PAIR)
        if self.version == "1" and self.targets:
            yield FieldError(("targets",), _FLAT)
        if self.version == "2":
            flat = [key for key in ("metrics", "scorers", "metric_configs") if getattr(self, key) is not None]
            yield from (FieldError((key,), _TARGETED) for key in flat or (() if self.targets else ("targets",)))
        if self.thresholds == {}:
            yield FieldError(("thresholds",), NO_THRESHOLD)
        yield from (error.under("thresholds") for error in self.ambiguous_limits(self.thresholds or ()))
        yield from (error.under("metric_configs") for error in errors_by_metric(self.metric_configs, template=True))
        for number, target in enumerate(self.targets or ()):
            errors = errors_by_metric(target.metric_configs, template=True)
            yield from (error.under("targets", number, "metric_configs") for error in errors)

    def ambiguous_limits(self, gated: Iterable[str]) -> Iterator[FieldError]:
        """Yields an error for each gated metric that several targets may compute.

        A threshold or a ceiling names no target. A target without metrics inherits the defaults, so it may compute any.
        """
        selections = [target.metrics for target in self.targets or ()]
        for metric in gated:
            if sum(names is None or metric in names for names in selections) > 1:
                yield FieldError((metric,), _CLAIMED)

    def document(self) -> dict[str, Any]:
        """Returns the config as plain JSON, in its normal form."""
        return normal_form(self.model_dump(exclude_none=True, warnings=False))


def normal_form(document: Mapping[str, Any]) -> dict[str, Any]:
    """Returns one spelling for documents that mean the same, whether we wrote them or a platform filled them out."""
    normal = _filled(document)
    if "scorers" in normal and "metrics" not in normal:
        normal = {"metrics" if key == "scorers" else key: value for key, value in normal.items()}
    if "version" in normal:
        normal["version"] = version_as_text(normal["version"])
    if isinstance(targets := normal.get("targets"), list):
        normal["targets"] = [_filled(target) if isinstance(target, dict) else target for target in targets]
    return normal


def _filled(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value not in (None, {}, [])}
