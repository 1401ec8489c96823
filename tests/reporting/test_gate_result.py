"""Which result a report on an EvalGate leads with, where a release has no plain verdict."""

from importlib import import_module

import pytest

from evalkeeper.reporting.gate_result import leading_result
from evalkeeper.reporting.report import Report
from evalkeeper.resources.base import KubeObject
from evalkeeper.resources.evalgate import EVAL_GATE

TIME = "2026-01-02T03:04:05Z"
CRASH = {"phase": "Error", "reason": "CannotStart", "message": "container bot exited with code 1"}


def result(phase, run=None, **fields):
    return {"config": "answers", "criteria": "c", "phase": phase, "run": run} | fields


PASSED, FAILED = result("Passed", "passed"), result("Failed", "failed")
BASELINE = result("Error", "baseline", purpose="Baseline")
CRASHED_RESTART = result(restart=1, **CRASH)


def gate(reason, old, new=None, *, present="new", stalled=False, configs=1, **status):
    """Revision `old` serves, and `new` was never released."""
    common = {"reason": reason, "message": "the gate's cause", "observedGeneration": 1, "lastTransitionTime": TIME}
    conditions = [{"type": "Ready", "status": "False"}, {"type": "Stalled", "status": str(stalled)}]
    revisions = [
        {"revision": "new", "seenAt": TIME, "trials": new},
        {"revision": "old", "seenAt": TIME, "releasedAt": TIME, "trials": old},
    ]
    status |= {"revision": present, "serving": "old", "revisions": revisions, "observedGeneration": 1}
    status["conditions"] = [each | common for each in conditions]
    metadata = {"name": "bot", "namespace": "shop", "uid": "u", "generation": 1, "resourceVersion": "1"}
    raw = {"metadata": metadata | {"creationTimestamp": TIME}, "spec": {"configRefs": [{}] * configs}}
    return KubeObject(EVAL_GATE, raw | {"status": status})


@pytest.mark.parametrize(
    ("given", "run", "words"),
    [
        (gate("Rejected", [], [PASSED, FAILED], configs=2), "failed", "The gate is Rejected. Revision old serves."),
        (gate("Approved", [PASSED], [FAILED], present="old", lastRejected="new"), "failed", "no longer asks for"),
        (gate("TargetNotFound", [PASSED], [FAILED], present=None, lastRejected="new"), "failed", "on revision new"),
        (gate("ServingFails", [FAILED], [FAILED], present="old", lastRejected="new"), "failed", "on revision old"),
        (gate("Scoring", [FAILED], [result("Running", "next")], lastRejected="old"), "next", "on revision new"),
        (gate("Approved", [PASSED, FAILED], present="old", lastRejected="old"), "passed", "on revision old"),
        (gate("Approved", [PASSED, CRASHED_RESTART], present="old", lastRejected="old"), None, "on a restart of"),
        (gate("NoVerdict", [PASSED, BASELINE], [result("Pending", askedForBaseline=True)]), "baseline", "its baseline"),
        (gate("Retrying", [BASELINE], [result("Error", "own", askedForBaseline=True)]), "own", "on revision new"),
    ],
)
def test_it_leads_with_what_needs_a_person(given, run, words):
    found = leading_result(given)
    assert found.evaluation.run == run
    assert words in found.summary


@pytest.mark.parametrize(
    "given",
    [
        gate("Starting", [PASSED, BASELINE], [result("Pending")]),
        gate("Overridden", [], present="old"),
        gate("Approved", [BASELINE], present="old"),
    ],
)
def test_a_wait_an_override_and_another_releases_baseline_are_no_result(given):
    assert leading_result(given) is None


@pytest.mark.parametrize("form", ["markdown", "junit", "html", "json_format"])
@pytest.mark.parametrize(
    ("evaluation", "cause"),
    [(result(**CRASH), CRASH["message"]), (result("Pending"), "s cause")],
    ids=["crash", "room"],
)
def test_a_candidate_that_had_no_run_has_a_report_with_no_verdict(form, evaluation, cause):
    found = leading_result(gate("CannotStart", [PASSED], [evaluation], stalled=True))
    report = Report(found.without_its_run(), of_gate=found)
    text = import_module(f"evalkeeper.reporting.{form}").render(report)
    assert (report.outcome, report.status.reason) == ("no verdict", "CannotStart")
    assert cause in text
    assert ('"serving": "old"' if form == "json_format" else "Revision old serves.") in text
