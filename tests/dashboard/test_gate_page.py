"""What a gate's page works out from its status: how each revision stands, and what changed in it."""

import re

import pytest
from aiohttp.test_utils import make_mocked_request

from evalkeeper.dashboard.changes import Contents, changes_between
from evalkeeper.dashboard.gates import show
from evalkeeper.dashboard.revisions import revision_cards
from evalkeeper.dashboard.standing import Tone, of_gate
from evalkeeper.domain.rollout.record import Revision
from evalkeeper.kube.client import KubeError
from evalkeeper.resources.base import KubeObject
from evalkeeper.resources.evalgate import EVAL_GATE

PINS = {"images": {"bot": "bot:1"}, "digests": {"bot": "sha256:1"}, "copies": {"prompt": "prompt-pinned-1"}}
PASSED, FAILED = ({"config": "answers", "criteria": "c", "phase": phase} for phase in ("Passed", "Failed"))


def day(number):
    return f"2026-01-{number:02}T00:00:00Z"


def gate(state="Ready", reason="Approved", generation=1, overrides=(), **status):
    condition = {"status": "True", "reason": reason, "observedGeneration": 1, "lastTransitionTime": day(1)}
    conditions = [
        condition | {"type": state},
        *([condition | {"type": "Ready", "status": "False"}] * (state != "Ready")),
    ]
    spec = {"targetRef": {"name": "bot"}, "configRefs": [{"name": "answers"}], "overrides": list(overrides)}
    metadata = {"name": "bot", "namespace": "shop", "uid": "u", "resourceVersion": "1", "generation": generation}
    metadata["creationTimestamp"] = day(1)
    status = {"observedGeneration": 1, "conditions": conditions} | status
    return KubeObject(EVAL_GATE, {"metadata": metadata, "spec": spec, "status": status})


def revision(name, seen=1, **fields):
    return {"revision": name, "digest": name, "seenAt": day(seen), "template": "t", "pins": PINS} | fields


def released(name, when, **fields):
    return revision(name, when, approvedAt=day(when), releasedAt=day(when), trials=[PASSED]) | fields


def of_release_0_1(name, seen=1, **fields):
    sources = {"Secret/key": "a" * 12}
    return {"revision": name, "seenAt": day(seen), "imageIds": {"bot": "bot@sha256:1"}, "sources": sources} | fields


def changes(before, after, contents=None):
    found = changes_between(Revision.model_validate(before), Revision.model_validate(after), contents or Contents())
    return [(each.what, each.a, each.b) for each in found]


class OnlyOurKinds:
    """Answers as the API server does for a user who may read nothing but the gate."""

    def __init__(self, found):
        self._gate = found

    async def get(self, path, **_):
        if "/evalgates/" not in path:
            raise KubeError(403, "forbidden")
        return self._gate.raw

    items = get


async def text_of(found):
    request = make_mocked_request("GET", "/", match_info={"namespace": "shop", "name": "bot"})
    return " ".join(re.sub("<[^>]*>", "", (await show(request, OnlyOurKinds(found))).text).split())


def test_a_gate_is_green_only_if_its_present_spec_is_approved_by_a_pass():
    tones = [of_gate(each).tone for each in (gate(), gate(generation=2), gate(override="the judge is down"))]
    assert tones == [Tone.PASSED, Tone.OPEN, Tone.OPEN]


@pytest.mark.parametrize(
    ("condition", "status", "word", "tone"),
    [
        (("Reconciling", "Scoring"), {"held": True}, "Held", Tone.OPEN),
        (("Stalled", "CannotStart"), {"held": True}, "Held", Tone.FAILED),
        (("Reconciling", "RollingOut"), {}, "Rolling out", Tone.OPEN),
        (("Reconciling", "RollingOut"), {"serving": "new"}, "Rolling out", Tone.OPEN),
        (("Stalled", "RolloutFailed"), {}, "Released", Tone.FAILED),
        (("Stalled", "ServingFails"), {"serving": "new"}, "Serving", Tone.FAILED),
    ],
)
def test_the_present_revision_stands_as_the_gate_does(condition, status, word, tone):
    revisions = [revision("new", 2), released("old", 1)]
    cards = revision_cards(gate(*condition, **{"revision": "new", "serving": "old", "revisions": revisions} | status))
    assert (cards[0].standing, cards[0].before.revision) == ((tone, word), "old")


def test_each_revision_is_compared_with_the_one_that_served_before_it_also_after_a_rollback():
    revisions = [
        released("first", 1, seenAt=day(5)),
        revision("skipped", 4),
        released("second", 3),
        revision("bad", 2, trials=[FAILED]),
    ]
    cards = revision_cards(gate(revision="first", serving="first", lastRejected="bad", revisions=revisions))
    assert [(card.entry.revision, card.standing.word, card.before.revision) for card in cards] == [
        ("first", "Serving", "second"),
        ("bad", "Rejected", "first"),
        ("skipped", "Superseded", "second"),
        ("second", "Rolled back", "first"),
    ]


