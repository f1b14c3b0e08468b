"""`Registry`, through which the server reads and writes everything that is stored."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from zscale.errors import Unavailable
from zscale.limits import MIB
from zscale.registry import listings, versions
from zscale.registry.activity import Activity
from zscale.registry.answers import Answer, Idempotency, find_answer, store_answer
from zscale.registry.cache import Loader, Poller, Resolver, VersionCache
from zscale.registry.callers import Caller
from zscale.registry.db import tables
from zscale.registry.db.database import Database, reader_of
from zscale.registry.db.pool import FairLocks, Location
from zscale.registry.keys import Keys
from zscale.registry.listings import DatasetItem, HistoryItem, Page, VersionItem
from zscale.registry.partitions import changes
from zscale.registry.partitions import listing as partition_listing
from zscale.registry.partitions.listing import PartitionItem
from zscale.registry.versions import Ref, Version
from zscale.registry.writer import DatasetReader, Writer
from zscale.scaler.fitted import FittedScaler
from zscale.stats.moments import Floats
from zscale.stats.statistics import Statistics
from zscale.stats.summary import Summary

_TURN_WAIT_SECONDS = 300


class Registry:
    """The datasets, versions, aliases and keys in one database, with a cache in front.

    It is synchronous and thread-safe. The caller validates dataset ids and page sizes, and checks
    permissions; only `datasets` filters by permission itself.
    """

    def __init__(self, database: Database, cache_bytes: int, outage_grace: float) -> None:
        self._database = database
        self._cache = VersionCache(cache_bytes)
        self._poller = Poller(database, outage_grace)
        self._resolver = Resolver(database, self._cache, self._poller)
        self.resolve, self.resolve_from_memory = self._resolver.resolve, self._resolver.from_memory
        self.load = self._resolver.load
        self.location, self.check_is_up = database.dialect.location, database.check_is_up
        # Threads take turns to prepare a dataset's next version, as only one could commit it.
        self.publishing_turns = FairLocks(_TURN_WAIT_SECONDS)
        self.keys = Keys(database, self._poller)
        self.activity = Activity(database)

    @classmethod
    def open(
        cls,
        database: str,
        *,
        cache_bytes: int = 256 * MIB,
        outage_grace: float = 900.0,
        create: bool = True,
    ) -> Self:
        """Open a SQLite path or a postgresql:// URL. Without `create`, its tables must exist."""
        self = cls(Database.open(database, create=create), cache_bytes, outage_grace)
        try:
            self._poller.start(self._revalidate)
        except BaseException:
            self.close()
            raise
        return self

    @classmethod
    def attach(cls, location: Location, cache_bytes: int) -> Self:
        """Use the database of another process's registry, with no checks and no polling.

        Every reference to a version is then looked up in the database.
        """
        return cls(Database.attach(location), cache_bytes, outage_grace=0)

    def close(self) -> None:
        self._poller.stop()
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def ping(self) -> None:
        self._database.read(sa.select(tables.state))

    def dataset(self, dataset_id: str) -> DatasetReader:
        """Reads the dataset without its lock."""
        return DatasetReader(self._database.read, self._cache, dataset_id)

    def load_large_versions_with(self, loader: Loader) -> None:
        """Fetching and parsing a large version holds the GIL, so a server has a job do that."""
        self._resolver.load_large = loader

    def stored_bytes(self, dataset_id: str, ref: Ref, *, sketches: bool) -> int:
        """The size of a version in the database, without loading it."""
        read = self._database.read
        return versions.stored_bytes(
            read, versions.locate(read, dataset_id, ref), sketches=sketches
        )

    def aliases(self, dataset_id: str) -> dict[str, int]:
        return versions.aliases_of(self._database.read, dataset_id)

    def datasets(
        self, prefix: str | None, limit: int, cursor: str | None, caller: Caller
    ) -> Page[DatasetItem]:
        """The datasets that `caller` may read, by id."""
        return listings.datasets(self._database.read, prefix or "", limit, cursor, caller)

    def versions(self, dataset_id: str, limit: int, cursor: str | None) -> Page[VersionItem]:
        """A page of the dataset's versions, newest first."""
        return listings.versions(self._database.read, dataset_id, limit, cursor)

    def history(self, dataset_id: str, limit: int, cursor: str | None) -> Page[HistoryItem]:
        """A page of the dataset's history, newest first. The history outlives the dataset."""
        return listings.history(self._database.read, dataset_id, limit, cursor)

    def partitions(
        self, version: Version, features: Sequence[str], limit: int, cursor: str | None
    ) -> Page[PartitionItem]:
        """A page of the version's partitions, last first, with these features' statistics."""
        return partition_listing.page(self._database.read, version, features, limit, cursor)

    def merge_partitions(
        self, version: Version, since: str | None, until: str | None
    ) -> FittedScaler:
        """The scaler of the version's partitions in this range of names. It needs its sketches."""
        try:
            store = self.dataset(version.dataset_id).partitions
            return changes.in_range(store, version, since, until)
        finally:  # if the version was deleted meanwhile, partitions may have been missing
            versions.locate(self._database.read, version.dataset_id, version.number)

    def partition_statistics(self, version: Version) -> tuple[list[str], Statistics]:
        """The partitions' names, last first, and their statistics: pooled, and without decay."""
        return partition_listing.statistics(self._database.read, version)

    def partition_summaries(self, version: Version) -> Iterator[Summary]:
        """The summaries of the version's partitions, first to last, without sketches or decay."""
        store, like = self.dataset(version.dataset_id).partitions, version.fitted.summary
        assert like is not None
        try:
            yield from store.summaries(store.members(version), replace(like, sketches=None))
        finally:  # if the version was deleted meanwhile, partitions may have been missing
            versions.locate(self._database.read, version.dataset_id, version.number)

    def partition_sizes(self, version: Version) -> tuple[NDArray[np.int64], Floats]:
        """Each partition's number of samples, and its weight under `half_life`: first to last."""
        return partition_listing.sizes(self._database.read, version)

    def replay(self, caller: Caller, idempotency: Idempotency) -> Answer | None:
        """The stored answer to this request, if any. `write` checks again under its lock."""
        if answer := find_answer(self._database.read, caller, idempotency):
            self.wait_until_visible()
        return answer

    def write(
        self,
        dataset_id: str,
        caller: Caller,
        action: Callable[[Writer], Answer],
        idempotency: Idempotency | None = None,
    ) -> Answer:
        """Lock the dataset and run `action`. Its changes and its answer commit atomically."""
        answer = self.commit(dataset_id, caller, action, idempotency)
        assert answer is not None
        self.wait_until_visible()
        return answer

    def wait_until_visible(self) -> None:
        """Wait until every worker sees what was committed. Do so before a write is answered."""
        self._database.wait_for_leases()

    def commit(
        self,
        dataset_id: str,
        caller: Caller,
        action: Callable[[Writer], Answer | None],
        idempotency: Idempotency | None = None,
    ) -> Answer | None:
        """`write` without `wait_until_visible`. An action that changes nothing may return None."""
        with self._database.write(dataset_id) as connection:
            read = reader_of(connection)
            answer = find_answer(read, caller, idempotency) if idempotency else None
            generation = self._cache.generation
            writer = Writer(connection, self._cache, dataset_id, caller.name)
            if answer is None:
                answer = action(writer)
                if idempotency and answer:
                    store_answer(connection, caller, idempotency, answer)
        self._update_cache(dataset_id, writer, generation)
        return answer

    def _update_cache(self, dataset_id: str, committed: Writer, generation: int) -> None:
        for loaded in committed.published:
            with suppress(Unavailable):  # the write stands, and a reader can load it later
                self._resolver.remember(loaded, generation)
        if committed.deleted:
            self._cache.discard((dataset_id, number) for number in committed.deleted)

    def _revalidate(self) -> None:
        """Reload keys and monitors, and drop from the cache what the database no longer has."""
        self.keys.reload()
        self.activity.reload_monitors()
        self._resolver.revalidate()
