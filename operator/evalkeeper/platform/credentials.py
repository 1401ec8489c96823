"""The platform's own token, and the keys of the endpoints that it calls."""

from collections.abc import Mapping
from pathlib import Path

from evalkeeper.platform.errors import PlatformError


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


class Keyring:
    """Reads endpoint keys when a run needs them, so that the database holds only their names."""

    def __init__(self, environ: Mapping[str, str], token: str, database_password: str | None = None) -> None:
        self._environ = environ
        self._token = token
        self._database_password = database_password

    def key(self, variable: str) -> str:
        key = self._environ.get(variable, "").strip()
        if not key:
            raise PlatformError(f"api_key_env names {variable}, which is not set where the platform runs")
        if self._token in key.split():
            raise PlatformError(
                f"api_key_env names {variable}, which holds the platform's own token: "
                "give the endpoint a key of its own"
            )
        if key == self._database_password or key.startswith(("postgres://", "postgresql://", "postgresql+")):
            raise PlatformError(f"api_key_env names {variable}, which holds a database's credentials")
        return _fit_for_a_header(key, variable)


def _fit_for_a_header(secret: str, what: str) -> str:
    if not (secret.isascii() and secret.isprintable()):
        raise PlatformError(f"{what} must be one line of printable ASCII")
    return secret
