"""Works out exactly what a run will use, from a config's content and from what the platform holds."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from evalkeeper.domain.config.content import Content, PartialConfig, RenderedConfig, split_dataset
from evalkeeper.domain.config.inputs import Inputs
from evalkeeper.domain.config.parameters import ROOT
from evalkeeper.domain.config.validation import Incompatible, Mismatch, mismatches, unused_params, unused_settings
from evalkeeper.domain.connections.interface import TEXT_ONLY, Interface, how_to_measure, measures
from evalkeeper.domain.digest import digest, short
from evalkeeper.domain.errors import FieldError, Invalid, Path, Reason, invalid_fields
from evalkeeper.domain.metrics.instances import why_unknown
from evalkeeper.domain.metrics.params import check_params, default_params, effective_params, flatten
from evalkeeper.domain.metrics.scorer_params import missing_reference
from evalkeeper.domain.records.entities import Dataset, Metric, MetricSelection, Project, Scale, Scope
from evalkeeper.domain.verdict.limits import Limit, OwnLimits, build_limits

ParamsByMetric = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Plan:
    """Holds what a run will use, after it has been checked against the platform."""

    #: The snapshot stores this content, in which the dataset's version and the default metrics are written out.
    content: Content
    metrics: Mapping[str, Metric]
    limits: tuple[Limit, ...]
    #: Each metric must score this many rows. The number is unknown for traces, where the partitions decide.
    rows: int | None
    inputs: Inputs = field(default_factory=Inputs)
    #: These things can change a score but are not in `inputs`, because the platform does not report them.
    unreported: tuple[str, ...] = ()
    #: This is the endpoint under test, if the content names one that this dataset could be sent to.
    endpoint: str | None = None
    interface: Interface = TEXT_ONLY
    #: Content that is made of tasks has their keys here, and the settings that stand in for each metric's params.
    tasks: Sequence[str] = ()
    task_settings: Mapping[Scope, dict[str, Any]] = field(default_factory=dict)
    #: These are the dataset's columns, where the platform reports them.
    columns: tuple[str, ...] | None = None
    #: These warnings say which rows a metric cannot score because the dataset leaves them blank.
    blank_rows: tuple[str, ...] = ()

    @cached_property
    def digest(self) -> str:
        return digest(self.content.document())

    @property
    def whole_dataset_metrics(self) -> list[str]:
        return [name for name, metric in self.metrics.items() if not metric.per_row]

    @property
    def scales(self) -> dict[str, Scale]:
        """Returns the scales that a verdict or a report needs. A mean of scores from 0 to 1 needs none."""
        by_rows = {limit.scope.metric for limit in self.limits if limit.needs_rows}
        return {
            name: metric.scale
            for name, metric in self.metrics.items()
            if metric.scale.known and (name in by_rows or metric.scale != Scale(0, 1))
        }

    def unmeasured(self, gated: Iterable[str]) -> Iterator[FieldError]:
        """Yields an error for each gated metric that ignores the endpoint's answers, so that a dead one could pass."""
        for name in gated:
            if self.endpoint and (metric := self.metrics.get(name)) and not measures(metric, self.interface):
                cause = f"scores what the dataset records, and would pass whatever {self.endpoint} answers"
                yield FieldError((name,), f"{cause}: {how_to_measure(metric)}")

    def check_references(self, partial: PartialConfig) -> None:
        """Refuses a metric that has no reference to compare with.

        One with a pin or a placeholder is checked per run.
        """
        for selection, name, params in self.known_params(partial):
            self._check_reference(selection, name, params)

    def known_params(self, partial: PartialConfig) -> Iterator[tuple[MetricSelection, str, Mapping[str, Any]]]:
        """Yields each metric that has neither a pin nor a placeholder, with its target and its inline params."""
        pinned = {pin.metric for pin in self.content.pins}
        for selection in self.content.selections:
            for name in selection.metrics:
                if name not in pinned and partial.knows(*selection.path, "metric_configs", name):
                    yield selection, name, selection.inline.get(name, {})

    def _check_reference(self, selection: MetricSelection, name: str, params: Mapping[str, Any]) -> None:
        if cause := missing_reference(name, params, self.columns):
            raise Invalid.at(Reason.METRIC_MISMATCH, (*ROOT, *selection.path, "metrics"), cause)

    def snapshot_name(self, config_name: str) -> str:
        return f"{config_name}-{short(self.digest)}"

    def effective_params(self, pinned: ParamsByMetric, op_config: ParamsByMetric) -> dict[Scope, dict[str, Any]]:
        """Returns the params that each metric will be scored with on each target, and checks the merged params."""
        if errors := [error.under("spec", "opConfig") for error in unused_settings(op_config, self.metrics)]:
            raise invalid_fields(Reason.INVALID_SPEC, errors)
        for name, params in op_config.items():
            check_params(params, self.metrics[name].config_schema, ("spec", "opConfig", name))
        merged = dict(self.task_settings)
        for selection in self.content.selections:
            for name in selection.metrics:
                schema = self.metrics[name].config_schema
                params = effective_params(pinned.get(name), selection.inline.get(name), op_config.get(name))
                check_params(params, schema, (f"params of {name}",), complete=True)
                self._check_reference(selection, name, params)
                merged[selection.scope(name)] = default_params(schema) | params
        return merged

    def incomplete(self, pinned: ParamsByMetric) -> Iterator[FieldError]:
        """Yields a warning if a required param is missing, so that only a run's opConfig could still supply it."""
        try:
            self.effective_params(pinned, {})
        except Invalid as error:
            yield FieldError((), f"{error.message}. A run is refused unless its opConfig supplies that")


