"""EvalConfig: what an evaluation measures, and the gates that it must meet."""

import json
from datetime import datetime
from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from evalkeeper.domain.content import Content, split_dataset
from evalkeeper.domain.digest import digest
from evalkeeper.domain.fields import MAX_METRICS, NO_BLANK_BOUND, Bound, MetricName, checked, rule
from evalkeeper.domain.gates import refuse_dropped_gates
from evalkeeper.domain.verdict import Phase
from evalkeeper.resources import published
from evalkeeper.resources.base import Column, Kind, Observed, Stored
from evalkeeper.resources.published import PublishedSpec, PublishedStatus

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

_NEEDS_PINNED_DATASET = "a frozen config needs a dataset with a version, as in golden@v1"
# Only while both sides are frozen, so that reverting a commit which edits and freezes is accepted.
_THAWED = "!(self.frozen && oldSelf.frozen)"


class EvalConfigSpec(PublishedSpec):
    """The evaluation, and how it is published."""

    model_config = ConfigDict(
        json_schema_extra=checked(
            rule(
                f"{_THAWED} || self.content == oldSelf.content",
                "content cannot change while the config is frozen: set spec.frozen to false",
                fieldPath=".content",
            ),
            rule(
                f"{_THAWED} || (has(self.ceilings) ? has(oldSelf.ceilings) && self.ceilings == oldSelf.ceilings "
                ": !has(oldSelf.ceilings))",
                "ceilings cannot change while the config is frozen: set spec.frozen to false",
                fieldPath=".ceilings",
            ),
            rule(
                "!self.frozen || self.content.dataset.contains('@v')",
                _NEEDS_PINNED_DATASET,
                fieldPath=".content.dataset",
            ),
        )
    )

    frozen: bool = False
    """While true, content and ceilings cannot change, and the snapshot is stored without waiting for a run."""
    ceilings: Annotated[dict[MetricName, Bound], Field(max_length=MAX_METRICS)] | None = Field(
        None, json_schema_extra=checked(NO_BLANK_BOUND, nullable=True)
    )
    """The highest passing mean of each metric where lower is better. Never sent to the platform."""
    content: Content

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.frozen and split_dataset(self.content.dataset)[1] is None:
            raise ValueError(_NEEDS_PINNED_DATASET)
        if "ceilings" in self.model_fields_set and self.ceilings is None:
            raise ValueError("ceilings is left blank: give it a metric and a number, or remove it")
        return self

    @property
    def digest(self) -> str:
        return digest({"content": self.content.document(), "ceilings": self.ceilings or {}})


class LastRun(Observed):
    """The newest EvalRun of this config. It stays here when the run is deleted."""

    name: str
    """The EvalRun's name."""
    phase: Phase
    """Its phase."""
    created_at: datetime
    """When it was created."""
    run_id: str | None = None
    """Its id on the platform."""


class EvalConfigStatus(PublishedStatus):
    """What was published."""

    digest: str | None = None
    """Covers content and ceilings as written. An EvalRun's configRef.digest waits for it."""
    version: str | None = None
    """The first digits of the digest."""
    frozen: bool = False
    """Whether today's content has an immutable snapshot, because a run used it or spec.frozen is set."""
    snapshot_id: str | None = None
    """That snapshot's id on the platform."""
    last_run: LastRun | None = None


EVAL_CONFIG = Kind(
    name="EvalConfig",
    short_name="evc",
    description="An evaluation that is kept in git and published to an evaluation platform.",
    spec=EvalConfigSpec,
    status=EvalConfigStatus,
    rules=(published.CONFIG_NAME_IS_IMMUTABLE,),
    columns=(
        published.READY,
        published.FROZEN,
        Column("Version", ".status.version"),
        Column("Dataset", ".spec.content.dataset"),
        Column("Last-Run", ".status.lastRun.phase"),
        published.REASON,
        published.AGE,
        published.MESSAGE,
    ),
)
EvalConfig = Stored[EvalConfigSpec, EvalConfigStatus]


def intended_spec(config: EvalConfig) -> EvalConfigSpec:
    """The spec, unless kubectl dropped a gate from it on the way."""
    try:
        applied = json.loads(config.meta.annotations[LAST_APPLIED])["spec"]
    except (KeyError, TypeError, ValueError):
        return config.spec
    refuse_dropped_gates(applied, config.raw["spec"])
    return config.spec
