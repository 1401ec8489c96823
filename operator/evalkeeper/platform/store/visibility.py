"""Decides which configs and runs a workspace sees, and which of those it may change.

A namespace's workspace sees its own records, and those in the shared workspace that belong to no other namespace.
The operator of release 0.1.0 writes everything to the shared workspace. There, the owner's marker in a config's
description, or the name tag on a run, says which namespace the record belongs to.
"""

from typing import Any

from sqlalchemy import ColumnElement, Row, Table, and_, exists, func, or_, select

from evalkeeper.domain.records.ownership import NAME_TAG, marker_pattern, namespace_in
from evalkeeper.domain.records.workspaces import split_workspace, workspace_of
from evalkeeper.platform.store.errors import Conflict
from evalkeeper.platform.store.tables import run_tags, runs


def visible_configs(table: Table, workspace: str, *key: str) -> ColumnElement[bool]:
    """Selects the configs that a workspace sees.

    A namespace's own hides a shared one with the same `key` columns. The marker is matched in the query, and not
    copied into a column by a migration, because such configs are still being written after an upgrade. An operator
    of 0.1.0 may outlive the platform's upgrade, and during a rolling update an old replica would leave the column
    empty, which would show its configs to every namespace.
    """
    shared, namespace = split_workspace(workspace)
    if namespace is None:
        return table.c.workspace_id == workspace
    own, marker = table.alias(), table.c.description
    hidden = exists().where(own.c.workspace_id == workspace, *(own.c[column] == table.c[column] for column in key))
    not_anothers = or_(~marker.regexp_match(marker_pattern()), marker.regexp_match(marker_pattern(namespace)))
    return and_(
        table.c.workspace_id.in_((workspace, shared)), or_(table.c.workspace_id == workspace, not_anothers & ~hidden)
    )


def visible_runs(workspace: str, *, indexed: bool = True) -> ColumnElement[bool]:
    """Selects the runs that a workspace sees.

    The shared workspace also sees its namespaces' runs, so that one request can poll them all.

    Unless `indexed`, a concatenation keeps SQLite from scanning the whole workspace by its index.
    """
    shared, namespace = split_workspace(workspace)
    owner = runs.c.workspace_id if indexed else runs.c.workspace_id + ""
    if namespace is None:
        return or_(owner == workspace, _starts_with(owner, workspace_of("", workspace)))
    launched_by = select(run_tags.c.value).where(run_tags.c.run_seq == runs.c.seq, run_tags.c.key == NAME_TAG)
    anothers = launched_by.where(~_starts_with(run_tags.c.value, f"{namespace}/")).exists()
    return and_(owner.in_((workspace, shared)), or_(owner == workspace, ~anothers))


def owns(workspace: str | None, stored_in: str, namespace: str | None) -> bool:
    """Returns whether a caller may change a record that belongs to `namespace`.

    A caller who names no workspace may change any.
    """
    if workspace in (None, stored_in, split_workspace(stored_in)[0]):
        return True
    assert workspace is not None
    return (stored_in, namespace) == split_workspace(workspace)


def check_owns(workspace: str | None, stored_in: str, namespace: str | None, what: str) -> None:
    if not owns(workspace, stored_in, namespace):
        raise Conflict(f"{what} belongs to the shared workspace, which a namespace cannot change", "SharedRecord")


def sees(workspace: str | None, stored_in: str, namespace: str | None) -> bool:
    """Returns whether a workspace may see a record that was found by its id."""
    if workspace is None or owns(workspace, stored_in, namespace):
        return True
    return namespace is None and stored_in == split_workspace(workspace)[0]


def config_namespace(config: Row[Any]) -> str | None:
    return namespace_in(config.description)


def run_namespace(tags: dict[str, str]) -> str | None:
    return tags[NAME_TAG].partition("/")[0] if NAME_TAG in tags else None


def _starts_with(text: ColumnElement[str], prefix: str) -> ColumnElement[bool]:
    """Tests for a prefix without LIKE, which ignores case on SQLite."""
    return func.substr(text, 1, len(prefix)) == prefix
