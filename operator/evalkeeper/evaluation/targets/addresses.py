"""Decides which hosts a namespace's URL may lead to. A catalog's URLs are the administrator's, and are exempt."""

import asyncio
import errno
import re
import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Any, Self

import aiohttp
from yarl import URL

from evalkeeper.evaluation.errors import EvaluationError, RefusedInput

Address = IPv4Address | IPv6Address

_HOST_PATTERN = re.compile(r"(\*\.)?([a-z0-9_-]+\.)*[a-z0-9_-]*[a-z_-][a-z0-9_-]*")
_THIS_HOST = ip_network("0.0.0.0/8")
#: These cloud metadata services are outside the link-local ranges.
_METADATA = [
    ip_network(each)
    for each in (
        "100.100.100.200",  # Alibaba
        "168.63.129.16",  # Azure
        "192.0.0.192",  # Oracle
        "fd00:c1::a9fe:a9fe",  # Oracle
        "fd00:ec2::/64",  # AWS
        "fd20:ce::254",  # Google
        "fd00:42::42",  # Scaleway
        "fd00:a9fe:a9fe::1",  # Akamai
    )
]
#: A proxy may be able to resolve these names even if this process cannot.
_METADATA_NAMES = {"metadata.google.internal", "metadata.goog", "instance-data.ec2.internal"}
#: In these IPv6 ranges, the last 32 bits are an IPv4 address: compatible, mapped, translated, and NAT64's two.
_ENDING_IN_IPV4 = [
    ip_network(each) for each in ("::/96", "::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96", "64:ff9b:1::/48")
]
_NOT_LISTED = "is not among the hosts that the platform's administrator allows (--allow-host)"


class AddressRefused(RefusedInput):
    def __init__(self, message: str) -> None:
        super().__init__(message, "AddressRefused")


@dataclass(frozen=True)
class AddressRule:
    """Refuses link-local, metadata and (by default) loopback addresses, and any host that is not on the allow-list.

    Without names and networks there is no allow-list. An entry never allows an address that is refused anyway.
    """

    allows_loopback: bool = False
    #: These are exact names, and patterns such as `*.example.com`.
    names: tuple[str, ...] = ()
    networks: tuple[IPv4Network | IPv6Network, ...] = ()

    @classmethod
    def of(cls, listening_on: str, allowed: Iterable[str] = ()) -> Self:
        """Builds the rule from the `--allow-host` entries.

        Loopback is allowed only if `listening_on` is loopback too.
        """
        names, networks = [], []
        for entry in allowed:
            if _HOST_PATTERN.fullmatch(name := _plain(entry)):
                names.append(name)
                continue
            try:
                networks.append(ip_network(entry))
            except ValueError:
                raise EvaluationError(
                    f"--allow-host {entry!r} must be a name, *.suffix, an address or a range such as 10.0.0.0/8, "
                    "with no scheme or port"
                ) from None
        own = _literal(listening_on)
        return cls(own.is_loopback if own else _is_localhost(listening_on), tuple(names), tuple(networks))

    def check_url(self, url: str | URL) -> None:
        """Refuses a URL that is known to be forbidden without a DNS lookup. `session` checks the rest."""
        try:
            host = _plain(URL(url).raw_host or "")
        except ValueError:
            raise AddressRefused("the URL's host or port is malformed") from None
        if host in _METADATA_NAMES:
            raise AddressRefused(f"{host} is a cloud's metadata service that a namespace may not call")
        if (address := _literal(host)) is not None:
            self.check_address(host, address)
        elif _is_localhost(host) and not self.allows_loopback:
            raise AddressRefused(f"{host} is a loopback address that a namespace may not call")
        elif not (self._allows_name(host) or self.networks):
            raise AddressRefused(f"{host} {_NOT_LISTED}")

    def check_address(self, host: str, address: Address) -> None:
        """Raises `AddressRefused` unless `address`, which `host` resolves to, may be called."""
        subject = host if _literal(host) is not None else f"{host} resolves to {address}, which"
        if kind := self._forbidden(address):
            raise AddressRefused(f"{subject} is {kind} that a namespace may not call")
        reached = (isinstance(address, IPv6Address) and address.ipv4_mapped) or address
        if not (self._allows_name(host) or any(reached in network for network in self.networks)):
            raise AddressRefused(f"{subject} {_NOT_LISTED}")

    def session(self, *, keepalive_timeout: float = 15, **options: Any) -> aiohttp.ClientSession:
        """Returns a session that checks every request, also after a redirect.

        A forbidden one raises `AddressRefused`. Pass `proxy` and `ssl` as usual.
        """
        guard = _Guard(self)
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=keepalive_timeout, socket_factory=guard.open_socket)
        return aiohttp.ClientSession(connector=connector, middlewares=(guard.send,), **options)

    async def check_proxied(self, host: str) -> None:
        """Checks a host that is reached through a proxy, which resolves the name itself.

        An allowed range is therefore not enough: the name must be allowed.

        The name is resolved here too. One that only the proxy can resolve is left to the proxy's own rules.
        """
        if _literal(host) is not None:
            return
        if not self._allows_name(host):
            raise AddressRefused(f"{host} {_NOT_LISTED}: a host behind the proxy must be listed by name")
        with suppress(socket.gaierror):
            for *_, address in await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM):
                self.check_address(host, ip_address(address[0]))

    def _allows_name(self, host: str) -> bool:
        if not (self.names or self.networks):
            return True
        matches = (host.endswith(name[1:]) if name.startswith("*") else host == name for name in self.names)
        return _literal(host) is None and any(matches)

    def _forbidden(self, address: Address) -> str | None:
        for each in (address, *_embedded(address)):
            if each.is_link_local:
                return "a link-local address"
            if each.is_unspecified or each in _THIS_HOST:
                return "an unspecified address"
            if any(each in network for network in _METADATA):
                return "a cloud's metadata address"
            if each.is_loopback and not self.allows_loopback:
                return "a loopback address"
        return None


