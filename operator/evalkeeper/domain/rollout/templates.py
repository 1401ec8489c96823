"""Reads pod templates: our labels and annotations, the ports, and the ConfigMaps and Secrets that containers read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from evalkeeper.domain.digest import digest, short
from evalkeeper.domain.errors import Invalid, Reason

Json = Mapping[str, Any]

#: This label in a pod template names the EvalGate that judges it.
GATE_LABEL = "evalkeeper.dev/gate"
#: This annotation in a pod template holds its stamp.
STAMP = "evalkeeper.dev/release"
#: A pod with this optional readiness gate waits until the operator has seen that it runs a released revision.
APPROVED = "evalkeeper.dev/approved"
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"

CONFIG_MAP_KIND, SECRET_KIND = "ConfigMap", "Secret"
_READINESS_GATE = {"conditionType": APPROVED}


def labels_of(obj: Json) -> dict[str, str]:
    return dict(obj.get("metadata", {}).get("labels") or {})


def annotations_of(obj: Json) -> dict[str, str]:
    return dict(obj.get("metadata", {}).get("annotations") or {})


def with_metadata(obj: Json, field: str, changes: Mapping[str, str | None]) -> dict[str, Any]:
    """Returns a copy with these labels or annotations. None removes one, and an empty map is left out."""
    metadata = dict(obj.get("metadata", {}))
    merged = {**(metadata.pop(field, None) or {}), **changes}
    kept = {key: value for key, value in merged.items() if value is not None}
    return {**obj, "metadata": metadata | ({field: kept} if kept else {})}


def restarted_at(template: Json) -> str | None:
    return annotations_of(template).get(RESTARTED_AT)


def has_readiness_gate(pod_spec: Json) -> bool:
    return _READINESS_GATE in (pod_spec.get("readinessGates") or ())


def containers_of(pod_spec: Json) -> list[dict[str, Any]]:
    return [*(pod_spec.get("initContainers") or ()), *pod_spec["containers"]]


def template_parts(template: Json) -> dict[str, Any]:
    """Returns the parts of a template that a revision covers.

    Our own label, stamp and readiness gate are left out, and so is the annotation of `rollout restart`.
    """
    labels, annotations, spec = labels_of(template), annotations_of(template), dict(template["spec"])
    labels.pop(GATE_LABEL, None)
    for key in (STAMP, RESTARTED_AT):
        annotations.pop(key, None)
    if other_gates := [each for each in spec.pop("readinessGates", None) or () if each != _READINESS_GATE]:
        spec["readinessGates"] = other_gates
    return {"labels": labels, "annotations": annotations, "spec": spec}


def template_digest(template: Json) -> str:
    return short(digest(template_parts(template)))


def declared_ports(pod_spec: Json) -> list[Json]:
    ports = (port for container in containers_of(pod_spec) for port in container.get("ports") or ())
    return [port for port in ports if port.get("protocol", "TCP") == "TCP"]


def port_to_call(pod_spec: Json, wanted: int | str | None) -> int:
    """Resolves a gate's `port`, which is a number, the name of a declared port, or absent if there is only one."""
    if isinstance(wanted, int):
        return wanted
    # A sidecar among the init containers is called only on request.
    declared = declared_ports(pod_spec if wanted else {"containers": pod_spec["containers"]})
    numbers = {int(port["containerPort"]) for port in declared if wanted in (None, port.get("name"))}
    if len(numbers) == 1:
        return numbers.pop()
    cause = f"names no port of the pod template, which declares {list_ports(declared)}"
    if wanted is None:
        cause = f"is required, as the pod template declares {list_ports(declared)}"
    raise Invalid.at(Reason.INVALID_SPEC, ("spec", "port"), cause)


def undeclared_port(pod_spec: Json, wanted: int | str | None) -> str | None:
    """Says why a port's number looks wrong. A container may listen on one that it does not declare."""
    declared = declared_ports(pod_spec)
    if isinstance(wanted, int) and declared and all(port["containerPort"] != wanted for port in declared):
        return f"is {wanted}, but the pod template declares {list_ports(declared)}: give the pod's port"
    return None


def list_ports(ports: list[Json]) -> str:
    shown = sorted(
        {f"{it['containerPort']} ({it['name']})" if it.get("name") else f"{it['containerPort']}" for it in ports}
    )
    return f"the port{'s' if len(shown) > 1 else ''} {', '.join(shown)}" if shown else "no port"


class SourceRef(NamedTuple):
    """Names a ConfigMap or a Secret."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


@dataclass(frozen=True)
class SourceUsage:
    """Describes how a pod reads one ConfigMap or Secret."""

    #: The keys that the pod reads. None means every key.
    keys: frozenset[str] | None
    #: This is true if the pod can start without the object.
    optional: bool


class SourceReference(NamedTuple):
    kind: str
    #: The part of the pod's spec that holds the name.
    place: dict[str, Any]
    keys: frozenset[str] | None


def sources_read(pod_spec: Json) -> dict[SourceRef, SourceUsage]:
    """Lists the ConfigMaps and Secrets that the containers can read.

    No container can read pull secrets or storage credentials, so those are left out.
    """
    found: dict[SourceRef, SourceUsage] = {}
    for kind, place, keys in references(pod_spec):
        if name := place.get("name") or place.get("secretName"):
            earlier = found.get(ref := SourceRef(kind, name), SourceUsage(frozenset(), optional=True))
            all_keys = None if keys is None or earlier.keys is None else keys | earlier.keys
            found[ref] = SourceUsage(all_keys, earlier.optional and bool(place.get("optional")))
    return dict(sorted(found.items()))


def references(pod_spec: Json) -> Iterator[SourceReference]:
    containers = containers_of(pod_spec)
    for kind, stem in ((CONFIG_MAP_KIND, "configMap"), (SECRET_KIND, "secret")):
        for container in containers:
            for each in container.get("envFrom") or ():
                if place := each.get(f"{stem}Ref"):
                    yield SourceReference(kind, place, None)
            for each in container.get("env") or ():
                if place := (each.get("valueFrom") or {}).get(f"{stem}KeyRef"):
                    yield SourceReference(kind, place, frozenset([place["key"]]))
        for volume in pod_spec.get("volumes") or ():
            for source in (volume, *((volume.get("projected") or {}).get("sources") or ())):
                if place := source.get(stem):
                    listed = frozenset(item["key"] for item in place.get("items") or ())
                    yield SourceReference(kind, place, listed or _mounted_files(containers, volume["name"]))


def _mounted_files(containers: list[dict[str, Any]], volume: str) -> frozenset[str] | None:
    """Returns the keys of a volume that is only ever mounted file by file, and None for any other."""
    mounts = (mount for container in containers for mount in container.get("volumeMounts") or ())
    paths = frozenset(mount.get("subPath", "") for mount in mounts if mount["name"] == volume)
    are_keys = all(path and "/" not in path and path != "." and not path.startswith("..") for path in paths)
    return paths if paths and are_keys else None
