"""The EvalPlatform reconciler."""

from evalkeeper.controllers.cluster import ClusterError, Subject
from evalkeeper.controllers.context import Context
from evalkeeper.controllers.outcome import Requeue, hold, report
from evalkeeper.domain.problems import Reason
from evalkeeper.resources.conditions import Health
from evalkeeper.resources.evalplatform import EvalPlatformSpec, EvalPlatformStatus

#: Neither a Secret nor an outage sends us an event.
RECHECK_SECONDS = 60


class EvalPlatformReconciler:
    def __init__(self, ctx: Context, subject: Subject[EvalPlatformSpec, EvalPlatformStatus]) -> None:
        self.ctx = ctx
        self.subject = subject

    async def reconcile(self) -> Requeue | None:
        obj = self.subject.obj
        status = obj.status.model_copy(deep=True)
        try:
            platform = await self.ctx.platforms.get(obj.meta.namespace, obj.meta.name)
            await platform.ping()
        except ClusterError:
            raise
        except Exception as error:
            return await hold(self.ctx, self.subject, status, error)
        status.missing_since = None
        message = f"{platform.address} answers, and accepts the token"
        await report(self.ctx, self.subject, status, Health.READY, Reason.CONNECTED, message)
        return Requeue(after=RECHECK_SECONDS)
