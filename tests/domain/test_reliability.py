from dataclasses import replace

import pytest

from evalkeeper.domain.errors import Reason
from evalkeeper.domain.verdict.calls import CallCounts
from evalkeeper.domain.verdict.decision import Phase, Verdict
from evalkeeper.domain.verdict.reliability import CallLimits, with_calls

PASSED = Verdict(Phase.PASSED, Reason.GATES_PASSED, "every gate held", (), ())
UNSCORED = replace(PASSED, phase=Phase.ERROR, reason=Reason.TOO_MANY_ERRORS)
BREACHED = replace(PASSED, phase=Phase.FAILED, reason=Reason.GATE_BREACHED, breached=True)
LIMITS = CallLimits(max_retry_rate=0.05, needs_own_answers=True)


@pytest.mark.parametrize(
    ("verdict", "counts", "limits", "reason"),
    [
        (PASSED, {"failed_at_first": 5}, {}, "GatesPassed"),
        (PASSED, {"failed_at_first": 6}, {}, "Unreliable"),
        (PASSED, {"failed_at_first": 1, "total": 3}, {}, "GatesPassed"),
        (PASSED, {"failed_at_first": 2, "total": 3}, {}, "Unreliable"),
        (PASSED, {"failed_at_first": 1}, {"max_retry_rate": 0}, "Unreliable"),
        (PASSED, {"failed_at_first": 100}, {"max_retry_rate": 1}, "GatesPassed"),
        (PASSED, {"throttled": 500}, {"max_retry_rate": 0}, "GatesPassed"),
        (PASSED, {"failed_at_first": 20}, {"max_error_rate": 0.5}, "Unreliable"),
        (PASSED, {"failed_at_first": 20, "not_retried": 20}, {"max_error_rate": 0.2}, "GatesPassed"),
        (UNSCORED, {"failed_at_first": 20, "not_retried": 20}, {}, "Unreliable"),
        (UNSCORED, {"failed_at_first": 100, "answered": 0}, {}, "TooManyErrors"),
        (replace(UNSCORED, reason=Reason.PIN_MISMATCH), {"failed_at_first": 20}, {}, "PinMismatch"),
        (BREACHED, {"failed_at_first": 20}, {}, "GateBreached"),
        (PASSED, {"cached": 1}, {}, "CachedAnswers"),
        (BREACHED, {"cached": 100}, {}, "CachedAnswers"),
        (PASSED, {"cached": 100}, {"needs_own_answers": False}, "GatesPassed"),
        (PASSED, {"cached": 5}, {"max_error_rate": 0.05}, "GatesPassed"),
        (PASSED, {"cached": 75}, {"repeats": 4}, "GatesPassed"),
        (PASSED, {"cached": 76}, {"repeats": 4}, "CachedAnswers"),
    ],
)
def test_a_release_is_held_to_its_calls(verdict, counts, limits, reason):
    found = with_calls(verdict, CallCounts(**{"total": 100, "answered": 1} | counts), replace(LIMITS, **limits))
    assert found.reason == reason
    assert found.conclusive == (reason in ("GatesPassed", "Unreliable", "GateBreached"))
