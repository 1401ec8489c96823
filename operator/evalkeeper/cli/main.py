"""The `evalkeeper` command."""

import gc
import pkgutil
import sys
import traceback
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from evalkeeper import __version__

#: Where in this package each command's function or Typer is, in the order of `--help`.
_COMMANDS = {
    "lint": "lint:lint",
    "import": "importing:import_config",
    "run": "runs:run",
    "wait": "runs:wait",
    "approve": "approve:approve",
    "recheck": "approve:recheck",
    "undo": "undo:undo",
    "history": "history:history",
    "report": "reports:report",
    "diff": "reports:diff",
    "dashboard": "dashboard:dashboard",
    "calibrate": "calibrate:calibrate",
    "doctor": "doctor:doctor",
    "schemas": "lint:schemas",
    "operator": "operator:operator",
    "crds": "operator:crds",
    "demo": "demo:demo",
    "metrics": "metrics:app",
    "platform": "platform:app",
}


class _LazyGroup(TyperGroup):
    """Builds only the command that is called. Typer would build a validator for every option of every command."""

    def list_commands(self, ctx: object) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: object, cmd_name: str) -> Any:
        # For a name that is unknown, Typer suggests one of those that are built.
        for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:
            found, parent = pkgutil.resolve_name(f"{__package__}.{_COMMANDS[name]}"), typer.Typer()
            parent.add_typer(found, name=name) if isinstance(found, typer.Typer) else parent.command(name)(found)
            self.add_command(typer.main.get_group(parent).commands[name])
        return self.commands.get(cmd_name)


app = typer.Typer(cls=_LazyGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"evalkeeper {__version__}")
        raise typer.Exit


@app.callback()
def _evalkeeper(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Make AI evaluations a release gate on Kubernetes."""


def main() -> None:
    # Nearly all that a command allocates lives until it ends. The platform makes garbage for weeks, in little memory.
    if sys.argv[1:3] != ["platform", "serve"]:
        gc.set_threshold(200_000)
    # httpx loads a command line of its own, with click, rich and pygments, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    try:
        app()
    except Exception:
        # Python's own exit code for a crash is 1, which here means a breached gate.
        traceback.print_exc()
        sys.exit(2)
    finally:
        gc.freeze()  # or Python would free each class and module, just before the process ends
