"""Implements `evalkeeper approve` and `recheck`. Each command adds an entry for one revision to a gate's spec."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from evalkeeper.cli.options import KubeContext, Namespace
from evalkeeper.cli.output import fail, say

if TYPE_CHECKING:
    from evalkeeper.domain.rollout.record import Revision
    from evalkeeper.kube.client import Kube
    from evalkeeper.resources.evalgate import EvalGate

GateName = Annotated[str, typer.Argument(metavar="GATE", help="The EvalGate's name.")]
Why = Annotated[str, typer.Option(help="Why you do this. The gate's status and a Warning event show it.")]
WhichRevision = Annotated[str | None, typer.Option(help="The revision. Default: the Deployment's present one.")]


def approve(
    name: GateName,
    reason: Why,
    revision: WhichRevision = None,
    namespace: Namespace = None,
    context: KubeContext = None,
) -> None:
    """Release one revision of a gated Deployment without scoring it, or allow its held restart. Needs no platform."""
    from evalkeeper.cli import gate_edits
    from evalkeeper.cli.connections import with_cluster
    from evalkeeper.domain.config.parsing import parse
    from evalkeeper.resources.evalgate import MAX_OVERRIDES, Override

    if not reason.strip():
        fail("--reason is blank: say why this revision may serve unscored")

    async def job(kube: "Kube") -> None:
        gate, chosen = await gate_edits.choose_revision(kube, namespace, name, revision)
        override = parse(Override, {"revision": chosen, "reason": reason.strip()}, "override").model_dump()
        meta, entry, listed = gate.meta, gate_edits.named(gate, chosen), gate.raw["spec"].get("overrides", [])
        if (earlier := gate_edits.override_of(gate, chosen)) is not None:
            return say(f"{meta.name}: revision {chosen} is already overridden ({earlier}); nothing was changed")
        # A revision that has passed may since have failed, or have a held restart. It then needs an override to make
        # its gate Ready.
        if entry and entry.approved_at and (entry is not gate.status.present or gate.status.holds("Ready")):
            return say(f"{meta.name}: revision {chosen} has passed, and is already approved; nothing was changed")
        if len(listed) >= MAX_OVERRIDES:
            edit = f"`kubectl -n {meta.namespace} edit evalgate {meta.name}`"
            fail(
                f"spec.overrides is full, with {MAX_OVERRIDES} entries: remove those that no longer serve, with {edit}"
            )
        if entry:
            gate_edits.show(gate, entry)
        else:
            say(f"warning: {gate} has no record of revision {chosen}", err=True)
        await gate_edits.set_list(
            kube, gate, "overrides", [*listed, override], while_present=None if revision else chosen
        )
        how = entry.how_it_serves if entry else "unscored"
        say(f"{meta.name}: revision {chosen} may serve {how}: {override['reason']}")
        if entry and entry.released_at:
            say("Until you remove this override, no restart of it is held and no change is scored.", err=True)
        text = json.dumps(override, ensure_ascii=False)
        return say(f"If the gate is kept in git, add this to its spec.overrides there too: {text}", err=True)

    with_cluster(context, job)


def recheck(
    name: GateName,
    reason: Why,
    revision: WhichRevision = None,
    namespace: Namespace = None,
    context: KubeContext = None,
) -> None:
    """Give a revision that failed, or got no verdict, another try."""
    from evalkeeper.cli import gate_edits
    from evalkeeper.cli.connections import with_cluster
    from evalkeeper.domain.config.parsing import parse
    from evalkeeper.resources.evalgate import MAX_RECHECKS, Recheck

    if not reason.strip():
        fail("--reason is blank: say why another try may end differently")

    async def job(kube: "Kube") -> None:
        gate, chosen = await gate_edits.choose_revision(kube, namespace, name, revision)
        now = kube.clock.now().isoformat(timespec="milliseconds").replace("+00:00", "Z")
        asked = parse(Recheck, {"revision": chosen, "reason": reason.strip(), "requestedAt": now}, "recheck")
        entry = gate_edits.named(gate, chosen) or fail(f"{gate} has no record of revision {chosen}")
        if (overridden := gate_edits.override_of(gate, chosen)) is not None:
            fail(f"revision {chosen} is overridden ({overridden}), and so not scored: remove it from spec.overrides")
        _check_for_a_failure(gate, entry)
        gate_edits.show(gate, entry)
        entries = [*gate.raw["spec"].get("rechecks", ()), asked.model_dump(by_alias=True)][-MAX_RECHECKS:]
        await gate_edits.set_list(kube, gate, "rechecks", entries, while_present=None if revision else chosen)
        when = "" if entry is gate.status.present else " when it is next applied"
        say(f"{gate.meta.name}: revision {chosen} gets another try{when}: {asked.reason}")

    with_cluster(context, job)


def _check_for_a_failure(gate: "EvalGate", entry: "Revision") -> None:
    """Ends the command unless the revision has failed or got no verdict."""
    from evalkeeper.domain.errors import Reason
    from evalkeeper.domain.verdict.decision import Phase
    from evalkeeper.resources.evalgate import deciding_evaluations

    status, phases = gate.status, {each.phase for each in deciding_evaluations(gate, entry)}
    is_present = entry is status.present
    # The revision may have no run of its own yet, if its baseline or its candidate pod is what failed.
    is_stuck = is_present and gate.stalled and status.reason in (Reason.NO_VERDICT, Reason.CANNOT_START)
    if is_stuck or phases & {Phase.FAILED, Phase.ERROR}:
        return
    state = "has passed" if phases == {Phase.PASSED} else "has not been scored"
    if is_present and phases != {Phase.PASSED}:
        state = f"has no result yet ({status.reason})"
    advice = ""
    if status.last_rejected not in (None, entry.revision):
        advice = f". For the one that was rejected last, give --revision {status.last_rejected}"
    fail(f"revision {entry.revision} {state}, so there is nothing to try again{advice}")
