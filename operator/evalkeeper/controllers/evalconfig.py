"""The EvalConfig reconciler."""

from evalkeeper.controllers.publishing import Publisher
from evalkeeper.controllers.resolving import resolve, stored_pin
from evalkeeper.controllers.snapshots import find_snapshot, freeze
from evalkeeper.domain.digest import short
from evalkeeper.domain.ownership import Action
from evalkeeper.domain.plan import Plan
from evalkeeper.domain.verdict import Phase
from evalkeeper.providers.port import Store
from evalkeeper.resources.evalconfig import EvalConfigSpec, EvalConfigStatus, LastRun, intended_spec
from evalkeeper.resources.evalrun import EVAL_RUN
from evalkeeper.resources.metricconfig import METRIC_CONFIG
from evalkeeper.resources.published import config_name


class EvalConfigReconciler(Publisher[EvalConfigSpec, EvalConfigStatus, str]):
    @property
    def store(self) -> Store[str]:
        return self.ctx.platform.eval_configs

    @property
    def key(self) -> str:
        return config_name(self.obj)

    async def sync(self) -> Action:
        self._note_last_run()
        spec = self._note_digest()
        plan = await resolve(self.ctx.platform, spec.content, spec.ceilings or {})
        await self._check_pins(plan)
        record = await self.store.find(self.key)
        claim, action = await self.decide(spec.content.document(), record)
        await self.publish(claim, action, record)
        await self._note_snapshot(plan)
        return action

    def _note_last_run(self) -> None:
        status, meta = self.status, self.obj.meta
        runs = self.ctx.cluster.linked(EVAL_RUN, meta.namespace, meta.name)
        newest = max(runs, key=lambda run: (run.meta.creation_timestamp, run.meta.name), default=None)
        if (
            status.last_run
            and not status.last_run.phase.terminal
            and all(run.meta.name != status.last_run.name for run in runs)
        ):
            status.last_run.phase = Phase.CANCELLED
        if newest and (status.last_run is None or newest.meta.creation_timestamp >= status.last_run.created_at):
            status.last_run = LastRun(
                name=newest.meta.name,
                phase=newest.status.phase or Phase.PENDING,
                created_at=newest.meta.creation_timestamp,
                run_id=newest.status.run_id,
            )

    def _note_digest(self) -> EvalConfigSpec:
        """What was said of earlier content is dropped first, so that it cannot outlast a bad edit."""
        status, before = self.status, self.obj.status
        status.digest = status.version = status.snapshot_id = None
        status.frozen = False
        spec = intended_spec(self.obj)
        status.digest, status.version = spec.digest, short(spec.digest)
        if status.digest == before.digest:
            status.frozen, status.snapshot_id = before.frozen, before.snapshot_id
        return spec

    async def _check_pins(self, plan: Plan) -> None:
        for pin in plan.content.pins:
            if not self.ctx.cluster.linked(METRIC_CONFIG, self.obj.meta.namespace, pin):
                await stored_pin(self.ctx.platform, pin)

    async def _note_snapshot(self, plan: Plan) -> None:
        platform, status = self.ctx.platform, self.status
        if self.obj.spec.frozen:
            status.snapshot_id = (await freeze(platform, self.key, plan)).id
        elif status.last_run or self.obj.status.frozen:
            snapshot = await find_snapshot(platform, plan.snapshot_name(self.key), plan.digest)
            status.snapshot_id = snapshot.id if snapshot else None
        status.frozen = status.snapshot_id is not None
