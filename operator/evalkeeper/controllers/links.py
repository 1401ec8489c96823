"""Which objects depend on which, so that a change wakes the right ones."""

from collections.abc import Hashable, Iterator
from typing import Any

from evalkeeper.controllers.cluster import Cluster
from evalkeeper.domain.content import Pin
from evalkeeper.domain.problems import Reason
from evalkeeper.resources.base import Stored
from evalkeeper.resources.evalconfig import EVAL_CONFIG
from evalkeeper.resources.evalrun import EVAL_RUN
from evalkeeper.resources.metricconfig import METRIC_CONFIG, declared_pin

AnyObject = Stored[Any, Any]


def links_of(obj: AnyObject) -> set[Hashable]:
    """A link is an EvalConfig's name or a Pin. Read from the raw object, as this runs for every watch event."""
    if obj.kind is METRIC_CONFIG:
        return {declared_pin(obj)}
    if obj.kind is EVAL_CONFIG:
        refs = obj.raw["spec"]["content"].get("metric_config_refs", {})
        pins = {Pin(metric, ref["config_name"], ref["config_version"]) for metric, ref in refs.items()}
        return {obj.raw["metadata"]["name"], *pins}
    pinned = obj.raw.get("status", {}).get("pinned", {}).get("metricConfigs", ())
    pins = {Pin(each["metric"], each["configName"], each["configVersion"]) for each in pinned}
    return {obj.raw["spec"]["configRef"]["name"], *pins}


def dependents(cluster: Cluster, before: AnyObject | None, after: AnyObject) -> Iterator[AnyObject]:
    namespace = after.raw["metadata"]["namespace"]
    if after.kind is EVAL_CONFIG:
        if before is None or _readiness(before) != _readiness(after):
            yield from _unlaunched_runs(cluster, after)
    elif after.kind is METRIC_CONFIG:
        edited = before is None or (before.raw["spec"], before.stalled) != (after.raw["spec"], after.stalled)
        for pin in {declared_pin(after), declared_pin(before or after)}:
            for config in cluster.linked(EVAL_CONFIG, namespace, pin):
                if edited or not config.status.holds("Ready"):
                    yield config
                yield from _unlaunched_runs(cluster, config)
    elif before is None or _stage(before) != _stage(after):
        for link in links_of(after) | (links_of(before) if before else set()):
            if isinstance(link, Pin):
                yield from cluster.linked(METRIC_CONFIG, namespace, link)
            else:
                yield from cluster.linked(EVAL_CONFIG, namespace, link)


def _unlaunched_runs(cluster: Cluster, config: AnyObject) -> Iterator[AnyObject]:
    metadata = config.raw["metadata"]
    for run in cluster.linked(EVAL_RUN, metadata["namespace"], metadata["name"]):
        waiting = _stage(run) in (None, "Pending") and "launch" not in run.raw.get("status", {})
        # No config mends an outage, and the platform may have asked for a pause.
        if waiting and run.status.reason != Reason.PLATFORM_UNAVAILABLE:
            yield run


def _readiness(config: AnyObject) -> tuple[object, ...]:
    status = config.raw.get("status", {})
    return status.get("conditions"), status.get("digest")


def _stage(run: AnyObject) -> str | None:
    phase: str | None = run.raw.get("status", {}).get("phase")
    return phase
