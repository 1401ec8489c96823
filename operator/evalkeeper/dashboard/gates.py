"""A gate's revisions: what serves, what is held, and what changed from one to the next."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from itertools import product, takewhile
from typing import Any
from urllib.parse import quote

from aiohttp import web

from evalkeeper.dashboard.reading import fetch
from evalkeeper.dashboard.rendering import page
from evalkeeper.dashboard.standing import Standing, Tone, of_gate
from evalkeeper.domain.errors import clip
from evalkeeper.domain.rollout.record import Revision
from evalkeeper.domain.rollout.revisions import ABSENT
from evalkeeper.domain.rollout.templates import GATE_LABEL, template_parts
from evalkeeper.domain.verdict import Phase
from evalkeeper.kube.client import Kube, KubeError, path_of
from evalkeeper.reporting.diff import Difference
from evalkeeper.reporting.report import Report
from evalkeeper.resources.base import CONFIG_MAP, KubeObject
from evalkeeper.resources.deployments import REPLICA_SET
from evalkeeper.resources.evalgate import EVAL_GATE, EvalGate, deciding_evaluations, overrides
from evalkeeper.resources.evalrun import EVAL_RUN

Templates = Mapping[str | None, Mapping[str, Any]]
#: A ConfigMap's data, by its key and its digest in a revision's `sources`.
Contents = Mapping[tuple[str, str], Mapping[str, str]]

MAX_TEXT = 2000


@dataclass(frozen=True)
class RevisionCard:
    entry: Revision
    standing: Standing
    #: The reason, if an override lets it serve.
    override: str | None
    #: What it is compared with.
    before: Revision | None
    changes: list[Difference]
    #: True if the templates differ, and one of their ReplicaSets cannot be read.
    template_unknown: bool

    def run_before(self, config: str) -> str | None:
        trials = self.before.trials if self.before else None
        return next((each.run for each in trials or () if each.config == config and each.decided), None)


async def show(request: web.Request, kube: Kube) -> web.Response:
    gate = await fetch(kube, EVAL_GATE, request.match_info["namespace"], request.match_info["name"])
    cards = revision_cards(gate, await _templates(kube, gate), await _config_maps(kube, gate))
    failed = [
        each.run for each in deciding_evaluations(gate, gate.status.present) if each.phase is Phase.FAILED and each.run
    ]
    raws = [await kube.get(path_of(EVAL_RUN, gate.meta.namespace, name)) for name in failed]
    reports = [Report(KubeObject(EVAL_RUN, raw)) for raw in raws if raw]
    return page(request, "gate.html", gate=gate, standing=of_gate(gate), cards=cards, reports=reports)


async def _templates(kube: Kube, gate: EvalGate) -> Templates:
    """By the ReplicaSet's name. A user who may read only our kinds gets none."""
    try:
        raws = await kube.items(
            path_of(REPLICA_SET, gate.meta.namespace), labelSelector=f"{GATE_LABEL}={gate.meta.name}"
        )
    except KubeError as error:
        if error.status != HTTPStatus.FORBIDDEN:
            raise
        return {}
    return {each["metadata"]["name"]: template_parts(each["spec"]["template"]) for each in raws}


async def _config_maps(kube: Kube, gate: EvalGate) -> Contents:
    """Only those that are still as the operator last read them, since only then is their digest known."""
    contents = {}
    for each in gate.status.sources or ():
        if each.kind != CONFIG_MAP.name:
            continue
        try:
            raw = await kube.get(path_of(CONFIG_MAP, gate.meta.namespace, quote(each.name, safe="")))
        except KubeError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            continue
        if raw and raw["metadata"].get("resourceVersion") == str(each.observed_version):
            contents[f"{each.kind}/{each.name}", each.digest] = raw.get("data", {})
    return contents


def revision_cards(gate: EvalGate, templates: Templates, contents: Contents) -> list[RevisionCard]:
    """The present revision, the serving one, and then the others from the newest."""
    revisions, status = gate.status.revisions or [], gate.status
    cards = [_card(gate, each, revisions[place + 1 :], templates, contents) for place, each in enumerate(revisions)]
    return sorted(cards, key=lambda it: (it.entry.revision != status.revision, it.entry.revision != status.serving))


