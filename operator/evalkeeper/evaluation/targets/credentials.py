"""Checks the keys and loads the certificate authorities of the endpoints that a run calls."""

import ssl
from typing import Any, Self

from pydantic import Field, ValidationError

from evalkeeper.evaluation.connections import AnyConnection, NamespaceConnection
from evalkeeper.evaluation.errors import EvaluationError, InvalidInput, RefusedInput, field_faults
from evalkeeper.evaluation.fields import Input

MAX_SECRET_CHARACTERS = 16_384


class Secrets(Input):
    """Holds a connection's API key, and the values of its secret headers."""

    api_key: str | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default_factory=dict, repr=False)

    @property
    def values(self) -> list[str]:
        return list(filter(None, (self.api_key, *self.headers.values())))

    @classmethod
    def given(cls, connection: NamespaceConnection, sent: dict[str, Any] | None) -> Self:
        """Checks that exactly the declared secrets were sent, and strips the newline that a Secret often ends in."""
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
            raise RefusedInput(f"secrets: {field_faults(error.errors())}", "InvalidSecret") from None
        except EvaluationError as error:
            raise RefusedInput(error.message, "InvalidSecret") from None


def tls_context(connection: AnyConnection) -> ssl.SSLContext | None:
    """Returns a context that trusts only the connection's CA bundle, or None if the system's CAs apply."""
    if (ca_bundle := connection.ca_bundle) is None:
        return None
    try:
        # OpenSSL skips the comments between certificates, but Python refuses any that are not ASCII.
        context = ssl.create_default_context(cadata=ca_bundle.encode("ascii", "replace").decode())
    except ssl.SSLError:
        setting = connection.setting_name("ca_bundle")
        raise InvalidInput(f"{setting} cannot be read: it must hold whole PEM certificates, with line breaks") from None
    # With this flag, an intermediate CA is enough.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _from_a_secret(value: str | None, what: str) -> str:
    if value is None:
        raise InvalidInput(f"{what} is declared as a secret, and no value was sent for it")
    if not (value := value.removeprefix("\ufeff").strip()):
        raise InvalidInput(f"the secret for {what} is empty")
    if len(value) > MAX_SECRET_CHARACTERS:
        raise InvalidInput(f"the secret for {what} is over {MAX_SECRET_CHARACTERS} characters")
    return fit_for_a_header(value, f"the secret for {what}")


def fit_for_a_header(secret: str, what: str) -> str:
    if not (secret.isascii() and secret.isprintable()):
        raise EvaluationError(f"{what} must be one line of printable ASCII")
    return secret
