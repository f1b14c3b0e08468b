"""Add the tables of partitions. Existing versions have none, and stay as they are."""

import sqlalchemy as sa
from alembic import op

from zscale.registry.db.tables import NAME, SORT_KEY

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "partitioned_versions",
        sa.Column("dataset_id", NAME, primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("n_partitions", sa.BigInteger, nullable=False),
        sa.Column("window_size", sa.BigInteger),
        sa.Column("half_life", sa.Double),
        sa.ForeignKeyConstraint(
            ["dataset_id", "number"], ["versions.dataset_id", "versions.number"], ondelete="CASCADE"
        ),
    )
    op.create_table(
        "partitions",
        sa.Column("dataset_id", NAME, sa.ForeignKey("datasets.dataset_id"), primary_key=True),
        sa.Column("partition_id", sa.BigInteger, primary_key=True),
        sa.Column("name", NAME, nullable=False),
        sa.Column("n_samples", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("created_by", sa.Text),
        sa.Column("features", sa.LargeBinary, nullable=False),
        sa.Column("pooled", sa.LargeBinary, nullable=False),
        sa.Column("details", sa.LargeBinary),
    )
    op.create_table(
        "partition_ranges",
        sa.Column("dataset_id", NAME, primary_key=True),
        sa.Column("sort_key", SORT_KEY, primary_key=True),
        sa.Column("first_version", sa.BigInteger, primary_key=True),
        sa.Column("last_version", sa.BigInteger),
        sa.Column("partition_id", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id", "partition_id"], ["partitions.dataset_id", "partitions.partition_id"]
        ),
        sa.Index("ix_partition_ranges_partition_id", "partition_id", "dataset_id"),
    )
