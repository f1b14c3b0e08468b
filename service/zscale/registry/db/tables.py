"""The tables as they are today. A change here needs a revision in migrations/versions."""

import json
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

# Names compare byte by byte. That is SQLite's way, while PostgreSQL would follow its locale.
NAME = sa.String(128).with_variant(sa.String(128, collation="C"), "postgresql")
SORT_KEY = sa.String(512).with_variant(sa.String(512, collation="C"), "postgresql")


class UtcDateTime(sa.TypeDecorator[datetime]):
    """An aware time, stored as UTC."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class AsciiJson(sa.TypeDecorator[Any]):
    """JSON in ASCII, so that any text can be stored: NUL too, and in any server encoding."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str:
        return json.dumps(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return value and json.loads(value)


metadata = sa.MetaData()

# One row. `retractions` counts the writes that can outdate a worker's cache: deletions of
# versions, changes of keys and monitors, and restores.
state = sa.Table(
    "zscale_state",
    metadata,
    sa.Column("keys_required", sa.Boolean, nullable=False),
    sa.Column("retractions", sa.BigInteger, nullable=False),
)
invalidate_caches = state.update().values(retractions=state.c.retractions + 1)

# A row outlives its dataset, with `latest` null, so that numbering goes on from `last_number`.
datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("dataset_id", NAME, primary_key=True),
    sa.Column("last_number", sa.BigInteger, nullable=False),
    sa.Column("latest", sa.BigInteger),
    sa.Column("n_versions", sa.BigInteger, nullable=False),
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("dataset_id", NAME, sa.ForeignKey(datasets.c.dataset_id), primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("method", sa.Text, nullable=False),
    sa.Column("n_samples", sa.BigInteger),
    sa.Column("n_features", sa.BigInteger, nullable=False),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("created_by", sa.Text),
    sa.Column("description", AsciiJson, nullable=False),
    # The large columns come last, where a query that leaves them out never reads them.
    sa.Column("warnings", AsciiJson, nullable=False),
    sa.Column("document", sa.LargeBinary, nullable=False),
    sa.Column("sketches", sa.LargeBinary),
    sa.Index("ix_versions_digest", "dataset_id", "digest", "number"),
)

# One row for each version that is a merge of partitions.
partitioned_versions = sa.Table(
    "partitioned_versions",
    metadata,
    sa.Column("dataset_id", NAME, primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True),
    sa.Column("n_partitions", sa.BigInteger, nullable=False),
    sa.Column("window_size", sa.BigInteger),
    sa.Column("half_life", sa.Double),
    sa.ForeignKeyConstraint(
        ["dataset_id", "number"], [versions.c.dataset_id, versions.c.number], ondelete="CASCADE"
    ),
)

# A partition's summary. `partition_id` is the number of the version that first had it.
partitions = sa.Table(
    "partitions",
    metadata,
    sa.Column("dataset_id", NAME, sa.ForeignKey(datasets.c.dataset_id), primary_key=True),
    sa.Column("partition_id", sa.BigInteger, primary_key=True),
    sa.Column("name", NAME, nullable=False),
    sa.Column("n_samples", sa.BigInteger, nullable=False),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("created_by", sa.Text),
    sa.Column("features", sa.LargeBinary, nullable=False),
    sa.Column("pooled", sa.LargeBinary, nullable=False),
    sa.Column("details", sa.LargeBinary),
)

# A partition belongs to the partitioned versions from `first_version` to `last_version`, which is
# null until a version leaves it out. `sort_key` is its name, spelled so that it sorts as text.
partition_ranges = sa.Table(
    "partition_ranges",
    metadata,
    sa.Column("dataset_id", NAME, primary_key=True),
    sa.Column("sort_key", SORT_KEY, primary_key=True),
    sa.Column("first_version", sa.BigInteger, primary_key=True),
    sa.Column("last_version", sa.BigInteger),
    sa.Column("partition_id", sa.BigInteger, nullable=False),
    sa.ForeignKeyConstraint(
        ["dataset_id", "partition_id"], [partitions.c.dataset_id, partitions.c.partition_id]
    ),
    sa.Index("ix_partition_ranges_partition_id", "partition_id", "dataset_id"),
)

aliases = sa.Table(
    "aliases",
    metadata,
    sa.Column("dataset_id", NAME, primary_key=True),
    sa.Column("alias", NAME, primary_key=True),
    sa.Column("number", sa.BigInteger, nullable=False),
    sa.ForeignKeyConstraint(["dataset_id", "number"], [versions.c.dataset_id, versions.c.number]),
)

history = sa.Table(
    "history",
    metadata,
    sa.Column("dataset_id", NAME, sa.ForeignKey(datasets.c.dataset_id), primary_key=True),
    sa.Column("position", sa.BigInteger, primary_key=True),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("version", sa.BigInteger),
    sa.Column("alias", sa.Text),
    sa.Column("previous_version", sa.BigInteger),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("created_by", sa.Text),
    sa.Column("note", AsciiJson),
    sa.Column("partition", sa.Text),
    sa.Column("partition_change", sa.Text),
)

answers = sa.Table(
    "answers",
    metadata,
    sa.Column("key_hash", NAME, primary_key=True),
    sa.Column("request_hash", sa.Text, nullable=False),
    sa.Column("created_at", UtcDateTime, nullable=False, index=True),
    sa.Column("status", sa.Integer, nullable=False),
    sa.Column("version", sa.BigInteger),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("name", NAME, primary_key=True),
    sa.Column("secret_hash", NAME, nullable=False, unique=True),
    sa.Column("admin", sa.Boolean, nullable=False),
    sa.Column("read", AsciiJson, nullable=False),
    sa.Column("write", AsciiJson, nullable=False),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("fit", AsciiJson, nullable=False, server_default="[]"),
    sa.Column("expires_at", UtcDateTime),
)

# A row for each version, key and day, counted from 1970 in UTC. `key_name` is empty for calls
# without a key. A row with no calls marks a version from before usage was recorded.
usage = sa.Table(
    "usage",
    metadata,
    sa.Column("dataset_id", NAME, primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True),
    sa.Column("key_name", NAME, primary_key=True),
    sa.Column("day", sa.BigInteger, primary_key=True, index=True),
    sa.Column("calls", sa.BigInteger, nullable=False),
    sa.Column("last_used_at", UtcDateTime, nullable=False),
)

monitors = sa.Table(
    "monitors",
    metadata,
    sa.Column("dataset_id", NAME, sa.ForeignKey(datasets.c.dataset_id), primary_key=True),
    sa.Column("period_seconds", sa.BigInteger, nullable=False),
    sa.Column("keep_periods", sa.BigInteger, nullable=False),
    sa.Column("threshold", sa.Double, nullable=False),
    sa.Column("baseline", sa.Text, nullable=False),
    sa.Column("started_at", UtcDateTime, nullable=False),
)

# A row for each version and period. `start` is a Unix time.
traffic = sa.Table(
    "traffic",
    metadata,
    sa.Column(
        "dataset_id",
        NAME,
        sa.ForeignKey(monitors.c.dataset_id, ondelete="CASCADE"),
        primary_key=True,
    ),
    sa.Column("start", sa.BigInteger, primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True),
    sa.Column("n_samples", sa.BigInteger, nullable=False),
    sa.Column("comparison", sa.LargeBinary, nullable=False),
    sa.ForeignKeyConstraint(
        ["dataset_id", "number"], [versions.c.dataset_id, versions.c.number], ondelete="CASCADE"
    ),
    sa.Index("ix_traffic_number", "dataset_id", "number"),
)

# The last delivery of usage and traffic from each worker, so that one that is repeated counts once.
recorders = sa.Table(
    "recorders",
    metadata,
    sa.Column("recorder_id", NAME, primary_key=True),
    sa.Column("last_delivery", sa.BigInteger, nullable=False),
    sa.Column("delivered_at", UtcDateTime, nullable=False),
)
