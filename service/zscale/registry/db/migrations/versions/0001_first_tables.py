"""Create the first tables."""

import sqlalchemy as sa
from alembic import op

from zscale.registry.db.tables import NAME

revision = "0001"
down_revision = None


def upgrade() -> None:
    state = op.create_table(
        "zscale_state",
        sa.Column("keys_required", sa.Boolean, nullable=False),
        sa.Column("retractions", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(state, [{"keys_required": False, "retractions": 0}])
    op.create_table(
        "datasets",
        sa.Column("dataset_id", NAME, primary_key=True),
        sa.Column("last_number", sa.BigInteger, nullable=False),
        sa.Column("latest", sa.BigInteger),
        sa.Column("n_versions", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "versions",
        sa.Column("dataset_id", NAME, sa.ForeignKey("datasets.dataset_id"), primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("method", sa.Text, nullable=False),
        sa.Column("n_samples", sa.BigInteger),
        sa.Column("n_features", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("created_by", sa.Text),
        sa.Column("description", sa.Text, nullable=False),
        sa.Column("warnings", sa.Text, nullable=False),
        sa.Column("document", sa.LargeBinary, nullable=False),
        sa.Column("sketches", sa.LargeBinary),
    )
    op.create_table(
        "aliases",
        sa.Column("dataset_id", NAME, primary_key=True),
        sa.Column("alias", NAME, primary_key=True),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id", "number"], ["versions.dataset_id", "versions.number"]
        ),
    )
    op.create_table(
        "history",
        sa.Column("dataset_id", NAME, sa.ForeignKey("datasets.dataset_id"), primary_key=True),
        sa.Column("position", sa.BigInteger, primary_key=True),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("version", sa.BigInteger),
        sa.Column("alias", sa.Text),
        sa.Column("previous_version", sa.BigInteger),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("created_by", sa.Text),
    )
    op.create_table(
        "answers",
        sa.Column("key_hash", NAME, primary_key=True),
        sa.Column("request_hash", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False, index=True),
        sa.Column("status", sa.Integer, nullable=False),
        sa.Column("version", sa.BigInteger),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "api_keys",
        sa.Column("name", NAME, primary_key=True),
        sa.Column("secret_hash", NAME, nullable=False, unique=True),
        sa.Column("admin", sa.Boolean, nullable=False),
        sa.Column("read", sa.Text, nullable=False),
        sa.Column("write", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
    )
