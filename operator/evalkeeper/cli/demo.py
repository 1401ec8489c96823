"""`evalkeeper demo`."""

from typing import Annotated

import typer

from evalkeeper.cli.failure import fail, needs_extra


def demo(
    keep: Annotated[bool, typer.Option("--keep", help="Leave it up until Ctrl-C, and print how to use it.")] = False,
    context: Annotated[
        str | None, typer.Option(help="Use this kubectl context's cluster, in a namespace of its own.")
    ] = None,
) -> None:
    """Run the main job on a throw-away local control plane."""
    with needs_extra("sandbox"):
        from evalkeeper.sandbox.demo import run_demo
        from evalkeeper.sandbox.errors import SandboxError

    try:
        run_demo(keep=keep, context=context)
    except SandboxError as error:
        fail(str(error))
