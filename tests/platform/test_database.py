"""The schema and its version."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import inspect

from evalkeeper.platform.errors import PlatformError
from evalkeeper.platform.store.database import FILE_NAME, open_database
from evalkeeper.platform.store.tables import metadata


def test_the_migrations_build_exactly_the_tables_that_the_code_uses(tmp_path):
    with open_database(tmp_path) as database, database.read() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []
        # Alembic's comparison leaves out primary keys.
        for name, table in metadata.tables.items():
            assert inspect(db).get_pk_constraint(name)["constrained_columns"] == table.primary_key.columns.keys()
        assert db.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_a_database_from_a_newer_release_is_refused(tmp_path):
    with open_database(tmp_path) as database, database.write() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(PlatformError, match="newer release"), open_database(tmp_path):
        pass


def test_a_file_that_is_no_database_is_refused_and_left_alone(tmp_path):
    (tmp_path / FILE_NAME).write_text("notes " * 100)
    with pytest.raises(PlatformError, match="not a database"), open_database(tmp_path):
        pass
    assert (tmp_path / FILE_NAME).read_text() == "notes " * 100
