"""What the pages work out from a status."""

from types import SimpleNamespace

import pytest

from evalkeeper.dashboard.gates import revision_cards
from evalkeeper.dashboard.overview import config_standing
from evalkeeper.dashboard.standing import Tone, of_gate
from evalkeeper.dashboard.trends import trends
from evalkeeper.resources.base import KubeObject
from evalkeeper.resources.evalgate import EVAL_GATE
from evalkeeper.resources.history import PastVerdict

THEN = "2026-01-01T00:00:00Z"


def gate(generation=1, **status):
    ready = {"type": "Ready", "status": "True", "reason": "Approved", "observedGeneration": 1}
    status = {"observedGeneration": 1, "conditions": [ready | {"lastTransitionTime": THEN}]} | status
    return KubeObject(EVAL_GATE, {"metadata": {"generation": generation}, "spec": {}, "status": status})


def revision(name, **fields):
    same = {
        "template": "t",
        "imageIds": {"bot": "sha256:1"},
        "sources": {"Secret/key": "a" * 12, "ConfigMap/prompt-1": "1"},
    }
    return {"revision": name, "seenAt": THEN, "replicaSet": name} | same | fields


def compared(templates, contents=None, **fields):
    revisions = [revision("new", **fields), revision("skipped", template="x"), revision("old", approvedAt=THEN)]
    cards = revision_cards(gate(revision="new", serving="old", revisions=revisions), templates, contents or {})
    assert [card.standing.word for card in cards] == ["Held", "Serving", "Superseded"]
    changes = [(each.what, each.a, each.b) for each in cards[0].changes]
    return SimpleNamespace(changes=changes, unknown=cards[0].template_unknown)


def test_a_gate_is_green_only_if_its_present_spec_is_approved_by_a_pass():
    tones = [of_gate(each).tone for each in (gate(), gate(generation=2), gate(override="the judge is down"))]
    assert tones == [Tone.PASSED, Tone.OPEN, Tone.OPEN]


@pytest.mark.parametrize(
    ("cells", "at_gates", "standing"),
    [
        ({}, ["Passed"], (Tone.PASSED, "Passed")),
        ({}, ["Passed", "Failed"], (Tone.FAILED, "Failed")),
        ({"Last-Run": None}, [], (Tone.NEUTRAL, "Ready")),
        ({"Last-Run": "Running"}, [], (Tone.OPEN, "Running")),
        ({"Last-Run": "Running", "Verdict": "Error"}, ["Passed"], (Tone.FAILED, "Error")),
        ({"Ready": "False", "Stalled": "True"}, [], (Tone.FAILED, "Stalled")),
    ],
)
def test_a_config_stands_as_the_worst_that_is_known_of_it(cells, at_gates, standing):
    passed = {"Ready": "True", "Stalled": "False", "Verdict": "Passed", "Last-Run": "Passed"}
    assert config_standing(passed | cells, at_gates) == standing


def test_a_changed_secret_and_a_moved_tag_are_named():
    assert compared(
        {}, sources={"Secret/key": "b" * 12, "ConfigMap/prompt-1": "1"}, imageIds={"bot": "sha256:2"}
    ).changes == [
        ("Secret key", "content aaaaaaa", "content bbbbbbb"),
        ("image id.bot", "sha256:1", "sha256:2"),
    ]


def test_a_config_maps_lines_are_shown_only_if_it_still_has_the_revisions_content():
    sources = {"Secret/key": "a" * 12, "ConfigMap/prompt-2": "2"}
    old, new = {"text": "one\ntwo\nthree\n", "same": "x"}, {"text": "one\n2\nthree\n", "same": "x"}
    contents = {("ConfigMap/prompt-1", "1"): old, ("ConfigMap/prompt-2", "2"): new}
    assert compared({}, contents, sources=sources).changes == [("ConfigMap prompt: text", "two", "2")]
    assert compared({}, contents, sources=sources | {"ConfigMap/prompt-2": "edited"}).changes == [
        ("ConfigMap prompt-1", "content 1", "not read"),
        ("ConfigMap prompt-2", "not read", "content edited"),
    ]


def test_a_template_whose_replica_set_is_gone_is_said_to_differ():
    assert compared({"new": {}}, template="u").unknown


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ([{"name": "A", "value": "1"}], [{"name": "B"}, {"name": "A", "value": "1"}], [("env[B]", None, {})]),
        ([{"name": "A"}, {"name": "B"}], [{"name": "B"}, {"name": "A"}], [("order of env", ["A", "B"], ["B", "A"])]),
        ([{"name": "A", "value": "1"}], None, [("env[A].value", "1", None)]),
        (["-v"], ["-q"], [("env", ["-v"], ["-q"])]),
    ],
)
def test_a_templates_lists_are_compared_by_name(old, new, changes):
    assert compared({"old": {"env": old}, "new": {"env": new}}, template="u").changes == changes


def test_a_run_that_stopped_early_is_marked_and_no_line_joins_it_to_whole_runs():
    def verdict(name, value):
        measured = {"name": name, "comparison": ">=", "value": value, "limit": 0.8, "passed": value > 0.8}
        return PastVerdict(name="a", uid="u", phase="Failed", finished_at=THEN, measurements=[measured])

    (trend,) = trends([verdict("m (partial)", 0.1), verdict("m", 0.7), verdict("m (partial)", 0.2), verdict("m", 0.9)])
    assert (trend.name, trend.points[-1].label) == ("m", "0.1 (partial)")
    assert [(a.label, b.label) for a, b in trend.lines] == [("0.9", "0.7")]


def test_each_run_is_drawn_against_its_own_limit_and_an_error_is_never_green():
    def verdict(phase, value, limit, passed):
        measured = {"name": "latency", "unit": "s", "comparison": "<=", "value": value, "limit": limit}
        return PastVerdict(
            name="a", uid="u", phase=phase, finished_at=THEN, measurements=[measured | {"passed": passed}]
        )

    history = [("Failed", 1.5, 1, False), ("Error", None, 2, None), ("Error", 1, 2, True), ("Passed", 1.5, 2, True)]
    (trend,) = trends([verdict(*each) for each in history])
    first, _, unscored, last = trend.points
    assert [each.tone for each in trend.points] == [Tone.PASSED, Tone.OPEN, Tone.OPEN, Tone.FAILED]
    assert first.limit_y < first.y == last.y < last.limit_y
    assert (unscored.y, len(trend.lines), last.label) == (None, 1, "1.5 s")
