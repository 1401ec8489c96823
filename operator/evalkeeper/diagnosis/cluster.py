"""Checks of the cluster."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from evalkeeper.diagnosis.check import Findings, Result
from evalkeeper.domain.digest import same
from evalkeeper.resources.base import GROUP, Stored
from evalkeeper.resources.crd import definition
from evalkeeper.resources.evalplatform import EVAL_PLATFORM
from evalkeeper.resources.evalrun import EVAL_RUN
from evalkeeper.resources.kinds import KINDS
from evalkeeper.runtime.kube import Kube, path_of
from evalkeeper.runtime.lease import NAME as LEASE
from evalkeeper.runtime.lease import leases_path

#: A verb, a group and a resource, as in RBAC.
Right = tuple[str, str, str]

#: How long a new object may go unseen.
PATIENCE = timedelta(seconds=30)
OPERATOR_RIGHTS: Sequence[Right] = (
    *((verb, GROUP, kind.plural) for kind in KINDS for verb in ("get", "list", "watch")),
    *(("patch", GROUP, kind.plural) for kind in KINDS if kind is not EVAL_PLATFORM),
    *(("patch", GROUP, f"{kind.plural}/status") for kind in KINDS),
    ("delete", GROUP, EVAL_RUN.plural),
    ("create", "", "events"),
    ("get", "", "secrets"),
)
_APPLY_CRDS = "evalkeeper crds | kubectl apply -f -"


async def crds(kube: Kube) -> Findings:
    for kind in KINDS:
        ours = definition(kind)
        name = ours["metadata"]["name"]
        theirs = await kube.get(f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}")
        if theirs is None:
            yield Result.FAIL, f"{name} is not installed: {_APPLY_CRDS}"
        elif not same(theirs["spec"]["versions"], ours["spec"]["versions"]):
            yield Result.WARN, f"{name} is not this release's; if the operator is of this release: {_APPLY_CRDS}"
        else:
            yield Result.OK, name


async def own_rights(kube: Kube, namespace: str) -> Findings:
    wanted = [("get", GROUP, "evalconfigs"), ("create", GROUP, "evalruns"), ("get", GROUP, "evalruns")]
    if lacking := await _lacking(kube, namespace, wanted, {}):
        yield Result.WARN, f"in {namespace} you may not {lacking}, which `run` needs: see the role evalkeeper-edit"
    else:
        yield Result.OK, f"you may run evaluations in {namespace}"


async def operator_rights(kube: Kube, namespace: str, home: str) -> Findings:
    deployment = await _deployment(kube, home)
    if deployment is None:
        yield Result.SKIP, f"no Deployment in {home} names the operator's account"
        return
    account = f"system:serviceaccount:{home}:{deployment['spec']['template']['spec'].get('serviceAccountName')}"
    if lacking := await _lacking(kube, namespace, OPERATOR_RIGHTS, {"user": account}):
        yield Result.FAIL, f"in {namespace}, {account} may not {lacking}: apply the shipped RBAC"
    else:
        yield Result.OK, f"{account} may manage {namespace}"


async def operator(kube: Kube, home: str) -> Findings:
    lease = (await kube.get(f"{leases_path(home)}/{LEASE}") or {}).get("spec", {})
    if holder := lease.get("holderIdentity"):
        silent = datetime.now(UTC) - datetime.fromisoformat(lease["renewTime"])
        if silent > timedelta(seconds=lease["leaseDurationSeconds"]) + PATIENCE:
            yield Result.FAIL, f"no replica has renewed the Lease in {home} for {silent.total_seconds():.0f} s"
        else:
            yield Result.OK, f"{holder} holds the Lease in {home}"
        return
    deployment = await _deployment(kube, home)
    if available := (deployment or {}).get("status", {}).get("availableReplicas"):
        yield Result.OK, f"{available} replica(s) available in {home}"
    else:
        state = "its Deployment has no available replica" if deployment else "it has no Deployment"
        yield Result.WARN, f"{state} in {home}: fine only if it runs elsewhere"


async def objects(kube: Kube, namespace: str) -> Findings:
    found = [Stored(kind, raw) for kind in KINDS for raw in await kube.items(path_of(kind, namespace))]
    overdue = datetime.now(UTC) - PATIENCE
    unseen = [obj for obj in found if obj.status.observed_generation < 0 and obj.meta.creation_timestamp < overdue]
    unready = [obj for obj in found if obj.kind is not EVAL_RUN and obj.status.reason and not obj.status.holds("Ready")]
    if unseen:
        yield Result.FAIL, f"no operator has seen {unseen[0]} ({len(unseen)} in all): is one watching {namespace}?"
    for obj in unready[:10]:
        yield Result.WARN, f"{obj} is not ready ({obj.status.reason}): {obj.status.message}"
    if not unseen and not unready:
        yield Result.OK, f"{len(found)} in {namespace}, none held up"


async def _deployment(kube: Kube, home: str) -> dict[str, Any] | None:
    selector = "app.kubernetes.io/name=evalkeeper,app.kubernetes.io/component=operator"
    return next(iter(await kube.items(f"/apis/apps/v1/namespaces/{home}/deployments", labelSelector=selector)), None)


async def _lacking(kube: Kube, namespace: str, rights: Sequence[Right], subject: dict[str, str]) -> str:
    """An access review is a POST, but stores nothing."""
    reviews = "subjectaccessreviews" if subject else "selfsubjectaccessreviews"
    lacking = []
    for verb, group, resource in rights:
        name, _, part = resource.partition("/")
        asked = {"namespace": namespace, "verb": verb, "group": group, "resource": name, "subresource": part}
        review = {"spec": {**subject, "resourceAttributes": asked}}
        if not (await kube.request("POST", f"/apis/authorization.k8s.io/v1/{reviews}", review))["status"]["allowed"]:
            lacking.append(f"{verb} {resource}")
    return ", ".join(lacking)
