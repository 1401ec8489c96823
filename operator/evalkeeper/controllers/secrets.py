"""Reads a credential from a Secret that its owner has labelled as one."""

import base64
from dataclasses import dataclass, field
from http import HTTPStatus

from evalkeeper.controllers.base import Cluster
from evalkeeper.domain.errors import ClusterError, Missing, Reason
from evalkeeper.providers.port import Unauthorized
from evalkeeper.resources.base import CREDENTIALS_LABEL, SECRET, AnyObject


@dataclass(frozen=True)
class Credential:
    value: str = field(repr=False)
    #: The version changes whenever the Secret does, and reveals nothing of its value.
    version: str


async def read_secret(cluster: Cluster, namespace: str, name: str, where: str) -> AnyObject | None:
    try:
        return await cluster.get(SECRET, namespace, name)
    except ClusterError as error:
        if error.status == HTTPStatus.FORBIDDEN:
            message = f"{where}: the operator may not read the Secret {name}: give it that right in its RBAC"
            raise Unauthorized(message, Reason.SECRET_UNUSABLE) from None
        raise


async def read_credential(cluster: Cluster, namespace: str, name: str, key: str, where: str) -> Credential:
    """Reads one key of a Secret. `where` is the field that names the Secret, for error messages."""
    secret, about = await read_secret(cluster, namespace, name, where), f"{where}: the Secret {name}"
    if secret is None:
        raise Missing(Reason.SECRET_NOT_FOUND, f"{about} is not in this namespace: create it")
    if secret.meta.labels.get(CREDENTIALS_LABEL) != "true":
        raise Unauthorized(f'{about} is used only with the label {CREDENTIALS_LABEL}: "true"', Reason.SECRET_UNUSABLE)
    if key not in secret.raw.get("data", {}):
        raise Unauthorized(f"{about} has no key {key!r}", Reason.SECRET_UNUSABLE)
    value = base64.b64decode(secret.raw["data"][key]).decode("latin-1")
    return Credential(value, f"{secret.meta.uid}/{secret.meta.resource_version}")
