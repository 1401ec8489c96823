"""Whether an EvalGate's status is about the objects as they now stand, or still about the release before.

All is read live, with no more than the `view` role.
"""

from http import HTTPStatus

from evalkeeper.domain.errors import Reason
from evalkeeper.domain.revisions import Source, SourceRef, inputs_digest, is_untracked
from evalkeeper.kube.client import METADATA, Kube, KubeError, path_of
from evalkeeper.resources.base import CONFIG_MAP, SECRET, KubeObject
from evalkeeper.resources.evalgate import EvalGate, target_name
from evalkeeper.resources.workloads import DEPLOYMENT, Template


class Staleness:
    def __init__(self, kube: Kube, gate: EvalGate) -> None:
        self._kube, self._gate, self._namespace = kube, gate, gate.meta.namespace
        #: The Secrets that the caller may not read, and of which nothing can be told.
        self.unreadable: list[SourceRef] = []
        self.scaled_to_zero = False

    async def of_the_release(self) -> str | None:
        """The gate's spec, its Deployment, and the ConfigMaps and Secrets that the pods read.

        Gives the one that the gate has yet to take in, or None.
        """
        gate, status = self._gate, self._gate.status
        if not gate.current:
            return str(gate)
        name = f"Deployment {target_name(gate)}"
        raw = await self._kube.get(path_of(DEPLOYMENT, self._namespace, target_name(gate)))
        self.scaled_to_zero = raw is not None and raw["spec"].get("replicas") == 0
        assert DEPLOYMENT.summarise is not None
        template = Template.of(KubeObject(DEPLOYMENT, DEPLOYMENT.summarise(raw, None))) if raw else None
        refs = list(template.sources) if template else []
        if _cannot_read_secrets(gate) and any(ref.kind == SECRET.name for ref in refs):
            return None  # it has stopped short of the Deployment, and would again
        if status.target_generation != (raw["metadata"]["generation"] if raw else None):
            return name
        for ref in refs:
            if not await self._has_taken_in(ref):
                return str(ref)
        # A Deployment that is deleted and made again counts its generations from 1.
        if template and (entry := status.present) and entry.inputs:
            tracked = (Source(SourceRef(each.kind, each.name), each.digest) for each in status.sources or ())
            if entry.inputs != inputs_digest(template.digest, (each for each in tracked if each.ref in refs)):
                return name
        return None

    async def _has_taken_in(self, ref: SourceRef) -> bool:
        tracked = next((each for each in self._gate.status.sources or () if (each.kind, each.name) == ref), None)
        kind = SECRET if ref.kind == SECRET.name else CONFIG_MAP
        try:
            live = await self._kube.get(path_of(kind, self._namespace, ref.name), METADATA)
        except KubeError as error:
            if kind is not SECRET or error.status != HTTPStatus.FORBIDDEN:
                raise
            self.unreadable.append(ref)
            return True
        if live and is_untracked(live):
            return tracked is None
        version = int(live["metadata"]["resourceVersion"]) if live else None
        return tracked is not None and tracked.observed_version == version


def _cannot_read_secrets(gate: EvalGate) -> bool:
    return gate.stalled and gate.status.reason in (Reason.SECRET_UNUSABLE, Reason.FORBIDDEN)
