"""A host without a dot, in a namespace's connection, means that namespace's Service."""

import asyncio
import os
import re
import socket
from ipaddress import ip_address

import aiohttp
from yarl import URL

from evalkeeper.domain.records.workspaces import split_workspace
from evalkeeper.evaluation.targets.addresses import Address, AddressRefused, AddressRule

_SERVICE_NAME = re.compile(r"[a-z][-a-z0-9]*")


async def in_namespace(url: str, workspace: str, rule: AddressRule) -> str:
    """Returns the URL to call: with the host `bot.shop.svc` for `bot`, if the namespace `shop` has that Service.

    Otherwise the name resolves as usual, for example to a Service beside this process. The connection and its pins
    keep the URL as it was written.
    """
    host, namespace = URL(url).raw_host or "", split_workspace(workspace)[1]
    in_a_cluster = "KUBERNETES_SERVICE_HOST" in os.environ
    if not (in_a_cluster and namespace and _SERVICE_NAME.fullmatch(host)) or host == "localhost":
        return url
    service = f"{host}.{namespace}.svc"
    if not (own := await _addresses(service)):
        return url
    nearby = await _addresses(host)
    # An administrator who allows `bot` means the Service beside this process, and not every namespace's `bot`.
    if nearby == own or (nearby and not _allows(rule, service, own)):
        return url
    return str(URL(url).with_host(service))


async def _addresses(host: str) -> set[Address]:
    """Resolves a name, and returns an empty set if it is unknown.

    A failed lookup raises, so that no key goes to another Service of that name.
    """
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror as error:
        if error.errno in (socket.EAI_NONAME, socket.EAI_NODATA):
            return set()
        raise aiohttp.ClientConnectionError(f"cannot look up {host}: {error.strerror}") from error
    return {ip_address(address[0]) for *_, address in found}


def _allows(rule: AddressRule, host: str, addresses: set[Address]) -> bool:
    try:
        for address in addresses:
            rule.check_address(host, address)
    except AddressRefused:
        return False
    return True
