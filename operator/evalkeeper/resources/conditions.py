"""Derives every kind's Ready, Reconciling and Stalled conditions, by the kstatus convention that GitOps tools read."""

from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import Literal

from pydantic import Field

from evalkeeper.domain.errors import FieldError, Reason, clip
from evalkeeper.domain.status import Health, StatusModel, whole_seconds

MAX_MESSAGE = 1024
MAX_NOTICES = 8


class Condition(StatusModel):
    """One aspect of the object's state."""

    type: str
    """Ready, Reconciling, Stalled or, on an EvalRun, Finished."""
    status: Literal["True", "False", "Unknown"]
    """Whether the condition holds."""
    reason: str
    """The cause, as one word."""
    message: str = ""
    """The cause and its fix."""
    observed_generation: int
    """The object's generation that this condition describes."""
    last_transition_time: datetime
    """When this condition's status last changed."""


class Status(StatusModel):
    observed_generation: int = -1
    """The generation that this status describes; -1 until the operator has seen the object."""
    conditions: list[Condition] | None = Field(
        None, json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    )
    """Ready, Reconciling (the operator is retrying) and Stalled (a person must act)."""
    missing_since: datetime | None = None
    """The time since which something that the object needs has been missing. A grace period runs from then."""
    notices: list[str] | None = None
    """Warnings about settings that are valid but probably mistakes, such as inline params that override a pin."""

    def notice(self, errors: Iterable[FieldError]) -> None:
        self.notices = [clip(str(error), 300) for error in islice(errors, MAX_NOTICES)] or None

    @property
    def remarks(self) -> list[tuple[str, str]]:
        """Returns the reason and the message of each Warning Event that the status calls for."""
        return [("Notice", notice) for notice in self.notices or ()]

    def condition(self, kind: str) -> Condition | None:
        return next((condition for condition in self.conditions or () if condition.type == kind), None)

    def holds(self, kind: str) -> bool:
        condition = self.condition(kind)
        return condition is not None and condition.status == "True"

    @property
    def reason(self) -> str:
        return ready.reason if (ready := self.condition("Ready")) else ""

    @property
    def message(self) -> str:
        return ready.message if (ready := self.condition("Ready")) else ""

    def conclude(self, health: Health, reason: Reason, message: str, generation: int, now: datetime) -> None:
        """Sets all conditions from the object's health.

        A transition time changes only when its condition's status does.
        """
        conditions = []
        for kind, holds in self._aspects(health).items():
            before = self.condition(kind)
            changed = before is None or self.holds(kind) != holds
            conditions.append(
                Condition(
                    type=kind,
                    status="True" if holds else "False",
                    reason=reason,
                    message=clip(message, MAX_MESSAGE) if holds or kind == "Ready" else "",
                    observed_generation=generation,
                    last_transition_time=before.last_transition_time if before and not changed else whole_seconds(now),
                )
            )
        self.conditions = conditions
        self.observed_generation = generation

    def observe(self, generation: int) -> None:
        """Marks the status as valid for this generation too. `kubectl wait` reads each condition's own generation."""
        self.observed_generation = generation
        for condition in self.conditions or ():
            condition.observed_generation = generation

    def _aspects(self, health: Health) -> dict[str, bool]:
        return {
            "Ready": health is Health.READY,
            "Reconciling": health is Health.RECONCILING,
            "Stalled": health is Health.STALLED,
        }
