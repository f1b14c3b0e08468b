"""The stored partitions of one dataset.

A partition is stored once. It belongs to ranges of version numbers, so a new version writes a row
only for each partition that comes or goes. The ranges that are still open are the partitions of
the newest partitioned version; a version without partitions ignores all ranges.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import sqlalchemy as sa

from zscale.limits import MIB
from zscale.registry.db.database import Read, reader_of
from zscale.registry.db.tables import partition_ranges, partitioned_versions, partitions
from zscale.registry.versions import Version
from zscale.scaler.partition_names import equivalent_ranks, name_of, sort_key
from zscale.scaler.partitions import EncodedSummary, FoldOptions, decode
from zscale.stats.summary import Summary

_BATCH_BYTES = 8 * MIB
_LONGEST_BATCH = 500

PartitionEffect = Literal["added", "replaced", "removed"]


class Member(NamedTuple):
    """One of a version's partitions. Members sort as their names do."""

    sort_key: str
    partition_id: int

    @property
    def name(self) -> str:
        return name_of(self.sort_key)


class NewPartition(NamedTuple):
    name: str
    summary: EncodedSummary


@dataclass(frozen=True, slots=True)
class PartitionChange:
    """The partitions of a new version: its parent's, without `removed` and with `added`."""

    parent: Version | None
    fold_options: FoldOptions
    removed: Sequence[Member] = ()
    added: NewPartition | None = None

    @property
    def n_partitions(self) -> int:
        inherited = self.parent.n_partitions if self.parent else 0
        return inherited - len(self.removed) + (self.added is not None)

    def named(self) -> tuple[str, PartitionEffect] | None:
        """The one partition that the change is about, and what happens to it."""
        removed = [member.name for member in self.removed]
        if self.added is not None:
            return self.added.name, "replaced" if self.added.name in removed else "added"
        return (removed[0], "removed") if len(removed) == 1 else None

    def applied_to(self, version: Version) -> Version:
        return replace(version, n_partitions=self.n_partitions, fold_options=self.fold_options)


_ranges, _partitions = partition_ranges.c, partitions.c
_DATASET_ID: sa.BindParameter[str] = sa.bindparam("dataset")
_NUMBER: sa.BindParameter[int] = sa.bindparam("number")

# Built once: building a query takes longer than running it.
_RANGES = sa.select(_ranges.sort_key, _ranges.partition_id).where(_ranges.dataset_id == _DATASET_ID)
_OPEN = _RANGES.where(_ranges.last_version.is_(None))
MEMBERS = _RANGES.where(
    _ranges.first_version <= _NUMBER,
    _ranges.last_version.is_(None) | (_ranges.last_version >= _NUMBER),
)
_NAMED = MEMBERS.where(_ranges.sort_key == sa.bindparam("key"))
_OF_RANK = MEMBERS.where(_ranges.sort_key.between(sa.bindparam("low"), sa.bindparam("high")))
_LAST = MEMBERS.order_by(_ranges.sort_key.desc()).limit(sa.bindparam("count"))
_SUMMARIES = sa.select(_partitions.partition_id, *_partitions[EncodedSummary._fields]).where(
    _partitions.dataset_id == _DATASET_ID,
    _partitions.partition_id.in_(sa.bindparam("ids", expanding=True)),
)
_CLOSE = partition_ranges.update().where(
    _ranges.dataset_id == _DATASET_ID,
    _ranges.sort_key == sa.bindparam("key"),
    _ranges.last_version.is_(None),
)
_WITH_ENDS = _RANGES.add_columns(_ranges.first_version, _ranges.last_version)
_VERSION_NUMBERS = (
    sa.select(partitioned_versions.c.number)
    .where(partitioned_versions.c.dataset_id == _DATASET_ID)
    .order_by(partitioned_versions.c.number)
)
_DELETE_RANGE = partition_ranges.delete().where(
    _ranges.dataset_id == _DATASET_ID,
    _ranges.sort_key == sa.bindparam("key"),
    _ranges.first_version == sa.bindparam("first"),
)
_DELETE_PARTITION = partitions.delete().where(
    _partitions.dataset_id == _DATASET_ID, _partitions.partition_id == sa.bindparam("id")
)


