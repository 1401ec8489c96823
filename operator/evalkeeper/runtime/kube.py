"""The API server, through the official client's login and connection pool, in plain JSON."""

import json
import os
from collections.abc import AsyncIterator, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self
from urllib.request import getproxies

import aiohttp
import yaml
from kubernetes.aio import config
from kubernetes.aio.client import ApiClient, Configuration

from evalkeeper.controllers.cluster import ClusterError
from evalkeeper.resources.base import API_VERSION, Kind

Json = dict[str, Any]

REQUEST_TIMEOUT = 30
PAGE = 500
_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class KubeError(ClusterError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        #: 0 when the API server gave no answer.
        self.status = status


def path_of(kind: Kind[Any, Any], namespace: str | None, name: str | None = None) -> str:
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"/apis/{API_VERSION}{scope}/{kind.plural}" + (f"/{name}" if name else "")


async def load_configuration(context: str | None = None) -> tuple[Configuration, str]:
    """Credentials and their namespace: KUBECONFIG if set, else the pod's own, else ~/.kube/config."""
    configuration = Configuration()
    try:
        if "KUBERNETES_SERVICE_HOST" in os.environ and not os.environ.get("KUBECONFIG") and not context:
            config.load_incluster_config(configuration)
            return configuration, _POD_NAMESPACE.read_text().strip()  # noqa: ASYNC240
        file = os.environ.get("KUBECONFIG") or None
        loader = await config.load_kube_config(file, context, configuration, persist_config=False)
    except (config.ConfigException, OSError, yaml.YAMLError) as error:
        # A YAML error quotes the file, which holds credentials.
        cause = "the kubeconfig is not valid YAML" if isinstance(error, yaml.YAMLError) else error
        raise KubeError(0, f"no cluster to talk to: set KUBECONFIG ({cause})") from None
    return configuration, loader.current_context["context"].get("namespace", "default")


class Kube:
    def __init__(self, configuration: Configuration, namespace: str, context: str | None = None) -> None:
        self.namespace = namespace
        self._context = context
        # aiohttp would look for a proxy, in a thread, at every request.
        configuration.client_session_kwargs = {"trust_env": "https" in getproxies()}
        self._client = ApiClient(configuration)
        self._client.user_agent = "evalkeeper"

    @classmethod
    async def connect(cls, context: str | None = None) -> Self:
        return cls(*await load_configuration(context), context)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()

    async def request(
        self,
        method: str,
        path: str,
        body: Json | list[Json] | None = None,
        query: Mapping[str, str] | None = None,
    ) -> Json:
        """A PATCH is a JSON patch, the one kind that can replace a whole map and keep a null."""
        content_type = "application/json-patch+json" if method == "PATCH" else "application/json"
        _, url, headers, _, _ = await self._client.param_serialize(
            method,
            path,
            query_params=list((query or {}).items()),
            header_params={"Content-Type": content_type, "Accept": "application/json"},
            auth_settings=["BearerToken"],
        )
        try:
            response = await self._client.call_api(method, url, headers, body, _request_timeout=REQUEST_TIMEOUT)
            data = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            host = self._client.configuration.host
            raise KubeError(0, f"no answer from the API server at {host} ({type(error).__name__})") from None
        if response.status == HTTPStatus.UNAUTHORIZED:
            # An exec plugin's token expires. The caller's next try uses a new one.
            self._client.configuration, _ = await load_configuration(self._context)
        is_json = "json" in response.headers.get("Content-Type", "")
        if response.status >= 400 or not is_json:
            message = json.loads(data).get("message") if is_json else None
            raise KubeError(response.status, message or f"{method} {path}: HTTP {response.status}")
        reply: Json = json.loads(data)
        return reply

    async def get(self, path: str) -> Json | None:
        try:
            return await self.request("GET", path)
        except KubeError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    async def pages(self, path: str, **query: str) -> AsyncIterator[Json]:
        query["limit"] = str(PAGE)
        while True:
            page = await self.request("GET", path, query=query)
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    async def items(self, path: str, **query: str) -> list[Json]:
        return [each async for page in self.pages(path, **query) for each in page["items"]]
