"""`evalkeeper approve`."""

import json
import time
from typing import TYPE_CHECKING, Annotated

import typer

from evalkeeper.cli.options import KubeContext, Namespace
from evalkeeper.cli.output import fail, say

if TYPE_CHECKING:
    from evalkeeper.kube.client import Kube
    from evalkeeper.resources.evalgate import EvalGate, Override

#: How long the operator gets to take in a change that was applied just before.
CATCH_UP_SECONDS = 5


def approve(
    name: Annotated[str, typer.Argument(metavar="GATE", help="The EvalGate's name.")],
    reason: Annotated[str, typer.Option(help="Why. The gate's status and a Warning show it.")],
    revision: Annotated[str | None, typer.Option(help="Default: the Deployment's present one.")] = None,
    namespace: Namespace = None,
    context: KubeContext = None,
) -> None:
    """Let one revision of a gated Deployment serve unscored. It needs no platform."""
    from evalkeeper.cli.connections import with_cluster
    from evalkeeper.cli.wait import fetch
    from evalkeeper.domain.config.parsing import parse
    from evalkeeper.resources.evalgate import EVAL_GATE, Override

    if not reason.strip():
        fail("--reason is blank: say why this revision may serve unscored")

    async def job(kube: "Kube") -> None:
        gate = await fetch(kube, EVAL_GATE, namespace, name)
        if (chosen := revision) is None:
            gate = await _up_to_date(kube, gate)
            absent = f"{gate} has no present revision, as that needs a running pod: {gate.status.message}"
            chosen = gate.status.revision or fail(absent)
        override = parse(Override, {"revision": chosen, "reason": reason.strip()}, "override")
        if already := _already_approved(gate, chosen):
            return say(f"{gate.meta.name}: revision {chosen} {already}; nothing was changed")
        _show(gate, chosen)
        await _add(kube, gate, override, while_present=revision is None)
        say(f"{gate.meta.name}: revision {chosen} may serve unscored: {override.reason}")
        entry = json.dumps(override.model_dump(), ensure_ascii=False)
        return say(f"If the gate is kept in git, add this to its spec.overrides there too: {entry}", err=True)

    with_cluster(context, job)


async def _up_to_date(kube: "Kube", gate: "EvalGate") -> "EvalGate":
    from evalkeeper.diagnosis.staleness import Staleness
    from evalkeeper.kube.follower import Follower

    deadline = time.monotonic() + CATCH_UP_SECONDS
    async with Follower(kube, gate) as follower:
        while pending := await Staleness(kube, gate).of_the_release():
            if time.monotonic() > deadline:
                cause = f"the operator has yet to take in {pending}, so the gate's revision may be the one before"
                fail(f"{cause}: try again, or give --revision")
            gate = await follower.next(poll=True)
    return gate


def _already_approved(gate: "EvalGate", revision: str) -> str | None:
    """One that serves but now fails, or awaits a new verdict, may still be overridden: that makes its gate Ready."""
    from evalkeeper.resources.evalgate import overrides

    if (reason := overrides(gate).get(revision)) is not None:
        return f"is already overridden ({reason})"
    entry = gate.status.entry(revision)
    if entry and entry.approved_at and (entry is not gate.status.present or gate.status.holds("Ready")):
        return "has passed, and is already approved"
    return None


def _show(gate: "EvalGate", revision: str) -> None:
    if (entry := gate.status.entry(revision)) is None:
        say(f"warning: {gate} has no record of revision {revision}", err=True)
        return
    say(f"revision {revision}: {', '.join(entry.images or ())}")
    for trial in entry.trials or ():
        say(f"  {trial.config}: {trial.phase}" + (f": {trial.message}" if trial.message else ""))


async def _add(kube: "Kube", gate: "EvalGate", override: "Override", *, while_present: bool) -> None:
    """The patch's tests pass over a status that merely progresses, which a resourceVersion would not."""
    from http import HTTPStatus

    from evalkeeper.kube.client import KubeError, path_of
    from evalkeeper.resources.evalgate import MAX_OVERRIDES

    meta, listed = gate.meta, gate.raw["spec"].get("overrides", [])
    if len(listed) >= MAX_OVERRIDES:
        edit = f"kubectl -n {meta.namespace} edit evalgate {meta.name}"
        fail(f"spec.overrides is full, with {MAX_OVERRIDES} entries: remove those that no longer serve, with `{edit}`")
    expected = {("metadata", "uid"): meta.uid, ("metadata", "generation"): meta.generation}
    if while_present:
        expected["status", "revision"] = override.revision
    patch = [{"op": "test", "path": f"/{part}/{key}", "value": value} for (part, key), value in expected.items()]
    patch.append({"op": "add", "path": "/spec/overrides", "value": [*listed, override.model_dump()]})
    path = path_of(gate.kind, meta.namespace, meta.name)
    try:
        await kube.request("PATCH", path, patch)
    except KubeError as error:
        now = await kube.get(path) if error.status == HTTPStatus.UNPROCESSABLE_ENTITY else None
        if now and any(now[part].get(key) != value for (part, key), value in expected.items()):
            fail(f"{gate} or its present revision has changed meanwhile, so nothing was approved: run this again")
        raise
