"""The `evalkeeper` command."""

import sys
import traceback

import typer

from evalkeeper.cli import (
    approve,
    calibrate,
    dashboard,
    demo,
    doctor,
    history,
    importing,
    lint,
    metrics,
    operator,
    platform,
    reports,
    runs,
)

app = typer.Typer(
    help="Make AI evaluations a release gate on Kubernetes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(lint.lint)
app.command("import")(importing.import_config)
app.command()(runs.run)
app.command()(runs.wait)
app.command()(approve.approve)
app.command()(history.history)
app.command()(reports.report)
app.command()(reports.diff)
app.command()(dashboard.dashboard)
app.command()(calibrate.calibrate)
app.command()(doctor.doctor)
app.command()(lint.schemas)
app.command()(operator.operator)
app.command()(operator.crds)
app.command()(demo.demo)
app.add_typer(metrics.app, name="metrics")
app.add_typer(platform.app, name="platform")


def main() -> None:
    try:
        app()
    except Exception:
        # Python's own exit code for a crash is 1, which here means a breached gate.
        traceback.print_exc()
        sys.exit(2)
