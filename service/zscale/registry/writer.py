"""Reading one dataset's state, and changing it inside one transaction."""

from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa

from zscale.errors import Conflict, Gone, InvalidData, NotFound, Notice, listed
from zscale.options.service import MonitorOptions
from zscale.registry import monitors, usage, versions
from zscale.registry.cache import VersionCache
from zscale.registry.db.database import Read, reader_of
from zscale.registry.db.inserts import insert_large
from zscale.registry.db.tables import aliases, datasets, history, invalidate_caches
from zscale.registry.db.tables import versions as stored
from zscale.registry.listings import Action, PublishAction
from zscale.registry.partitions.store import PartitionChange, PartitionReader, PartitionStore
from zscale.registry.usage import IN_USE_DAYS, UseKey
from zscale.registry.versions import (
    LARGEST_NUMBER,
    LATEST,
    LoadedVersion,
    Ref,
    Version,
    VersionId,
    check_alias,
    check_description,
    is_digest,
)
from zscale.scaler import document
from zscale.scaler.fitted import FittedScaler


class PreparedVersion(NamedTuple):
    """A version that is numbered and serialized, so that storing it takes no computing."""

    version: Version
    partitions: PartitionChange | None
    action: PublishAction
    row: dict[str, Any]

    @classmethod
    def of(
        cls, version: Version, partitions: PartitionChange | None, action: PublishAction
    ) -> "PreparedVersion":
        fitted = version.fitted
        check_description(version.description or "")
        if (fitted.n_samples or 0) > LARGEST_NUMBER:
            raise InvalidData(f"n_samples is past {LARGEST_NUMBER:,}. Check where it came from.")
        content, sketches = document.dump(fitted)
        row = {
            "dataset_id": version.dataset_id,
            "number": version.number,
            "digest": fitted.digest,
            "method": fitted.recipe.method,
            "n_samples": fitted.n_samples,
            "n_features": len(fitted.features),
            "created_at": version.created_at,
            "created_by": version.created_by,
            "description": version.description,
            "warnings": version.warnings,
            "document": content,
            "sketches": sketches,
        }
        return cls(version, partitions, action, row)


class AliasMove(NamedTuple):
    """An alias's way from one version, or from being unset, to another."""

    alias: str
    previous: int | None
    number: int
    is_rollback: bool


