"""From a config and what the platform holds, to exactly what a run will use."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evalkeeper.domain.content import Content, split_dataset
from evalkeeper.domain.digest import digest, short
from evalkeeper.domain.entities import Dataset, Metric, Project
from evalkeeper.domain.gates import Gate, build_gates
from evalkeeper.domain.params import check_params, effective_params
from evalkeeper.domain.problems import Invalid, Reason, did_you_mean

ParamsByMetric = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Plan:
    #: The snapshot's content: the dataset's version and the default metrics are written out.
    content: Content
    metrics: Mapping[str, Metric]
    gates: tuple[Gate, ...]
    rows: int | None

    @property
    def digest(self) -> str:
        return digest(self.content.document())

    def snapshot_name(self, config_name: str) -> str:
        return f"{config_name}-{short(self.digest)}"

    def effective_params(self, pinned: ParamsByMetric, op_config: ParamsByMetric) -> dict[str, dict[str, Any]]:
        """What each metric will be scored with, checked as a whole."""
        _check_layer(op_config, self.metrics, "spec.opConfig")
        inline = self.content.metric_configs or {}
        merged = {
            name: effective_params(pinned.get(name), inline.get(name), op_config.get(name)) for name in self.metrics
        }
        for name, params in merged.items():
            check_params(params, self.metrics[name].config_schema, f"params of {name}", complete=True)
        return {name: params for name, params in merged.items() if params}


def find_metric(name: str, registry: Mapping[str, Metric], where: str) -> Metric:
    if name not in registry:
        raise Invalid(
            Reason.UNKNOWN_METRIC,
            f"{where}: the platform has no metric {name!r}; {did_you_mean(name, registry)}",
        )
    return registry[name]


def make_plan(
    content: Content,
    ceilings: Mapping[str, float],
    registry: Mapping[str, Metric],
    project: Project,
    dataset: Dataset,
) -> Plan:
    names = content.selected or list(project.default_metrics)
    if not names:
        raise Invalid(
            Reason.INVALID_SPEC,
            f"spec.content.metrics: project {content.project!r} has no default metrics, so name at least one",
        )
    where = "spec.content.metrics" if content.selected else f"default metrics of project {content.project!r}"
    metrics = {name: find_metric(name, registry, where) for name in names}
    _check_layer(content.metric_configs or {}, metrics, "spec.content.metric_configs")
    for pin in content.pins:
        _computed(pin.metric, metrics, "spec.content.metric_config_refs")
    gates = build_gates(content.thresholds or {}, ceilings, metrics)
    pinned_dataset = f"{split_dataset(content.dataset)[0]}@v{dataset.version}"
    resolved = content.model_copy(update={"dataset": pinned_dataset, "metrics": names, "scorers": None})
    return Plan(resolved, metrics, gates, dataset.rows)


def _check_layer(layer: ParamsByMetric, metrics: Mapping[str, Metric], where: str) -> None:
    for name, params in layer.items():
        check_params(params, _computed(name, metrics, where).config_schema, f"{where}.{name}")


def _computed(name: str, metrics: Mapping[str, Metric], where: str) -> Metric:
    if name not in metrics:
        raise Invalid(
            Reason.INVALID_SPEC,
            f"{where}.{name}: the config does not compute this metric, so this would be ignored; "
            f"{did_you_mean(name, metrics)}",
        )
    return metrics[name]
