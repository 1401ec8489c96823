"""Holds what `approve`, `recheck` and `undo` share, so that each acts on the revision that its user meant."""

import time
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from evalkeeper.cli.lookup import fetch
from evalkeeper.cli.output import fail, say
from evalkeeper.doctor.staleness import Staleness
from evalkeeper.domain.rollout.record import Revision
from evalkeeper.kube.client import Kube, KubeError, path_of
from evalkeeper.kube.follower import Follower
from evalkeeper.resources.base import AnyObject, KubeObject
from evalkeeper.resources.evalgate import EVAL_GATE, EvalGate, deciding_evaluations, overrides

#: This is how long to wait for the operator to process a change that was applied just before the command.
CATCH_UP_SECONDS = 5


async def up_to_date(kube: Kube, gate: EvalGate, option: str) -> tuple[EvalGate, AnyObject | None]:
    """Waits for the gate's status to catch up, and returns the gate and the Deployment that the status describes.

    If the status stays behind, the error suggests `option`, with which the user can name a revision instead.
    """
    deadline = time.monotonic() + CATCH_UP_SECONDS
    async with Follower(kube, gate) as follower:
        while True:
            staleness = Staleness(kube, gate)
            if not (pending := await staleness.unprocessed_change()):
                return gate, staleness.deployment
            if time.monotonic() > deadline:
                cause = f"the operator has not yet noticed {pending}, so the gate's revision may be the one before"
                fail(f"{cause}: try again, or give {option}")
            gate = await follower.next(poll=True)


async def choose_revision(kube: Kube, namespace: str | None, name: str, given: str | None) -> tuple[EvalGate, str]:
    """Returns the gate, and the given revision or else the present one."""
    gate = await fetch(kube, EVAL_GATE, namespace, name)
    if given is not None:
        return gate, given
    gate, _ = await up_to_date(kube, gate, "--revision")
    return gate, gate.status.revision or fail(f"{gate} has no present revision: {gate.status.message}")


def named(gate: EvalGate, revision: str) -> Revision | None:
    """Finds a revision by its name, or by the name that it had before its images were known."""
    renamed = (each for each in gate.status.revisions or () if revision in each.names)
    return gate.status.entry(revision) or next(renamed, None)


def show(gate: EvalGate, entry: Revision) -> None:
    """Prints a revision's images, and the evaluations that decide it."""
    say(f"revision {entry.revision}: {', '.join(entry.images or ())}")
    for each in deciding_evaluations(gate, entry):
        say(f"  {each.config}: {each.phase}" + (f": {each.message}" if each.message else ""))


def override_of(gate: EvalGate, revision: str) -> str | None:
    """Returns the reason of an override that lists this revision under either of its names."""
    entry, listed = named(gate, revision), overrides(gate)
    return entry.override_in(listed) if entry else listed.get(revision)


async def set_list(kube: Kube, gate: EvalGate, field: str, entries: list[Any], *, while_present: str | None) -> None:
    """Writes a list in the gate's spec, unless the spec has changed or `while_present` is no longer the present
    revision.

    It uses JSON Patch tests and not a resourceVersion, which would also conflict with a mere progress update in the
    status.
    """
    meta = gate.meta
    expected: dict[tuple[str, str], object] = {("metadata", "uid"): meta.uid}
    expected["metadata", "generation"] = meta.generation
    if while_present:
        expected["status", "revision"] = gate.status.revision
    patch = [{"op": "test", "path": f"/{part}/{key}", "value": value} for (part, key), value in expected.items()]
    patch.append({"op": "add", "path": f"/spec/{field}", "value": entries})
    path = path_of(gate.kind, meta.namespace, meta.name)
    try:
        await kube.request("PATCH", path, patch)
    except KubeError as error:
        raw = await kube.get(path) if error.status == HTTPStatus.UNPROCESSABLE_ENTITY else None
        if raw is None or _has_values(raw, expected):
            raise
        now = KubeObject(EVAL_GATE, raw)
        has_same_spec = (now.meta.uid, now.meta.generation) == (meta.uid, meta.generation)
        if not (has_same_spec and now.status.present and while_present in now.status.present.names):
            fail(f"{gate} or its present revision has changed meanwhile, so nothing was written: run this again")
        # The revision is the same. It only got its final name, when its candidate pod pulled the images.
        await set_list(kube, now, field, entries, while_present=while_present)


def _has_values(raw: Mapping[str, Any], expected: Mapping[tuple[str, str], object]) -> bool:
    return all(raw[part].get(key) == value for (part, key), value in expected.items())
