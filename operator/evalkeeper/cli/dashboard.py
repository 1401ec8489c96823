"""Implements `evalkeeper dashboard`."""

from contextlib import nullcontext
from typing import Annotated

import typer

from evalkeeper.cli.options import KubeContext
from evalkeeper.cli.output import fail, needs_extra, say

LOOPBACK = "127.0.0.1"


def dashboard(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 picks a free one.")] = 8484,
    context: KubeContext = None,
    caller_tokens: Annotated[
        bool,
        typer.Option("--caller-tokens", help="Use each caller's Kubernetes token, and never the kubeconfig's user."),
    ] = False,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but the default needs --caller-tokens.")
    ] = LOOPBACK,
) -> None:
    """Serve read-only pages of gates, configs and runs, with your own rights in the cluster."""
    from evalkeeper.cli.connections import run_async, with_cluster
    from evalkeeper.dashboard.access import Access, OwnKubeconfig
    from evalkeeper.dashboard.server import CannotListen, application, serve
    from evalkeeper.kube.kubeconfig import KubeconfigError, select
    from evalkeeper.providers.settings import PlatformSettings

    if host != LOOPBACK and not caller_tokens:
        fail(f"--host={host} needs --caller-tokens, or whoever reaches that address would read the cluster as you")

    async def serve_with(access: Access) -> None:
        # The platform's token opens every run, so it is never used for other callers.
        with_token = PlatformSettings.has_token() and not caller_tokens
        async with PlatformSettings.load().connect() if with_token else nullcontext() as platform:
            app = application(access, platform)
            await serve(app, host, port, lambda url: say(f"The dashboard is at {url}. Ctrl-C stops it."))

    try:
        if caller_tokens:
            with needs_extra("platform"):
                from evalkeeper.dashboard.sign_in import CallerTokens
            run_async(serve_with(CallerTokens(select(context))))
        else:
            with_cluster(context, lambda kube: serve_with(OwnKubeconfig(kube)))
    except (CannotListen, KubeconfigError) as error:
        fail(str(error))
