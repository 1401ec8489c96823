"""Datasets and connections that a namespace declares, their sealed keys, and pruning. No stored row changes."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table in ("datasets", "connections"):
        op.add_column(table, sa.Column("description", sa.Text(), nullable=False, server_default=""))
        op.add_column(table, sa.Column("declaration", sa.JSON(), nullable=True))
    op.add_column("partitions", sa.Column("dataset_id", sa.Text(), nullable=True))
    op.add_column("dataset_versions", sa.Column("state", sa.Text(), nullable=False, server_default="stored"))
    op.create_table(
        "dataset_loads",
        sa.Column("workspace_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("version_seq", sa.Integer(), nullable=True),
        sa.Column("error_code", sa.Text(), nullable=True),
        sa.Column("detail", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("workspace_id", "name", name="pk_dataset_loads"),
        sa.UniqueConstraint("id", name="uq_dataset_loads_id"),
    )
    op.add_column("runs", sa.Column("pruned_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("runs", sa.Column("kept_results", sa.JSON(), nullable=True))
    op.create_table(
        "connection_secrets",
        sa.Column("workspace_id", sa.Text(), nullable=False),
        sa.Column("connection_id", sa.Text(), nullable=False),
        sa.Column("destination", sa.Text(), nullable=False),
        sa.Column("sealed", sa.Text(), nullable=False),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("workspace_id", "connection_id", "destination", name="pk_connection_secrets"),
    )
