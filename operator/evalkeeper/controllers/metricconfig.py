"""Publishes a MetricConfig's params, and freezes each version once a run has used it."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from evalkeeper.controllers.base import Controller, phase, readiness, watch_by
from evalkeeper.controllers.indexes import ByPin, ByPlatform
from evalkeeper.controllers.publisher import Publisher, platform_indexes
from evalkeeper.domain.config.content import Pin
from evalkeeper.domain.config.plan import find_metric
from evalkeeper.domain.digest import canonical_json, same
from evalkeeper.domain.errors import Invalid, Reason, Waiting, clip
from evalkeeper.domain.metrics.params import check_params
from evalkeeper.domain.records.entities import Record
from evalkeeper.providers.port import Store
from evalkeeper.resources.evalplatform import EVAL_PLATFORM
from evalkeeper.resources.evalrun import EVAL_RUN
from evalkeeper.resources.metricconfig import (
    MAX_PARAMS_BYTES,
    METRIC_CONFIG,
    MetricConfigSpec,
    MetricConfigStatus,
    declared_pin,
)
from evalkeeper.resources.published import platform_name


class MetricConfigReconciler(Publisher[MetricConfigSpec, MetricConfigStatus, Pin]):
    @property
    def store(self) -> Store[Pin]:
        return self.platform.metric_configs

    @property
    def key(self) -> Pin:
        return declared_pin(self.obj)

    def review(self) -> None:
        self.status.frozen = self._frozen_by is not None

    async def sync(self) -> tuple[Reason, str]:
        spec = self.obj.spec
        metric = find_metric(spec.metric, await self.platform.registry(), ("spec", "metric"))
        check_params(spec.params, metric.config_schema, ("spec", "params"))
        record = await self.store.find(self.key)
        self.status.usage_count = record.usage_count if record else 0
        desired, action = await self.decide(spec.params, record)
        if record and self._frozen_by != "Run" and self._used(record):
            await self._freeze("Run", record.body)
        self._protect_what_runs_used(record)
        outcome = await self.publish(desired, action, record)
        await self._follow_spec_frozen()
        return outcome

    def in_use(self, record: Record) -> bool:
        return self._frozen_by == "Run" or self._used(record) or self._launching

    @property
    def _frozen_by(self) -> str | None:
        """Says what froze the present version, if it is frozen: a run, or the spec.

        The status keeps the last frozen version after configVersion is raised, so that the API server guards a return
        to it.
        """
        current = (self.status.frozen_metric, self.status.frozen_version) == (self.key.metric, self.key.version)
        return self.status.frozen_by if current else None

    @property
    def _runs(self) -> Sequence[Mapping[str, Any]]:
        """Returns the statuses of the runs that pin this version. They are not parsed, as there may be thousands."""
        return [
            run.raw["status"] for run in self.ctx.cluster.find(EVAL_RUN, self.obj.meta.namespace, self.index(self.key))
        ]

    @property
    def _launching(self) -> bool:
        return any("launch" in run and "runId" not in run and "finishedAt" not in run for run in self._runs)

    def _used(self, record: Record) -> bool:
        """Tells whether a run has used this version.

        Our own EvalRuns count too, in case the platform reports no usage.
        """
        return record.usage_count > 0 or any("runId" in run for run in self._runs)

    def _protect_what_runs_used(self, record: Record | None) -> None:
        params, frozen = self.obj.spec.params, self.status.frozen_params
        differs = record is not None and not same(record.body, params)
        if self._frozen_by == "Run" and not same(params, frozen):
            raise Invalid(
                Reason.FROZEN_CONFLICT,
                f"spec.params: a run has used {self.key} with {clip(canonical_json(frozen), 300)}, which cannot "
                "change: raise spec.configVersion, or restore those params",
            )
        if self._frozen_by == "Run" and differs:
            raise Invalid(
                Reason.FROZEN_CONFLICT,
                f"{self.key} was changed on the platform after a run had used it: raise spec.configVersion",
            )
        if differs and self._launching:
            raise Waiting(Reason.LAUNCHING, f"a run is being launched with the earlier params of {self.key}")

    async def _follow_spec_frozen(self) -> None:
        status, spec = self.status, self.obj.spec
        if spec.frozen and self._frozen_by != "Run":
            await self._freeze("Spec", spec.params)
        elif not spec.frozen and self._frozen_by == "Spec":
            status.frozen_by = status.frozen_metric = status.frozen_version = status.frozen_params = None
            status.frozen = False

    async def _freeze(self, by: Literal["Run", "Spec"], params: Mapping[str, Any]) -> None:
        status = self.status
        if len(canonical_json(params)) > MAX_PARAMS_BYTES:
            raise Invalid(
                Reason.FROZEN_CONFLICT, f"a run has used {self.key} with other params: raise spec.configVersion"
            )
        if self._frozen_by is None:
            await self.client.event(
                "Frozen", f"{self.key} is frozen: " + ("a run pins it" if by == "Run" else "spec.frozen is set")
            )
        status.frozen, status.frozen_by, status.frozen_params = True, by, dict(params)
        status.frozen_metric, status.frozen_version = self.key.metric, self.key.version


CONTROLLER = Controller(
    METRIC_CONFIG,
    MetricConfigReconciler,
    indexes=lambda obj: platform_indexes(platform_name(obj), [declared_pin(obj)]),
    platform=lambda _, obj: platform_name(obj),
    watches=(
        watch_by(EVAL_PLATFORM, readiness, METRIC_CONFIG, ByPlatform),
        watch_by(EVAL_RUN, phase, METRIC_CONFIG, ByPin),
    ),
)
