"""Models a MetricConfig, which is a named and versioned set of params for one metric."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator

from evalkeeper.domain.config.content import Pin
from evalkeeper.domain.config.fields import MetricName, Params, Version, checked, rule
from evalkeeper.domain.digest import canonical_json
from evalkeeper.domain.errors import FieldError
from evalkeeper.domain.metrics.scorer_params import param_errors
from evalkeeper.resources import published
from evalkeeper.resources.base import Column, Kind, KubeObject
from evalkeeper.resources.published import ConfigSpec, PublishedStatus, config_name

#: The size is capped because the status repeats the params.
MAX_PARAMS_BYTES = 16 * 1024

_FROZEN_VERSION_KEEPS_ITS_PARAMS = rule(
    " || ".join(
        (
            "!has(oldSelf.status) || !has(oldSelf.status.frozenVersion)",
            "self.spec.configVersion != oldSelf.status.frozenVersion",
            # The params are wrapped in lists, since Kubernetes before 1.33 estimates a comparison of two unbounded
            # objects to be over its CEL cost budget.
            "self.spec.metric == oldSelf.status.frozenMetric "
            "&& [dyn(self.spec.params)] == [dyn(oldSelf.status.frozenParams)]",
            # The rule also sees writes to the status and the metadata, which an earlier edit must not block.
            "self.spec.configVersion == oldSelf.spec.configVersion && self.spec.metric == oldSelf.spec.metric "
            "&& self.spec.params == oldSelf.spec.params",
            # No run has used this version, so the commit that froze it can be reverted.
            "oldSelf.status.frozenBy == 'Spec' && !self.spec.frozen",
        )
    ),
    "this version is frozen, so its metric and params cannot change: raise spec.configVersion",
    messageExpression="'version ' + self.spec.configVersion + ' is frozen, so its metric and params cannot "
    "change: raise spec.configVersion'",
    fieldPath=".spec.params",
)


class MetricConfigSpec(ConfigSpec):
    """The params, and the name and version that an EvalConfig pins them by."""

    model_config = ConfigDict(json_schema_extra=checked(published.PLATFORM_IS_IMMUTABLE))

    metric: MetricName
    """The metric's name in the platform's registry, as in llm.exact_match, or an instance, as in llm.rubric/tone."""
    config_version: Version
    """The version, in quotes, as in "1.0.0". A new version makes a new record, and the old one stays."""
    params: Params = Field(default={})
    """The params, of at most 16 KiB.

    They must fit the metric's config_schema, and are editable until a run pins them.
    """
    frozen: bool = False
    """Freezes this version without waiting for a run."""

    @field_validator("params")
    @classmethod
    def _small(cls, params: Params) -> Params:
        if len(canonical_json(params)) > MAX_PARAMS_BYTES:
            raise ValueError("params take more than 16 KiB as JSON")
        return params

    def field_errors(self) -> Iterator[FieldError]:
        return (error.under("params") for error in param_errors(self.metric, self.params))


class MetricConfigStatus(PublishedStatus):
    """What was published, and what is frozen."""

    frozen: bool = False
    """Whether the current version is frozen."""
    frozen_version: str | None = None
    """The version that was last frozen. The API server refuses other params under it."""
    frozen_metric: str | None = None
    """The metric of frozenVersion."""
    frozen_params: dict[str, Any] | None = None
    """The params of frozenVersion."""
    frozen_by: Literal["Run", "Spec"] | None = None
    """What froze the version. Run is permanent, and Spec lasts while spec.frozen is true."""
    usage_count: int | None = None
    """How many runs on the platform pin the current version."""


METRIC_CONFIG = Kind(
    name="MetricConfig",
    short_name="evm",
    description="Versioned params for one metric. A version is frozen once a run has pinned it.",
    spec=MetricConfigSpec,
    status=MetricConfigStatus,
    rules=(published.CONFIG_NAME_IS_IMMUTABLE, _FROZEN_VERSION_KEEPS_ITS_PARAMS),
    no_blanks=published.NO_BLANKS,
    columns=(
        published.READY,
        published.FROZEN,
        Column("Version", ".spec.configVersion"),
        Column("Metric", ".spec.metric"),
        Column("Runs", ".status.usageCount", "integer"),
        published.REASON,
        published.AGE,
        published.MESSAGE,
    ),
)
MetricConfig = KubeObject[MetricConfigSpec, MetricConfigStatus]


def declared_pin(config: MetricConfig) -> Pin:
    spec = config.raw["spec"]
    return Pin(spec["metric"], config_name(config), spec["configVersion"])
