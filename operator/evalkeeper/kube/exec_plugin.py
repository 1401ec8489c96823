"""Runs a kubeconfig's exec plugin, which is a program that prints credentials.

The `kubernetes` package has a runner too, but it differs from kubectl's in ways that make a command hang. It hides the
plugin's request to sign in whenever our standard output is redirected, it ignores `interactiveMode`, and it cannot stop
a plugin that never ends.
"""

import asyncio
import base64
import json
import math
import os
import sys
import time
from pathlib import Path
from typing import Any

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from evalkeeper.kube.kubeconfig import ClusterEntry, ExecPlugin, KubeconfigError, UserEntry


class _ExecStatus(BaseModel, defer_build=True):
    token: str | None = None
    certificate: str | None = Field(None, alias="clientCertificateData")
    key: str | None = Field(None, alias="clientKeyData")
    expires: AwareDatetime | None = Field(None, alias="expirationTimestamp")


class _ExecCredential(BaseModel, defer_build=True):
    status: _ExecStatus


async def run_plugin(plugin: ExecPlugin, folder: str, cluster: ClusterEntry, authority: str) -> tuple[UserEntry, float]:
    """Returns the plugin's credentials as a kubeconfig's user, and the number of seconds for which they are valid.

    A relative command starts from `folder`. `authority` is the cluster's certificate authority, as PEM.
    """
    command = str(Path(folder, plugin.command)) if os.sep in plugin.command else plugin.command
    name = f"the kubeconfig's exec plugin {command}"
    interactive = plugin.interactive_mode != "Never" and sys.stdin is not None and sys.stdin.isatty()
    if plugin.interactive_mode == "Always" and not interactive:
        raise KubeconfigError(f"{name} needs a terminal")
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster, authority)
    request = json.dumps({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    try:
        process = await asyncio.create_subprocess_exec(
            command,
            *plugin.args,
            env=os.environ | {each.name: each.value for each in plugin.env} | {"KUBERNETES_EXEC_INFO": request},
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        raise KubeconfigError(f"cannot run {name}: {error.strerror}. {plugin.install_hint}".strip()) from None
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise KubeconfigError(f"{name} failed with exit code {process.returncode}")
    try:
        status = _ExecCredential.model_validate_json(output).status
    except ValidationError:
        raise KubeconfigError(f"{name} did not print an ExecCredential") from None
    user = {"token": status.token}
    if status.certificate and status.key:
        user |= {"client-certificate-data": _base64(status.certificate), "client-key-data": _base64(status.key)}
    elif not status.token:
        raise KubeconfigError(f"{name} gave neither a token nor a certificate with its key")
    return UserEntry.model_validate(user), status.expires.timestamp() - time.time() if status.expires else math.inf


def _cluster_info(cluster: ClusterEntry, authority: str) -> dict[str, Any]:
    """Describes the cluster to a plugin that sets `provideClusterInfo`."""
    keys = {"server", "tls_server_name", "insecure_skip_tls_verify", "proxy_url"}
    info = cluster.model_dump(by_alias=True, include=keys, exclude_defaults=True)
    if authority:
        info["certificate-authority-data"] = _base64(authority)
    for extension in cluster.extensions:
        if extension.get("name") == "client.authentication.k8s.io/exec":
            info["config"] = extension.get("extension")
    return info


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
