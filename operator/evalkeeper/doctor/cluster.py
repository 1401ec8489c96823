"""Checks the cluster: the CRDs, RBAC, the operator, its webhooks, evalkeeper's objects and Argo CD."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from datetime import datetime, timedelta
from http import HTTPStatus
from typing import Any

from evalkeeper.doctor import webhooks
from evalkeeper.doctor.check import Check, CheckStatus, Outcomes
from evalkeeper.doctor.gated_deployments import gated_deployments
from evalkeeper.doctor.pods import why_not_running
from evalkeeper.domain.digest import same
from evalkeeper.kube import rights
from evalkeeper.kube.client import Kube, KubeError, path_of
from evalkeeper.kube.lease import NAME as LEASE
from evalkeeper.kube.lease import leases_path
from evalkeeper.resources.base import GROUP, KubeObject
from evalkeeper.resources.crd import definition
from evalkeeper.resources.evalgate import EVAL_GATE
from evalkeeper.resources.evalrun import EVAL_RUN
from evalkeeper.resources.kinds import KINDS

#: This is how long an operator may take to see a new object, or to take over an expired Lease.
PATIENCE = timedelta(seconds=30)
_APPLY_CRDS = "upgrade the chart or apply the manifests, or run `evalkeeper crds | kubectl apply -f -`"


#: evalkeeper's Deployments in the operator's namespace, by component. Several checks await the one request for them,
#: and each check reports it if that request fails.
Deployments = Awaitable[dict[str, dict[str, Any]]]


async def check_cluster(context: str | None, namespace: str | None, home: str, argo: str) -> AsyncIterator[Check]:
    """Runs every check, so that one failure does not hide the others. `home` is the operator's namespace."""
    try:
        async with await Kube.connect(context) as kube:
            version = (await kube.request("GET", "/version"))["gitVersion"]
            yield Check("cluster", CheckStatus.OK, f"Kubernetes {version}")
            namespace = namespace or kube.namespace
            ours = asyncio.create_task(deployments(kube, home))
            groups = {
                "CRDs": crds(kube),
                "your rights": own_rights(kube, namespace),
                "operator's rights": operator_rights(kube, namespace, home, ours),
                "operator": operator(kube, home, ours),
                "operator's pods": pods(kube, home, "operator", ours),
                "platform's pods": pods(kube, home, "platform", ours),
                "webhook configuration": webhook_configuration(kube, namespace, ours),
                "hold webhook": webhooks.hold(kube, namespace),
                "pin webhook": webhooks.pin(kube, namespace),
                "objects": objects(kube, namespace),
                "gated Deployments": gated_deployments(kube, namespace),
                "Argo CD": argocd_health_checks(kube, argo),
                "Application": argocd_applications(kube, argo),
            }
            for name, group in groups.items():
                try:
                    async for result, detail in group:
                        yield Check(name, result, detail)
                except KubeError as error:
                    forbidden = error.status == HTTPStatus.FORBIDDEN
                    yield Check(name, CheckStatus.SKIP if forbidden else CheckStatus.FAIL, str(error))
    except KubeError as error:
        yield Check("cluster", CheckStatus.FAIL, str(error))


async def crds(kube: Kube) -> Outcomes:
    for kind in KINDS:
        ours = definition(kind)
        name = ours["metadata"]["name"]
        theirs = await kube.get(f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}")
        if theirs is None:
            yield CheckStatus.FAIL, f"{name} is not installed: {_APPLY_CRDS}"
        elif not same(theirs["spec"]["versions"], ours["spec"]["versions"]):
            yield CheckStatus.WARN, f"{name} is from another release; if the operator is from this one: {_APPLY_CRDS}"
        else:
            yield CheckStatus.OK, name


async def own_rights(kube: Kube, namespace: str) -> Outcomes:
    wanted = [("get", "evalconfigs"), ("create", "evalruns"), ("get", "evalruns")]
    if lacking := await rights.denied(kube, [rights.Right(verb, GROUP, plural, namespace) for verb, plural in wanted]):
        yield (
            CheckStatus.WARN,
            f"you may not {rights.describe(lacking)}, which `run` needs: see the role evalkeeper-edit",
        )
    else:
        yield CheckStatus.OK, f"you may run evaluations in {namespace}"


async def operator_rights(kube: Kube, namespace: str, home: str, ours: Deployments) -> Outcomes:
    deployment = (await ours).get("operator")
    if deployment is None:
        yield CheckStatus.SKIP, f"no Deployment in {home} names the operator's account"
        return
    account = f"system:serviceaccount:{home}:{deployment['spec']['template']['spec'].get('serviceAccountName')}"
    groups = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{home}"]
    subject = {"user": account, "groups": groups}
    needed = rights.operator_rights([namespace], home, elects=True)
    needed += rights.webhook_rights(home, webhooks.configuration_name(deployment))
    lacking = await rights.denied(kube, needed, subject)
    if any(right.needed_for is None for right in lacking):
        yield CheckStatus.FAIL, f"{account} may not {rights.describe(lacking)}: apply the shipped RBAC"
    elif lacking:
        for loss in rights.describe_losses(lacking):
            yield CheckStatus.WARN, f"{account} may not {loss}"
    else:
        yield CheckStatus.OK, f"{account} may manage {namespace}"
    gates = await kube.items(path_of(EVAL_GATE, namespace))
    asking = [each["metadata"]["name"] for each in gates if "candidateService" in each["spec"]]
    if asking and (withheld := await rights.denied(kube, rights.candidate_service_rights([namespace]), subject)):
        fix = "add the component manifests/candidate-services, or set the chart's operator.candidateServices"
        cause = f"EvalGate {asking[0]} has a candidateService, but {account} may not {rights.describe(withheld)}"
        yield CheckStatus.FAIL, f"{cause}: {fix}"


