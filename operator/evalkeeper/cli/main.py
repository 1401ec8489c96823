"""The `evalkeeper` command."""

import typer

from evalkeeper.cli import demo, operator, platform

app = typer.Typer(
    help="Make AI evaluations a release gate on Kubernetes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(operator.operator)
app.command()(operator.crds)
app.command()(demo.demo)
app.add_typer(platform.app, name="platform")


def main() -> None:
    app()
