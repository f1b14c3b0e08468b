"""Add usage, monitors and traffic. The versions that exist count as used now."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

from zscale.registry.db.tables import NAME

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    usage = op.create_table(
        "usage",
        sa.Column("dataset_id", NAME, primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("key_name", NAME, primary_key=True),
        sa.Column("day", sa.BigInteger, primary_key=True, index=True),
        sa.Column("calls", sa.BigInteger, nullable=False),
        sa.Column("last_used_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "monitors",
        sa.Column("dataset_id", NAME, sa.ForeignKey("datasets.dataset_id"), primary_key=True),
        sa.Column("period_seconds", sa.BigInteger, nullable=False),
        sa.Column("keep_periods", sa.BigInteger, nullable=False),
        sa.Column("threshold", sa.Double, nullable=False),
        sa.Column("baseline", sa.Text, nullable=False),
        sa.Column("started_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "traffic",
        sa.Column(
            "dataset_id",
            NAME,
            sa.ForeignKey("monitors.dataset_id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("start", sa.BigInteger, primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("n_samples", sa.BigInteger, nullable=False),
        sa.Column("comparison", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id", "number"], ["versions.dataset_id", "versions.number"], ondelete="CASCADE"
        ),
        sa.Index("ix_traffic_number", "dataset_id", "number"),
    )
    op.create_table(
        "recorders",
        sa.Column("recorder_id", NAME, primary_key=True),
        sa.Column("last_delivery", sa.BigInteger, nullable=False),
        sa.Column("delivered_at", sa.DateTime, nullable=False),
    )
    now = datetime.now(UTC)
    mark = "", int(now.timestamp() // 86400), 0, now.replace(tzinfo=None)
    versions = sa.table("versions", sa.column("dataset_id"), sa.column("number"))
    rows = sa.select(versions, *map(sa.literal, mark))
    op.execute(usage.insert().from_select(list(usage.c), rows))
