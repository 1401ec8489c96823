"""Keeps the secrets of connections: the catalog's in the environment, and a namespace's encrypted in the database."""

import base64
import json
import os
from collections.abc import Mapping
from functools import cached_property

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from evalkeeper.evaluation.connections import CatalogConnection, NamespaceConnection
from evalkeeper.evaluation.errors import EvaluationError
from evalkeeper.evaluation.targets.credentials import Secrets, fit_for_a_header

_NONCE_BYTES = 12


class Keyring:
    """Reads the catalog's secrets from the environment, and encrypts those of namespaces for the database."""

    def __init__(self, environ: Mapping[str, str], token: str, database_password: str | None = None) -> None:
        self._environ = environ
        self._token = token
        self._database_password = database_password

    def from_environment(self, connection: CatalogConnection) -> Secrets:
        return Secrets(
            api_key=connection.api_key_env and self._variable("api_key_env", connection.api_key_env),
            headers={
                header.name: self._variable(f"the value_env of {header.name}", header.value_env)
                for header in connection.headers
                if header.value_env
            },
        )

    def seal(self, connection: NamespaceConnection, secrets: Secrets) -> str | None:
        """Encrypts the secrets for this connection, or returns None if there are none."""
        if not secrets.values:
            return None
        nonce = os.urandom(_NONCE_BYTES)
        encrypted = self._cipher.encrypt(nonce, secrets.model_dump_json().encode(), _binding(connection))
        return base64.b64encode(nonce + encrypted).decode()

    def unseal(self, connection: NamespaceConnection, sealed: str | None) -> Secrets | None:
        """Decrypts secrets.

        Returns None unless they were encrypted under this token, for this workspace, connection and destination.
        """
        try:
            data = base64.b64decode(sealed or "")
            plain = self._cipher.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], _binding(connection))
        except (InvalidTag, ValueError):
            return None
        return Secrets.model_validate_json(plain)

    @cached_property
    def _cipher(self) -> AESGCM:
        """Derives the cipher's key from the token.

        It uses scrypt, because a person may have chosen the token, and a copy of the database allows guessing.
        """
        return AESGCM(Scrypt(b"evalkeeper connection secrets", 32, n=2**14, r=8, p=1).derive(self._token.encode()))

    def _variable(self, field: str, variable: str) -> str:
        key = self._environ.get(variable, "").strip()
        if not key:
            raise EvaluationError(f"{field} names {variable}, which is not set where the platform runs")
        if self._token in key.split():
            raise EvaluationError(
                f"{field} names {variable}, which holds the platform's own token: give the endpoint a key of its own"
            )
        if key == self._database_password or key.startswith(("postgres://", "postgresql://", "postgresql+")):
            raise EvaluationError(f"{field} names {variable}, which holds a database's credentials")
        return fit_for_a_header(key, variable)


def _binding(connection: NamespaceConnection) -> bytes:
    return json.dumps([connection.workspace_id, connection.id, connection.destination]).encode()
