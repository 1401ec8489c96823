"""Whose a record is, and so what publishing may do to it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from evalkeeper.domain.digest import digest, same, short
from evalkeeper.domain.errors import Invalid, Reason
from evalkeeper.domain.records.entities import Record

ADOPT = "evalkeeper.dev/adopt"
#: The owner of every snapshot. No object has this name, and none may adopt from it.
SNAPSHOT = "snapshot"

#: Our tags on a run: its EvalRun's UID and name, the snapshot's digest, and what it may be shared by.
LAUNCH_TAG = "evalkeeper.dev/uid"
SHARE_TAG = "evalkeeper.dev/share"
DIGEST_TAG = "evalkeeper.dev/digest"
NAME_TAG = "evalkeeper.dev/run"
#: A digest of the containers that a run was sent to.
PODS_TAG = "evalkeeper.dev/pods"
#: The id of the run that it is compared with, which a prune then keeps whole.
BASELINE_TAG = "evalkeeper.dev/baseline"
#: A digest of the gates for which it may stop early.
FAIL_FAST_TAG = "evalkeeper.dev/fail-fast"
#: The EvalConfig whose judge `evalkeeper calibrate` tried in that run.
CALIBRATION_TAG = "evalkeeper.dev/calibration"

_MARKER = re.compile(r"\[evalkeeper ([^\s\[\]]+)\]\s*\Z")


def marked(description: str, owner: str) -> str:
    return f"{description.strip()} [evalkeeper {owner}]".lstrip()


def unmarked(description: str) -> str:
    return _MARKER.sub("", description).strip()


def marker_pattern(namespace: str = "[^/ ]+") -> str:
    """Matches the marker of an object in that namespace. PostgreSQL reads it as Python does."""
    return rf"\[evalkeeper [^ ]+/({namespace})/[^/ ]+\]\s*$"


def namespace_in(description: str) -> str | None:
    found = re.search(marker_pattern(), description)
    return found[1] if found else None


def frozen_marker_name(config_name: str, owner: str) -> str:
    """Of the record which tells a prune that a template is frozen. No config's own name holds a space."""
    return f"{config_name} (frozen {short(digest({'owner': owner}))})"


def marked_as_frozen(record_name: str) -> str | None:
    """The template's name, if the record is such a marker."""
    found = re.fullmatch(r"(.+) \(frozen [0-9a-f]+\)", record_name)
    return found[1] if found else None


def owner_of(record: Record) -> str | None:
    """A record that is named by its own digest is a snapshot whoever stored it, as runs may use it."""
    if record.name.endswith(f"-{short(digest(record.body))}"):
        return SNAPSHOT
    found = _MARKER.search(record.description)
    return found[1] if found else None


class Action(Enum):
    CREATE = auto()
    UPDATE = auto()
    KEEP = auto()
    TAKE_OVER = auto()
    #: Somebody else's record with equal content: use it, and never write it.
    SHARE = auto()


@dataclass(frozen=True)
class DesiredRecord:
    """What an object wants its record to be."""

    label: str
    owner: str
    description: str
    body: Mapping[str, Any]
    adopt: str | None = None

    @property
    def marked_description(self) -> str:
        return marked(self.description, self.owner)


def decide(desired: DesiredRecord, record: Record | None) -> Action:
    if record is None:
        return Action.CREATE
    owner, equal = owner_of(record), same(record.body, desired.body)
    if owner == desired.owner:
        return Action.KEEP if equal and record.description == desired.marked_description else Action.UPDATE
    if owner != SNAPSHOT and desired.adopt == (owner or "true"):
        return Action.TAKE_OVER
    if equal:
        return Action.SHARE
    rename = "recreate this object with another spec.configName"
    if owner == SNAPSHOT:
        raise Invalid(Reason.CONFLICT, f"{desired.label} is a run's snapshot, which never changes: {rename}")
    raise Invalid(
        Reason.CONFLICT,
        f"{desired.label} is on the platform with other content, and "
        f"{f'belongs to {owner}' if owner else 'evalkeeper did not create it'}: {rename}, "
        f'or overwrite the record by setting the annotation {ADOPT}: "{owner or "true"}"',
    )
