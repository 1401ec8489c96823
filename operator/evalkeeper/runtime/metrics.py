"""Exports Prometheus metrics of the operator's work and of its objects. No label names a run or holds an id."""

import collections
from collections.abc import Iterator
from datetime import datetime

from prometheus_client import Counter, Histogram, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.registry import Collector

from evalkeeper.kube.client import Json
from evalkeeper.providers.aip.wire import ACTIVE_RUNS
from evalkeeper.resources.base import GROUP
from evalkeeper.resources.evalconfig import EVAL_CONFIG
from evalkeeper.resources.evalrun import EVAL_RUN, duration
from evalkeeper.runtime.gate_metrics import gate_metrics
from evalkeeper.runtime.informer import Informer
from evalkeeper.runtime.threshold_metrics import last_verdicts, limit_gauges

disable_created_metrics()

RECONCILES = Counter("evalkeeper_reconciles", "Reconciles, by how they ended.", ["kind", "result"])
DURATIONS = Histogram(
    "evalkeeper_reconcile_seconds", "How long reconciles take.", ["kind"], buckets=(0.01, 0.05, 0.25, 1, 5, 30, 120)
)
_REQUESTS = Counter(
    "evalkeeper_platform_requests",
    "Calls to platforms, by HTTP status; 0 is no answer.",
    ["platform", "method", "route", "code"],
)
_REQUEST_SECONDS = Histogram(
    "evalkeeper_platform_request_seconds",
    "How long calls to platforms take.",
    ["platform"],
    buckets=(0.01, 0.05, 0.25, 1, 5, 30),
)


class PlatformCalls:
    """Counts the calls of one platform's client."""

    def __init__(self, platform: str) -> None:
        self._platform = platform
        self._forgotten = False

    def __call__(self, method: str, path: str, status: int, seconds: float) -> None:
        if not self._forgotten:
            # The route label is only the path's first segment, since the rest holds names and ids.
            _REQUESTS.labels(self._platform, method, "/" + path.split("/")[1], status).inc()
            # That route is a long poll, which is slow on purpose.
            if path != ACTIVE_RUNS:
                _REQUEST_SECONDS.labels(self._platform).observe(seconds)

    def forget(self) -> None:
        self._forgotten = True
        for metric in (_REQUESTS, _REQUEST_SECONDS):
            metric.remove_by_labels({"platform": self._platform})


MAX_AGE = f"{GROUP}/max-age"

_CONFIG = ["namespace", "config"]
_SCORE = [*_CONFIG, "gate", "metric", "target"]


class ObjectMetrics(Collector):
    def __init__(self, informer: Informer) -> None:
        self._informer = informer

    def collect(self) -> Iterator[Gauge]:
        yield Gauge("evalkeeper_queue_depth", "Objects that wait for a worker.", len(self._informer.queue))
        yield from self._counts()
        yield from self._verdicts()
        yield from limit_gauges(self._informer)
        yield from self._schedules()
        yield from gate_metrics(self._informer.items())

    def _schedules(self) -> Iterator[Gauge]:
        limit = Gauge(
            "evalkeeper_config_max_age_seconds",
            f"The age that the last verdict may reach, from the annotation {MAX_AGE}.",
            labels=_CONFIG,
        )
        created = Gauge(
            "evalkeeper_config_created_timestamp_seconds",
            "When a config that has a max age, and no verdict yet, was created.",
            labels=_CONFIG,
        )
        for key, raw in self._informer.items():
            if key.kind is EVAL_CONFIG and (written := raw["metadata"].get("annotations", {}).get(MAX_AGE)) is not None:
                # A value that cannot be read counts as 0, so that the alert fires and does not vanish.
                limit.add_metric([key.namespace, key.name], duration(written).total_seconds())
                if "lastVerdict" not in raw.get("status", {}):
                    since = datetime.fromisoformat(raw["metadata"]["creationTimestamp"])
                    created.add_metric([key.namespace, key.name], since.timestamp())
        yield from (limit, created)

    def _counts(self) -> Iterator[Gauge]:
        runs = Gauge("evalkeeper_runs", "EvalRuns, by phase.", labels=["namespace", "phase"])
        others = Gauge(
            "evalkeeper_objects", "Objects other than EvalRuns, by condition.", labels=["kind", "namespace", "state"]
        )
        counts = collections.Counter[tuple[bool, tuple[str, ...]]]()
        for key, raw in self._informer.items():
            if key.kind is EVAL_RUN:
                counts[True, (key.namespace, raw.get("status", {}).get("phase", "Pending"))] += 1
            elif key.kind in self._informer.controllers:
                counts[False, (key.kind.name, key.namespace, _state(raw))] += 1
        for (is_run, labels), count in counts.items():
            (runs if is_run else others).add_metric(labels, count)
        yield from (runs, others)

    def _verdicts(self) -> Iterator[Gauge]:
        verdict = Gauge("evalkeeper_config_verdict", "1 for the latest verdict's phase.", labels=[*_CONFIG, "phase"])
        when = Gauge(
            "evalkeeper_config_verdict_timestamp_seconds", "When the latest verdict was given.", labels=_CONFIG
        )
        score = Gauge("evalkeeper_config_score", "Each mean score of the latest verdict.", labels=[*_SCORE, "unit"])
        for (*config, gate), last in last_verdicts(self._informer):
            # An EvalGate's verdicts are left out, since it has alerts of its own.
            if not gate:
                verdict.add_metric([*config, last["phase"]], 1)
                when.add_metric(config, datetime.fromisoformat(last["finishedAt"]).timestamp())
            scored = (each for each in last.get("scores", ()) if "mean" in each)
            means = {(*_scope(each), each.get("unit", "")): each["mean"] for each in scored}
            for labels, mean in means.items():
                score.add_metric([*config, gate, *labels], mean)
        yield from (verdict, when, score)


def _scope(entry: Json) -> tuple[str, str]:
    return entry["metric"], entry.get("partitionId") or entry.get("partitionType") or ""


def _state(raw: Json) -> str:
    status = raw.get("status", {})
    current = status.get("conditions", ()) if status.get("observedGeneration") == raw["metadata"]["generation"] else ()
    return next((str(each["type"]) for each in current if each["status"] == "True"), "Reconciling")