class DatasetReader:
    """Reads the state of one dataset. Outside a `Writer`, it may change between two calls."""

    def __init__(self, read: Read, cache: VersionCache, dataset_id: str) -> None:
        self._read, self._cache, self._dataset_id = read, cache, dataset_id
        self.partitions = PartitionReader(read, dataset_id)

    def revision(self) -> int:
        """A number that grows with every new version, deletion and move of an alias."""
        query = sa.select(sa.func.max(history.c.position)).where(self._in_dataset(history))
        return self._scalar(query) or 0

    def next_version(
        self,
        fitted: FittedScaler,
        author: str | None,
        partitions: PartitionChange | None,
        description: str | None,
        warnings: Iterable[Notice],
    ) -> Version:
        """The version that `fitted` would be if it were stored now."""
        last = self._scalar(sa.select(datasets.c.last_number).where(self._in_dataset(datasets)))
        number, now = (last or 0) + 1, datetime.now(UTC)
        version = Version(self._dataset_id, number, fitted, now, author, description, (*warnings,))
        return version if partitions is None else partitions.applied_to(version)

    def latest(self, *, sketches: bool = False) -> Version | None:
        try:
            return self.resolve(LATEST, sketches=sketches)
        except NotFound:
            return None

    def resolve(self, ref: Ref, *, sketches: bool = False) -> Version:
        version_id = self._locate(ref)
        if version := self._cache.get(*version_id, sketches=sketches):
            return version
        loaded = versions.load(self._read, version_id, sketches=sketches)
        if loaded is None:
            raise Gone(f"Version {version_id.number} was just deleted. Send the request again.")
        return loaded.version

    def aliases(self) -> dict[str, int]:
        return versions.aliases_of(self._read, self._dataset_id)

    def plan_move(
        self, alias: str, ref: int | str | None, expected_version: int | str | None = None
    ) -> AliasMove:
        """The move that would point `alias` at `ref` now. Without a `ref`, that is a rollback."""
        check_alias(alias)
        number = self._rollback_target(alias) if ref is None else self._locate(ref).number
        previous = self.aliases().get(alias)
        if expected_version is not None and not self._is_named(previous or 0, expected_version):
            found = f"points to version {previous}" if previous else "is not set"
            raise Conflict(
                f"expected_version is {expected_version}, but the alias {alias!r} of "
                f"{self._dataset_id!r} {found}. "
                f"Look at what changed, then send expected_version={previous or 0}."
            )
        return AliasMove(alias, previous, number, is_rollback=ref is None)

    def expect_latest(self, expected: int | str) -> None:
        """Raise `Conflict` unless the latest version has this number or digest. 0 is for none."""
        query = sa.select(datasets.c.latest).where(self._in_dataset(datasets))
        latest = self._scalar(query) or 0
        if not self._is_named(latest, expected):
            found = f"its latest version is {latest}" if latest else "it has no version"
            raise Conflict(
                f"expected_version is {expected} for {self._dataset_id!r}, but {found}. "
                f"Look at what changed, then send expected_version={latest}."
            )

    def has_data_changed_since(self, version: Version) -> bool:
        """Whether data was appended or partitions changed between `version` and the latest one."""
        latest = self.resolve(LATEST)
        appends = sa.select(history.c.position).where(
            self._in_dataset(history),
            history.c.action.in_(["append", "delete_partition"]),
            history.c.version.between(version.number + 1, latest.number),
        )
        if self._read(appends.limit(1)):
            return True
        return self.partitions.members(version) != self.partitions.members(latest)

    def _rollback_target(self, alias: str) -> int:
        """Where the alias pointed before its last move that no rollback has undone yet."""
        query = sa.select(history.c.action, history.c.previous_version).where(
            self._in_dataset(history), history.c.alias == alias
        )
        moves = self._read(query.order_by(history.c.position))
        if not moves:
            self._locate(alias)  # raises NotFound, for the dataset or for the alias
        earlier: list[int | None] = []
        for action, previous in moves:
            if action == "rollback":
                earlier.pop()
            else:
                earlier.append(previous)
        subject, remedy = (
            f"The alias {alias!r} of {self._dataset_id!r}",
            "Give a 'version' instead.",
        )
        if not earlier or earlier[-1] is None:
            raise Conflict(f"{subject} has no earlier target for a rollback. {remedy}")
        try:
            return self._locate(earlier[-1]).number
        except Gone:
            raise Conflict(
                f"{subject} pointed to version {earlier[-1]} before, which was deleted, so a "
                f"rollback is not possible. {remedy}"
            ) from None

    def _in_dataset(self, table: sa.Table) -> sa.ColumnElement[bool]:
        return table.c.dataset_id == self._dataset_id

    def _is_named(self, number: int, number_or_digest: int | str) -> bool:
        """Whether that names this version. Several versions may have one digest."""
        if isinstance(number_or_digest, int) or not number:
            return number == number_or_digest
        return self.resolve(number).fitted.digest == number_or_digest

    def _locate(self, ref: Ref) -> VersionId:
        return versions.locate(self._read, self._dataset_id, ref)

    def _scalar(self, query: sa.Executable) -> int | None:
        rows = self._read(query)
        return rows[0][0] if rows else None


