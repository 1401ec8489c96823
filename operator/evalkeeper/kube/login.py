"""Adds the credentials of a kubeconfig's user to every request and watch, and renews them when they expire.

The `kubernetes` package loads the tokens, passwords and certificates. It is slow to import, so functions import it.
"""

import asyncio
import base64
import binascii
import math
import re
import ssl
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

import aiohttp
from yarl import URL

from evalkeeper.kube.exec_plugin import run_plugin
from evalkeeper.kube.kubeconfig import ClusterEntry, CurrentContext, KubeconfigError, UserEntry, select

#: A token file is read again after this long, as in kubectl. The kubelet replaces a pod's token well before it expires.
TOKEN_FILE_SECONDS = 60


class Login:
    """Authenticates requests as an aiohttp middleware. Its session must use `tls`, which has the client certificate."""

    def __init__(self, selection: CurrentContext) -> None:
        self._context, self._cluster, self._user = selection.context, selection.cluster, selection.user
        self._origin = URL(selection.cluster.server).origin()
        self._headers: list[tuple[str, str]] = []
        self._renew_at = -math.inf
        self._renewals = 0
        self._renewing = asyncio.Lock()
        with _explaining_failures("the cluster's certificate authority"):
            self._authority = _certificate_authority(selection.cluster)
            self.tls = ssl.create_default_context(cadata=self._authority or None)
        # Python 3.13 would refuse the older certificate authorities of managed clusters, which kubectl accepts.
        self.tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if selection.cluster.insecure_skip_tls_verify:
            self.tls.check_hostname, self.tls.verify_mode = False, ssl.CERT_NONE

    async def __call__(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        if request.url.origin() != self._origin:
            raise KubeconfigError(f"the API server redirects to {request.url.origin()}, which gets no credentials")
        request.server_hostname = self._cluster.tls_server_name
        renewals = await self._sign(request)
        response = await send(request)
        if response.status != HTTPStatus.UNAUTHORIZED:
            return response
        # One more try is worthwhile: the credential may have been replaced, or the server may have failed just once.
        response.close()
        if renewals == self._renewals:
            self._reread_user()
        await self._sign(request)
        return await send(request)

    @property
    def advice(self) -> str:
        """Tells the user what to do when the API server refuses the credentials."""
        return "run any kubectl command, which renews an oidc id-token" if self._user.auth_provider else "sign in again"

    async def renew(self) -> None:
        """Loads the credentials, unless those that were loaded before are still valid."""
        async with self._renewing:
            if time.monotonic() < self._renew_at:
                return
            user = self._user
            # Like kubectl, we send no credential over http://.
            in_the_clear = self._origin.scheme != "https"
            authorization, seconds = (None, math.inf) if in_the_clear else await self._credentials(user)
            self._headers = _headers(authorization, user)
            self._renew_at, self._renewals = time.monotonic() + seconds, self._renewals + 1

    async def _sign(self, request: aiohttp.ClientRequest) -> int:
        """Sets the request's headers, and returns how often the credentials have been renewed so far."""
        await self.renew()
        # A retried request has old headers. A new credential must go out with its own impersonation, and no other.
        for name in [name for name in request.headers if name.lower().startswith(("authorization", "impersonate-"))]:
            request.headers.popall(name, None)
        request.headers.extend(self._headers)
        return self._renewals

    def _reread_user(self) -> None:
        """Reads the user again from the context that we began with, even if another context is current by now."""
        self._renew_at = -math.inf
        fresh = select(self._context)
        if fresh.cluster.server == self._cluster.server:
            self._user = fresh.user

    async def _credentials(self, user: UserEntry) -> tuple[str | None, float]:
        """Returns the Authorization header, and the number of seconds for which it is valid."""
        if user.token or user.token_file:
            return self._load(user), TOKEN_FILE_SECONDS
        if user.username or user.auth_provider or user.has_certificate:
            return self._load(user), math.inf
        # As in kubectl, a plugin runs only if the user has no other credentials.
        if user.exec:
            printed, seconds = await run_plugin(user.exec, user.folder, self._cluster, self._authority)
            return self._load(printed), seconds
        raise KubeconfigError(f"the kubeconfig's context {self._context!r} has no credentials")

    def _load(self, user: UserEntry) -> str | None:
        """Has the package load the credentials. Returns the Authorization header, and adds a certificate to `tls`."""
        from kubernetes.client import Configuration
        from kubernetes.config.kube_config import KubeConfigLoader

        # The ssl module reads a key only from a file, and the package would keep such a file until the process ends.
        # No folder is made unless it is needed, since a pod may have nowhere to write.
        inline = user.client_certificate_data or user.client_key_data
        with (
            _explaining_failures("the kubeconfig's credentials"),
            tempfile.TemporaryDirectory() if inline else nullcontext() as scratch,
        ):
            config = {
                "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
                "clusters": [{"name": "only", "cluster": {"server": str(self._origin)}}],
                "users": [{"name": "only", "user": _adapted(user)}],
            }
            loader = KubeConfigLoader(config, "only", config_base_path=user.folder, temp_file_path=scratch)
            loader.load_and_set(loaded := Configuration())
            if user.has_certificate:
                self.tls.load_cert_chain(loaded.cert_file or "", loaded.key_file)
        if not (user.token or user.token_file or user.username or user.auth_provider):
            return None
        header = re.fullmatch(r"(\w+) \s*([\x21-\x7e]+)\s*", loaded.api_key.get("BearerToken", ""))
        if header is None:
            raise KubeconfigError("the kubeconfig's token is empty, or is not one word of ASCII")
        return " ".join(header.groups())


def _adapted(user: UserEntry) -> dict[str, object]:
    """Rewrites a user so that the package's loader sends what kubectl would."""
    entry = user.as_dict()
    if user.token_file and Path(user.folder, user.token_file).exists():
        # The file outranks the inline token, since it may have been replaced. The package prefers the inline one.
        entry.pop("token", None)
    elif user.username:
        # kubectl encodes a password as UTF-8, and the package encodes it as Latin-1.
        entry |= {key: entry[key].encode().decode("latin-1") for key in ("username", "password")}
    elif user.auth_provider and not (user.token or user.token_file):
        # The package would renew an expired id-token, and so spend the refresh token that kubectl needs.
        entry["token"] = user.auth_provider.config.get("id-token")
    return entry


def _certificate_authority(cluster: ClusterEntry) -> str:
    """Returns the cluster's certificate authority as PEM, or "" if the system's authorities are to be trusted."""
    from kubernetes.config.kube_config import FileOrData

    source = FileOrData(cluster.as_dict(), "certificate-authority", file_base_path=cluster.folder)
    if cluster.certificate_authority_data:
        pem = base64.b64decode(source.as_data())
    else:
        pem = Path(file).read_bytes() if (file := source.as_file()) else b""
    # The ssl module accepts only ASCII, and a comment beside a certificate may be in any language.
    return pem.decode("ascii", "ignore")


def _headers(authorization: str | None, user: UserEntry) -> list[tuple[str, str]]:
    """Returns the headers for a credential and for impersonation. The package ignores `as` and its related keys."""
    headers = [("Authorization", authorization), ("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return [(name, value) for name, value in headers if value]


@contextmanager
def _explaining_failures(subject: str) -> Iterator[None]:
    """Turns a failure to load `subject` into a KubeconfigError that may name a file, but never quotes its content."""
    from kubernetes.config import ConfigException

    try:
        yield
    except ConfigException as error:
        raise KubeconfigError(f"cannot use {subject}: {error}") from None
    except OSError as error:
        cause = ": ".join(filter(None, (error.filename, error.strerror)))
        raise KubeconfigError(f"cannot use {subject}: {cause}") from None
    except binascii.Error:
        raise KubeconfigError(f"cannot use {subject}: an inline certificate or key is not base64") from None
    except (TypeError, ValueError):
        raise KubeconfigError(f"cannot use {subject}: a file or a value does not hold valid text") from None
