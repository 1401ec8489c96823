"""Derives and checks each run's read key.

The key comes from a secret in the database, so it is the same on every replica, and survives restarts and new
tokens.
"""

import hmac

from sqlalchemy import select

from evalkeeper.platform.store.database import Database
from evalkeeper.platform.store.tables import read_key_secret


class ReadKeys:
    def __init__(self, database: Database) -> None:
        with database.read() as db:
            self._secret: bytes = db.execute(select(read_key_secret)).scalar_one().encode()

    def of(self, run_id: str) -> str:
        return hmac.new(self._secret, run_id.encode(), "sha256").hexdigest()

    def opens(self, key: str, run_id: str) -> bool:
        return hmac.compare_digest(key.encode(), self.of(run_id).encode())