DEFAULT_RULE = AddressRule()


@dataclass
class _Request:
    host: str
    proxied: bool
    refusals: list[AddressRefused] = field(default_factory=list)
    opened_a_socket: bool = False


#: aiohttp gives a socket factory only the address, and the rule needs the name too.
_request: ContextVar[_Request] = ContextVar("request")


class _Guard:
    """Checks each address as its socket is opened, so that a name cannot resolve differently after the check."""

    def __init__(self, rule: AddressRule) -> None:
        self._rule = rule
        self._checked_for_proxy: set[str] = set()

    async def send(self, request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        self._rule.check_url(request.url)
        current = _Request(_plain(request.url.raw_host or ""), proxied=request.proxy is not None)
        if current.proxied and current.host not in self._checked_for_proxy:
            await self._rule.check_proxied(current.host)
            self._checked_for_proxy.add(current.host)
        _request.set(current)
        try:
            return await handler(request)
        except aiohttp.ClientConnectorError:
            if current.refusals and not current.opened_a_socket:
                raise current.refusals[0] from None
            raise

    def open_socket(self, target: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = target
        current = _request.get()
        try:
            # The proxy's own address is the administrator's choice.
            if not current.proxied:
                self._rule.check_address(current.host, ip_address(address[0]))
        except AddressRefused as refusal:
            current.refusals.append(refusal)
            # Only an OSError makes aiohttp go on to the name's next address.
            raise PermissionError(errno.EACCES, refusal.message) from None
        current.opened_a_socket = True
        return socket.socket(family, kind, protocol)


def _plain(host: str) -> str:
    return host.lower().rstrip(".")


def _literal(host: str) -> Address | None:
    """Returns the address that `host` spells, or None for a name.

    It also reads the old spellings that resolvers accept, such as 127.1 and 0x7f000001.
    """
    with suppress(OSError, ValueError):
        return IPv6Address(host.partition("%")[0]) if ":" in host else IPv4Address(socket.inet_aton(host))
    return None


def _is_localhost(host: str) -> bool:
    return f".{host}".endswith(".localhost")


def _embedded(address: Address) -> Iterator[IPv4Address]:
    """Returns the IPv4 addresses that an IPv6 address may be translated to."""
    if isinstance(address, IPv6Address) and int(address) > 1:
        if any(address in network for network in _ENDING_IN_IPV4):
            yield IPv4Address(address.packed[-4:])
        yield from filter(None, (address.sixtofour, *(address.teredo or ())))
