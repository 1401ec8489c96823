"""Defines the options that several commands share."""

import re
from enum import StrEnum
from typing import Annotated

import typer

#: This prefix marks a run's id on the platform, in an argument that also takes an EvalRun's name.
ID_PREFIX = "id:"


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


def check_namespace(name: str | None) -> str | None:
    """Refuses an invalid namespace, since the name becomes a part of a URL's path and of a workspace's id."""
    if name and not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
        raise typer.BadParameter("a namespace's name has up to 63 lower-case letters, digits and hyphens")
    return name


Output = Annotated[Format, typer.Option("--output", "-o", help="The output format; json is for scripts.")]
Namespace = Annotated[
    str | None,
    typer.Option("--namespace", "-n", callback=check_namespace, help="The namespace. Default: the kubectl context's."),
]
KubeContext = Annotated[str | None, typer.Option("--context", help="The kubectl context. Default: the current one.")]
