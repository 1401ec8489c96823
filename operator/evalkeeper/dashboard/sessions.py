"""Seals a caller's token into a cookie, and remembers the sessions that were ended before their time."""

import secrets
import time

from cryptography.fernet import Fernet, InvalidToken

SESSION_SECONDS = 8 * 3600
#: Anybody can sign in and out, so the list needs a limit. Past it, every session ends.
MAX_ENDED = 20_000
_ID_BYTES = 12


class Sessions:
    """A browser sends a cookie to every port of a host. The seal keeps the token from other servers on localhost."""

    def __init__(self) -> None:
        self._seal = Fernet(Fernet.generate_key())
        #: When each session was ended, by its id, the oldest first.
        self._ended: dict[bytes, float] = {}

    def begin(self, token: str) -> str:
        """Returns the cookie's value."""
        return self._seal.encrypt(secrets.token_bytes(_ID_BYTES) + token.encode()).decode()

    def token_in(self, cookie: str) -> str:
        """Returns an empty string unless the session is still open."""
        return self._open(cookie)[_ID_BYTES:].decode()

    def end(self, cookie: str) -> None:
        if not (content := self._open(cookie)):
            return
        now = time.time()
        while self._ended and self._ended[oldest := next(iter(self._ended))] < now - SESSION_SECONDS - 1:
            del self._ended[oldest]
        self._ended[content[:_ID_BYTES]] = now
        if len(self._ended) > MAX_ENDED:
            self._seal, self._ended = Fernet(Fernet.generate_key()), {}

    def _open(self, cookie: str) -> bytes:
        try:
            content = self._seal.decrypt(cookie, SESSION_SECONDS)
        except (InvalidToken, ValueError):
            return b""
        return b"" if content[:_ID_BYTES] in self._ended else content