class Writer(DatasetReader):
    """Publishes, aliases and deletes the versions of one dataset, and records its history.

    `Registry.write` makes one for each transaction, and holds the dataset's lock meanwhile.
    """

    partitions: PartitionStore

    def __init__(
        self, connection: sa.Connection, cache: VersionCache, dataset_id: str, author: str | None
    ) -> None:
        super().__init__(reader_of(connection), cache, dataset_id)
        self._connection, self._author = connection, author
        self.partitions = PartitionStore(connection, dataset_id)
        self.published: list[LoadedVersion] = []
        self.deleted: list[int] = []

    def store(self, prepared: PreparedVersion) -> None:
        """Store a version that was prepared at the dataset's current `revision`."""
        version, partitions, action, row = prepared
        self._set_latest(version.number)
        insert_large(self._connection, stored, row)
        if partitions is not None:
            self.partitions.record(version, partitions)
        name, effect = (partitions and partitions.named()) or (None, None)
        self._record(action, [version.number], partition=name, partition_change=effect)
        self.published.append(LoadedVersion(version, has_all_sketches=True))

    def set_alias(
        self, alias: str, ref: int | str, expected_version: int | str | None = None
    ) -> int:
        """Plan and make a move, both under the lock. Returns the version's number."""
        move = self.plan_move(alias, ref, expected_version)
        self.move_alias(move)
        return move.number

    def move_alias(self, move: AliasMove, note: str | None = None) -> None:
        """Make a move that this writer has planned."""
        alias, previous, number, is_rollback = move
        if number != previous:
            self._unset(alias)
            row = {"dataset_id": self._dataset_id, "alias": alias, "number": number}
            self._connection.execute(aliases.insert(), row)
            action: Action = "rollback" if is_rollback else "set_alias"
            self._record(action, [number], alias=alias, previous_version=previous, note=note)

    def delete_alias(self, alias: str) -> None:
        check_alias(alias)
        previous = self._locate(alias).number
        self._unset(alias)
        self._record("delete_alias", [None], alias=alias, previous_version=previous)

    def delete_version(
        self, ref: int | str, *, force: bool = False, pending: Collection[UseKey] = ()
    ) -> None:
        """Delete one version. `pending` is the usage that this worker has not yet written."""
        number = self._locate(ref).number
        if is_digest(ref):
            self._refuse_shared_digest(str(ref))
        self._refuse_if_aliased(number)
        if not force:
            self._refuse_if_used_by_others([number], pending)
        self._delete(stored.c.number == number)
        self._record("delete_version", [number])

    def prune(
        self,
        keep: int,
        *,
        unused_days: int = IN_USE_DAYS,
        dry_run: bool = False,
        pending: Collection[UseKey] = (),
    ) -> list[int]:
        """Delete all but the newest `keep` versions and the aliased ones, and return their numbers.

        Versions that were used or had an alias in the last `unused_days` days stay too. `pending`
        is the usage that this worker has not yet written. A `dry_run` deletes nothing.
        """
        self._locate(LATEST)
        newest_first = sa.select(stored.c.number).where(self._in_dataset(stored))
        newest_pruned = self._connection.scalar(
            newest_first.order_by(stored.c.number.desc()).offset(keep).limit(1)
        )
        aliased = sa.select(aliases.c.number).where(self._in_dataset(aliases))
        pruned = (stored.c.number <= (newest_pruned or 0)) & ~stored.c.number.in_(aliased)
        if unused_days:  # read once: usage grows without this dataset's lock
            recent = *usage.recent(self._read, self._dataset_id, unused_days), *pending
            used = list({number for _, number, _ in recent} | self._aliased_within(unused_days))
            pruned &= ~stored.c.number.in_(sa.bindparam("used", used, literal_execute=True))
        if dry_run:
            return self._numbers(pruned)
        numbers = self._delete(pruned)
        if numbers:
            self._record("prune", numbers)
        return numbers

    def delete_dataset(self, *, force: bool = False, pending: Collection[UseKey] = ()) -> None:
        """Delete every version. `pending` is the usage that this worker has not yet written."""
        self._locate(LATEST)
        self._refuse_if_aliased(None)
        if not force:
            self._refuse_if_used_by_others(set(self._numbers(sa.true())), pending)
        self._delete(sa.true())
        self._record("delete_dataset", [None])

    def set_monitor(self, options: MonitorOptions) -> monitors.Monitor:
        return monitors.put(self._connection, self._dataset_id, options)

    def delete_monitor(self) -> None:
        monitors.delete(self._connection, self._dataset_id)

    def _unset(self, alias: str) -> None:
        self._connection.execute(
            aliases.delete().where(self._in_dataset(aliases), aliases.c.alias == alias)
        )

    def _set_latest(self, number: int) -> None:
        values = {"last_number": number, "latest": number}
        if number == 1:
            first = {"dataset_id": self._dataset_id, "n_versions": 1}
            self._connection.execute(datasets.insert(), values | first)
        else:
            update = datasets.update().where(self._in_dataset(datasets))
            self._connection.execute(update.values(**values, n_versions=datasets.c.n_versions + 1))

    def _refuse_shared_digest(self, digest: str) -> None:
        numbers = self._numbers(stored.c.digest == digest)
        if len(numbers) > 1:
            raise Conflict(
                f"{len(numbers):,} versions of {self._dataset_id!r} have that digest, from "
                f"{numbers[0]} to {numbers[-1]}. Give the number of the one to delete."
            )

    def _refuse_if_aliased(self, number: int | None) -> None:
        for alias, target in self.aliases().items():
            if number in (None, target):
                raise Conflict(
                    f"The alias {alias!r} points to version {target} of {self._dataset_id!r}. "
                    f"{'Move or delete' if number else 'Delete'} the alias first."
                )

    def _refuse_if_used_by_others(
        self, numbers: Collection[int], pending: Collection[UseKey]
    ) -> None:
        recent = {*usage.recent(self._read, self._dataset_id, IN_USE_DAYS), *pending}
        uses = [
            (n, key) for _, n, key in recent if n in numbers and key not in (None, self._author)
        ]
        if uses:
            number = max(n for n, _ in uses)
            keys = sorted({key for n, key in uses if key and n == number})
            raise Conflict(
                f"Version {number} of {self._dataset_id!r} was used in the last {IN_USE_DAYS} days "
                f"by the key {listed(keys)}. Move those callers to another version first, or give "
                "force=true to delete it anyway."
            )

    def _aliased_within(self, days: int) -> set[int]:
        """The versions from which an alias was moved or removed in the last `days` days."""
        query = sa.select(history.c.previous_version).where(
            self._in_dataset(history),
            history.c.previous_version.is_not(None),
            history.c.created_at >= datetime.now(UTC) - timedelta(days=days),
        )
        return set(self._connection.scalars(query))

    def _numbers(self, which: sa.ColumnElement[bool]) -> list[int]:
        query = sa.select(stored.c.number).where(self._in_dataset(stored), which)
        return list(self._connection.scalars(query.order_by(stored.c.number)))

    def _delete(self, which: sa.ColumnElement[bool]) -> list[int]:
        in_dataset, numbers = self._in_dataset(stored), self._numbers(which)
        if numbers:
            self._connection.execute(invalidate_caches)  # first, to wait for traffic being added
            self._connection.execute(stored.delete().where(in_dataset, which))
            self.partitions.delete_unused()
            latest = sa.select(sa.func.max(stored.c.number)).where(in_dataset).scalar_subquery()
            self._connection.execute(
                datasets.update()
                .where(self._in_dataset(datasets))
                .values(latest=latest, n_versions=datasets.c.n_versions - len(numbers))
            )
            monitors.delete_if_dataset_is_gone(self._connection, self._dataset_id)
            self.deleted += numbers
        return numbers

    def _record(self, action: Action, numbers: Sequence[int | None], **details: object) -> None:
        """Add one line of history for each of `numbers`. `details` are further columns."""
        first = self.revision() + 1
        shared = {
            "dataset_id": self._dataset_id,
            "action": action,
            **details,
            "created_at": datetime.now(UTC),
            "created_by": self._author,
        }
        rows = [
            shared | {"position": position, "version": number}
            for position, number in enumerate(numbers, first)
        ]
        self._connection.execute(history.insert(), rows)
