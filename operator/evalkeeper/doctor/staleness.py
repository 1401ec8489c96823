"""Tells whether an EvalGate's status is about the objects as they now stand, or still about the release before.

Everything is read live, with no more than the `view` role.
"""

from http import HTTPStatus

from evalkeeper.domain.errors import Reason
from evalkeeper.domain.rollout.revisions import is_untracked
from evalkeeper.domain.rollout.templates import SECRET_KIND, SourceRef, sources_read
from evalkeeper.kube.client import METADATA, Kube, KubeError, path_of
from evalkeeper.resources.base import CONFIG_MAP, SECRET, AnyObject, KubeObject
from evalkeeper.resources.deployments import DEPLOYMENT, gate_of, read_workload
from evalkeeper.resources.evalgate import EvalGate, target_name


async def read_target(kube: Kube, gate: EvalGate) -> AnyObject | None:
    raw = await kube.get(path_of(DEPLOYMENT, gate.meta.namespace, target_name(gate)))
    return KubeObject(DEPLOYMENT, raw) if raw else None


class Staleness:
    def __init__(self, kube: Kube, gate: EvalGate) -> None:
        self._kube, self._gate = kube, gate
        #: The caller may not read these Secrets, so nothing can be told of them.
        self.unreadable: list[SourceRef] = []
        #: This is the Deployment that `of_the_release` compared the status with.
        self.deployment: AnyObject | None = None

    async def of_the_release(self) -> str | None:
        """Names what the gate has yet to take in: its spec, its Deployment, or what the Deployment's pods read."""
        gate, status = self._gate, self._gate.status
        if not gate.current:
            return str(gate)
        deployment = self.deployment = await read_target(self._kube, gate)
        if gate.stalled and status.reason == Reason.FORBIDDEN:
            return None  # It has stopped short of recording the Deployment, and would again.
        # A Deployment that is deleted and made again counts its generations from 1.
        live = (deployment.meta.uid, deployment.meta.generation) if deployment else (None, None)
        if status.admitted or (status.target_uid, status.target_generation) != live:
            return f"{DEPLOYMENT.name} {target_name(gate)}"
        if deployment is None or status.reason == Reason.UNPROTECTED or gate_of(deployment.raw) is None:
            return None
        # After a rollback the stored template may name the copies. The summary has the user's own names.
        for ref in sources_read(deployment.summary["template"]["spec"]):
            if not await self._has_taken_in(ref):
                return str(ref)
        return None

    def of_the_rollout(self) -> str | None:
        """Says why the Deployment does not bear out a Ready status, which stays as it is while no operator runs."""
        deployment, revision = self.deployment, self._gate.status.revision
        if deployment is None or gate_of(deployment.raw) != self._gate.meta.name:
            return f"{DEPLOYMENT.name} {target_name(self._gate)} is not under this gate"
        workload = read_workload(deployment, (), ())
        stamp = workload.stamp
        if workload.hold or stamp is None or stamp.name != revision or not stamp.fits(workload.template):
            return f"{workload} has a pod template that is not released"
        if not workload.updated:
            return f"{workload} has not rolled out revision {revision}"
        return f"{workload} has no available pod" if workload.lacks_pods else None

    async def _has_taken_in(self, ref: SourceRef) -> bool:
        tracked = next((each for each in self._gate.status.sources or () if (each.kind, each.name) == ref), None)
        kind = SECRET if ref.kind == SECRET_KIND else CONFIG_MAP
        if kind is SECRET and tracked is None:
            return True  # It is a TLS Secret, it is untracked, or the operator may not read it.
        try:
            live = await self._kube.get(path_of(kind, self._gate.meta.namespace, ref.name), METADATA)
        except KubeError as error:
            if kind is not SECRET or error.status != HTTPStatus.FORBIDDEN:
                raise
            self.unreadable.append(ref)
            return True
        if live and is_untracked(live):
            return tracked is None
        version = int(live["metadata"]["resourceVersion"]) if live else None
        return tracked is not None and tracked.observed_version == version