def _card(
    gate: EvalGate, entry: Revision, older: list[Revision], templates: Templates, contents: Contents
) -> RevisionCard:
    """A held revision is compared with the serving one, and any other with the approved one before it."""
    status = gate.status
    before = next((each for each in older if each.approved_at), None)
    if entry.revision == status.revision != status.serving:
        before = status.entry(status.serving) or before
    changes: list[Difference] = []
    unknown = False
    if before and before.template != entry.template:
        unknown = not {before.replica_set, entry.replica_set} <= templates.keys()
        if unknown:
            changes += _differences("images", before.images, entry.images)
        else:
            changes += _differences("", templates[before.replica_set], templates[entry.replica_set])
    # A revision that ended before these were recorded has neither.
    if before and before.image_ids and entry.image_ids:
        changes[:0] = _source_changes(before, entry, contents)
        changes += _differences("image id", before.image_ids, entry.image_ids)
    return RevisionCard(entry, _standing(gate, entry), overrides(gate).get(entry.revision), before, changes, unknown)


def _standing(gate: EvalGate, entry: Revision) -> Standing:
    rejected = any(each.phase is Phase.FAILED for each in entry.trials or ())
    overridden = entry.revision in overrides(gate)
    if entry.revision == gate.status.serving:
        if entry.revision == gate.status.revision and not gate.status.holds("Ready"):
            return Standing(of_gate(gate).tone, "Serving")
        return Standing(Tone.PASSED if entry.approved_at else Tone.OPEN, "Serving")
    if entry.approved_at or overridden:
        return Standing(Tone.NEUTRAL, "Approved" if entry.approved_at else "Overridden")
    if entry.revision == gate.status.revision:
        return Standing(Tone.FAILED if rejected else Tone.OPEN, "Held")
    return Standing(Tone.FAILED, "Rejected") if rejected else Standing(Tone.NEUTRAL, "Superseded")


def _source_changes(before: Revision, after: Revision, contents: Contents) -> Iterator[Difference]:
    def shown(digest: str | None) -> str:
        return "not read" if digest is None else digest if digest == ABSENT else f"content {digest[:7]}"

    old, new = dict(before.sources or {}), dict(after.sources or {})
    # A generator gives each content a name of its own, as in prompt-5kt9, so both may still be there to compare.
    for was, now in product(sorted(old.keys() - new.keys()), sorted(new.keys() - old.keys())):
        stem, a, b = (
            now.rpartition("-")[0],
            contents.get((was, old.get(was, ""))),
            contents.get((now, new.get(now, ""))),
        )
        if stem and stem == was.rpartition("-")[0] and a is not None and b is not None and a != b:
            del old[was], new[now]
            yield from _text_changes(stem.replace("/", " "), a, b)
    for key in old | new:
        if old.get(key) != new.get(key):
            yield Difference(what=key.replace("/", " "), a=shown(old.get(key)), b=shown(new.get(key)))


def _text_changes(source: str, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Difference]:
    """For each key that differs, the lines from the first difference to the last."""
    for key in sorted({*old, *new}):
        if old.get(key) != new.get(key):
            sides = [each.get(key, "").splitlines(keepends=True) for each in (old, new)]
            start = _lines_in_common(sides)
            end = _lines_in_common([lines[start:][::-1] for lines in sides])
            a, b = (clip("".join(lines[start : len(lines) - end]).removesuffix("\n"), MAX_TEXT) for lines in sides)
            yield Difference(what=f"{source}: {key}", a=a if key in old else None, b=b if key in new else None)


def _lines_in_common(sides: list[list[str]]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(*sides, strict=False)))


def _differences(path: str, a: Any, b: Any) -> Iterator[Difference]:
    """The innermost fields that differ. Containers, variables and volumes are paired by their names."""
    if a == b:
        return
    if (old := _by_name(a)) is not None and (new := _by_name(b)) is not None:
        for name in old | new:
            yield from _differences(f"{path}[{name}]", old.get(name), new.get(name))
        if old == new:
            yield Difference(what=f"order of {path}", a=list(old), b=list(new))
    elif isinstance(a or {}, dict) and isinstance(b or {}, dict) and dict in (type(a), type(b)) and (a or b):
        for key in (a or {}) | (b or {}):
            yield from _differences(f"{path}.{key}".lstrip("."), (a or {}).get(key), (b or {}).get(key))
    else:
        yield Difference(what=path, a=a, b=b)


def _by_name(items: Any) -> dict[str, Any] | None:
    """None unless it is absent, or a list whose items have different names."""
    items = [] if items is None else items
    if not isinstance(items, list) or not all(isinstance(each, dict) and "name" in each for each in items):
        return None
    named = {each["name"]: {k: v for k, v in each.items() if k != "name"} for each in items}
    return named if len(named) == len(items) else None
