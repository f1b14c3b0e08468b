"""The registry as the server sees it."""

from collections.abc import Callable
from typing import Self

import sqlalchemy as sa

from zscale.errors import Unavailable
from zscale.limits import MIB
from zscale.registry import listings, tables, versions
from zscale.registry.cache import Cache
from zscale.registry.callers import Caller
from zscale.registry.checks import Ref, parse_ref
from zscale.registry.database import Database, reader_of
from zscale.registry.idempotency import Answer, Idempotency, recall, record
from zscale.registry.keys import Keys
from zscale.registry.listings import DatasetItem, HistoryItem, Page, VersionItem
from zscale.registry.versions import Address, Version
from zscale.registry.watch import Watch
from zscale.registry.writer import Writer


class Registry:
    """Synchronous and thread-safe. Its user checks ids and counts, and access to all but a list.

    What a number means never changes, so memory answers for it while the watch vouches for it.
    What "latest" or an alias means is asked anew each time, unless nothing has been committed.
    """

    def __init__(self, database: Database, cache_bytes: int, outage_grace: float) -> None:
        self._database = database
        self._cache = Cache(cache_bytes)
        self._watch = Watch(database, outage_grace)
        self._meanings: dict[tuple[str, Ref], tuple[int, Address]] = {}
        self.keys = Keys(database, self._watch)

    @classmethod
    def open(
        cls,
        database: str,
        *,
        cache_bytes: int = 256 * MIB,
        outage_grace: float = 900.0,
        create: bool = True,
    ) -> Self:
        """`database` is a path or a postgresql:// URL. Without `create`, it must be in use."""
        self = cls(Database.open(database, create=create), cache_bytes, outage_grace)
        try:
            self._watch.start(self._audit)
        except BaseException:
            self.close()
            raise
        return self

    def close(self) -> None:
        self._watch.stop()
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def ping(self) -> None:
        self._database.read(sa.select(tables.state))

    def peek(self, dataset_id: str, ref: Ref, *, sketches: bool = False) -> Version | None:
        """What `resolve` would return, if that can be had without waiting."""
        if type(ref) is int:
            if self._watch.trusts_memory():
                return self._cache.get(dataset_id, ref, sketches=sketches)
        elif meaning := self._meanings.get((dataset_id, ref)):
            mark, address = meaning
            if mark == self._database.change_mark():
                return self._cache.get(*address, sketches=sketches)
        return None

    def resolve(self, dataset_id: str, ref: Ref, *, sketches: bool = False) -> Version:
        """The version that `ref` means now. Only `sketches` makes sure that it has its sketches."""
        ref = parse_ref(ref)
        try:
            version = self.peek(dataset_id, ref, sketches=sketches)
            while version is None:
                version = self._fetch(dataset_id, ref, sketches)
        except Unavailable:
            if isinstance(ref, int) and self._watch.within_grace():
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
        """The answer that this request already got, if any. It saves work: `write` looks again."""
        return recall(self._database.read, caller, idempotency)

    def write(
        self,
        dataset_id: str,
        caller: Caller,
        action: Callable[[Writer], Answer],
        idempotency: Idempotency | None = None,
    ) -> Answer:
        """Lock the dataset and run `action`. Its changes and answer commit together, or not."""
        with self._database.write(dataset_id) as connection:
            if idempotency and (answer := recall(reader_of(connection), caller, idempotency)):
                return answer
            writer = Writer(connection, self._cache, dataset_id, caller.name)
            answer = action(writer)
            if idempotency:
                record(connection, caller, idempotency, answer)
        writer.update_cache()
        return answer

    def _fetch(self, dataset_id: str, ref: Ref, sketches: bool) -> Version | None:
        """Ask the database. None means that the version was deleted between two queries."""
        era, mark = self._cache.era, self._database.change_mark()
        address = versions.locate(self._database.read, dataset_id, ref)
        if mark is not None and not isinstance(ref, int):
            self._meanings[dataset_id, ref] = mark, address
        if version := self._cache.get(*address, sketches=sketches):
            return version
        if loaded := versions.load(self._database.read, address, sketches=sketches):
            self._cache.put(loaded, era)
            return loaded.version
        return None

    def _audit(self) -> None:
        self.keys.reload()
        self._meanings.clear()
        deleted = versions.deleted_among(self._database.read, self._cache.begin_audit())
        self._cache.discard(address[:2] for address in deleted)
