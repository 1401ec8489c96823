"""Describes a run as its platform reports it, in terms that are the same for every provider."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from evalkeeper.domain.config.inputs import Inputs
from evalkeeper.domain.errors import Reason
from evalkeeper.domain.records.entities import Scope
from evalkeeper.domain.verdict.calls import CallCounts
from evalkeeper.domain.verdict.slices import Slicing


class RunState(StrEnum):
    #: It exists, and costs nothing until it is started.
    CREATED = "created"
    PENDING = "pending"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def active(self) -> bool:
        return self in (RunState.CREATED, RunState.PENDING, RunState.RUNNING)


@dataclass(frozen=True)
class Run:
    id: str
    state: RunState
    gate_failed: bool = False
    progress: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    project: str | None = None
    served_models: tuple[str, ...] = ()
    judge_served_models: tuple[str, ...] = ()
    url: str | None = None
    error: str | None = None
    warnings: tuple[str, ...] = ()
    #: Where its calls went, in place of its connection's host.
    addresses: tuple[str, ...] = ()
    inputs: Inputs = field(default_factory=Inputs)
    #: What each metric is scored with. None where the platform does not report that.
    params: "Mapping[Scope, Mapping[str, Any]] | None" = None
    #: True once the platform has removed its rows.
    pruned: bool = False
    token_budget: int | None = None
    tokens_spent: int | None = None
    #: Opens this run alone, for reading. Only the built-in platform gives one.
    read_key: str | None = field(default=None, repr=False)
    #: Set on a completed run that did not ask all its rows.
    stop: "EarlyStop | None" = None
    #: To the system under test, and to the judge and the scoring services. None where none were counted.
    calls: CallCounts | None = None
    judge_calls: CallCounts | None = None
    #: Why it failed, if that is one of `UNPAID_FAILURES`.
    unpaid_failure: Reason | None = None

    def ran_out(self, budget: int | None) -> bool:
        """True if it failed on a token budget of at least that size, so that a run with `budget` would too."""
        spent_it_all = self.token_budget and budget and (self.tokens_spent or 0) >= self.token_budget >= budget
        return self.state is RunState.FAILED and bool(spent_it_all)


@dataclass(frozen=True)
class EarlyStop:
    """The slice whose gate was lost, so that the platform stopped the run. Each repeat counts as a row."""

    scope: Scope
    slicing: Slicing
    slice: str
    #: All of the slice's, asked or not.
    rows: int
    #: Both of the whole run.
    unasked: int
    total: int
