"""`evalkeeper platform`: the built-in evaluation platform."""

import logging
import os
from pathlib import Path
from typing import Annotated

import typer

from evalkeeper.cli.failure import fail, needs_extra

app = typer.Typer(help="The built-in evaluation platform.", no_args_is_help=True)

Workspace = Annotated[str, typer.Option(envvar="AIP_WORKSPACE_ID", help="The workspace to load the catalog into.")]


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 picks a free one.")],
    data_dir: Annotated[Path, typer.Option(help="The folder of the database. It is created if need be.")],
    catalog: Annotated[Path | None, typer.Option(help="A catalog file to load before serving.")] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    workspace: Workspace = "default",
) -> None:
    """Run the platform. Callers must send the token in AIP_TOKEN or AIP_TOKEN_FILE."""
    with needs_extra("platform"):
        from evalkeeper.platform import server
        from evalkeeper.platform.errors import PlatformError

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("evalkeeper").setLevel(logging.INFO)
    try:
        server.serve(host=host, port=port, data_dir=data_dir, catalog=catalog, workspace=workspace, environ=os.environ)
    except PlatformError as error:
        fail(error.message)


@app.command()
def load(
    catalog: Annotated[Path, typer.Argument(help="The catalog file. Dataset files are relative to it.")],
    workspace: Workspace = "default",
) -> None:
    """Load a catalog into the platform at AIP_API_URL, with the token in AIP_TOKEN or AIP_TOKEN_FILE."""
    with needs_extra("platform"):
        from evalkeeper.platform.catalog.client import send_catalog
        from evalkeeper.platform.catalog.file import read_catalog
        from evalkeeper.platform.credentials import platform_token
        from evalkeeper.platform.errors import PlatformError

    url = os.environ.get("AIP_API_URL") or fail("set AIP_API_URL to the platform's address")
    try:
        receipt = send_catalog(url, platform_token(os.environ), read_catalog(catalog, workspace))
    except PlatformError as error:
        fail(error.message)
    typer.echo("\n".join(receipt.lines()))
