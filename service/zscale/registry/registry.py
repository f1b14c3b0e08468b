"""`Registry`, through which the server reads and writes everything that is stored."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from zscale.errors import Unavailable
from zscale.limits import MIB
from zscale.registry import listings, versions
from zscale.registry.activity import Activity
from zscale.registry.answers import Answer, Idempotency, find_answer, store_answer
from zscale.registry.cache import Poller, Resolver, VersionCache
from zscale.registry.callers import Caller
from zscale.registry.db import tables
from zscale.registry.db.database import Database, reader_of
from zscale.registry.keys import Keys
from zscale.registry.listings import DatasetItem, HistoryItem, Page, VersionItem
from zscale.registry.partitions import listing as partition_listing
from zscale.registry.partitions.listing import PartitionItem
from zscale.registry.versions import Version
from zscale.registry.writer import Writer
from zscale.stats.moments import Floats
from zscale.stats.statistics import Statistics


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

    def close(self) -> None:
        self._poller.stop()
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def ping(self) -> None:
        self._database.read(sa.select(tables.state))

    def aliases(self, dataset_id: str) -> dict[str, int]:
        return versions.aliases_of(self._database.read, dataset_id)

    def datasets(
        self, prefix: str | None, limit: int, cursor: str | None, caller: Caller
    ) -> Page[DatasetItem]:
        """The datasets that `caller` may read, by id."""
        return listings.datasets(self._database.read, prefix or "", limit, cursor, caller)

    def versions(self, dataset_id: str, limit: int, cursor: str | None) -> Page[VersionItem]:
        """Newest first."""
        return listings.versions(self._database.read, dataset_id, limit, cursor)

    def history(self, dataset_id: str, limit: int, cursor: str | None) -> Page[HistoryItem]:
        """Newest first. It outlives the dataset."""
        return listings.history(self._database.read, dataset_id, limit, cursor)

    def partitions(
        self, version: Version, features: Sequence[str], limit: int, cursor: str | None
    ) -> Page[PartitionItem]:
        """Last first, with the statistics of these of the version's features."""
        return partition_listing.page(self._database.read, version, features, limit, cursor)

    def partition_statistics(self, version: Version) -> Statistics:
        """Arrays shaped [partitions, features]: first to last, pooled, and without decay."""
        return partition_listing.statistics(self._database.read, version)

    def partition_sizes(self, version: Version) -> tuple[NDArray[np.int64], Floats]:
        """Each partition's number of samples, and its weight under `half_life`: first to last."""
        return partition_listing.sizes(self._database.read, version)

    def replay(self, caller: Caller, idempotency: Idempotency) -> Answer | None:
        """The stored answer to this request, if any. `write` checks again under its lock."""
        if answer := find_answer(self._database.read, caller, idempotency):
            self._resolver.outlast_leases()
        return answer

    def write(
        self,
        dataset_id: str,
        caller: Caller,
        action: Callable[[Writer], Answer],
        idempotency: Idempotency | None = None,
    ) -> Answer:
        """Lock the dataset and run `action`. Its changes and answer commit together, or not."""
        with self._database.write(dataset_id) as connection:
            read = reader_of(connection)
            answer = find_answer(read, caller, idempotency) if idempotency else None
            generation = self._cache.generation
            writer = Writer(connection, self._cache, dataset_id, caller.name)
            if answer is None:
                answer = action(writer)
                if idempotency:
                    store_answer(connection, caller, idempotency, answer)
        self._update_cache(dataset_id, writer, generation)
        self._resolver.outlast_leases()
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
