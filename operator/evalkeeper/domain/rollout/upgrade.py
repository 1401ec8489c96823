"""Carries the verdicts that release 0.1.0 recorded over to the revisions as they are named now.

That release named a revision by its Secrets and its injected sidecars too, and by whole ConfigMaps.
"""

from evalkeeper.domain.digest import digest, short
from evalkeeper.domain.rollout.history import History
from evalkeeper.domain.rollout.record import Revision
from evalkeeper.domain.rollout.revisions import ABSENT, RevisionInputs, Sources
from evalkeeper.domain.rollout.state import PodGroup
from evalkeeper.domain.rollout.templates import (
    CONFIG_MAP_KIND,
    RESTARTED_AT,
    STAMP,
    Json,
    SourceRef,
    annotations_of,
    labels_of,
)


def _recorded_by_old_release(history: History) -> list[Revision]:
    return [each for each in history.revisions if each.digest is None]


def served_as(history: History, group: PodGroup) -> Revision | None:
    """Returns the old entry that let this group's pods serve. A restart gave one entry several groups."""
    allowed = (it for it in _recorded_by_old_release(history) if it.approved_at or history.override_of(it) is not None)
    return next((each for each in allowed if each.template == _old_template_digest(group.template)), None)


def reads_the_same(old: Revision, sources: Sources, kind: str | None = CONFIG_MAP_KIND) -> bool:
    """Tells whether the old entry's ConfigMaps, or with no `kind` its Secrets too, still have the same content."""
    recorded = {SourceRef(*key.split("/", 1)): it for key, it in (old.sources or {}).items()}
    return all(_old_content_digest(ref, sources) == it for ref, it in recorded.items() if kind in (None, ref.kind))


def carry_verdicts_over(history: History, inputs: RevisionInputs, sources: Sources) -> None:
    """Gives the serving revision its old approval, and keeps an old rejection in force against the present template."""
    secrets = sources.secrets_digest(inputs.template)
    for old in _recorded_by_old_release(history):
        if successor := next((each for each in history.revisions if each.formerly == old.revision), None):
            same_secrets = reads_the_same(old, sources, kind=None)
            for evaluation in old.evaluations or ():
                # A result with other Secrets is no longer a verdict, but can still be a baseline.
                evaluation.secrets = secrets if same_secrets else old.revision
            successor.evaluations, successor.approved_at = (
                [*(successor.evaluations or ()), *(old.evaluations or ())],
                old.approved_at,
            )
            history.drop(old)
        elif old.without_metadata is None and old.rejected and _is_still_asked_for(old, inputs, sources):
            old.without_metadata = inputs.without_metadata(inputs.pins(old.image_ids or {}))
            for evaluation in old.evaluations or ():
                evaluation.secrets = secrets


def _is_still_asked_for(old: Revision, inputs: RevisionInputs, sources: Sources) -> bool:
    return old.template == _old_template_digest(inputs.template) and reads_the_same(old, sources, kind=None)


def _old_template_digest(template: Json) -> str:
    annotations = {key: it for key, it in annotations_of(template).items() if key not in (RESTARTED_AT, STAMP)}
    return short(digest([labels_of(template), annotations, template["spec"]]))


def _old_content_digest(ref: SourceRef, sources: Sources) -> str:
    if (source := sources.found.get(ref)) is None:
        return ABSENT
    content = [source["metadata"]["namespace"], ref.name, source.get("data", {}), source.get("binaryData", {})]
    return short(sources.sign(ref, content))