def shadowed(content: Content, pinned: ParamsByMetric, op_config: ParamsByMetric) -> Iterator[FieldError]:
    """Yields a warning for each pinned param that is overridden, since the results still name the pinned config."""
    layers = [((*ROOT, *each.path, "metric_configs"), each.inline) for each in content.selections]
    for pin in content.pins:
        for path, layer in (*layers, (("spec", "opConfig"), op_config)):
            if keys := flatten(layer.get(pin.metric, {})).keys() & flatten(pinned.get(pin.metric, {})).keys():
                yield FieldError(
                    (*path, pin.metric), f"shadows {', '.join(sorted(keys))} of the pin {pin.name}@{pin.version}"
                )


def find_metric(name: str, registry: Mapping[str, Metric], where: Path) -> Metric:
    if name not in registry:
        raise Invalid.at(Reason.UNKNOWN_METRIC, where, _unknown(name, registry))
    return registry[name]


def make_plan(
    content: RenderedConfig,
    own: OwnLimits,
    registry: Mapping[str, Metric],
    project: Project,
    dataset: Dataset | None,
    connection: Interface = TEXT_ONLY,
    *,
    knows_targets: bool = True,
) -> Plan:
    """Checks the content and returns its plan. A template may lack a dataset, and everything else is still checked."""
    selections = [_with_defaults(each, content, project) for each in content.selections]
    _check_compatibility(selections, content, registry, dataset, connection if content.calls_a_model else None)
    metrics = {name: registry[name] for selection in selections for name in selection.metrics}
    if errors := [error.under(*ROOT) for error in unused_params(selections, content.metric_config_refs or ())]:
        raise invalid_fields(Reason.INVALID_SPEC, errors)
    for selection in selections:
        for name, params in selection.inline.items():
            where = (*ROOT, *selection.path, "metric_configs", name)
            check_params(params, metrics[name].config_schema, where)
    if errors := [error.under("spec", "ceilings") for error in content.ambiguous_limits(own.ceilings)]:
        raise invalid_fields(Reason.INVALID_GATE, errors)
    limits = build_limits(content.thresholds, own, metrics, selections if knows_targets else ())
    resolved: dict[str, Any] = (
        {"connection_id": None} if content.targets else {"metrics": list(selections[0].metrics), "scorers": None}
    )
    if dataset:
        resolved["dataset"] = f"{split_dataset(content.dataset)[0]}@v{dataset.version}"
    rows = None if dataset is None or any(metric.on_traces for metric in metrics.values()) else dataset.rows
    columns = dataset.columns if dataset else None
    return Plan(content.model_copy(update=resolved), metrics, limits, rows, interface=connection, columns=columns)


def _with_defaults(selection: MetricSelection, content: RenderedConfig, project: Project) -> MetricSelection:
    if selection.metrics:
        return selection
    if not project.default_metrics and not content.targets:
        cause = f"project {content.project!r} has no default metrics, so name at least one"
        raise Invalid.at(Reason.INVALID_SPEC, (*ROOT, "metrics"), cause)
    return replace(selection, metrics=project.default_metrics)


def _check_compatibility(
    selections: Sequence[MetricSelection],
    content: RenderedConfig,
    registry: Mapping[str, Metric],
    dataset: Dataset | None,
    connection: Interface | None,
) -> None:
    """Raises `Incompatible` if a metric is unknown or does not fit. It lists every mismatch, as the platform does."""
    found: list[tuple[MetricSelection, Mismatch]] = []
    for selection in selections:
        for name in selection.metrics:
            if name in registry:
                reasons = mismatches(registry[name], dataset, targeted=bool(content.targets), connection=connection)
                found += ((selection, mismatch) for mismatch in reasons)
            else:
                found.append((selection, Mismatch("OpNotFound", name, _unknown(name, registry))))
    if found:
        unknown = any(mismatch.error_code == "OpNotFound" for _, mismatch in found)
        errors = [FieldError((*ROOT, *each.path, "metrics"), f"{no.detail} ({no.error_code})") for each, no in found]
        reason = Reason.UNKNOWN_METRIC if unknown else Reason.METRIC_MISMATCH
        raise Incompatible(reason, "; ".join(map(str, errors)), [mismatch for _, mismatch in found], errors)


def _unknown(name: str, registry: Collection[str]) -> str:
    return f"the platform has no metric {name!r}; {why_unknown(name, registry)}"
