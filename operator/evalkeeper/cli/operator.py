"""Implements `evalkeeper operator` and `evalkeeper crds`."""

import re
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from evalkeeper.cli.output import fail


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"


class LogFormat(StrEnum):
    JSON = "json"
    TEXT = "text"


def _seconds(text: str, least: float = 0) -> Any:
    return typer.Option(min=least, metavar="SECONDS", help=text, rich_help_panel="Timing")


def operator(
    namespace: Annotated[
        list[str] | None, typer.Option("--namespace", "-n", help="Watch only this namespace. May be repeated.")
    ] = None,
    owner_id: Annotated[
        str | None, typer.Option(help="Marks this operator's records on the platform. Default: its namespace's UID.")
    ] = None,
    metrics_port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port for metrics and probes; 0 picks a free one.")
    ] = 8080,
    metrics_address: Annotated[str, typer.Option(help="The address for metrics and probes.")] = "127.0.0.1",
    webhook_port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port for the gate's webhooks; 0 picks a free one.")
    ] = 10250,
    webhook_address: Annotated[str, typer.Option(help="The address for the gate's webhooks.")] = "127.0.0.1",
    webhook_configuration: Annotated[
        str, typer.Option(help="The MutatingWebhookConfiguration into which the operator writes its CA.")
    ] = "evalkeeper-webhooks",
    leader_elect: Annotated[
        bool, typer.Option("--leader-elect", help="Reconcile only while holding the leader's Lease.")
    ] = False,
    log_level: LogLevel = LogLevel.INFO,
    log_format: LogFormat = LogFormat.JSON,
    resync: Annotated[float, _seconds("How often configs are checked for drift.", 0.1)] = 300,
    settle: Annotated[float, _seconds("How long a new run waits for configs applied with it.")] = 2,
    grace: Annotated[float, _seconds("How long a dependency may be missing before an object stalls.")] = 60,
    launch_window: Annotated[float, _seconds("How long to look for a run whose launch got no answer.")] = 120,
    cleanup_timeout: Annotated[float, _seconds("How long a deletion waits for the platform.")] = 120,
    max_backoff: Annotated[float, _seconds("The longest pause before a failed reconcile is retried.", 1)] = 30,
    platform_timeout: Annotated[float, _seconds("How long one call to the platform may take.", 0.1)] = 30,
    watch_timeout: Annotated[float, _seconds("How long a watch lasts before it reconnects.", 1)] = 70,
    lease_duration: Annotated[int, _seconds("How long a leader that has died keeps the Lease.", 3)] = 15,
    shutdown_delay: Annotated[float, _seconds("How long the webhooks still answer after SIGTERM.")] = 0,
) -> None:
    """Run the operator, on the cluster that kubectl would use.

    AIP_API_URL, AIP_TOKEN (or AIP_TOKEN_FILE) and AIP_WORKSPACE_ID name the default platform.
    """
    import uvloop

    from evalkeeper.controllers.base import Timing
    from evalkeeper.domain.errors import ReconcileError, SettingsError
    from evalkeeper.kube.client import KubeError
    from evalkeeper.providers.settings import PlatformSettings
    from evalkeeper.runtime.logs import configure_logs
    from evalkeeper.runtime.manager import Options, StartupError, run
    from evalkeeper.webhooks.server import WebhookOptions

    if owner_id is not None and not re.fullmatch(r"[\w.-]{1,63}", owner_id):
        fail("--owner-id takes up to 63 letters, digits, dots, dashes and underscores")
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,252}", webhook_configuration):
        fail("--webhook-configuration takes the name of a MutatingWebhookConfiguration")
    configure_logs(log_level, as_json=log_format is LogFormat.JSON)
    timing = Timing(
        settle=timedelta(seconds=settle),
        grace=timedelta(seconds=grace),
        launch_window=timedelta(seconds=launch_window),
        cleanup=timedelta(seconds=cleanup_timeout),
        max_backoff=timedelta(seconds=max_backoff),
    )
    options = Options(
        namespaces=namespace or [],
        resync=resync,
        metrics_address=metrics_address,
        metrics_port=metrics_port,
        owner_id=owner_id,
        platform_timeout=platform_timeout,
        watch_timeout=watch_timeout,
        lease_duration=lease_duration if leader_elect else None,
        timing=timing,
        webhooks=WebhookOptions(webhook_address, webhook_port, webhook_configuration, shutdown_delay),
    )
    try:
        uvloop.run(run(options, PlatformSettings.load_if_set()))
    except (SettingsError, StartupError, KubeError, ReconcileError, OSError) as error:
        fail(str(error))


def crds(
    output_dir: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="Write a file for each kind here instead.")
    ] = None,
) -> None:
    """Print the CustomResourceDefinitions."""
    from evalkeeper.resources.crd import crd_files, crd_stream

    if output_dir is None:
        typer.echo(crd_stream(), nl=False)
        return
    for name, text in crd_files().items():
        (output_dir / name).write_text(text)
