"""What a run needs to ask its rows in another order, to stop once a gate is lost, and to be polled cheaply."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("runs", sa.Column("stopped", sa.JSON(none_as_null=True)))
    op.add_column("runs", sa.Column("row_count", sa.Integer()))
    op.add_column("chunks", sa.Column("positions", sa.JSON(none_as_null=True)))
    op.create_table(
        "standings",
        sa.Column("run_seq", sa.Integer(), nullable=False),
        sa.Column("slice", sa.Text(), nullable=False),
        sa.Column("gate", sa.Integer(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("scored", sa.Integer(), nullable=False),
        sa.Column("beyond", sa.Integer(), nullable=False),
        sa.Column("total", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["run_seq"], ["runs.seq"], name="fk_standings_run_seq"),
        sa.PrimaryKeyConstraint("run_seq", "slice", "gate", name="pk_standings"),
    )
