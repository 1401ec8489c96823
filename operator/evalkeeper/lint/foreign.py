"""Reads the Deployments among the files, and the objects that select their pods.

Only the fields that matter to an EvalGate are read. `lint` does not validate these kinds, so a field of the wrong shape
counts as absent.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from evalkeeper.lint.findings import Location
from evalkeeper.lint.sources import as_list, as_mapping, identity_of
from evalkeeper.resources.base import Kind
from evalkeeper.resources.deployments import DEPLOYMENT
from evalkeeper.resources.pods import DISRUPTION_BUDGET, NETWORK_POLICY, SERVICE


@dataclass(frozen=True)
class ForeignObject:
    """Holds a Deployment, a Service, a PodDisruptionBudget or a NetworkPolicy from the files."""

    location: Location
    kind: Kind[Any, Any]
    name: str
    namespace: str | None
    #: The parts that a gate reads, in the shape that the API server would give them. `selector` is a label selector.
    spec: dict[str, Any]
    annotations: dict[str, Any] = field(default_factory=dict)
    #: This says whether this is only a part of a Deployment, as in a Kustomize patch.
    is_patch: bool = False

    def __str__(self) -> str:
        return f"the {self.kind.name} at {self.location}"


def foreign_objects_in(location: Location, value: dict[str, Any]) -> Iterator[ForeignObject]:
    spec, metadata = as_mapping(value.get("spec")), as_mapping(value.get("metadata"))
    identity = identity_of(metadata)
    match value.get("apiVersion"), value.get("kind"):
        case DEPLOYMENT.api_version, DEPLOYMENT.name:
            annotations, is_patch = _without_nulls(metadata.get("annotations")), "selector" not in spec
            yield ForeignObject(location, DEPLOYMENT, *identity, _deployment(spec), annotations, is_patch)
        case SERVICE.api_version, SERVICE.name:
            selector = _selector({"matchLabels": spec.get("selector")})
            yield ForeignObject(location, SERVICE, *identity, {"selector": selector})
        case DISRUPTION_BUDGET.api_version, DISRUPTION_BUDGET.name:
            yield ForeignObject(location, DISRUPTION_BUDGET, *identity, {"selector": _selector(spec.get("selector"))})
        case NETWORK_POLICY.api_version, NETWORK_POLICY.name:
            yield ForeignObject(location, NETWORK_POLICY, *identity, _network_policy(spec))


def _deployment(spec: dict[str, Any]) -> dict[str, Any]:
    template = as_mapping(spec.get("template"))
    metadata, pod = as_mapping(template.get("metadata")), as_mapping(template.get("spec"))
    containers = {
        key: [{"ports": list(_ports(each))} for each in _mappings(pod.get(key))]
        for key in ("containers", "initContainers")
    }
    return {
        "paused": spec.get("paused"),
        "selector": _selector(spec.get("selector")),
        "template": {
            "metadata": {key: _without_nulls(metadata.get(key)) for key in ("labels", "annotations")},
            "spec": containers | {"readinessGates": as_list(pod.get("readinessGates"))},
        },
    }


def _ports(container: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for port in _mappings(container.get("ports")):
        if re.fullmatch(r"[1-9][0-9]{0,8}", number := str(port.get("containerPort"))):
            yield {"containerPort": int(number), "name": port.get("name"), "protocol": port.get("protocol") or "TCP"}


def _network_policy(spec: dict[str, Any]) -> dict[str, Any]:
    rules = {
        direction: [{side: list(_peers(rule.get(side)))} for rule in _mappings(spec.get(direction))]
        for direction, side in (("ingress", "from"), ("egress", "to"))
    }
    types = [str(each) for each in as_list(spec.get("policyTypes"))]
    return rules | {"podSelector": _selector(spec.get("podSelector")), "policyTypes": types}


def _peers(value: Any) -> Iterator[dict[str, Any]]:
    for peer in _mappings(value):
        yield {key: _selector(each) for key, each in _without_nulls(peer).items() if key.endswith("Selector")}


def _selector(value: Any) -> dict[str, Any]:
    rules = [
        {"key": str(rule.get("key")), "operator": rule.get("operator"), "values": as_list(rule.get("values"))}
        for rule in _mappings(as_mapping(value).get("matchExpressions"))
    ]
    parts = {"matchLabels": _without_nulls(as_mapping(value).get("matchLabels")), "matchExpressions": rules}
    return {key: part for key, part in parts.items() if part}


def _mappings(value: Any) -> list[dict[str, Any]]:
    return [each for each in as_list(value) if isinstance(each, dict)]


def _without_nulls(value: Any) -> dict[str, Any]:
    return {key: each for key, each in as_mapping(value).items() if each is not None}
