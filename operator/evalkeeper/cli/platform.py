"""Implements `evalkeeper platform`, which runs and administers the built-in evaluation platform."""

import logging
import os
from pathlib import Path
from typing import Annotated

import typer

from evalkeeper.cli.output import fail, needs_extra
from evalkeeper.cli.prune import prune

app = typer.Typer(help="Run and administer the built-in evaluation platform.", no_args_is_help=True)

Workspace = Annotated[str, typer.Option(envvar="AIP_WORKSPACE_ID", help="The workspace to load the catalog into.")]


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 picks a free one.")],
    data_dir: Annotated[Path | None, typer.Option(help="The folder of a SQLite database, created if need be.")] = None,
    database_url: Annotated[
        str | None, typer.Option(envvar="AIP_DATABASE_URL", help="A PostgreSQL database, which replicas can share.")
    ] = None,
    lease_seconds: Annotated[
        int, typer.Option(min=2, max=3600, help="How long a replica may be silent before others take its work.")
    ] = 30,
    catalog: Annotated[Path | None, typer.Option(help="A catalog file to load before serving.")] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(
            envvar="AIP_ALLOW_HOSTS",
            help="A host, *.suffix or CIDR range that namespaces may call; all others are then refused. Repeatable.",
        ),
    ] = None,
    workspace: Workspace = "default",
) -> None:
    """Run the platform. Callers must send the token in AIP_TOKEN or AIP_TOKEN_FILE."""
    if data_dir and database_url:
        fail("give --data-dir, or --database-url or AIP_DATABASE_URL, not both")
    store = data_dir or database_url or fail("give --data-dir for SQLite, or AIP_DATABASE_URL for PostgreSQL")
    with needs_extra("platform"):
        from evalkeeper.evaluation.errors import EvaluationError
        from evalkeeper.platform.api import server

    settings = server.Settings(
        host=host,
        port=port,
        store=store,
        lease_seconds=lease_seconds,
        catalog=catalog,
        workspace=workspace,
        allowed_hosts=tuple(entry for entries in allow_host or () for entry in entries.split(",") if entry),
    )
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("evalkeeper").setLevel(logging.INFO)
    try:
        server.serve(settings, os.environ)
    except EvaluationError as error:
        fail(error.message)


@app.command()
def load(
    catalog: Annotated[Path, typer.Argument(help="The catalog file. Dataset files are relative to it.")],
    workspace: Workspace = "default",
) -> None:
    """Load a catalog into the platform at AIP_API_URL, with the token in AIP_TOKEN or AIP_TOKEN_FILE."""
    with needs_extra("platform"):
        from evalkeeper.evaluation.datasets.catalog_file import read_catalog
        from evalkeeper.evaluation.errors import EvaluationError
        from evalkeeper.platform.client.requests import send_catalog
        from evalkeeper.platform.client.token import platform_token

    url = os.environ.get("AIP_API_URL") or fail("set AIP_API_URL to the platform's address")
    try:
        receipt = send_catalog(url, platform_token(os.environ), read_catalog(catalog, workspace))
    except EvaluationError as error:
        fail(error.message)
    typer.echo("\n".join(receipt.lines()))


app.command()(prune)
