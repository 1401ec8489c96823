"""Step 2 of a gate: each pod's condition, which lets it serve or says why it is held. It needs no platform."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from evalkeeper.controllers.base import Context, ObjectClient
from evalkeeper.controllers.evalgate.rollout import GatedPod
from evalkeeper.domain.errors import Reason, clip
from evalkeeper.resources.base import GROUP
from evalkeeper.resources.workloads import APPROVED, Mark, Pod

#: Patches in flight for one gate.
_AT_ONCE = 16
#: `kubectl describe pod` shows no condition's message, so a pod that waits for a person gets an Event too.
_WARNED_OF = (Reason.REJECTED, Reason.NO_VERDICT, Reason.RESTART_NEEDED)
#: A kubelet does not reread the conditions of a pod whose containers are unready, and would make it Ready by the old
#: approval. A changed label makes it look. The status subresource of a pod takes labels too.
_HELD_AGAIN = f"/metadata/labels/{GROUP}~1held-again"


class Ruling(NamedTuple):
    approved: bool
    reason: Reason
    message: str


@dataclass
class Admission:
    ctx: Context
    gate: ObjectClient[Any, Any]
    #: Each pod is written once in a reconcile: after that, our copy of it is stale.
    written: set[str]

    async def apply(self, pods: list[GatedPod], ruling_on: Callable[[GatedPod], Ruling | None]) -> None:
        writes = [
            (each.pod, each.mark, ruling)
            for each in pods
            if each.pod.name not in self.written and (ruling := ruling_on(each)) and _may_write(each, ruling)
        ]
        for start in range(0, len(writes), _AT_ONCE):
            await asyncio.gather(*(self.write(*each) for each in writes[start : start + _AT_ONCE]))

    async def write(self, pod: Pod, mark: Mark | None, ruling: Ruling) -> None:
        wanted = {
            "type": APPROVED,
            "status": str(ruling.approved),
            "reason": ruling.reason,
            "message": clip(f"{mark}: {ruling.message}" if mark else ruling.message, 600),
        }
        if wanted.items() <= pod.approval.items():
            return
        self.written.add(pod.name)
        same = pod.approval.get("status") == wanted["status"]
        now = self.ctx.now().strftime("%Y-%m-%dT%H:%M:%SZ")
        condition: Mapping[str, str] = wanted | {
            "lastTransitionTime": pod.approval["lastTransitionTime"] if same else now
        }
        if pod.approval:
            patch = {"op": "replace", "path": f"/status/conditions/{pod.conditions.index(pod.approval)}"}
        else:
            patch = {"op": "add", "path": "/status/conditions/-"}
        operations = [patch | {"value": condition}]
        if pod.approved and not ruling.approved:
            operations.append({"op": "add", "path": _HELD_AGAIN, "value": pod.containers})
        news = ruling.reason in _WARNED_OF and ruling.reason != pod.approval.get("reason")
        if pod.conditions and await self.ctx.cluster.patch(pod.obj, operations, "status") and news:
            await self.gate.event(ruling.reason, wanted["message"], warning=True, about=pod.obj)


def _may_write(gated: GatedPod, ruling: Ruling) -> bool:
    """A serving pod is never taken out. The write's precondition holds that, should it have begun to serve since."""
    pod = gated.pod
    if ruling.approved:
        return pod.answers and not (pod.approved and pod.mark == gated.mark and ruling.reason == pod.approval["reason"])
    if not pod.approved:
        return True
    # A container that restarts may pull another image under the same tag. It is held before it is ready again.
    return not pod.serving and pod.mark is not None and pod.images not in (None, pod.mark.images)
