"""Seals a caller's token into a cookie, and remembers the sessions that were ended before their time."""

import secrets
import time

from cryptography.fernet import Fernet, InvalidToken

SESSION_SECONDS = 8 * 3600
#: Anybody can sign in and out, so the list of ended sessions needs a limit. Past that limit, every session ends.
MAX_ENDED = 20_000
_ID_BYTES = 12


class Sessions:
    """Encrypts tokens into cookies, since a browser also sends a cookie to other servers on the same host."""

    def __init__(self) -> None:
        self._seal = Fernet(Fernet.generate_key())
        #: This maps the id of each ended session to the time of its end, the oldest first.
        self._ended: dict[bytes, float] = {}

    def begin(self, token: str) -> str:
        """Starts a session for the token, and returns the value of its cookie."""
        return self._seal.encrypt(secrets.token_bytes(_ID_BYTES) + token.encode()).decode()

    def token_in(self, cookie: str) -> str:
        """Returns the token in a cookie, or an empty string if its session is not open."""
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
