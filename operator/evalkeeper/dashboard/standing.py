"""How a gate or a config stands, in a word and a colour. It is read from the status, and never recomputed."""

from enum import IntEnum
from typing import NamedTuple

from evalkeeper.domain.errors import Reason
from evalkeeper.domain.verdict.decision import Phase
from evalkeeper.resources.evalgate import EvalGate


class Tone(IntEnum):
    """In the overview's order. The style sheet knows each by its name."""

    FAILED = 0
    OPEN = 1
    PASSED = 2
    NEUTRAL = 3

    def __str__(self) -> str:
        return self.name.lower()


class Standing(NamedTuple):
    tone: Tone
    word: str


def of_gate(gate: EvalGate) -> Standing:
    status = gate.status
    if not gate.current:
        return Standing(Tone.OPEN, "Pending")
    if status.holds("Ready"):
        # An override lets pods serve, but is no pass.
        is_overridden = status.override or status.reason == Reason.OVERRIDDEN
        return Standing(Tone.OPEN if is_overridden else Tone.PASSED, status.reason)
    return Standing(Tone.FAILED if status.holds("Stalled") else Tone.OPEN, status.reason)


def of_phase(phase: str | None) -> Standing:
    if phase in (Phase.FAILED, Phase.ERROR):
        return Standing(Tone.FAILED, phase)
    if phase in (Phase.COMPLETED, Phase.CANCELLED):
        return Standing(Tone.NEUTRAL, phase)
    return Standing(Tone.PASSED if phase == Phase.PASSED else Tone.OPEN, phase or Phase.PENDING)
