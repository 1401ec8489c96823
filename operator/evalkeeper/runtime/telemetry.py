"""Prometheus metrics of the operator's own work. No label names a run, or holds an id."""

from prometheus_client import Counter, Histogram, disable_created_metrics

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
            # Only the first segment: the rest is names and ids.
            _REQUESTS.labels(self._platform, method, "/" + path.split("/")[1], status).inc()
            _REQUEST_SECONDS.labels(self._platform).observe(seconds)

    def forget(self) -> None:
        self._forgotten = True
        for metric in (_REQUESTS, _REQUEST_SECONDS):
            metric.remove_by_labels({"platform": self._platform})
