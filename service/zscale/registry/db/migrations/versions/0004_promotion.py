"""Add notes and partitions to the history, the right to fit and an expiry to keys, and an index
of digests. The keys that exist keep their rights, and never expire."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("note", "partition", "partition_change"):
        op.add_column("history", sa.Column(name, sa.Text))
    op.add_column("api_keys", sa.Column("fit", sa.Text, nullable=False, server_default="[]"))
    op.add_column("api_keys", sa.Column("expires_at", sa.DateTime))
    op.create_index("ix_versions_digest", "versions", ["dataset_id", "digest", "number"])
