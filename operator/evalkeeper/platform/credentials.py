"""The platform's own token, and the keys and CAs of the endpoints that it calls."""

import base64
import json
import os
import ssl
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from pydantic import Field, ValidationError

from evalkeeper.platform.catalog.entries import Connection, NamespaceConnection
from evalkeeper.platform.errors import InvalidInput, PlatformError, Refused, field_faults
from evalkeeper.platform.fields import Input

MAX_SECRET_CHARACTERS = 16_384
_NONCE_BYTES = 12


def platform_token(environ: Mapping[str, str]) -> str:
    token, file = environ.get("AIP_TOKEN", "").strip(), environ.get("AIP_TOKEN_FILE")
    if token and file:
        raise PlatformError("both AIP_TOKEN and AIP_TOKEN_FILE are set: keep one")
    if file:
        try:
            token = Path(file).read_text(encoding="utf-8-sig").strip()
        except (OSError, UnicodeDecodeError) as error:
            raise PlatformError(f"AIP_TOKEN_FILE cannot be read: {error}") from None
    if not token:
        raise PlatformError("no token: set AIP_TOKEN, or AIP_TOKEN_FILE to a file that holds it")
    return _fit_for_a_header(token, "the token")


class Secrets(Input):
    """A connection's key, and the values of its secret headers."""

    api_key: str | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default_factory=dict, repr=False)

    @property
    def values(self) -> list[str]:
        return list(filter(None, (self.api_key, *self.headers.values())))

    @classmethod
    def given(cls, connection: NamespaceConnection, sent: dict[str, Any] | None) -> Self:
        """Exactly the secrets that the connection declares, without the newline that a Secret often ends in."""
        try:
            given = cls.model_validate(sent or {})
            names = [header.name for header in connection.headers if header.secret]
            if given.headers.keys() - names or (given.api_key is not None and not connection.api_key):
                raise InvalidInput("secrets holds a value that the declaration does not ask for")
            return cls(
                api_key=_from_a_secret(given.api_key, "the key") if connection.api_key else None,
                headers={name: _from_a_secret(given.headers.get(name), f"the header {name}") for name in names},
            )
        except ValidationError as error:
            raise Refused(f"secrets: {field_faults(error.errors())}", "InvalidSecret") from None
        except PlatformError as error:
            raise Refused(error.message, "InvalidSecret") from None


class Keyring:
    """Reads the catalog's secrets from the environment, and encrypts those of namespaces for the database."""

    def __init__(self, environ: Mapping[str, str], token: str, database_password: str | None = None) -> None:
        self._environ = environ
        self._token = token
        self._database_password = database_password

    def from_environment(self, connection: Connection) -> Secrets:
        return Secrets(
            api_key=connection.api_key_env and self._variable("api_key_env", connection.api_key_env),
            headers={
                header.name: self._variable(f"the value_env of {header.name}", header.value_env)
                for header in connection.headers
                if header.value_env
            },
        )

    def seal(self, connection: NamespaceConnection, secrets: Secrets) -> str | None:
        """None if there is nothing to keep secret."""
        if not secrets.values:
            return None
        nonce = os.urandom(_NONCE_BYTES)
        encrypted = self._cipher.encrypt(nonce, secrets.model_dump_json().encode(), _binding(connection))
        return base64.b64encode(nonce + encrypted).decode()

    def unseal(self, connection: NamespaceConnection, sealed: str | None) -> Secrets | None:
        """None unless they were sealed under this token, for this workspace, connection and destination."""
        try:
            data = base64.b64decode(sealed or "")
            plain = self._cipher.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], _binding(connection))
        except (InvalidTag, ValueError):
            return None
        return Secrets.model_validate_json(plain)

    @cached_property
    def _cipher(self) -> AESGCM:
        """By scrypt, because a person may have chosen the token, and a copy of the database allows guessing."""
        return AESGCM(Scrypt(b"evalkeeper connection secrets", 32, n=2**14, r=8, p=1).derive(self._token.encode()))

    def _variable(self, field: str, variable: str) -> str:
        key = self._environ.get(variable, "").strip()
        if not key:
            raise PlatformError(f"{field} names {variable}, which is not set where the platform runs")
        if self._token in key.split():
            raise PlatformError(
                f"{field} names {variable}, which holds the platform's own token: give the endpoint a key of its own"
            )
        if key == self._database_password or key.startswith(("postgres://", "postgresql://", "postgresql+")):
            raise PlatformError(f"{field} names {variable}, which holds a database's credentials")
        return _fit_for_a_header(key, variable)


def tls_context(ca_bundle: str | None) -> ssl.SSLContext | None:
    """A context that trusts only the bundle. None stands for the system's CAs."""
    if ca_bundle is None:
        return None
    try:
        # OpenSSL skips the comments between certificates, but Python refuses any that are not ASCII.
        context = ssl.create_default_context(cadata=ca_bundle.encode("ascii", "replace").decode())
    except ssl.SSLError:
        raise InvalidInput("ca_bundle cannot be read: it must hold whole PEM certificates, with line breaks") from None
    # So that an intermediate CA is enough.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _binding(connection: NamespaceConnection) -> bytes:
    return json.dumps([connection.workspace_id, connection.id, connection.destination]).encode()


def _from_a_secret(value: str | None, what: str) -> str:
    if value is None:
        raise InvalidInput(f"{what} is declared as a secret, and no value was sent for it")
    if not (value := value.removeprefix("\ufeff").strip()):
        raise InvalidInput(f"the secret for {what} is empty")
    if len(value) > MAX_SECRET_CHARACTERS:
        raise InvalidInput(f"the secret for {what} is over {MAX_SECRET_CHARACTERS} characters")
    return _fit_for_a_header(value, f"the secret for {what}")


def _fit_for_a_header(secret: str, what: str) -> str:
    if not (secret.isascii() and secret.isprintable()):
        raise PlatformError(f"{what} must be one line of printable ASCII")
    return secret
