"""The Service through which a hosted platform reaches the pods under test, and no others."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from evalkeeper.controllers.base import Context, Stale
from evalkeeper.controllers.evalrun.pods import SERVICE_LABEL
from evalkeeper.domain.errors import ClusterError, Invalid, Reason
from evalkeeper.resources.base import Kind, owned_by
from evalkeeper.resources.evalgate import EvalGate
from evalkeeper.resources.workloads import ENDPOINT_SLICE, SERVICE, Pod

_WHERE = ("spec", "candidateService")


async def point_at(ctx: Context, gate: EvalGate, pods: Sequence[Pod], port: int) -> None:
    """The Service has no selector, since no label tells these pods from others of their ReplicaSet."""
    name = gate.spec.candidate_service
    assert name is not None
    labels = {SERVICE_LABEL: name, "endpointslice.kubernetes.io/managed-by": "evalkeeper.dev"}
    endpoints = [
        {
            "addresses": [pod.ip],
            "conditions": {"ready": True},
            "targetRef": {"kind": "Pod", "namespace": gate.meta.namespace, "name": pod.name},
        }
        for pod in pods
    ]
    family = "IPv6" if ":" in str(pods[0].ip) else "IPv4"
    listed = {"endpoints": endpoints, "ports": [{"name": "http", "protocol": "TCP", "port": port}]}
    try:
        ports = [{"name": "http", "protocol": "TCP", "port": port, "targetPort": port}]
        await _ensure(ctx, gate, SERVICE, {"name": name}, {"spec": {"ports": ports}}, {"/spec/ports": ports})
        slice_meta = {"name": f"{name}-evalkeeper", "labels": labels}
        changes = {f"/{key}": value for key, value in listed.items()}
        await _ensure(ctx, gate, ENDPOINT_SLICE, slice_meta, listed | {"addressType": family}, changes)
    except ClusterError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        fix = "add the component manifests/candidate-services, or set the chart's operator.candidateServices"
        raise Invalid.at(Reason.FORBIDDEN, _WHERE, f"the operator may not make Services: {fix}") from None


async def _ensure(
    ctx: Context,
    gate: EvalGate,
    kind: Kind[Any, Any],
    metadata: dict[str, Any],
    body: dict[str, Any],
    changes: dict[str, Any],
) -> None:
    owner, namespace = owned_by(gate), gate.meta.namespace
    found = await ctx.cluster.get(kind, namespace, metadata["name"])
    if found is None:
        done = bool(
            await ctx.cluster.create(kind, namespace, body | {"metadata": metadata | {"ownerReferences": [owner]}})
        )
    elif owner in found.raw["metadata"].get("ownerReferences", ()):
        done = await ctx.cluster.patch(found, [{"op": "add", "path": at, "value": it} for at, it in changes.items()])
    else:
        raise Invalid.at(Reason.CONFLICT, _WHERE, f"{found} is not this gate's: name one that the operator may make")
    if not done:
        raise Stale
