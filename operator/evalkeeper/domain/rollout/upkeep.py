"""Keeps the released revisions able to serve, and only those, whatever becomes of the next one."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from evalkeeper.domain.rollout.actions import (
    Action,
    CreateGroup,
    DeletePod,
    DetachPod,
    EvictPod,
    GuardGroup,
    ScaleGroup,
)
from evalkeeper.domain.rollout.images import digest_in, is_pinned
from evalkeeper.domain.rollout.stamp import Stamp, pinned
from evalkeeper.domain.rollout.state import Pod, PodGroup, Workload
from evalkeeper.domain.rollout.templates import with_metadata

#: This annotation makes a group's template differ from the workload's.
_NEVER_RELEASED = "evalkeeper.dev/never-released"


def pods_to_approve(workload: Workload) -> Iterator[Pod]:
    """Yields the pods of released revisions that wait at their readiness gate. It needs no config and no platform."""
    for group, stamp in workload.released_groups:
        for pod in workload.pods_of(group):
            if pod.awaits_approval and not (pod.unpinned or pod.other_image or stamp.content_unknown):
                # An image that the pod's spec does not pin must first be seen to be the right one.
                unseen = (
                    name for name in stamp.pins.digests if not (pod.stamped and is_pinned(stamp.pins.images[name]))
                )
                if all(digest_in(pod.image_ids.get(name, "")) == stamp.pins.digests[name] for name in unseen):
                    yield pod


def serving_group(workload: Workload) -> tuple[PodGroup, Stamp] | None:
    """Returns the latest released group that has a ready pod or, if none has, the latest."""
    return max(workload.released_groups, key=lambda each: each[0].ready > 0, default=None)


def pin_groups(workload: Workload) -> Iterator[Action]:
    """During a hold, a group's own template has its pins, so that no webhook is needed to start a pod."""
    for place, (group, _) in enumerate(workload.released_groups):
        if not group.pinned and (group.replicas or place == 0):
            yield GuardGroup(group.name, pinned(group.template))


def keep_released_pods_running(workload: Workload) -> Iterator[Action]:
    """During a hold, Kubernetes makes no group. It scales whichever one is running or, failing that, the newest."""
    assert workload.hold is not None
    active = [group for group in workload.groups if group.replicas]
    latest = next((stamp for _, stamp in workload.released_groups), None)
    lost = workload.hold.released
    if lost and (stamp := Stamp.of(lost)) and (latest is None or stamp.serial > latest.serial):
        latest = stamp
    if latest is None or not workload.replicas:
        return
    of_latest = (each for each, stamp in workload.released_groups if stamp == latest)
    group = max(of_latest, key=lambda each: each.replicas > 0, default=None)
    if group not in active and not any(each.ready for each in active):
        if group is None and lost:
            yield CreateGroup(pinned(lost), workload.replicas)
        elif group and active:
            yield ScaleGroup(group.name, workload.replicas)
        yield from (ScaleGroup(each.name, 0) for each in active)
    elif released := [each for each, _ in workload.released_groups if each.replicas]:
        # A paused workload that recreates its pods does not scale at all while two of its groups are running.
        kept = [max(released, key=lambda each: each.ready > 0)] if workload.recreates else released
        unwanted = (each for each in active if each not in kept and (each.stamp or not each.ready))
        yield from (ScaleGroup(each.name, 0) for each in unwanted)


def prepare_for_scaling_from_zero(workload: Workload, now: datetime, wake_at: list[datetime]) -> Iterator[Action]:
    """Kubernetes then starts the group with the workload's template, or else the newest. That must be a released one.

    Only a group from before the gate can be in the way.
    """
    if not workload.released_groups:
        return
    latest, _ = workload.released_groups[0]
    for group in workload.groups:
        if group.stamp is None and not group.replicas and group.template == workload.template:
            yield GuardGroup(group.name, with_metadata(group.template, "annotations", {_NEVER_RELEASED: "true"}))
    newest = max((each.created for each in workload.groups if each.stamp is None), default=None)
    if newest and newest >= latest.created:
        # Kubernetes compares whole seconds.
        if now >= (distinct_at := newest + timedelta(seconds=1)):
            yield CreateGroup(pinned(latest.template), 0)
        wake_at.append(distinct_at)


def unpinned_pods(workload: Workload) -> list[Pod]:
    """Lists the pods that started while the pin webhook was down. They would take up any edit of a ConfigMap."""
    return sorted((pod for pod in workload.pods if pod.unpinned and not pod.ended), key=lambda pod: pod.created)


def can_replace_without_loss(workload: Workload) -> bool:
    return workload.may_surge or workload.replicas != 1


def replace_unpinned_pods(workload: Workload, *, is_held: bool) -> Iterator[Action]:
    """One that serves is taken out of its group, and evicted only once the group has replaced it.

    Where the strategy allows no further pod, one is evicted while all others serve, as in a rollout.
    """
    groups = {group.name for group, _ in workload.released_groups}
    attached = [pod for pod in unpinned_pods(workload) if pod.group in groups]
    detached = [pod for pod in workload.pods if pod.group is None and not pod.ended]
    # One that is only warming up is left to finish, unless it may be loading what is held.
    useless = (pod for pod in attached if is_held or pod.awaits_approval or pod.obstacle)
    yield from (DeletePod(pod.name, pod.group) for pod in (*useless, *detached) if not pod.ready)
    ready = sum(pod.ready and not pod.ended for pod in workload.pods)
    is_rolling_out = not workload.paused and not workload.updated
    if leaving := next((pod for pod in detached if pod.ready), None):
        if ready > workload.replicas:
            yield EvictPod(leaving.name, None)
    elif not is_rolling_out and (following := next((pod for pod in attached if pod.ready), None)):
        assert following.group is not None
        if workload.may_surge:
            yield DetachPod(following.name, following.group)
        elif can_replace_without_loss(workload) and ready >= workload.replicas:
            yield EvictPod(following.name, following.group)
