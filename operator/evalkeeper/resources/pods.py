"""Reads pods, and the other built-in kinds that a gate needs. The cache keeps only a summary of each object."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from datetime import datetime
from typing import Any

from evalkeeper.domain.digest import digest, short
from evalkeeper.domain.errors import Reason, clip
from evalkeeper.domain.rollout.candidate import CANDIDATE_LABEL
from evalkeeper.domain.rollout.stamp import Stamp
from evalkeeper.domain.rollout.state import Pod
from evalkeeper.domain.rollout.templates import APPROVED, GATE_LABEL, Json, has_readiness_gate, labels_of
from evalkeeper.resources.base import GROUP, AnyObject, controller_of, foreign_kind, identity

#: A gate's EvalRuns have this label, beside the gate's own.
REVISION_LABEL = f"{GROUP}/revision"

#: A container waits for these reasons in any normal start.
_STARTING = ("ContainerCreating", "PodInitializing")
_CANNOT_ATTACH = "FailedAttachVolume"
_BEFORE_THE_PULL = (_CANNOT_ATTACH, "FailedMount", "FailedCreatePodSandBox")
_POD_FIELDS = {each.name for each in fields(Pod)}


def _summarise_pod(raw: Json, _: Json | None = None) -> dict[str, Any]:
    meta, spec, status = raw["metadata"], raw["spec"], raw.get("status", {})
    statuses = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    conditions = {each["type"]: each for each in status.get("conditions", ())}
    holding = {kind for kind, each in conditions.items() if each["status"] == "True"}
    image_ids = {each["name"]: each["imageID"] for each in statuses if each.get("imageID")}
    stamp, gate, owner = Stamp.of(raw), labels_of(raw).get(CANDIDATE_LABEL), controller_of(raw)
    # Release 0.1.0 set the condition to False for a pod that it held, and for one that was only warming up.
    undecided = conditions.get(APPROVED, {}).get("reason", Reason.WAITING_FOR_PODS) == Reason.WAITING_FOR_PODS
    is_unpinned = stamp is not None and stamp.pins.apply(raw)["spec"] != spec
    summary = {
        "owner": [owner["kind"], owner["name"]] if owner else None,
        "deleting": "deletionTimestamp" in meta,
        "ip": status.get("podIP"),
        "ready": "Ready" in holding,
        "containers_ready": "ContainersReady" in holding,
        "containers": short(digest([meta["uid"], [[it.get("containerID"), it["restartCount"]] for it in statuses]])),
        "image_ids": image_ids,
        "evicted": "deletionTimestamp" in meta or "DisruptionTarget" in holding,
        "crash": next(_crashes(status, with_containers=gate is not None), None),
        "obstacle": next(_obstacles(conditions, statuses), None) if gate or is_unpinned else None,
        "unschedulable": conditions.get("PodScheduled", {}).get("reason") == "Unschedulable",
        "scheduled": gate is not None and ("PodScheduled" in holding or bool(statuses)),
        "stamped": stamp is not None,
        "unpinned": is_unpinned,
        "other_image": stamp.pins.other_image(spec, image_ids) if stamp else None,
        "awaits_approval": has_readiness_gate(spec) and APPROVED not in holding and undecided,
        "labels": labels_of(raw) if gate else None,
    }
    return identity(raw) | {key: value for key, value in summary.items() if value}


def _crashes(status: Json, *, with_containers: bool) -> Iterator[str]:
    for field in ("initContainerStatuses", "containerStatuses") if with_containers else ():
        for container in status.get(field, ()):
            ended = container["state"].get("terminated") or container.get("lastState", {}).get("terminated")
            has_done_its_work = field == "initContainerStatuses" and ended and ended["exitCode"] == 0
            if container["restartCount"] or (ended and not has_done_its_work):
                how = f"exited with code {ended['exitCode']} ({ended.get('reason', 'Error')})" if ended else "restarted"
                yield f"container {container['name']} {how}"
    if status.get("phase") in ("Failed", "Succeeded"):
        yield clip(f"its node ended it ({status.get('reason')}): {status.get('message')}", 300)


def _obstacles(conditions: Json, statuses: list[Json]) -> Iterator[str]:
    if (scheduled := conditions.get("PodScheduled", {})).get("status") == "False":
        yield clip(f"{scheduled.get('reason')}: {scheduled.get('message')}", 400)
    for container in statuses:
        if (waiting := container["state"].get("waiting")) and waiting.get("reason") not in _STARTING:
            yield clip(f"{waiting.get('reason')}: {waiting.get('message', container['name'])}", 400)


def _summarise_service(raw: Json, _: Json | None) -> dict[str, Any]:
    return identity(raw) | ({"selector": selector} if (selector := raw["spec"].get("selector")) else {})


POD = foreign_kind("Pod", "", "v1", GATE_LABEL, summarise=_summarise_pod)
SERVICE = foreign_kind("Service", "", "v1", summarise=_summarise_service)
ENDPOINT_SLICE = foreign_kind("EndpointSlice", "discovery.k8s.io", "v1")
EVENT = foreign_kind("Event", "", "v1")
NETWORK_POLICY = foreign_kind("NetworkPolicy", "networking.k8s.io", "v1")
DISRUPTION_BUDGET = foreign_kind("PodDisruptionBudget", "policy", "v1")


def read_pod(obj: AnyObject, group: str | None = None) -> Pod:
    """Reads a pod from the cache, or from the API server."""
    summary, meta = obj.summary, obj.raw["metadata"]
    known = {key: value for key, value in summary.items() if key in _POD_FIELDS}
    return Pod(meta["name"], datetime.fromisoformat(meta["creationTimestamp"]), group, **known)


def with_obstacle_in(events: Sequence[AnyObject], pod: Pod) -> Pod:
    """Adds to a pod what keeps it in ContainerCreating. Only its Events say that, and only until it pulls an image."""
    reasons = {each.raw.get("reason"): each.raw.get("message") for each in events}
    reason = next((each for each in _BEFORE_THE_PULL if each in reasons), None)
    if reason is None or reasons.keys() & {"Pulling", "Pulled"}:
        return pod
    return replace(pod, obstacle=clip(f"{reason}: {reasons[reason]}", 400), unschedulable=reason == _CANNOT_ATTACH)
