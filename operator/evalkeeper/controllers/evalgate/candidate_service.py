"""Manages the Service through which a hosted platform, or one in a mesh, reaches the candidate and no other pod."""

from http import HTTPStatus

from evalkeeper.controllers.base import Context, Stale
from evalkeeper.domain.errors import ClusterError, Invalid, Reason
from evalkeeper.domain.rollout.candidate import CANDIDATE_LABEL
from evalkeeper.resources.base import owned_by
from evalkeeper.resources.evalgate import EvalGate
from evalkeeper.resources.pods import SERVICE

_WHERE = ("spec", "candidateService")


async def ensure_candidate_service(ctx: Context, gate: EvalGate, port: int) -> None:
    """Creates or updates the gate's candidate Service. It lists pods that are not Ready, since a candidate never is."""
    if (name := gate.spec.candidate_service) is None:
        return
    owner, namespace = owned_by(gate), gate.meta.namespace
    spec = {
        "selector": {CANDIDATE_LABEL: gate.meta.name},
        "publishNotReadyAddresses": True,
        "ports": [{"name": "http", "protocol": "TCP", "port": port, "targetPort": port}],
    }
    try:
        if (found := await ctx.cluster.get(SERVICE, namespace, name)) is None:
            body = {"metadata": {"name": name, "ownerReferences": [owner]}, "spec": spec}
            done = await ctx.cluster.create(SERVICE, namespace, body) is not None
        elif owner in found.raw["metadata"].get("ownerReferences", ()):
            patch = [{"op": "add", "path": f"/spec/{key}", "value": value} for key, value in spec.items()]
            done = await ctx.cluster.patch(found, patch)
        else:
            raise Invalid.at(Reason.CONFLICT, _WHERE, f"{found} exists, and is not this gate's: choose an unused name")
    except ClusterError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        fix = "add the component manifests/candidate-services, or set the chart's operator.candidateServices"
        raise Invalid.at(Reason.FORBIDDEN, _WHERE, f"the operator may not make Services: {fix}") from None
    if not done:
        raise Stale
