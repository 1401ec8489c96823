"""Reads the default platform's address and token from the environment."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Self

import httpx
from pydantic import SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from evalkeeper.domain.errors import SettingsError
from evalkeeper.providers.aip.client import Aip
from evalkeeper.providers.http import TIMEOUT, Credentials, Observer, Session


class PlatformSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="AIP_", env_ignore_empty=True)

    api_url: str = ""
    token: SecretStr | None = None
    token_file: Path | None = None
    workspace_id: str | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.api_url = self.api_url.strip()
        check_url(self.api_url, "AIP_API_URL")
        if self.token and self.token_file:
            raise ValueError("unset AIP_TOKEN or AIP_TOKEN_FILE: both are set")
        if not self.token and not self.token_file:
            raise ValueError("set one of AIP_TOKEN and AIP_TOKEN_FILE")
        return self

    @classmethod
    def load_if_set(cls) -> Self | None:
        """Returns the settings, or None if the environment names no platform."""
        return cls.load() if os.environ.get("AIP_API_URL") else None

    @staticmethod
    def has_token() -> bool:
        return bool(os.environ.get("AIP_TOKEN") or os.environ.get("AIP_TOKEN_FILE"))

    @classmethod
    def load(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            # Only the message is passed on, because the error's full text repeats its input, including the token.
            raise SettingsError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None

    @asynccontextmanager
    async def connect(self, seconds: float = TIMEOUT, observe: Observer | None = None) -> AsyncIterator[Aip]:
        if self.token_file:
            credentials = Credentials(self.token_file.read_text, "AIP_TOKEN_FILE")
        else:
            assert self.token is not None
            credentials = Credentials(self.token.get_secret_value, "AIP_TOKEN")
        session = Session(self.api_url, credentials, timeout=seconds, observe=observe)
        try:
            yield Aip(session, self.workspace_id)
        finally:
            await session.close()


def check_url(url: str, where: str) -> None:
    """Refuses an invalid URL, or one with a password or a query, since the URL appears in conditions and logs."""
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise ValueError(f"set {where} to the platform's URL, as in https://aip.example.com")
    if parsed.userinfo or parsed.query or parsed.fragment:
        raise ValueError(f"{where} must not hold a user, a password, a query or a fragment")
