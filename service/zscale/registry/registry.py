"""`Registry`, through which the server reads and writes everything that is stored."""

from collections.abc import Callable
from typing import Self

import sqlalchemy as sa

from zscale.errors import Unavailable
from zscale.limits import MIB
from zscale.registry import listings, versions
from zscale.registry.cache import VersionCache
from zscale.registry.callers import Caller
from zscale.registry.db import tables
from zscale.registry.db.database import Database, reader_of
from zscale.registry.idempotency import Answer, Idempotency, find_answer, store_answer
from zscale.registry.keys import Keys
from zscale.registry.listings import DatasetItem, HistoryItem, Page, VersionItem
from zscale.registry.poller import Poller
from zscale.registry.validation import Ref, parse_ref
from zscale.registry.versions import Version, VersionId
from zscale.registry.writer import Writer


class Registry:
    """The datasets, versions, aliases and keys in one database, with a cache in front.

    It is synchronous and thread-safe. The caller validates dataset ids and page sizes, and checks
    permissions; only `datasets` filters by permission itself.

    A numbered version never changes, so it is served from the cache while the poller confirms
    that nothing was deleted. "latest" and aliases are looked up for each call, unless the
    database has had no commit since the last lookup.
    """

    def __init__(self, database: Database, cache_bytes: int, outage_grace: float) -> None:
        self._database = database
        self._cache = VersionCache(cache_bytes)
        self._poller = Poller(database, outage_grace)
        self._resolved_refs: dict[tuple[str, Ref], tuple[int, VersionId]] = {}
        self.keys = Keys(database, self._poller)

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

    def resolve_from_memory(
        self, dataset_id: str, ref: Ref, *, sketches: bool = False
    ) -> Version | None:
        """What `resolve` would return, or None if that takes a query."""
        if type(ref) is int:
            if self._poller.is_memory_trusted():
                return self._cache.get(dataset_id, ref, sketches=sketches)
        elif resolved := self._resolved_refs.get((dataset_id, ref)):
            data_version, version_id = resolved
            if data_version == self._database.data_version():
                return self._cache.get(*version_id, sketches=sketches)
        return None

    def resolve(self, dataset_id: str, ref: Ref, *, sketches: bool = False) -> Version:
        """The version that `ref` means now. Its sketches may be absent unless asked for."""
        ref = parse_ref(ref)
        try:
            version = self.resolve_from_memory(dataset_id, ref, sketches=sketches)
            while version is None:
                version = self._fetch(dataset_id, ref, sketches)
        except Unavailable:
            if isinstance(ref, int) and self._poller.is_within_grace_period():
                version = self._cache.get(dataset_id, ref, sketches=sketches)
            if version is None:
                raise
        return version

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

    def replay(self, caller: Caller, idempotency: Idempotency) -> Answer | None:
        """The stored answer to this request, if any. `write` checks again under its lock."""
        return find_answer(self._database.read, caller, idempotency)

    def write(
        self,
        dataset_id: str,
        caller: Caller,
        action: Callable[[Writer], Answer],
        idempotency: Idempotency | None = None,
    ) -> Answer:
        """Lock the dataset and run `action`. Its changes and answer commit together, or not."""
        with self._database.write(dataset_id) as connection:
            if idempotency and (answer := find_answer(reader_of(connection), caller, idempotency)):
                return answer
            writer = Writer(connection, self._cache, dataset_id, caller.name)
            answer = action(writer)
            if idempotency:
                store_answer(connection, caller, idempotency, answer)
        writer.update_cache()
        return answer

    def _fetch(self, dataset_id: str, ref: Ref, sketches: bool) -> Version | None:
        """Ask the database. None means that the version was deleted between two queries."""
        generation, data_version = self._cache.generation, self._database.data_version()
        version_id = versions.locate(self._database.read, dataset_id, ref)
        if data_version is not None and not isinstance(ref, int):
            self._resolved_refs[dataset_id, ref] = data_version, version_id
        if version := self._cache.get(*version_id, sketches=sketches):
            return version
        if loaded := versions.load(self._database.read, version_id, sketches=sketches):
            self._cache.put(loaded, generation)
            return loaded.version
        return None

    def _revalidate(self) -> None:
        """Reload the keys, and drop from the cache what the database no longer has."""
        self.keys.reload()
        self._resolved_refs.clear()
        deleted = versions.deleted_among(self._database.read, self._cache.begin_revalidation())
        self._cache.discard(version_id[:2] for version_id in deleted)
