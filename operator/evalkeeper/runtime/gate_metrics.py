"""Prometheus metrics of EvalGates and their pods. No label holds a revision or names a pod."""

from collections.abc import Iterable, Iterator

from prometheus_client.core import GaugeMetricFamily as Gauge

from evalkeeper.domain.errors import Reason
from evalkeeper.kube.client import Json
from evalkeeper.resources.base import ObjectKey
from evalkeeper.resources.evalgate import EVAL_GATE

_GATE = ["namespace", "gate"]


def gate_metrics(objects: Iterable[tuple[ObjectKey, Json]]) -> Iterator[Gauge]:
    state = Gauge("evalkeeper_gate_state", "1 for the gate's condition.", labels=[*_GATE, "state", "reason"])
    overridden = Gauge("evalkeeper_gate_overridden", "1 while an override is in use.", labels=_GATE)
    for key, raw in objects:
        if key.kind is EVAL_GATE:
            status = raw.get("status", {})
            holding: Json = next((each for each in status.get("conditions", ()) if each["status"] == "True"), {})
            reason = holding.get("reason", "")
            state.add_metric([key.namespace, key.name, holding.get("type", "Reconciling"), reason], 1)
            overridden.add_metric([key.namespace, key.name], "override" in status or reason == Reason.OVERRIDDEN)
    yield from (state, overridden)
