"""The `evalkeeper` command."""

import typer

from evalkeeper.cli import platform

app = typer.Typer(
    help="Make AI evaluations a release gate on Kubernetes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(platform.app, name="platform")


def main() -> None:
    app()
