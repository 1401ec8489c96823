"""Adopts the pods that already serve when a gate first sees a workload.

They become the gate's serving revision, and so its baseline.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from evalkeeper.domain.digest import short
from evalkeeper.domain.rollout import upgrade
from evalkeeper.domain.rollout.history import History
from evalkeeper.domain.rollout.revisions import UNKNOWN, RevisionInputs, Sources, revision_digest
from evalkeeper.domain.rollout.stamp import Stamp
from evalkeeper.domain.rollout.state import PodGroup, Workload
from evalkeeper.domain.rollout.templates import CONFIG_MAP_KIND, has_readiness_gate, restarted_at, template_digest


def group_to_adopt(workload: Workload, history: History) -> PodGroup | None:
    """Returns the group that serves without a stamp, unless a released group serves too."""
    released = [group for group, _ in workload.released_groups]
    if any(group.ready for group in released):
        return None
    others = [group for group in workload.groups if group.stamp is None]
    if workload.hold and workload.hold.released and released:
        return None  # The hold began on a released template, so whatever else has started since has not passed.
    if serving := [group for group in others if group.ready]:
        return min(serving, key=lambda group: (-group.ready, group.created))
    if released or workload.stamp:
        return None
    # No pod is ready, so adopt the group whose pods would serve if they started.
    able_to_serve = (
        it for it in others if not has_readiness_gate(it.template["spec"]) or upgrade.served_as(history, it)
    )
    return max(able_to_serve, key=lambda group: (group.replicas > 0, group.created), default=None)


def adopt(workload: Workload, group: PodGroup, sources: Sources, history: History) -> tuple[Stamp, RevisionInputs]:
    """Returns a stamp for the group, and the inputs whose ConfigMaps must be copied for it."""
    inputs, old = RevisionInputs.read(group.template, sources, workload.name), upgrade.served_as(history, group)
    started = min((pod.created for pod in workload.pods_of(group) if pod.ready), default=group.created)
    written = sources.last_written(group.template, CONFIG_MAP_KIND)
    unchanged = upgrade.reads_the_same(old, sources) if old else (written is None or written <= started)
    if content_unknown := not (unchanged and inputs.complete):
        # The content that the pods started with is gone. A copy of today's content would be mistaken for it.
        inputs = replace(inputs, config_maps=dict.fromkeys(inputs.config_maps, UNKNOWN), copies=())
    pins = inputs.pins(_most_common_images(workload, group) or (old and old.image_ids) or {})
    revision = revision_digest(inputs.digest, pins)
    known = history.find(short(revision))
    stamp = Stamp(
        workload=workload.full_name,
        revision=revision,
        inputs=inputs.digest,
        template=template_digest(group.template),
        pins=pins,
        own_digests=inputs.own_digests,
        restarted_at=restarted_at(group.template),
        serial=next_serial(workload),
        unscored=bool((known and known.rejected) or (old and not old.approved_at)),
        content_unknown=content_unknown,
        formerly=old.revision if old else None,
    )
    return stamp, inputs


def next_serial(workload: Workload) -> int:
    stamps = (*filter(None, [workload.stamp]), *(stamp for _, stamp in workload.released_groups))
    return 1 + max((stamp.serial for stamp in stamps), default=0)


def _most_common_images(workload: Workload, group: PodGroup) -> Mapping[str, str]:
    serving = sorted((pod for pod in workload.pods_of(group) if pod.ready), key=lambda pod: pod.created)
    counts = Counter(tuple(sorted(pod.image_ids.items())) for pod in serving)
    return dict(counts.most_common(1)[0][0]) if counts else {}
