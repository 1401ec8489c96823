"""What the hold webhook stores, for each kind of request."""

import copy
import json

import pytest

from evalkeeper.domain.rollout.stamp import Pins, Stamp, pinned, stamped
from evalkeeper.domain.rollout.state import Hold, Rollback
from evalkeeper.domain.rollout.templates import GATE_LABEL, annotations_of, labels_of, template_digest
from evalkeeper.resources.base import LAST_APPLIED
from evalkeeper.resources.deployments import HELD, ROLLBACK, admit


def template(version, gate="bot"):
    container = {"name": "bot", "image": f"bot:{version}", "envFrom": [{"configMapRef": {"name": "settings"}}]}
    return {
        "metadata": {"labels": {"app": "bot"} | ({GATE_LABEL: gate} if gate else {})},
        "spec": {"containers": [container]},
    }


def stamp(version):
    pins = Pins(images={"bot": f"bot:{version}@sha256:{version}"}, copies={"settings": f"copy-{version}"})
    return Stamp(
        workload="shop/bot",
        revision=str(version) * 64,
        inputs="",
        template=template_digest(template(version)),
        pins=pins,
        serial=version,
    )


def released(version, **options):
    return stamped(template(version, **options), stamp(version))


def deployment(pod_template, paused=False, **annotations):
    names = {"held": HELD, "rollback": ROLLBACK, "applied": LAST_APPLIED}
    metadata = {"name": "bot", "namespace": "shop"} | (
        {"annotations": {names[key]: it for key, it in annotations.items()}} if annotations else {}
    )
    return {"metadata": metadata, "spec": {"template": pod_template} | ({"paused": True} if paused else {})}


OURS, BOTH = (Hold(released=released(2), paused_by_user=each).text() for each in (False, True))
SERVING, THIRD = deployment(released(2)), stamped(template(3), stamp(2))
HOLDING = deployment(THIRD, paused=True, held=OURS)
BACK_TO = {version: Rollback(revision=stamp(version).name).text() for version in (1, 2)}
ROLLED_BACK = deployment(pinned(released(2)), rollback=Rollback(revision=stamp(2).name, instead_of="sha256:0").text())
PAUSING = json.dumps({"spec": {"paused": True}})
EXPORTED = json.dumps({"spec": {"template": released(1)}})

#: Each row has the old object, the request, what is stored, and whether that asks for a rollout.
REQUESTS = {
    "a first release": (None, deployment(template(1)), deployment(template(1), paused=True, held="{}"), True),
    "a change": (SERVING, deployment(THIRD), HOLDING, True),
    "a change that drops the stamp": (SERVING, deployment(template(3)), HOLDING, True),
    "a change with another's stamp": (SERVING, deployment(stamped(template(3), stamp(1))), HOLDING, True),
    "a replace with no change": (SERVING, deployment(template(2)), SERVING, False),
    "a replace in a hold": (HOLDING, deployment(template(3)), HOLDING, False),
    "a resume in a hold": (HOLDING, deployment(THIRD, held=OURS), HOLDING, False),
    "the hold's mark removed": (HOLDING, deployment(THIRD, paused=True), HOLDING, False),
    "a second call for one change": (SERVING, HOLDING, HOLDING, True),
    "a second call, once another webhook has undone the change": (
        SERVING,
        deployment(released(2), paused=True, held=OURS),
        SERVING,
        False,
    ),
    "a change while the user has paused": (
        deployment(released(2), paused=True),
        deployment(THIRD, paused=True),
        deployment(THIRD, paused=True, held=BOTH),
        True,
    ),
    "the user's resume of both pauses": (deployment(THIRD, paused=True, held=BOTH), deployment(THIRD), HOLDING, False),
    "an undo to a pinned ReplicaSet": (
        SERVING,
        deployment(pinned(released(1, gate=None))),
        deployment(stamped(template(1), stamp(2)), paused=True, held=OURS, rollback=BACK_TO[1]),
        True,
    ),
    "an undo to the serving ReplicaSet, in a hold": (
        HOLDING,
        deployment(pinned(released(2))),
        deployment(released(2), paused=True, held=OURS, rollback=BACK_TO[2]),
        True,
    ),
    "a manifest that was exported with a stamp": (
        SERVING,
        deployment(released(1), applied=EXPORTED),
        deployment(stamped(template(1), stamp(2)), paused=True, held=OURS, applied=EXPORTED),
        True,
    ),
    "a change after a rollback": (ROLLED_BACK, ROLLED_BACK | {"spec": {"template": THIRD}}, HOLDING, True),
    "the undo command": (
        SERVING,
        deployment(released(2), rollback=Rollback(revision=stamp(1).name, template=released(1)).text()),
        deployment(stamped(template(1), stamp(2)), paused=True, held=OURS, rollback=BACK_TO[1]),
        True,
    ),
    "an apply that pauses, in a hold": (
        HOLDING,
        deployment(THIRD, paused=True, held=OURS, applied=PAUSING),
        deployment(THIRD, paused=True, held=BOTH, applied=PAUSING),
        False,
    ),
    "a change after the user has resumed what an apply had paused": (
        deployment(released(2), applied=PAUSING),
        deployment(THIRD, applied=PAUSING),
        deployment(THIRD, paused=True, held=OURS, applied=PAUSING),
        True,
    ),
    "an apply of what was exported in the hold": (
        HOLDING,
        *[deployment(THIRD, paused=True, held=OURS, applied=json.dumps(HOLDING))] * 2,
        False,
    ),
    "a replace after a rollback": (
        ROLLED_BACK,
        deployment(template(2)),
        deployment(released(2), paused=True, held=OURS),
        True,
    ),
    "a pause after a rollback": (
        ROLLED_BACK,
        *[ROLLED_BACK | {"spec": ROLLED_BACK["spec"] | {"paused": True}}] * 2,
        False,
    ),
    "a manifest that was exported from another Deployment": (
        None,
        deployment(stamped(template(2), stamp(2).model_copy(update={"workload": "staging/bot"}))),
        deployment(template(2), paused=True, held="{}"),
        True,
    ),
    "an undo after the label was dropped": (
        deployment(template(3, gate=None)),
        deployment(released(2)),
        deployment(template(2), paused=True, held="{}", rollback=BACK_TO[2]),
        True,
    ),
    "a restore from a backup, in a hold": (None, HOLDING, HOLDING, True),
    "the label removed in a hold": (
        HOLDING,
        deployment(stamped(template(3, gate=None), stamp(2)), paused=True, held=OURS),
        deployment(template(3, gate=None)),
        False,
    ),
}


@pytest.mark.parametrize(("old", "new", "stored", "is_a_change"), REQUESTS.values(), ids=REQUESTS)
def test_a_request(old, new, stored, is_a_change):
    request = copy.deepcopy(new)
    assert (admit(request, old), request) == ((stored, is_a_change), new)


def test_a_user_may_name_the_very_digest_that_was_pinned():
    asked = released(2)
    asked["spec"]["containers"][0]["image"] = "bot:2@sha256:2"
    stored, is_a_change = admit(deployment(asked), SERVING)
    assert (stored["spec"]["template"], is_a_change, labels_of(asked)[GATE_LABEL]) == (asked, True, "bot")


def test_a_template_too_large_for_an_annotation_is_held_all_the_same():
    large = template(2)
    large["spec"]["containers"][0]["args"] = ["x" * 200_000]
    old = deployment(stamped(large, stamp(2).model_copy(update={"template": template_digest(large)})))
    assert annotations_of(admit(deployment(template(3)), old)[0]) == {HELD: "{}"}
