"""Kubernetes' own kinds that an EvalGate reads. The cache keeps only a summary of each object."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from evalkeeper.domain.digest import digest, short
from evalkeeper.domain.errors import Reason
from evalkeeper.domain.revisions import SourceRef, images_digest, source_refs, template_digest
from evalkeeper.resources.base import GROUP, AnyObject, foreign_kind, identity

GATE_LABEL = f"{GROUP}/gate"
REVISION_LABEL = f"{GROUP}/revision"
APPROVED = f"{GROUP}/approved"

Json = Mapping[str, Any]

_RECORD = re.compile(r"revision ([0-9a-f]{12}) \(images ([0-9a-f]{8})\)")


def _owner(raw: Json, kind: str) -> str | None:
    owners = raw["metadata"].get("ownerReferences", ())
    return next((str(each["name"]) for each in owners if each.get("controller") and each["kind"] == kind), None)


def _summarise_template(template: Json) -> dict[str, Any]:
    labels, spec = template.get("metadata", {}).get("labels", {}), template["spec"]
    if GATE_LABEL not in labels:
        return {}
    return {
        "labels": labels,
        "digest": template_digest(template),
        "exact": template_digest(template, with_restart=True),
        "sources": [[*ref, optional] for ref, optional in source_refs(spec).items()],
        "ports": declared_ports(spec),
        "images": [each.get("image", "") for each in spec["containers"]],
    }


def declared_ports(pod_spec: Json) -> list[int]:
    ports = (port for container in pod_spec["containers"] for port in container.get("ports", ()))
    return sorted({port["containerPort"] for port in ports if port.get("protocol", "TCP") == "TCP"})


def _summarise_replica_set(raw: Json, _: Json | None) -> dict[str, Any]:
    template = _summarise_template(raw["spec"]["template"])
    return identity(raw) | {"deployment": _owner(raw, "Deployment"), "template": template}


def _summarise_deployment(raw: Json, _: Json | None) -> dict[str, Any]:
    spec = raw["spec"]
    if not (template := _summarise_template(spec["template"])):
        return identity(raw)
    reasons = [each.get("reason") for each in raw.get("status", {}).get("conditions", ())]
    return identity(raw) | {
        "template": template,
        "gaps": list(gaps(spec)),
        "replicas": spec.get("replicas", 1),
        "givesUp": pods_given_up(spec),
        "overdue": "ProgressDeadlineExceeded" in reasons,
    }


def has_readiness_gate(deployment_spec: Json) -> bool:
    return {"conditionType": APPROVED} in (deployment_spec["template"]["spec"].get("readinessGates") or ())


def gaps(deployment_spec: Json) -> Iterator[str]:
    """Why a gate could not protect this Deployment, apart from its label. The operator and `lint` both ask."""
    if not has_readiness_gate(deployment_spec):
        yield f"its pods would serve unjudged: add `readinessGates: [{{conditionType: {APPROVED}}}]` to their spec"
    if deployment_spec.get("strategy", {}).get("type") == "Recreate":
        yield "the strategy Recreate ends the serving pods before the verdict: use RollingUpdate"


def pods_given_up(deployment_spec: Json) -> int:
    """How many serving pods a rollout ends before the new ones are ready. A percentage is rounded down."""
    allowed = deployment_spec.get("strategy", {}).get("rollingUpdate", {}).get("maxUnavailable", "25%")
    if isinstance(allowed, int):
        return allowed
    return int(allowed.removesuffix("%")) * int(deployment_spec.get("replicas", 1)) // 100


def _summarise_service(raw: Json, _: Json | None) -> dict[str, Any]:
    spec = raw["spec"]
    unready = spec.get("publishNotReadyAddresses") and spec.get("selector")
    return identity(raw) | ({"publishesUnready": spec["selector"]} if unready else {})


def _summarise_pod(raw: Json, before: Json | None) -> dict[str, Any]:
    meta, spec, status = raw["metadata"], raw["spec"], raw.get("status", {})
    statuses = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    running = [each["state"]["running"].get("startedAt") for each in statuses if "running" in each["state"]]
    known = before if before and before["metadata"]["uid"] == meta["uid"] else None
    # The last version at which no kubelet can have read anything for it.
    unstarted = "startTime" not in status and (known is None or "nodeName" not in spec)
    return identity(raw) | {
        "gate": meta.get("labels", {}).get(GATE_LABEL),
        "replicaSet": _owner(raw, "ReplicaSet"),
        "ending": "deletionTimestamp" in meta or status.get("phase") in ("Failed", "Succeeded"),
        "ip": status.get("podIP"),
        "beforeStart": int(meta["resourceVersion"]) if unstarted else known and known["beforeStart"],
        "started": min(filter(None, running), default=None),
        "imageIds": {each["name"]: each.get("imageID") for each in statuses},
        "containers": short(digest([meta["uid"], [[it.get("containerID"), it["restartCount"]] for it in statuses]])),
        # In their order, since a patch names one by its place.
        "conditions": [
            each if each["type"] == APPROVED else {"type": each["type"], "status": each["status"]}
            for each in status.get("conditions", ())
        ],
    }


POD = foreign_kind("Pod", "", "v1", GATE_LABEL, summarise=_summarise_pod)
#: A ReplicaSet has its template's labels.
REPLICA_SET = foreign_kind("ReplicaSet", "apps", "v1", GATE_LABEL, summarise=_summarise_replica_set)
DEPLOYMENT = foreign_kind("Deployment", "apps", "v1", summarise=_summarise_deployment)
SERVICE = foreign_kind("Service", "", "v1", summarise=_summarise_service)
ENDPOINT_SLICE = foreign_kind("EndpointSlice", "discovery.k8s.io", "v1")


@dataclass(frozen=True)
class Template:
    """A gated pod template, from the summary of a Deployment or a ReplicaSet."""

    labels: Mapping[str, str]
    digest: str
    #: Also covers `rollout restart`, and so tells a Deployment's present ReplicaSet.
    exact: str
    #: Each with whether a pod starts without it.
    sources: Mapping[SourceRef, bool]
    ports: list[int]
    images: list[str]

    @classmethod
    def of(cls, owner: AnyObject) -> "Template | None":
        if not (summary := owner.raw.get("template")):
            return None
        return cls(**summary | {"sources": {SourceRef(*each[:2]): each[2] for each in summary["sources"]}})


class Mark(NamedTuple):
    """What a pod's own condition says that it runs. It outlasts the gate's status, and a change to a ConfigMap."""

    revision: str
    images: str

    def __str__(self) -> str:
        return f"revision {self.revision} (images {self.images})"


class Pod:
    """A pod, from the cache or from the API server."""

    def __init__(self, obj: AnyObject) -> None:
        self.obj = obj
        self._summary = obj.raw if "imageIds" in obj.raw else _summarise_pod(obj.raw, None)
        self.name: str = obj.raw["metadata"]["name"]
        self.created = datetime.fromisoformat(obj.raw["metadata"]["creationTimestamp"])
        self.replica_set: str | None = self._summary["replicaSet"]
        self.ending: bool = self._summary["ending"]
        self.ip: str | None = self._summary["ip"]
        self.version_before_start: int | None = self._summary["beforeStart"]
        #: Changes when any container restarts, or another pod takes the name.
        self.containers: str = self._summary["containers"]
        self.conditions: list[Json] = self._summary["conditions"]
        self.approval: Json = next((each for each in self.conditions if each["type"] == APPROVED), {})

    def _holds(self, condition: str) -> bool:
        return any(each["type"] == condition and each["status"] == "True" for each in self.conditions)

    @property
    def serving(self) -> bool:
        return self._holds("Ready")

    @property
    def answers(self) -> bool:
        """True if it can be called on its own address, whether or not it is held."""
        return self._holds("ContainersReady") and bool(self.ip) and not self.ending

    @property
    def approved(self) -> bool:
        return self._holds(APPROVED)

    @property
    def overridden(self) -> bool:
        return self.approval.get("reason") == Reason.OVERRIDDEN

    @property
    def started(self) -> datetime | None:
        return datetime.fromisoformat(started) if (started := self._summary["started"]) else None

    @property
    def image_ids(self) -> dict[str, str]:
        return dict(self._summary["imageIds"])

    @property
    def images(self) -> str | None:
        """None until every container has its image."""
        ids = self.image_ids
        return images_digest(ids) if ids and all(ids.values()) else None

    @property
    def mark(self) -> Mark | None:
        found = _RECORD.match(self.approval.get("message", ""))
        return Mark(found[1], found[2]) if found else None
