"""Exports Prometheus metrics of the limits in each config's last verdicts. Slices add no series."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily as Gauge

from evalkeeper.domain.verdict.decision import Phase
from evalkeeper.kube.client import Json
from evalkeeper.resources.base import ObjectKey
from evalkeeper.resources.evalconfig import EVAL_CONFIG
from evalkeeper.resources.evalgate import EVAL_GATE
from evalkeeper.resources.scores import Threshold
from evalkeeper.runtime.informer import Informer

_MEAN = ["namespace", "config", "gate", "metric", "target", "comparison", "unit"]
_LIMIT = [*_MEAN, "statistic", "slice"]


def last_verdicts(informer: Informer) -> Iterator[tuple[tuple[str, str, str], Json]]:
    """Yields each last verdict, with its namespace, its config, and the EvalGate that made its run (or "")."""
    for key, raw in informer.items():
        if key.kind is not EVAL_CONFIG:
            continue
        status = raw.get("status", {})
        if "lastVerdict" in status:
            yield (key.namespace, key.name, ""), status["lastVerdict"]
        for verdict in status.get("gateVerdicts", ()):
            gate = informer.cached(ObjectKey(EVAL_GATE, key.namespace, verdict["gate"]))
            if gate and any(ref["name"] == key.name for ref in gate.raw["spec"]["configRefs"]):
                yield (key.namespace, key.name, verdict["gate"]), verdict


def limit_gauges(informer: Informer) -> Iterator[Gauge]:
    on_mean = Gauge("evalkeeper_config_threshold", "The threshold of each limit on a mean of all rows.", labels=_MEAN)
    threshold = Gauge("evalkeeper_config_gate_limit", "The threshold of each limit in the last verdict.", labels=_LIMIT)
    value = Gauge("evalkeeper_config_gate_value", "The value judged; with forEach, the worst slice's.", labels=_LIMIT)
    passed = Gauge("evalkeeper_config_gate_passed", "1 if the limit was met, and otherwise 0.", labels=_LIMIT)
    breached = Gauge("evalkeeper_config_gate_breached_slices", "How many slices breach the limit.", labels=_LIMIT)
    worst = Gauge("evalkeeper_config_gate_worst_slice", "1 for the limit's worst slice.", labels=[*_LIMIT, "value"])
    for source, verdict in last_verdicts(informer):
        entries = map(Threshold.model_validate, verdict.get("thresholds", ()))
        # If two limits differ only in their threshold, they share their labels. The stricter sorts last, and is kept.
        ordered = sorted(entries, key=lambda each: each.threshold if each.comparison == ">=" else -each.threshold)
        for labels, entry in {(*source, *_labels(each)): each for each in ordered}.items():
            if not entry.limit.needs_rows:
                on_mean.add_metric(labels[: len(_MEAN)], entry.threshold)
            threshold.add_metric(labels, entry.threshold)
            # A run may fail before all of its limits are judged.
            if entry.passed is not None or verdict["phase"] != Phase.FAILED:
                passed.add_metric(labels, bool(entry.passed))
            if entry.score is not None:
                value.add_metric(labels, entry.score)
            if entry.slices:
                breached.add_metric(labels, entry.slices.breached)
                worst.add_metric([*labels, entry.slices.worst[0].value], 1)
    yield from (on_mean, threshold, value, passed, breached, worst)


def _labels(entry: Threshold) -> tuple[str, ...]:
    """Returns a limit's labels. `slice` is as in the config ("each category"), so a dataset cannot add series."""
    limit, target = entry.limit, entry.partition_id or entry.partition_type or ""
    return entry.metric, target, entry.comparison, entry.unit or "", limit.statistic.value, limit.slicing.label()
