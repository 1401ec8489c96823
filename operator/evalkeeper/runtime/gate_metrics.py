"""Prometheus metrics of EvalGates and their pods. No label holds a revision or names a pod."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from prometheus_client.core import GaugeMetricFamily as Gauge

from evalkeeper.domain.errors import Reason
from evalkeeper.kube.client import Json
from evalkeeper.resources.base import KubeObject, ObjectKey
from evalkeeper.resources.evalgate import EVAL_GATE
from evalkeeper.resources.workloads import POD, Pod

_GATE = ["namespace", "gate"]
_POD_STATES = ("serving", "scoring", "refused", "waiting")
#: The gate has decided against the pod. With any other reason, a decision is still owed.
_REFUSALS = (Reason.REJECTED, Reason.SUPERSEDED, Reason.RESTART_NEEDED)


def gate_metrics(objects: Iterable[tuple[ObjectKey, Json]]) -> Iterator[Gauge]:
    state = Gauge("evalkeeper_gate_state", "1 for the gate's condition.", labels=[*_GATE, "state", "reason"])
    overridden = Gauge("evalkeeper_gate_overridden", "1 while an override is in use.", labels=_GATE)
    pods = Gauge("evalkeeper_gate_pods", "Pods with ready containers, by their gate label.", labels=[*_GATE, "state"])
    counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for key, raw in objects:
        if key.kind is EVAL_GATE:
            status = raw.get("status", {})
            holding: Json = next((each for each in status.get("conditions", ()) if each["status"] == "True"), {})
            reason = holding.get("reason", "")
            state.add_metric([key.namespace, key.name, holding.get("type", "Reconciling"), reason], 1)
            overridden.add_metric([key.namespace, key.name], "override" in status or reason == Reason.OVERRIDDEN)
            counts.setdefault((key.namespace, key.name), Counter())
        elif key.kind is POD and (pod := Pod(KubeObject(POD, raw))).answers:
            counts[key.namespace, raw["gate"]][_state_of(pod)] += 1
    for gate, count in counts.items():
        for each in _POD_STATES:
            pods.add_metric([*gate, each], count[each])
    yield from (state, overridden, pods)


def _state_of(pod: Pod) -> str:
    if pod.serving or pod.approved:
        return "serving"
    reason = pod.approval.get("reason")
    return "scoring" if reason == Reason.SCORING else "refused" if reason in _REFUSALS else "waiting"
