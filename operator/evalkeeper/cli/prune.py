"""Implements `evalkeeper platform prune`."""

import os
import re
from collections import defaultdict
from typing import TYPE_CHECKING, Annotated

import typer

from evalkeeper.cli.options import Format, Output
from evalkeeper.cli.output import echo, fail, needs_extra, print_json, print_table, say
from evalkeeper.domain.records.workspaces import split_workspace, workspace_of

if TYPE_CHECKING:
    from evalkeeper.platform.client.prune_plan import PrunePlan

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_AGE = re.compile("".join(f"(?:([0-9]{{1,9}}){unit})?" for unit in _SECONDS))
_NAMES_SHOWN = 5


def prune(
    older_than: Annotated[str, typer.Option(metavar="AGE", help="An age in d, h, m and s, such as 90d or 1d12h.")],
    yes: Annotated[bool, typer.Option("--yes", help="Remove the rows. Without this, nothing is changed.")] = False,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="Only this namespace. Default: every workspace.")
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Show which old runs and dataset versions would lose their rows, or remove the rows. Uses AIP_API_URL."""
    with needs_extra("platform"):
        from evalkeeper.evaluation.errors import EvaluationError
        from evalkeeper.platform.client.requests import plan_prune, send_prune
        from evalkeeper.platform.client.token import platform_token

    seconds = _seconds(older_than)
    workspace = None if namespace is None else workspace_of(namespace, os.environ.get("AIP_WORKSPACE_ID"))
    if workspace and split_workspace(workspace)[1] != namespace:
        fail(f"--namespace: {namespace!r} is not a namespace's name")
    url = os.environ.get("AIP_API_URL") or fail("set AIP_API_URL to the platform's address")
    try:
        token = platform_token(os.environ)
        plan = plan_prune(url, token, seconds, workspace)
        print_json(plan.model_dump(mode="json")) if output is Format.JSON else _print_plan(plan)
        if yes and not plan.empty:
            send_prune(url, token, plan.before, workspace)
    except EvaluationError as error:
        fail(error.message)
    outcome = "Pruned." if yes else "Nothing was removed. To remove it, add --yes."
    say("Nothing to prune." if plan.empty else outcome, err=output is Format.JSON)


def _seconds(age: str) -> int:
    if not age or not (found := _AGE.fullmatch(age)):
        example = f"{age}d" if age.isdecimal() else "90d or 1d12h"
        fail(f"--older-than: {age!r} must be whole numbers with the units d, h, m or s, as in {example}")
    return sum(int(count or 0) * seconds for count, seconds in zip(found.groups(), _SECONDS.values(), strict=True))


def _print_plan(plan: "PrunePlan") -> None:
    from rich.filesize import decimal

    to_remove = [
        (it.workspace_id, len(it.runs), it.run_rows, len(it.dataset_versions), it.dataset_rows, decimal(it.bytes))
        for it in plan.workspaces
        if it.runs or it.dataset_versions
    ]
    if to_remove:
        say(f"To remove, from before {plan.before:%Y-%m-%d %H:%M:%S} UTC:")
        print_table(("workspace", "runs", "run rows", "dataset versions", "dataset rows", "about"), to_remove)
        echo("")
    kept = defaultdict(list)
    for each in plan.workspaces:
        for item in each.kept:
            kept[each.workspace_id, item.kind, item.reason].append(item.name)
    if kept:
        say("Old enough, but kept:")
        print_table(("workspace", "kind", "why", "which"), [(*key, _listed(names)) for key, names in kept.items()])
        echo("")


def _listed(names: list[str]) -> str:
    hidden = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {hidden} more" if hidden > 0 else "")
