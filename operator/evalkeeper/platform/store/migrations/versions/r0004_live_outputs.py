"""A row keeps the contexts, tool calls and usage of its reply, and a run counts its tokens. Earlier ones have none."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("runs", sa.Column("token_accounts", sa.JSON(), nullable=False, server_default="{}"))
    for column in ("retrieved_context", "tool_calls", "usage"):
        op.add_column("run_rows", sa.Column(column, sa.JSON(), nullable=True))
