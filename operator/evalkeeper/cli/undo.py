"""Implements `evalkeeper undo`."""

from typing import Annotated

import typer

from evalkeeper.cli.approve import GateName
from evalkeeper.cli.options import KubeContext, Namespace


def undo(
    name: GateName,
    to: Annotated[
        str | None,
        typer.Option(
            metavar="REVISION",
            help="The revision to go back to. Default: the serving one during a hold, else the previous release.",
        ),
    ] = None,
    namespace: Namespace = None,
    context: KubeContext = None,
) -> None:
    """Roll a gated Deployment back to a released revision, with its ConfigMaps. Needs no platform."""
    from evalkeeper.cli.connections import with_cluster
    from evalkeeper.cli.rollback import go_back

    with_cluster(context, lambda kube: go_back(kube, namespace, name, to))
