"""Names the built-in platform's workspaces. Each namespace has its own, which falls back on a shared one."""

import re

DEFAULT_WORKSPACE = "default"

_SEPARATOR = "/namespaces/"
_OF_A_NAMESPACE = re.compile(rf"(.+){_SEPARATOR}([a-z0-9][-a-z0-9]*)", re.DOTALL)


def workspace_of(namespace: str, shared: str | None) -> str:
    return f"{shared or DEFAULT_WORKSPACE}{_SEPARATOR}{namespace}"


def split_workspace(workspace: str) -> tuple[str, str | None]:
    """Returns the shared workspace, and the namespace if `workspace` belongs to one."""
    found = _OF_A_NAMESPACE.fullmatch(workspace)
    return (found[1], found[2]) if found else (workspace, None)


def lookup_order(workspace: str) -> tuple[str, ...]:
    """Returns the workspaces in which a name is looked up, in order."""
    shared, namespace = split_workspace(workspace)
    return (workspace, shared) if namespace else (workspace,)
