"""Where a run's calls go, and how they get there: the URL, the proxy, the trusted CA and the address rule."""

import itertools
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

from evalkeeper.outbound import proxy_for
from evalkeeper.platform.catalog.entries import NamespaceConnection
from evalkeeper.platform.credentials import tls_context
from evalkeeper.platform.targets.endpoint import EndpointAccess


class Transport:
    def __init__(self, endpoint: EndpointAccess) -> None:
        connection = endpoint.connection
        base = urlsplit(connection.url)
        chat_url = base._replace(path=f"{base.path.rstrip('/')}/chat/completions").geturl()
        url = connection.url if connection.http or connection.scorer else chat_url
        self._options: dict[str, Any] = {"ssl": tls_context(connection.ca_bundle) or True, "allow_redirects": False}
        self._urls = itertools.cycle(
            [urlsplit(url)._replace(netloc=address).geturl() for address in endpoint.addresses or ()] or [url]
        )
        options: dict[str, Any] = {
            "timeout": aiohttp.ClientTimeout(total=connection.timeout_seconds),
            "cookie_jar": aiohttp.DummyCookieJar(),
        }
        if endpoint.addresses:
            named = URL(url)
            options["headers"] = {"Host": named.host_port_subcomponent}
            self._options["server_hostname"] = named.raw_host if named.scheme == "https" else None
        else:
            self._options["proxy"] = proxy_for(url)
        if isinstance(connection, NamespaceConnection):
            self._session = endpoint.address_rule.session(**options)
        else:
            self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), **options)

    async def post(self, body: object, headers: dict[str, str]) -> aiohttp.ClientResponse:
        """Use the response as a context manager, which frees its connection."""
        return await self._session.post(next(self._urls), json=body, headers=headers, **self._options)

    async def close(self) -> None:
        await self._session.close()
