"""Runs the reconcilers' checks against the platform for `lint --live`, without writing to it."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalkeeper.controllers.run_options import check_options
from evalkeeper.controllers.snapshots import stored_pin
from evalkeeper.domain.config.content import Content, PartialConfig, RenderedConfig, services_named, split_dataset
from evalkeeper.domain.config.inputs import Endpoint, Inputs
from evalkeeper.domain.config.plan import ParamsByMetric, Plan, find_metric
from evalkeeper.domain.connections.interface import UNKNOWN
from evalkeeper.domain.datasets.declarations import TRACE_SCHEMA
from evalkeeper.domain.datasets.unscorable_rows import UnscorableRows
from evalkeeper.domain.digest import same
from evalkeeper.domain.errors import FieldError, Invalid, Missing, Reason
from evalkeeper.domain.metrics.params import check_params
from evalkeeper.domain.records.entities import Dataset, Metric, Partition, Project, Sut
from evalkeeper.domain.verdict.baseline import tolerances
from evalkeeper.domain.verdict.limits import OwnLimits
from evalkeeper.domain.verdict.slices import Survey
from evalkeeper.lint.findings import Code, LintFinding, ParsedObject
from evalkeeper.lint.namespaces import ENTRY_KINDS, NamespaceObjects
from evalkeeper.lint.references import on_the_run
from evalkeeper.providers.aip.client import Aip
from evalkeeper.providers.aip.resolver import Resolver, scoring_service
from evalkeeper.providers.port import Platform, Refused, Unauthorized, uncached
from evalkeeper.resources.evalconfig import EVAL_CONFIG, runnable_content
from evalkeeper.resources.evalconnection import EVAL_CONNECTION
from evalkeeper.resources.evaldataset import EVAL_DATASET
from evalkeeper.resources.evalrun import EVAL_RUN
from evalkeeper.resources.metricconfig import METRIC_CONFIG


class _CatalogWithFiles:
    """Answers as the platform's catalog would after the files' EvalDatasets and EvalConnections were applied."""

    def __init__(self, platform: Aip, namespace: NamespaceObjects) -> None:
        self.address, self._platform, self._namespace = platform.address, platform, namespace.name
        self._datasets: dict[str, Any] = {
            name: objects[-1].spec for name, objects in namespace.entries(EVAL_DATASET, None).items()
        }
        self._connections = namespace.entries(EVAL_CONNECTION, None)

    async def check(self, partial: PartialConfig, own: OwnLimits) -> Plan | None:
        if not isinstance(partial.content, RenderedConfig):
            return await self._platform.check(partial, own)
        return await Resolver(self, uncached, partial, partial.content).plan(own)

    async def check_services(self, content: Content, pinned: Mapping[str, Any], op_config: Mapping[str, Any]) -> None:
        for metric, name in services_named(content, pinned, op_config).items():
            await scoring_service(self, metric, name)

    async def registry(self) -> Mapping[str, Metric]:
        return await self._platform.registry()

    async def declares_slices(self) -> bool:
        return await self._platform.declares_slices()

    async def survey(self, dataset: str, where: str, for_each: str) -> Survey | None:
        return await self._platform.survey(dataset, where, for_each)

    async def unscorable_rows(self, inputs: Inputs, params: ParamsByMetric) -> Sequence[UnscorableRows]:
        return await self._platform.unscorable_rows(inputs, params)

    async def sut(self, sut_id: str) -> Sut | None:
        return await self._platform.sut(sut_id)

    async def project(self, ref: str) -> Project | None:
        # The project of a dataset that is invalid, or has no known namespace, is None here, and may be any project.
        declared = {spec and (spec.project or self._namespace) for spec in self._datasets.values()}
        return await self._platform.project(ref) or (Project(()) if declared & {ref, None} else None)

    async def dataset(self, ref: str, project: str) -> Dataset | None:
        name, version = split_dataset(ref)
        if name not in self._datasets:
            return await self._platform.dataset(ref, project)
        schema = self._datasets[name] and self._datasets[name].schema_name
        return Dataset(version or 1, None, schema, holds_traces=schema and schema == TRACE_SCHEMA)

    async def connection(self, connection_id: str) -> Endpoint | None:
        if connection_id in self._connections:
            spec = self._connections[connection_id][-1].spec
            return Endpoint(connection_id, interface=spec.interface() if spec else UNKNOWN)
        return await self._platform.connection(connection_id)

    async def partition(self, partition_id: str, project: str) -> Partition | None:
        for spec in filter(None, self._datasets.values()):
            for each in spec.partitions or ():
                if each.id == partition_id:
                    return Partition(each.type)
        return await self._platform.partition(partition_id, project)


async def with_live_findings(
    shared: Aip, namespaces: Sequence[NamespaceObjects], offline: Sequence[LintFinding]
) -> list[LintFinding]:
    """Returns the offline findings, with the platform's findings in place of the guesses.

    It raises if the platform cannot be queried, since that is no fault of the files.
    """
    findings = [each for each in offline if not each.is_guess]
    reported = {(each.file, each.line) for each in findings if each.severity == "error"}
    for namespace in namespaces:
        platform = await shared.within(namespace.name) if namespace.name else shared
        catalog = _CatalogWithFiles(platform, namespace)
        for obj in namespace.objects:
            try:
                if obj.spec and _on_the_default_platform(obj, namespace):
                    await _check(platform, catalog, obj, namespace)
            except (Refused, Unauthorized):
                raise
            except (Invalid, Missing) as error:
                fields = error.fields or [FieldError(("spec",), error.message)]
                if obj.kind is EVAL_RUN:
                    fields = [on_the_run(field) for field in fields]
                found = (obj.location.finding(field, Code.PLATFORM) for field in fields)
                findings += (each for each in found if (each.file, each.line) not in reported)
    return findings


def _on_the_default_platform(obj: ParsedObject[Any], namespace: NamespaceObjects) -> bool:
    """Says whether the object uses the default platform.

    Only such objects can be checked: an EvalPlatform's token is in the cluster, which `lint` does not contact.
    """
    spec: Any = obj.spec
    config = namespace.configs.get(spec.config_ref.name) if obj.kind is EVAL_RUN else obj
    return config is not None and getattr(config.spec, "platform_ref", None) is None


async def _check(
    platform: Aip, catalog: _CatalogWithFiles, obj: ParsedObject[Any], namespace: NamespaceObjects
) -> None:
    """Raises Invalid or Missing if the operator would refuse the object."""
    spec: Any = obj.spec
    if obj.kind in ENTRY_KINDS:
        if (await platform.within(namespace.name or "default")).datasets is None:
            cause = f"the platform at {platform.address} takes no {obj.kind.name}; only the built-in platform does"
            raise Invalid(Reason.UNSUPPORTED, f"{cause}: create it there, and remove this object")
    elif obj.kind is METRIC_CONFIG:
        metric = find_metric(spec.metric, await platform.registry(), ("spec", "metric"))
        check_params(spec.params, metric.config_schema, ("spec", "params"))
        record = await platform.metric_configs.find(obj.pin)
        if record and record.usage_count and not same(record.body, spec.params):
            message = f"a run has used {obj.pin} with other params: raise spec.configVersion"
            raise Invalid.at(Reason.FROZEN_CONFLICT, ("spec", "params"), message)
    elif obj.kind is EVAL_CONFIG:
        partial: PartialConfig = spec.content.partial()
        plan = await catalog.check(partial, spec.own_limits)
        await check_options(platform, spec, plan)
        await catalog.check_services(partial.content, await _pinned_params(platform, partial, namespace), {})
    elif obj.kind is EVAL_RUN and (config := namespace.configs.get(spec.config_ref.name)) and config.spec:
        content = runnable_content(config.spec, spec.config or {})
        plan = await catalog.check(PartialConfig(content), config.spec.own_limits)
        assert plan is not None
        pinned = await _pinned_params(platform, PartialConfig(content), namespace)
        plan.effective_params(pinned, spec.op_config or {})
        await catalog.check_services(content, pinned, spec.op_config or {})
        tolerances(spec.baseline.max_regression if spec.baseline else {}, plan)


async def _pinned_params(
    platform: Platform, partial: PartialConfig, namespace: NamespaceObjects
) -> dict[str, Mapping[str, Any]]:
    """Returns the params of each pin, by metric: from the files if they declare it, or else from the platform."""
    pins = [pin for pin in partial.content.pins if partial.knows("metric_config_refs", pin.metric)]
    stored = {pin.metric: (await stored_pin(platform, pin)).body for pin in pins if pin not in namespace.pins(None)}
    return {**stored, **namespace.pinned_params(None, partial.content)}
