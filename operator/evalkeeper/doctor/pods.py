"""Explains why the pods of a Deployment are not running, from what the kubelet and the controllers report."""

from evalkeeper.domain.errors import clip
from evalkeeper.kube.client import Json, Kube, KubeError

_PULL = "build and push the image, and set its name and any pull Secret"
_FIXES = {
    "ErrImagePull": _PULL,
    "ImagePullBackOff": _PULL,
    "ErrImageNeverPull": "load the image onto the node, or change the pull policy",
    "InvalidImageName": "correct the image's name",
    "OOMKilled": "raise its memory limit",
}


async def why_not_running(kube: Kube, deployment: Json) -> list[str]:
    """Returns one sentence for each distinct cause, and none if every pod is ready."""
    namespace, spec = deployment["metadata"]["namespace"], deployment["spec"]
    if spec["replicas"] == 0:
        return ["it is scaled to 0 replicas"]
    causes = {
        condition["message"]: "no pod can be created"
        for condition in deployment.get("status", {}).get("conditions", ())
        if condition["type"] == "ReplicaFailure"
    }
    selector = ",".join(f"{key}={value}" for key, value in spec["selector"]["matchLabels"].items())
    for pod in await kube.items(f"/api/v1/namespaces/{namespace}/pods", labelSelector=selector):
        # An evicted pod stays listed long after it was replaced.
        gone = "deletionTimestamp" in pod["metadata"] or pod["status"].get("phase") in ("Failed", "Succeeded")
        if not gone and _condition(pod, "Ready").get("status") != "True":
            cause = _from_status(pod) or await _last_warning(kube, pod) or "it is starting"
            causes.setdefault(cause, f"pod {pod['metadata']['name']} is not ready")
    return [f"{subject}: {clip(' '.join(cause.split()), 600)}" for cause, subject in causes.items()]


def _condition(pod: Json, name: str) -> Json:
    return next((each for each in pod["status"].get("conditions", ()) if each["type"] == name), {})


def _from_status(pod: Json) -> str | None:
    if (scheduled := _condition(pod, "PodScheduled")).get("status") == "False":
        return f"it cannot be scheduled: {scheduled.get('message') or scheduled.get('reason')}"
    for container in (*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())):
        if container["ready"]:
            continue
        waiting = container["state"].get("waiting", {})
        if waiting.get("reason") not in (None, "ContainerCreating", "PodInitializing", "CrashLoopBackOff"):
            return _with_fix(waiting["reason"], f"{waiting['reason']}: {waiting.get('message', container['image'])}")
        if ended := container["state"].get("terminated") or container.get("lastState", {}).get("terminated"):
            # The manifests have the kubelet keep the end of the log here, so this needs no right to read logs.
            # The box that Typer draws around a usage error is stripped.
            log = [words for line in ended.get("message", "").splitlines() if (words := line.strip(" │╭╮╰╯─"))]
            reason = ended.get("reason", "")
            cause = log[-1] if log and reason != "OOMKilled" else reason
            return _with_fix(reason, f"{container['name']} exited with code {ended['exitCode']}: {cause}")
    return None


def _with_fix(reason: str, cause: str) -> str:
    return f"{cause}: {_FIXES[reason]}" if reason in _FIXES else cause


async def _last_warning(kube: Kube, pod: Json) -> str | None:
    """Returns the pod's latest Warning event. A failing probe, or a Secret that cannot be mounted, shows only there."""
    meta = pod["metadata"]
    about_it = f"involvedObject.uid={meta['uid']},type=Warning"
    try:
        events = await kube.items(f"/api/v1/namespaces/{meta['namespace']}/events", fieldSelector=about_it)
    except KubeError as error:
        return f"the cause may be in its Events: {error}"
    # The scheduler's warnings are out of date once the pod has a node.
    events = [each for each in events if each.get("reason") != "FailedScheduling"]
    newest = max(events, key=lambda each: each.get("lastTimestamp") or each.get("eventTime") or "", default=None)
    return f"{newest['reason']}: {newest['message']}" if newest else None
