"""The SQLite database of a data directory: its lock, its transactions and its schema version."""

import fcntl
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, create_engine, event
from sqlalchemy.exc import DBAPIError

from evalkeeper.platform.errors import PlatformError

FILE_NAME = "platform.db"


class Database:
    def __init__(self, file: Path) -> None:
        self._engine = create_engine(
            URL.create("sqlite", database=str(file)),
            # The driver would begin no transaction for a read or for DDL, so we begin them ourselves.
            connect_args={"isolation_level": None, "timeout": 30},
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(self._engine, "connect", _configure)
        # SQLite's own waiting is by sleeping and trying again, which lets a busy run starve a request.
        self._writer = threading.Lock()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent snapshot. It waits for no writer."""
        with self._engine.connect() as db:
            db.exec_driver_sql("BEGIN")
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Writers take turns, so what a transaction has checked stays true until it commits."""
        with self._writer, self._engine.begin() as db:
            db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db

    def close(self) -> None:
        self._engine.dispose()


@contextmanager
def open_database(data_dir: Path) -> Iterator[Database]:
    with ExitStack() as stack:
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Two servers would both resume the same runs, and pay for each row twice.
            lock = stack.enter_context((data_dir / "platform.lock").open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PlatformError(f"another server is using {data_dir}: stop it, or pick another") from None
        except OSError as error:
            raise PlatformError(f"{data_dir} cannot be the data directory: {error.strerror}") from None
        database = Database(data_dir / FILE_NAME)
        stack.callback(database.close)
        try:
            with database.write() as db:
                _migrate(db)
        except DBAPIError as error:
            raise PlatformError(f"{data_dir / FILE_NAME} cannot be used: {error.orig}") from None
        yield database


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    # FULL, because a run that a power cut undid after we acknowledged it would be launched again.
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _migrate(db: Connection) -> None:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    current = MigrationContext.configure(db).get_current_revision()
    if current is not None and current not in known:
        raise PlatformError(
            f"the database was written by a newer release of evalkeeper (schema revision {current}): "
            "upgrade evalkeeper, or restore a backup that this release made"
        )
    command.upgrade(config, "head")
