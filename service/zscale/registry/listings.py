"""Pages of datasets, versions and history. None of them loads a document."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Generic, Literal, TypeVar

import sqlalchemy as sa

from zscale.errors import InvalidOption, quoted
from zscale.registry.callers import Caller
from zscale.registry.db import tables
from zscale.registry.db.database import Read
from zscale.registry.partitions.store import PartitionEffect
from zscale.registry.versions import (
    DATASET_ID,
    LARGEST_NUMBER,
    LATEST,
    NUMERAL,
    aliases_of,
    locate,
    no_dataset,
)

LONGEST_PAGE = 10_000

Item = TypeVar("Item")
PublishAction = Literal["fit", "append", "import", "delete_partition"]
Action = Literal[
    PublishAction,
    "set_alias",
    "rollback",
    "delete_alias",
    "delete_version",
    "prune",
    "delete_dataset",
]


@dataclass(frozen=True)
class Page(Generic[Item]):
    """One page of a list. `next_cursor` fetches the next, and is null on the last."""

    items: list[Item]
    next_cursor: str | None


@dataclass(frozen=True)
class DatasetItem:
    """A dataset. The description and the fields after `n_versions` are its latest version's."""

    dataset_id: str
    latest_version: int
    description: str | None
    aliases: dict[str, int]
    n_versions: int
    n_samples: int | None
    n_features: int
    method: str
    created_at: datetime
    created_by: str | None


@dataclass(frozen=True)
class VersionItem:
    """A version in a list, without its statistics."""

    version: int
    digest: str
    description: str | None
    aliases: list[str]
    n_samples: int | None
    n_features: int
    method: str
    created_at: datetime
    created_by: str | None


@dataclass(frozen=True)
class HistoryItem:
    """One change. `previous_version` is where the alias pointed before it, and `note` says why."""

    action: Action
    version: int | None
    alias: str | None
    previous_version: int | None
    note: str | None
    partition: str | None
    partition_change: PartitionEffect | None
    created_at: datetime
    created_by: str | None


_datasets, _versions, _history = tables.datasets.c, tables.versions.c, tables.history.c
_SHARED_COLUMNS = _versions[
    "description", "n_samples", "n_features", "method", "created_at", "created_by"
]


def datasets(
    read: Read, prefix: str, limit: int, cursor: str | None, caller: Caller
) -> Page[DatasetItem]:
    if cursor and not DATASET_ID.fullmatch(cursor):
        raise bad_cursor(cursor)
    if prefix and not DATASET_ID.fullmatch(prefix):
        return Page([], None)
    readable = filter(caller.may_read, _dataset_ids(read, prefix, cursor or "", limit + 1))
    shown = list(islice(readable, limit))
    next_cursor = shown[-1] if next(readable, None) else None

    aliases: defaultdict[str, dict[str, int]] = defaultdict(dict)
    aliased = sa.select(tables.aliases).where(tables.aliases.c.dataset_id.in_(shown))
    for row in read(aliased.order_by(tables.aliases.c.alias)):
        aliases[row.dataset_id][row.alias] = row.number
    is_latest = (_versions.dataset_id == _datasets.dataset_id) & (
        _versions.number == _datasets.latest
    )
    rows = read(
        sa.select(_datasets.dataset_id, _datasets.latest.label("latest_version"))
        .add_columns(_datasets.n_versions, *_SHARED_COLUMNS)
        .join_from(tables.datasets, tables.versions, is_latest)
        .where(_datasets.dataset_id.in_(shown))
        .order_by(_datasets.dataset_id)
    )
    items = [DatasetItem(**row._asdict(), aliases=aliases[row.dataset_id]) for row in rows]
    return Page(items, next_cursor)


def versions(read: Read, dataset_id: str, limit: int, cursor: str | None) -> Page[VersionItem]:
    rows = read(
        sa.select(_versions.number.label("version"), _versions.digest, *_SHARED_COLUMNS)
        .where(_versions.dataset_id == dataset_id, _versions.number < _position(cursor))
        .order_by(_versions.number.desc())
        .limit(limit + 1)
    )
    if not rows:
        locate(read, dataset_id, LATEST)  # an empty page, or no dataset at all?
    aliases = defaultdict(list)
    for alias, number in aliases_of(read, dataset_id).items():
        aliases[number].append(alias)
    items = [VersionItem(**row._asdict(), aliases=aliases[row.version]) for row in rows[:limit]]
    return Page(items, str(items[-1].version) if len(rows) > limit else None)


def history(read: Read, dataset_id: str, limit: int, cursor: str | None) -> Page[HistoryItem]:
    rows = read(
        sa.select(_history.position, *_history[tuple(HistoryItem.__dataclass_fields__)])
        .where(_history.dataset_id == dataset_id, _history.position < _position(cursor))
        .order_by(_history.position.desc())
        .limit(limit + 1)
    )
    if not rows and not read(sa.select(tables.datasets).filter_by(dataset_id=dataset_id)):
        raise no_dataset(dataset_id)
    items = [HistoryItem(*row[1:]) for row in rows[:limit]]
    return Page(items, str(rows[limit - 1].position) if len(rows) > limit else None)


def _dataset_ids(read: Read, prefix: str, after: str, step: int) -> Iterator[str]:
    """The ids in order, read in growing steps, because a caller may be shown few of them."""
    # A range, since LIKE has wildcards and may ignore case. Every character of an id is below "~".
    in_range = _datasets.dataset_id.between(prefix, f"{prefix}~") & _datasets.latest.is_not(None)
    query = sa.select(_datasets.dataset_id).where(in_range).order_by(_datasets.dataset_id)
    while True:
        rows = read(query.where(_datasets.dataset_id > after).limit(step))
        yield from (dataset_id for (dataset_id,) in rows)
        if len(rows) < step:
            return
        after, step = rows[-1].dataset_id, min(8 * step, LONGEST_PAGE)


def _position(cursor: str | None) -> int:
    if cursor and not NUMERAL.fullmatch(cursor):
        raise bad_cursor(cursor)
    return int(cursor) if cursor else LARGEST_NUMBER


def bad_cursor(cursor: str) -> InvalidOption:
    return InvalidOption(
        f"{quoted(cursor)} is not a cursor of this list. Send the next_cursor of the page before."
    )
