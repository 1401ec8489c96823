"""The Deployments and Services among the files, as far as an EvalGate cares.

These kinds are not ours to validate, so a part of the wrong shape counts as absent.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evalkeeper.authoring.findings import Location
from evalkeeper.authoring.sources import as_list, as_mapping, identity_of
from evalkeeper.resources.base import Kind
from evalkeeper.resources.deployments import DEPLOYMENT
from evalkeeper.resources.pods import SERVICE


@dataclass(frozen=True)
class Workload:
    location: Location
    kind: Kind[Any, Any]
    name: str
    namespace: str | None
    #: The parts that a gate reads, in the shape that the API server would give them.
    spec: dict[str, Any]
    #: True for a part of a Deployment, as in a Kustomize patch.
    is_patch: bool = False

    @property
    def pod_labels(self) -> dict[str, Any]:
        return dict(self.spec["template"]["metadata"]["labels"])

    def __str__(self) -> str:
        return f"the {self.kind.name} at {self.location}"


def workloads_in(location: Location, value: dict[str, Any]) -> Iterator[Workload]:
    spec, (name, namespace) = as_mapping(value.get("spec")), identity_of(as_mapping(value.get("metadata")))
    match value.get("apiVersion"), value.get("kind"):
        case DEPLOYMENT.api_version, DEPLOYMENT.name:
            yield Workload(location, DEPLOYMENT, name, namespace, _deployment(spec), is_patch="selector" not in spec)
        case SERVICE.api_version, SERVICE.name:
            publishes = spec.get("publishNotReadyAddresses") is True
            kept = {"selector": as_mapping(spec.get("selector")), "publishNotReadyAddresses": publishes}
            yield Workload(location, SERVICE, name, namespace, kept)


def _deployment(spec: dict[str, Any]) -> dict[str, Any]:
    template, strategy = as_mapping(spec.get("template")), as_mapping(spec.get("strategy"))
    pod, labels = as_mapping(template.get("spec")), as_mapping(as_mapping(template.get("metadata")).get("labels"))
    containers = [{"ports": list(_ports(as_mapping(each)))} for each in as_list(pod.get("containers"))]
    unavailable = as_mapping(strategy.get("rollingUpdate")).get("maxUnavailable")
    if not re.fullmatch(r"[0-9]{1,9}%", str(unavailable)):
        unavailable = _number(unavailable)
    replicas = _number(spec.get("replicas"))
    return {
        "replicas": 1 if replicas is None else replicas,
        "strategy": {
            "type": strategy.get("type"),
            "rollingUpdate": {} if unavailable is None else {"maxUnavailable": unavailable},
        },
        "template": {
            "metadata": {"labels": {key: each for key, each in labels.items() if each is not None}},
            "spec": {"containers": containers, "readinessGates": as_list(pod.get("readinessGates"))},
        },
    }


def _ports(container: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for port in map(as_mapping, as_list(container.get("ports"))):
        if number := _number(port.get("containerPort")):
            yield {"containerPort": number, "protocol": port.get("protocol") or "TCP"}


def _number(value: Any) -> int | None:
    return int(value) if re.fullmatch(r"[0-9]{1,9}", str(value)) else None
