"""Counts the tokens of one execution's calls, and holds back those that the run's budget has no room for.

Each call reserves as many tokens as the largest call on its endpoint so far. It starts without a visit to the database
while that fits under this execution's ceiling, which a task in the background keeps raising. So calls run at full
concurrency while the budget is far, and one at a time at its end.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Protocol

from pydantic import BaseModel

from evalkeeper.evaluation.errors import EvaluationError, OverBudget
from evalkeeper.evaluation.targets.endpoint import CallTokens

#: What a call reserves until its endpoint has reported a count.
FIRST_CALL_TOKENS = 16_000
_RENEW_SECONDS = 0.5
_CLOSE_SECONDS = 2


class TokenAccount(BaseModel, frozen=True):
    """One execution's totals. They are never increments, so a write whose commit is in doubt can be repeated."""

    worker: str
    spent: int = 0
    #: It may start calls until `spent` would reach this.
    ceiling: int = 0

    @property
    def unspent(self) -> int:
        return max(self.ceiling - self.spent, 0)


@dataclass(frozen=True)
class TokenRequest:
    account_id: str
    #: With the ceiling that the execution keeps, whatever the answer.
    account: TokenAccount
    #: What it has spent, and expects its calls in flight to spend.
    committed: int
    #: What it expects its next call to spend.
    next_call: int
    #: True if that call is waiting.
    waiting: bool


class TokenStore(Protocol):
    """Divides one run's token budget among the pipelines that share the run."""

    @property
    def worker_id(self) -> str:
        """Names the process that holds the account."""

    async def grant_tokens(self, budget: int, request: TokenRequest) -> tuple[int, int]:
        """Returns the account's new ceiling, and what the run's other accounts have spent."""

    async def close_account(self, account_id: str, account: TokenAccount) -> None: ...


class TokenMeter:
    def __init__(self, budget: int | None, store: TokenStore) -> None:
        self.id = secrets.token_hex(8)
        self.budget = budget
        self._store = store
        self._spent = self._reserved = self._ceiling = self._spent_by_others = 0
        self._endpoints: list[EndpointMeter] = []
        #: Calls wait in turn, so that an expensive one is not starved.
        self._turn = asyncio.Lock()
        self._waiting: EndpointMeter | None = None
        self._needed, self._changed = asyncio.Event(), asyncio.Event()
        self._renewing: asyncio.Task[None] | None = None

    @property
    def account(self) -> TokenAccount:
        return TokenAccount(worker=self._store.worker_id, spent=self._spent)

    def endpoint(self, connection_id: str) -> "EndpointMeter":
        self._endpoints.append(EndpointMeter(self, connection_id))
        return self._endpoints[-1]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On exit, it records the last counts and gives up its share of the budget."""
        self._renewing = asyncio.create_task(self._renew(self.budget)) if self.budget else None
        if self._renewing:
            self._renewing.add_done_callback(lambda _: self._changed.set())
        try:
            yield
        finally:
            if self._renewing:
                self._renewing.cancel()
            if self.budget or self._spent:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_CLOSE_SECONDS):
                        await self._store.close_account(self.id, self.account)

    async def reserve(self, endpoint: "EndpointMeter") -> int:
        """Waits until the call fits. Raises `OverBudget` once the budget is spent and every reply is counted."""
        if self._renewing is None or self.budget is None:
            return 0
        async with self._turn:
            try:
                while not (reserved := self._room_for(endpoint.expected, self.budget)):
                    if self._spent + self._spent_by_others >= self.budget and not self._reserved:
                        raise OverBudget(self.budget)
                    if self._renewing.done():
                        self._renewing.result()
                    if self._waiting is None:
                        self._waiting = endpoint
                        self._needed.set()
                    self._changed.clear()
                    await self._changed.wait()
            finally:
                self._waiting = None
        self._reserved += reserved
        return reserved

    def settle(self, reserved: int, spent: int) -> None:
        self._reserved -= reserved
        self._spent += spent
        self._changed.set()
        if self._waiting:
            self._needed.set()

    def _room_for(self, expected: int, budget: int) -> int:
        """What a call may reserve now, or 0. The only call in flight may take the budget's last tokens, however few."""
        left = budget - self._spent_by_others - self._spent - self._reserved
        needed = expected if self._reserved else min(expected, left)
        return needed if 0 < needed <= min(left, self._ceiling - self._spent - self._reserved) else 0

    @property
    def _largest_call(self) -> int:
        return max((each.expected for each in self._endpoints), default=FIRST_CALL_TOKENS)

    async def _renew(self, budget: int) -> None:
        while True:
            self._needed.clear()
            committed = self._spent + self._reserved
            next_call = self._waiting.expected if self._waiting else self._largest_call
            # Lowered before the database hears of it, so that no call starts on tokens that another replica was given.
            kept = (self._ceiling - committed) // 2
            self._ceiling = committed + (kept if kept >= next_call else 0)
            account = self.account.model_copy(update={"ceiling": self._ceiling})
            request = TokenRequest(self.id, account, committed, next_call, waiting=self._waiting is not None)
            self._ceiling, self._spent_by_others = await self._store.grant_tokens(budget, request)
            self._changed.set()
            await asyncio.sleep(0)  # The waiting call takes its share before the ceiling is lowered again.
            with suppress(TimeoutError):
                async with asyncio.timeout(_RENEW_SECONDS):
                    await self._needed.wait()


class EndpointMeter:
    """The meter as the system under test, or the judge, sees it."""

    def __init__(self, meter: TokenMeter, connection_id: str) -> None:
        self._meter, self._connection_id = meter, connection_id
        self._largest = 0

    @property
    def expected(self) -> int:
        return self._largest or FIRST_CALL_TOKENS

    @asynccontextmanager
    async def call(self) -> AsyncIterator[CallTokens]:
        """Under a budget, an answer with no count is charged as the largest so far, or else ends the run."""
        reserved, used = await self._meter.reserve(self), CallTokens()
        try:
            yield used
            if self._meter.budget and not used.count:
                used.count = self._largest
                if not used.count:
                    raise EvaluationError(
                        f"connection {self._connection_id!r} reports no token usage, so the token budget cannot be "
                        "kept: make it report usage, or remove the budget"
                    )
        finally:
            self._largest = max(self._largest, used.count)
            self._meter.settle(reserved, used.count)
