"""Step 1 of a gate: which revision each of the Deployment's pods runs."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from evalkeeper.controllers.base import Context
from evalkeeper.controllers.evalgate.sources import read_sources
from evalkeeper.controllers.indexes import ByGate, ByName
from evalkeeper.domain.revisions import Source, SourceRef, inputs_digest, revision_id
from evalkeeper.resources.base import AnyObject
from evalkeeper.resources.evalgate import EvalGate, EvalGateStatus, target_name
from evalkeeper.resources.workloads import DEPLOYMENT, POD, REPLICA_SET, Mark, Pod, Template


@dataclass(frozen=True, eq=False)
class GatedPod:
    pod: Pod
    template: Template
    #: The revision that it vouches for. None until its containers run, and once it is `outdated`.
    mark: Mark | None = None
    #: The ConfigMap or Secret that has changed since it was created.
    outdated: SourceRef | None = None

    @property
    def revision(self) -> str | None:
        return self.mark.revision if self.mark else None


@dataclass(frozen=True)
class Rollout:
    deployment: AnyObject | None
    #: The Deployment's, if it has a gate's label.
    template: Template | None
    #: Of that template and its sources as they are now.
    inputs: str | None
    #: The oldest first.
    pods: list[GatedPod]
    #: Those that have this gate's label, and belong to something else.
    strangers: list[Pod]
    #: The tracked ConfigMaps and Secrets of all those templates, as they are now.
    sources: Mapping[SourceRef, Source]

    @cached_property
    def present(self) -> list[GatedPod]:
        """The pods of the Deployment's present ReplicaSet."""
        return [each for each in self.pods if self.template and each.template.exact == self.template.exact]

    @cached_property
    def revisions(self) -> list[str]:
        """Those of the present pods, the newest first. There are several if a tag has moved to another image."""
        return list(dict.fromkeys(each.revision for each in reversed(self.present) if each.revision))

    def serving(self, besides: str | None = None) -> str | None:
        """The revision that most serving pods were approved as."""
        marks = (each.pod.mark for each in self.pods if each.pod.serving and each.pod.approved)
        counts = Counter(mark.revision for mark in marks if mark and mark.revision != besides)
        return max(counts, key=counts.__getitem__, default=None)


async def read_rollout(ctx: Context, gate: EvalGate, status: EvalGateStatus) -> Rollout:
    cluster, namespace, index = ctx.cluster, gate.meta.namespace, ByGate(gate.meta.name)
    deployment = next(iter(cluster.find(DEPLOYMENT, namespace, ByName(target_name(gate)))), None)
    template = Template.of(deployment) if deployment else None
    sets = {each.raw["metadata"]["name"]: each for each in cluster.find(REPLICA_SET, namespace, index)}
    pods, strangers = [], []
    # Taken before the sources are read, so that no pod is newer than the content that it is judged by.
    for pod in sorted(map(Pod, cluster.find(POD, namespace, index)), key=lambda pod: (pod.created, pod.name)):
        owner = sets.get(pod.replica_set)
        if pod.ending or (pod.replica_set and owner is None):  # its ReplicaSet's event is on its way
            continue
        if owner and owner.raw["deployment"] == target_name(gate) and (its := Template.of(owner)):
            pods.append(GatedPod(pod, its))
        else:
            strangers.append(pod)
    templates = [each.template for each in pods] + ([template] if template else [])
    sources = await read_sources(ctx, namespace, {ref for each in templates for ref in each.sources}, status)
    inputs = {each.digest: each for each in templates}
    digests = {key: inputs_digest(key, _of(each, sources)) for key, each in inputs.items()}
    identified = [_identify(each, digests[each.template.digest], sources) for each in pods]
    present = digests[template.digest] if template else None
    return Rollout(deployment, template, present, identified, strangers, sources)


def _of(template: Template, sources: Mapping[SourceRef, Source]) -> list[Source]:
    read = ((sources[ref], optional) for ref, optional in template.sources.items() if ref in sources)
    return [replace(source, original=False) if optional else source for source, optional in read]


def _identify(gated: GatedPod, inputs: str, sources: Mapping[SourceRef, Source]) -> GatedPod:
    pod, images, started = gated.pod, gated.pod.images, gated.pod.started
    if images is None:
        return gated
    mark = Mark(revision_id(inputs, images), images)
    # Once it has been seen to run this content, a later write of the same content casts no doubt.
    if pod.mark and pod.mark.revision == revision_id(inputs, pod.mark.images):
        return replace(gated, mark=mark)
    if started is None:
        return gated
    for source in _of(gated.template, sources):
        if not source.precedes(pod.created, pod.version_before_start, started):
            return replace(gated, outdated=source.ref)
    return replace(gated, mark=mark)
