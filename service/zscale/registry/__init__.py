"""Where versions, aliases, history and keys are kept: a SQLite file, or PostgreSQL."""

from zscale.registry.answers import Answer, Idempotency
from zscale.registry.backups import backup, restore
from zscale.registry.callers import ANONYMOUS, ENVIRONMENT_ADMIN, Caller
from zscale.registry.keys import KeyItem
from zscale.registry.listings import DatasetItem, HistoryItem, Page, VersionItem
from zscale.registry.partitions.listing import PartitionItem
from zscale.registry.registry import Registry
from zscale.registry.versions import Version
from zscale.registry.writer import Writer

__all__ = [
    "ANONYMOUS",
    "ENVIRONMENT_ADMIN",
    "Answer",
    "Caller",
    "DatasetItem",
    "HistoryItem",
    "Idempotency",
    "KeyItem",
    "Page",
    "PartitionItem",
    "Registry",
    "Version",
    "VersionItem",
    "Writer",
    "backup",
    "restore",
]
