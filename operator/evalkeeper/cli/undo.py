"""`evalkeeper undo`."""

from typing import Annotated

import typer

from evalkeeper.cli.approve import GateName
from evalkeeper.cli.options import KubeContext, Namespace


def undo(
    name: GateName,
    to: Annotated[
        str | None,
        typer.Option(metavar="REVISION", help="Default: in a hold the serving revision, else the release before."),
    ] = None,
    namespace: Namespace = None,
    context: KubeContext = None,
) -> None:
    """Take a gated Deployment back to a released revision, with its ConfigMaps. It needs no platform."""
    from evalkeeper.cli.connections import with_cluster
    from evalkeeper.cli.rollback import go_back

    with_cluster(context, lambda kube: go_back(kube, namespace, name, to))