async def operator(kube: Kube, home: str, ours: Deployments) -> Outcomes:
    lease = (await kube.get(f"{leases_path(home)}/{LEASE}") or {}).get("spec", {})
    if holder := lease.get("holderIdentity"):
        silent = kube.clock.now() - datetime.fromisoformat(lease["renewTime"])
        if silent > timedelta(seconds=lease["leaseDurationSeconds"]) + PATIENCE:
            yield CheckStatus.FAIL, f"no replica has renewed the Lease in {home} for {silent.total_seconds():.0f} s"
        else:
            yield CheckStatus.OK, f"{holder} holds the Lease in {home}"
    elif "operator" not in await ours:
        yield (
            CheckStatus.WARN,
            f"the operator has no Deployment in {home}: if it runs elsewhere, give --operator-namespace",
        )


async def pods(kube: Kube, home: str, component: str, ours: Deployments) -> Outcomes:
    deployment = (await ours).get(component)
    if deployment is None:
        return
    name, available = deployment["metadata"]["name"], deployment.get("status", {}).get("availableReplicas", 0)
    causes = await why_not_running(kube, deployment)
    for cause in causes:
        yield CheckStatus.WARN if available else CheckStatus.FAIL, f"{name}: {cause}"
    if available and not causes:
        yield CheckStatus.OK, f"{name}: {available} available in {home}"
    elif not causes:
        yield CheckStatus.WARN, f"{name} has no pod in {home} yet"


async def webhook_configuration(kube: Kube, namespace: str, ours: Deployments) -> Outcomes:
    name = webhooks.configuration_name((await ours).get("operator"))
    async for outcome in webhooks.configuration(kube, namespace, name):
        yield outcome


async def objects(kube: Kube, namespace: str) -> Outcomes:
    found = [KubeObject(kind, raw) for kind in KINDS for raw in await kube.items(path_of(kind, namespace))]
    overdue = kube.clock.now() - PATIENCE
    unseen = [obj for obj in found if obj.status.observed_generation < 0 and obj.meta.creation_timestamp < overdue]
    unready = [obj for obj in found if obj.kind is not EVAL_RUN and obj.status.reason and not obj.status.holds("Ready")]
    if unseen:
        yield CheckStatus.FAIL, f"no operator has seen {unseen[0]} ({len(unseen)} in all): is one watching {namespace}?"
    for obj in unready[:10]:
        yield CheckStatus.WARN, f"{obj} is not ready ({obj.status.reason}): {obj.status.message}"
    if not unseen and not unready:
        yield CheckStatus.OK, f"{len(found)} in {namespace}, none blocked"


async def deployments(kube: Kube, home: str) -> dict[str, dict[str, Any]]:
    component = "app.kubernetes.io/component"
    selector = f"app.kubernetes.io/name=evalkeeper,{component}"
    found = await kube.items(f"/apis/apps/v1/namespaces/{home}/deployments", labelSelector=selector)
    return {each["metadata"]["labels"][component]: each for each in reversed(found)}


async def argocd_health_checks(kube: Kube, namespace: str) -> Outcomes:
    settings = await kube.get(f"/api/v1/namespaces/{namespace}/configmaps/argocd-cm")
    if settings is None:
        yield CheckStatus.SKIP, f"namespace {namespace} has no Argo CD; name another with --argocd-namespace"
        return
    data = settings.get("data", {})
    lacking = [kind.name for kind in KINDS if not data.get(f"resource.customizations.health.{GROUP}_{kind.name}")]
    if lacking:
        effect = "a gate passes the moment it is created" if EVAL_RUN.name in lacking else "a sync does not wait for it"
        yield (
            CheckStatus.FAIL,
            f"argocd-cm has no health check for {', '.join(lacking)}, so {effect}: add manifests/argocd",
        )
    else:
        yield CheckStatus.OK, "argocd-cm has a health check for each kind"


async def argocd_applications(kube: Kube, namespace: str) -> Outcomes:
    try:
        found = await kube.items(f"/apis/argoproj.io/v1alpha1/namespaces/{namespace}/applications")
    except KubeError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            return
        raise
    for app in filter(_has_a_hook, found):
        name, policy = app["metadata"]["name"], app["spec"].get("syncPolicy") or {}
        automated = policy.get("automated") is not None and policy["automated"].get("enabled") is not False
        # Auto-sync retries five times unless it is told otherwise.
        retries = policy["retry"].get("limit", 0) if policy.get("retry") is not None else 5 * automated
        if retries:
            times = "indefinitely" if retries < 0 else f"{retries} times"
            cost = "each a paid run unless the gate has a runKey"
            yield CheckStatus.WARN, f"{name} retries a failed gate {times}, {cost}: set syncPolicy.retry.limit to 0"
        else:
            yield CheckStatus.OK, f"{name} does not retry a failed gate"


def _has_a_hook(app: dict[str, Any]) -> bool:
    """Says whether an Argo CD Application is likely to have an EvalRun as a hook.

    Argo CD lists a hook only once it has run. So any of evalkeeper's kinds counts, unless the Application has an
    EvalGate.
    """
    status = app.get("status", {})
    synced = status.get("operationState", {}).get("syncResult", {}).get("resources") or ()
    kinds = {each["kind"] for each in (*(status.get("resources") or ()), *synced) if each.get("group") == GROUP}
    return EVAL_RUN.name in kinds or bool(kinds and EVAL_GATE.name not in kinds)
