"""Which objects depend on which, so that a change wakes the right ones.

Everything here reads raw objects, as it runs for every watch event.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from evalkeeper.controllers.cluster import Cluster
from evalkeeper.domain.content import Pin
from evalkeeper.domain.problems import Reason
from evalkeeper.resources.base import FINALIZER, Stored
from evalkeeper.resources.evalconfig import EVAL_CONFIG
from evalkeeper.resources.evalplatform import EVAL_PLATFORM
from evalkeeper.resources.evalrun import EVAL_RUN
from evalkeeper.resources.metricconfig import METRIC_CONFIG, declared_pin
from evalkeeper.resources.published import platform_name

AnyObject = Stored[Any, Any]


@dataclass(frozen=True, slots=True)
class PinLink:
    """A MetricConfig declares a pin only for the configs on its own platform."""

    platform: str | None
    pin: Pin


@dataclass(frozen=True, slots=True)
class PlatformLink:
    name: str


@dataclass(frozen=True, slots=True)
class ShareLink:
    key: str


@dataclass(frozen=True, slots=True)
class BaselineLink:
    run: str


def platform_called(obj: AnyObject) -> str | None:
    """The name of the EvalPlatform that reconciling it will call."""
    if obj.kind is EVAL_PLATFORM:
        return str(obj.raw["metadata"]["name"])
    return obj.raw.get("status", {}).get("platformRef") if obj.kind is EVAL_RUN else platform_name(obj)


def links_of(obj: AnyObject) -> set[Hashable]:
    """An EvalConfig's own name is the link between it and its runs."""
    name, spec, status = obj.raw["metadata"]["name"], obj.raw["spec"], obj.raw.get("status", {})
    if obj.kind is EVAL_PLATFORM:
        return {PlatformLink(name)}
    platform = platform_called(obj)
    links: set[Hashable] = {PlatformLink(platform)} if platform else set()
    if obj.kind is METRIC_CONFIG:
        pins = [declared_pin(obj)]
    elif obj.kind is EVAL_CONFIG:
        refs = spec["content"].get("metric_config_refs", {})
        pins = [Pin(metric, ref["config_name"], ref["config_version"]) for metric, ref in refs.items()]
        links.add(name)
    else:
        pinned = status.get("pinned", {}).get("metricConfigs", ())
        pins = [Pin(each["metric"], each["configName"], each["configVersion"]) for each in pinned]
        links.add(spec["configRef"]["name"])
        if baseline := spec.get("baseline", {}).get("runRef"):
            links.add(BaselineLink(baseline["name"]))
        if key := status.get("launch", {}).get("shareKey"):
            links.add(ShareLink(key))
    return links | {PinLink(platform, pin) for pin in pins}


def dependents(cluster: Cluster, before: AnyObject | None, after: AnyObject) -> Iterator[AnyObject]:
    """`before` is None for an object that has just come, or has just gone."""
    namespace = after.raw["metadata"]["namespace"]
    links = links_of(after) | (links_of(before) if before else set())
    if after.kind is EVAL_RUN:
        yield from _of_run(cluster, namespace, links, before, after)
    elif before and _readiness(before) == _readiness(after):
        return
    elif after.kind is EVAL_CONFIG:
        yield from _unlaunched_runs(cluster, after)
    elif after.kind is EVAL_PLATFORM:
        (link,) = links
        yield from cluster.linked(METRIC_CONFIG, namespace, link)
        yield from cluster.linked(EVAL_CONFIG, namespace, link)
        yield from (run for run in cluster.linked(EVAL_RUN, namespace, link) if _holds_a_turn(run) or _queued(run))
    else:
        for link in links:
            for config in cluster.linked(EVAL_CONFIG, namespace, link) if isinstance(link, PinLink) else ():
                yield config
                yield from _unlaunched_runs(cluster, config)


def _of_run(
    cluster: Cluster, namespace: str, links: set[Hashable], before: AnyObject | None, after: AnyObject
) -> Iterator[AnyObject]:
    moved = before is None or _phase(before) != _phase(after)
    freed = before is None or _holds_a_turn(before) > _holds_a_turn(after) or _queued(before) > _queued(after)
    if moved:
        yield from cluster.linked(EVAL_RUN, namespace, BaselineLink(after.raw["metadata"]["name"]))
    for link in links:
        if moved and isinstance(link, PinLink):
            yield from cluster.linked(METRIC_CONFIG, namespace, link)
        elif moved and isinstance(link, str):
            yield from cluster.linked(EVAL_CONFIG, namespace, link)
        elif freed and isinstance(link, PlatformLink):
            queued = filter(_queued, cluster.linked(EVAL_RUN, namespace, link))
            yield from sorted(queued, key=lambda run: (run.meta.creation_timestamp, run.meta.name))[:2]


def _unlaunched_runs(cluster: Cluster, config: AnyObject) -> Iterator[AnyObject]:
    metadata = config.raw["metadata"]
    for run in cluster.linked(EVAL_RUN, metadata["namespace"], metadata["name"]):
        waiting = _phase(run) in (None, "Pending") and "launch" not in run.raw.get("status", {})
        # No config mends an outage, and the platform may have asked for a pause.
        if waiting and _reason(run) != Reason.PLATFORM_UNAVAILABLE:
            yield run


def _readiness(obj: AnyObject) -> tuple[object, ...]:
    status = obj.raw.get("status", {})
    return obj.raw["metadata"]["generation"], status.get("conditions"), status.get("digest")


def _phase(run: AnyObject) -> object:
    return run.raw.get("status", {}).get("phase")


def _reason(obj: AnyObject) -> object:
    return next((each["reason"] for each in obj.raw.get("status", {}).get("conditions", ())), None)


def _queued(run: AnyObject) -> bool:
    return _reason(run) == Reason.QUEUED


def _holds_a_turn(run: AnyObject) -> bool:
    return FINALIZER in run.raw["metadata"].get("finalizers", ())
