"""Decides who owns a record on a platform, and so what publishing may do to that record.

The owner is named by a marker at the end of the record's description, as in `[evalkeeper CLUSTER/NAMESPACE/NAME]`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from evalkeeper.domain.digest import digest, same, short
from evalkeeper.domain.errors import Invalid, Reason
from evalkeeper.domain.records.entities import Record

ADOPT = "evalkeeper.dev/adopt"
#: This name owns every snapshot. No object has this name, and no object may adopt a snapshot.
SNAPSHOT = "snapshot"

#: We tag a run with its EvalRun's UID, its share key, its snapshot's digest, and its EvalRun's name.
LAUNCH_TAG = "evalkeeper.dev/uid"
SHARE_TAG = "evalkeeper.dev/share"
DIGEST_TAG = "evalkeeper.dev/digest"
NAME_TAG = "evalkeeper.dev/run"
#: This tag holds a digest of the containers that the run's calls were sent to.
PODS_TAG = "evalkeeper.dev/pods"
#: This tag holds the id of the run's baseline, whose rows a prune then keeps.
BASELINE_TAG = "evalkeeper.dev/baseline"
#: This tag holds a digest of the limits for which the run may stop early.
FAIL_FAST_TAG = "evalkeeper.dev/fail-fast"
#: This tag names the EvalConfig whose judge `evalkeeper calibrate` tried in the run.
CALIBRATION_TAG = "evalkeeper.dev/calibration"

_MARKER = re.compile(r"\[evalkeeper ([^\s\[\]]+)\]\s*\Z")


def marked(description: str, owner: str) -> str:
    return f"{description.strip()} [evalkeeper {owner}]".lstrip()


def unmarked(description: str) -> str:
    return _MARKER.sub("", description).strip()


def marker_pattern(namespace: str = "[^/ ]+") -> str:
    """Returns a pattern for the marker of an object in that namespace. PostgreSQL reads it as Python does."""
    return rf"\[evalkeeper [^ ]+/({namespace})/[^/ ]+\]\s*$"


def namespace_in(description: str) -> str | None:
    found = re.search(marker_pattern(), description)
    return found[1] if found else None


def frozen_marker_name(config_name: str, owner: str) -> str:
    """Returns the name of the record which tells a prune that a template is frozen.

    The name cannot clash with a config's, because it holds a space.
    """
    return f"{config_name} (frozen {short(digest({'owner': owner}))})"


def marked_as_frozen(record_name: str) -> str | None:
    """Returns the template's name if `record_name` came from `frozen_marker_name`, and otherwise None."""
    found = re.fullmatch(r"(.+) \(frozen [0-9a-f]+\)", record_name)
    return found[1] if found else None


def owner_of(record: Record) -> str | None:
    """Returns the owner that the record's marker names, if it has one.

    A record that is named after its own digest is a snapshot whoever stored it, because runs may use it.
    """
    if record.name.endswith(f"-{short(digest(record.body))}"):
        return SNAPSHOT
    found = _MARKER.search(record.description)
    return found[1] if found else None


class Action(Enum):
    CREATE = auto()
    UPDATE = auto()
    KEEP = auto()
    TAKE_OVER = auto()
    #: The record is somebody else's and has equal content, so it is used and never written.
    SHARE = auto()


@dataclass(frozen=True)
class DesiredRecord:
    """Describes the record that an object wants the platform to have."""

    label: str
    owner: str
    description: str
    body: Mapping[str, Any]
    adopt: str | None = None

    @property
    def marked_description(self) -> str:
        return marked(self.description, self.owner)


def decide(desired: DesiredRecord, record: Record | None) -> Action:
    """Returns what publishing must do about the existing record. Raises `Invalid` on a conflict with its owner."""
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
