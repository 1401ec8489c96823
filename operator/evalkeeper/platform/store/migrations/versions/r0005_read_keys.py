"""The secret from which each run's read key is derived, so that earlier runs have one too."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    table = op.create_table(
        "read_key_secret",
        sa.Column("secret", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("secret", name="pk_read_key_secret"),
    )
    op.execute(table.insert().values(secret=secrets.token_hex(32)))
