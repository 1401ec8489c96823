"""Checks that the platform behind an EvalPlatform answers, and accepts its token."""

from evalkeeper.controllers.base import Context, Controller, ObjectClient, Requeue
from evalkeeper.controllers.indexes import ByPlatform
from evalkeeper.controllers.status import report, report_error
from evalkeeper.domain.errors import ClusterError, Reason
from evalkeeper.domain.status import Health
from evalkeeper.resources.evalplatform import EVAL_PLATFORM, EvalPlatformSpec, EvalPlatformStatus

#: The platform is checked this often, since neither a changed Secret nor an outage sends a watch event.
RECHECK_SECONDS = 60


class EvalPlatformReconciler:
    def __init__(self, ctx: Context, client: ObjectClient[EvalPlatformSpec, EvalPlatformStatus]) -> None:
        self.ctx = ctx
        self.client = client

    async def reconcile(self) -> Requeue | None:
        obj = self.client.obj
        status = obj.status.model_copy(deep=True)
        try:
            platform = await self.ctx.platforms.get(obj.meta.namespace, obj.meta.name)
            await platform.ping()
        except ClusterError:
            raise
        except Exception as error:
            return await report_error(self.ctx, self.client, status, error)
        status.missing_since = None
        message = f"{platform.address} answers, and accepts the token"
        await report(self.ctx, self.client, status, Health.READY, Reason.CONNECTED, message)
        return Requeue(after=RECHECK_SECONDS)


CONTROLLER = Controller(
    EVAL_PLATFORM,
    EvalPlatformReconciler,
    indexes=lambda obj: [ByPlatform(obj.raw["metadata"]["name"])],
    platform=lambda _, obj: obj.raw["metadata"]["name"],
)
