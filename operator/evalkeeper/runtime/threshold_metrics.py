"""Prometheus metrics of the gates in each config's last verdicts. Their number does not grow with the slices."""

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
_GATE = [*_MEAN, "statistic", "slice"]


def last_verdicts(informer: Informer) -> Iterator[tuple[tuple[str, str, str], Json]]:
    """Each with its namespace, its config, and the EvalGate that made its run. That is empty for any other run."""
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
    on_mean = Gauge("evalkeeper_config_threshold", "The limits on a mean of all rows behind it.", labels=_MEAN)
    limit = Gauge("evalkeeper_config_gate_limit", "The limit of each gate behind it.", labels=_GATE)
    value = Gauge("evalkeeper_config_gate_value", "Its statistic; with forEach, the worst slice's.", labels=_GATE)
    passed = Gauge("evalkeeper_config_gate_passed", "1 if it held, and else 0.", labels=_GATE)
    breached = Gauge("evalkeeper_config_gate_breached_slices", "How many slices breach it.", labels=_GATE)
    worst = Gauge("evalkeeper_config_gate_worst_slice", "1 for its worst slice.", labels=[*_GATE, "value"])
    for whose, verdict in last_verdicts(informer):
        gates = map(Threshold.model_validate, verdict.get("thresholds", ()))
        # Of gates that differ only in their limit, the strictest comes last and stays.
        ordered = sorted(gates, key=lambda each: each.threshold if each.comparison == ">=" else -each.threshold)
        for labels, gate in {(*whose, *_labels(each)): each for each in ordered}.items():
            if not gate.limit.needs_rows:
                on_mean.add_metric(labels[: len(_MEAN)], gate.threshold)
            limit.add_metric(labels, gate.threshold)
            if gate.passed is not None or verdict["phase"] != Phase.FAILED:  # a run may fail with some gates not judged
                passed.add_metric(labels, bool(gate.passed))
            if gate.score is not None:
                value.add_metric(labels, gate.score)
            if gate.slices:
                breached.add_metric(labels, gate.slices.breached)
                worst.add_metric([*labels, gate.slices.worst[0].value], 1)
    yield from (on_mean, limit, value, passed, breached, worst)


def _labels(entry: Threshold) -> tuple[str, ...]:
    """`slice` is the gate as the config has it, as in `each category`, so the dataset cannot add series."""
    gate, target = entry.limit, entry.partition_id or entry.partition_type or ""
    return entry.metric, target, entry.comparison, entry.unit or "", gate.statistic.value, gate.slicing.label()
