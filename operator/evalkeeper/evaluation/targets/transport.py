"""Where a run's calls go, and how they get there: the URL, the proxy, the trusted CA and the address rule."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from yarl import URL

from evalkeeper.evaluation.connections import NamespaceConnection
from evalkeeper.evaluation.targets.credentials import tls_context
from evalkeeper.evaluation.targets.endpoint import EndpointAccess
from evalkeeper.evaluation.targets.service_names import in_namespace
from evalkeeper.outbound import proxy_for

RUN_ID_HEADER = "X-Evalkeeper-Run-Id"
# Servers close an idle connection after as little as 2 s. A request that met that would count against the release.
_KEEP_ALIVE_SECONDS = 1


class Transport:
    def __init__(self, endpoint: EndpointAccess, default_headers: Mapping[str, str]) -> None:
        self._endpoint, connection = endpoint, endpoint.connection
        base = urlsplit(connection.url)
        chat_url = base._replace(path=f"{base.path.rstrip('/')}/chat/completions").geturl()
        self._url = connection.url if connection.http or connection.scorer else chat_url
        self._options: dict[str, Any] = {"ssl": tls_context(connection.ca_bundle) or True, "allow_redirects": False}
        self._urls: Iterator[str] | None = None
        options: dict[str, Any] = {
            "timeout": aiohttp.ClientTimeout(total=connection.timeout_seconds),
            "cookie_jar": aiohttp.DummyCookieJar(),
            "headers": {RUN_ID_HEADER: endpoint.run_id, **default_headers},
        }
        if isinstance(connection, NamespaceConnection):
            self._session = endpoint.address_rule.session(keepalive_timeout=_KEEP_ALIVE_SECONDS, **options)
        else:
            connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS)
            self._session = aiohttp.ClientSession(connector=connector, **options)

    async def post(self, body: object, headers: dict[str, str]) -> aiohttp.ClientResponse:
        """Use the response as a context manager, which frees its connection."""
        self._urls = self._urls or await self._route()
        return await self._session.post(next(self._urls), json=body, headers=headers, **self._options)

    async def _route(self) -> Iterator[str]:
        """Returns the URLs to call in turn. `Host` names what is dialled, because a mesh routes by it."""
        endpoint, named = self._endpoint, URL(self._url)
        if endpoint.addresses:
            urls = [urlsplit(self._url)._replace(netloc=address).geturl() for address in endpoint.addresses]
        else:
            urls = [self._url]
            if isinstance(endpoint.connection, NamespaceConnection):
                urls = [await in_namespace(self._url, endpoint.connection.workspace_id, endpoint.address_rule)]
            self._options["proxy"] = proxy_for(urls[0])
        if named.scheme == "https" and urls != [self._url]:
            self._options["server_hostname"] = named.raw_host
        return itertools.cycle(urls)

    async def close(self) -> None:
        await self._session.close()
