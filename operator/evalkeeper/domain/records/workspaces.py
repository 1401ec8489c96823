"""On the built-in platform each namespace has a workspace of its own, with a shared one beneath it."""

import re

DEFAULT_WORKSPACE = "default"

_SEPARATOR = "/namespaces/"
_OF_A_NAMESPACE = re.compile(rf"(.+){_SEPARATOR}([a-z0-9][-a-z0-9]*)", re.DOTALL)


def workspace_of(namespace: str, shared: str | None) -> str:
    return f"{shared or DEFAULT_WORKSPACE}{_SEPARATOR}{namespace}"


def split_workspace(workspace: str) -> tuple[str, str | None]:
    """The shared workspace, and the namespace if the workspace is a namespace's."""
    found = _OF_A_NAMESPACE.fullmatch(workspace)
    return (found[1], found[2]) if found else (workspace, None)


def lookup_order(workspace: str) -> tuple[str, ...]:
    """The workspaces in which a name is looked up."""
    shared, namespace = split_workspace(workspace)
    return (workspace, shared) if namespace else (workspace,)