@pytest.mark.parametrize(
    ("found", "said"),
    [
        (
            gate(
                revision="a", serving="a", revisions=[released("a", 1, seenAt=day(3)), released("b", 2, template="u")]
            ),
            ["This is a rollback from b", "Rolled back b", "differs from that of b. The fields cannot be shown"],
        ),
        (
            gate(
                *("Stalled", "Rejected"),
                revision="a",
                serving="a",
                held=True,
                lastRejected="a",
                revisions=[
                    released("a", 1, trials=[FAILED | {"restart": 1}, PASSED, PASSED | {"purpose": "ServingPod"}])
                ],
            ),
            ["Serving a", "A restart is held", "Failed answers · on the restart", "· earlier", "· on a serving pod"],
        ),
        (
            gate(
                *("Stalled", "CannotStart"),
                revision="a",
                held=True,
                revisions=[revision("a")],
                candidate={"pod": "bot-candidate-1", "revision": "a", "key": "k"},
            ),
            ["its rollout is held", "cannot start. See kubectl describe pod -n shop bot-candidate-1"],
        ),
        (
            gate(
                overrides=[{"revision": "early", "reason": "an outage"}],
                revision="a",
                serving="a",
                revisions=[revision("a", formerly="early")],
            ),
            ["An override lets it serve unscored: an outage"],
        ),
        (
            gate(
                revision="a",
                serving="a",
                revisions=[
                    released("a", 3),
                    of_release_0_1("bad", 2, trials=[FAILED], imageIds={"bot": "bot@sha256:2"}),
                    of_release_0_1("old", approvedAt=day(1)),
                ],
            ),
            ["Serving a", "Earlier revisions Rejected bad", "image digest of botsha256:1sha256:2", "Approved old"],
        ),
    ],
    ids=["a rollback", "a held restart", "no start", "an override by an earlier name", "entries of release 0.1.0"],
)
async def test_the_page_tells_each_state_to_a_user_who_may_read_only_the_gate(found, said):
    text = await text_of(found)
    assert [each for each in said if each not in text] == [], text
    assert "taken back" not in text


@pytest.mark.parametrize("name", ["prompt-5kt9", "prompt-2bc4"], ids=["a fixed name", "a generator's"])
def test_a_config_maps_lines_are_shown_while_both_copies_are_there(name):
    before = revision("a", pins=PINS | {"copies": {"prompt-5kt9": "one"}})
    after = revision("b", pins=PINS | {"copies": {name: "two"}})
    copies = {"one": {"text": "one\ntwo\nthree\n", "same": "x"}, "two": {"text": "one\n2\nthree\n", "same": "x"}}
    ((what, *lines),) = changes(before, after, Contents(copies=copies))
    assert (re.fullmatch("ConfigMap prompt(-5kt9)?: text", what) is not None, lines) == (True, ["two", "2"])
    del copies["two"]
    named = changes(before, after, Contents(copies=copies))
    assert (named[0][:2], named[-1][2]) == (("ConfigMap prompt-5kt9", "one"), "two")


def test_a_missing_config_map_and_a_moved_tag_are_named():
    after = revision("b", pins={"digests": {"bot": "sha256:2"}}, sources={"ConfigMap/prompt": "absent"})
    assert changes(revision("a"), after) == [
        ("ConfigMap prompt", "prompt-pinned-1", "absent"),
        ("image digest of bot", "sha256:1", "sha256:2"),
    ]


def test_sources_are_compared_only_where_both_revisions_recorded_them_alike():
    rotated = of_release_0_1("b", sources={"Secret/key": "b" * 12})
    assert changes(of_release_0_1("a"), rotated) == [("Secret key", "content aaaaaaa", "content bbbbbbb")]
    assert changes(of_release_0_1("a"), revision("b")) == []
    assert changes(revision("a", contentUnknown=True, pins=PINS | {"copies": {}}), revision("b")) == []


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ([{"name": "A", "value": "1"}], [{"name": "B"}, {"name": "A", "value": "1"}], [("spec.env[B]", None, {})]),
        ([{"name": "A"}, {"name": "B"}], [{"name": "B"}, {"name": "A"}], [("order of spec.env", [*"AB"], [*"BA"])]),
        ([{"name": "A", "value": "1"}], None, [("spec.env[A].value", "1", None)]),
        (["-v"], ["-q"], [("spec.env", ["-v"], ["-q"])]),
    ],
)
def test_a_templates_lists_are_compared_by_name(old, new, found):
    contents = Contents({"t": {"spec": {"env": old}}, "u": {"spec": {"env": new}}})
    assert changes(revision("a"), revision("b", template="u"), contents) == found
