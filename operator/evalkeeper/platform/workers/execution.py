"""Executes a stored run: it gives the evaluation pipeline this replica's share of the run in the database."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from evalkeeper.evaluation.connections import AnyConnection
from evalkeeper.evaluation.pipeline import Claim, Pipeline, PlannedRun, SharedResources
from evalkeeper.evaluation.results import RunRow, ScoredRow
from evalkeeper.evaluation.targets.headers import CallHeaders
from evalkeeper.evaluation.token_meter import TokenAccount, TokenRequest
from evalkeeper.platform.store.keyring import Keyring
from evalkeeper.platform.store.runs import StoredRun
from evalkeeper.platform.workers.secrets import call_headers
from evalkeeper.platform.workers.worker import Worker

log = logging.getLogger(__name__)


async def execute(run_id: str, worker: Worker, keyring: Keyring, shared: SharedResources) -> None:
    """Scores the run's rows until it has no chunk left to claim."""
    run = await worker.run(run_id)
    log.info("run %s: %s, %d of %d rows done", run.id, run.plan.dataset, run.rows_done, run.plan.row_count)
    planned = PlannedRun(run.id, run.workspace_id, run.plan, run.rows_done)
    await Pipeline(planned, _LeasedRun(run, worker, keyring), shared).finish()


@dataclass(frozen=True)
class _LeasedRun:
    """Implements the pipeline's `RunStore` on the database, under the worker's lease."""

    run: StoredRun
    worker: Worker
    keyring: Keyring

    @property
    def worker_id(self) -> str:
        return self.worker.id

    async def claim(self, start: int) -> Claim | None:
        return await self.worker.claim(self.run, start)

    async def rows(self, positions: Sequence[int]) -> list[RunRow]:
        return await self.worker.rows(self.run, positions)

    async def store(self, rows: Sequence[ScoredRow], account_id: str, account: TokenAccount) -> bool:
        return await self.worker.store(self.run, rows, account_id, account)

    async def grant_tokens(self, budget: int, request: TokenRequest) -> tuple[int, int]:
        return await self.worker.grant_tokens(self.run, budget, request)

    async def close_account(self, account_id: str, account: TokenAccount) -> None:
        await self.worker.close_account(self.run, account_id, account)

    async def headers(self, connection: AnyConnection) -> CallHeaders:
        return await call_headers(connection, self.run.id, self.keyring, self.worker)
