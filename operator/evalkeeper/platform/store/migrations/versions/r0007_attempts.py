"""A run counts its calls and their failed attempts, and a row keeps their causes. Earlier runs have no counts."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    for column in ("calls", "judge_calls"):
        op.add_column("runs", sa.Column(column, sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("runs", sa.Column("error_code", sa.Text()))
    op.add_column("run_rows", sa.Column("failed_attempts", sa.JSON(none_as_null=True)))