class PartitionReader:
    """Reads the partitions of a dataset. A version's partitions never change."""

    def __init__(self, read: Read, dataset_id: str) -> None:
        self._read, self._dataset_id = read, dataset_id

    def members(self, version: Version) -> list[Member]:
        """The version's partitions, in the order of their names."""
        return self._members(_LAST, number=version.number, count=version.n_partitions)[::-1]

    def last(self, version: Version) -> Member:
        return self._members(_LAST, number=version.number, count=1)[0]

    def find(self, version: Version, name: str) -> Member | None:
        found = self._members(_NAMED, number=version.number, key=sort_key(name))
        return found[0] if found else None

    def spellings(self, version: Version, name: str) -> list[Member]:
        """The members whose names differ from `name` at most in leading zeros or a date's marks."""
        return [
            member
            for rank in equivalent_ranks(name)  # every character of a name is below "~"
            for member in self._members(
                _OF_RANK, number=version.number, low=f"{rank} ", high=f"{rank} ~"
            )
        ]

    def summaries(self, members: Sequence[Member], like: Summary) -> Iterator[Summary]:
        """The members' summaries, read as `like`, with few of them in memory at a time."""
        step = min(max(_BATCH_BYTES // like.nbytes, 1), _LONGEST_BATCH)
        for start in range(0, len(members), step):
            ids = [member.partition_id for member in members[start : start + step]]
            rows = self._read(_SUMMARIES, {"dataset": self._dataset_id, "ids": ids})
            by_id = {partition_id: EncodedSummary(*rest) for partition_id, *rest in rows}
            yield from (decode(by_id[partition_id], like) for partition_id in ids)

    def _members(self, query: sa.Executable, **parameters: object) -> list[Member]:
        rows = self._read(query, {"dataset": self._dataset_id, **parameters})
        return [Member(*row) for row in rows]


class PartitionStore(PartitionReader):
    """Also writes them, in a transaction that holds the dataset's lock."""

    def __init__(self, connection: sa.Connection, dataset_id: str) -> None:
        super().__init__(reader_of(connection), dataset_id)
        self._connection = connection

    def record(self, version: Version, change: PartitionChange) -> None:
        """Store which partitions belong to `version`, which was just inserted."""
        dataset = {"dataset_id": self._dataset_id}
        row: dict[str, object] = {
            "number": version.number,
            "n_partitions": change.n_partitions,
            "window_size": change.fold_options.window,
            "half_life": change.fold_options.half_life,
        }
        self._connection.execute(partitioned_versions.insert(), dataset | row)
        leaving, joining = self._difference_from_open_ranges(version.number, change)
        if change.added is not None:
            row = {
                "partition_id": version.number,
                "name": change.added.name,
                "created_at": version.created_at,
                "created_by": version.created_by,
                **change.added.summary._asdict(),
            }
            self._connection.execute(partitions.insert(), dataset | row)
            joining.add(Member(sort_key(change.added.name), version.number))
        if leaving:
            end = {"dataset": self._dataset_id, "last_version": version.number - 1}
            self._connection.execute(_CLOSE, [end | {"key": each.sort_key} for each in leaving])
        if joining:
            start = dataset | {"first_version": version.number}
            rows = [start | each._asdict() for each in joining]
            self._connection.execute(partition_ranges.insert(), rows)

    def delete_unused(self) -> None:
        """Delete the ranges in which no version is left, and the partitions that have no other."""
        # Worked out here, as PostgreSQL takes quadratic time for it just after a large prune.
        dataset = {"dataset": self._dataset_id}
        numbers = self._connection.scalars(_VERSION_NUMBERS, dataset).all()
        empty_ranges, unused, used = [], set(), set()
        for key, partition_id, first, last in self._connection.execute(_WITH_ENDS, dataset).all():
            end = len(numbers) if last is None else bisect_right(numbers, last)
            if bisect_left(numbers, first) < end:
                used.add(partition_id)
            else:
                unused.add(partition_id)
                empty_ranges.append(dataset | {"key": key, "first": first})
        if empty_ranges:
            self._connection.execute(_DELETE_RANGE, empty_ranges)
        if orphans := unused - used:
            self._connection.execute(
                _DELETE_PARTITION, [dataset | {"id": each} for each in orphans]
            )

    def _difference_from_open_ranges(
        self, number: int, change: PartitionChange
    ) -> tuple[set[Member], set[Member]]:
        """The stored partitions that leave with this version, and those that come back."""
        parent, removed = change.parent, set(change.removed)
        if parent is not None and parent.number == number - 1:
            return removed, set()  # the open ranges are the parent's
        wanted = set(self.members(parent)) - removed if parent else set()
        still_open = set(self._members(_OPEN))
        return still_open - wanted, wanted - still_open
