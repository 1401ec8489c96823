"""Implements `evalkeeper demo`."""

from importlib.util import find_spec
from typing import Annotated

import typer

from evalkeeper.cli.output import fail, needs_extra


def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help="Keep the demo running until Ctrl-C, and print how to use it.")
    ] = False,
    context: Annotated[
        str | None, typer.Option(help="Use this kubectl context's cluster, in a namespace of its own.")
    ] = None,
    argocd: Annotated[bool, typer.Option("--argocd", help="Show the gate under a real Argo CD.")] = False,
) -> None:
    """Show how a gate holds back a worse release, on a temporary local control plane."""
    if find_spec("evalkeeper.sandbox.demo") is None:
        fail("the container image does not include the demo. In a clone of evalkeeper, run: pip install '.[sandbox]'")
    with needs_extra("sandbox"):
        from evalkeeper.sandbox.demo import run_demo
        from evalkeeper.sandbox.processes import SandboxError

    if argocd and context:
        fail("--argocd starts an Argo CD of its own, so it runs only on the local control plane")
    try:
        run_demo(keep=keep, context=context, argocd=argocd)
    except SandboxError as error:
        fail(str(error))
