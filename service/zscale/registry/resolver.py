"""Turns a reference into a version, with as few queries and loads as freshness allows."""

from time import monotonic, sleep
from typing import NamedTuple

from zscale.errors import Unavailable
from zscale.limits import MIB
from zscale.registry import versions
from zscale.registry.cache import VersionCache
from zscale.registry.db.database import Database
from zscale.registry.db.fair_locks import FairLocks
from zscale.registry.poller import Poller
from zscale.registry.validation import UNAMBIGUOUS, Ref, parse_ref
from zscale.registry.versions import LoadedVersion, Version, VersionId

_LARGE_BYTES = 4 * MIB
_LOAD_WAIT_SECONDS = 120


class _Lookup(NamedTuple):
    """What "latest" or an alias meant, with the two ways to know that it still does."""

    version_id: VersionId
    data_version: int | None
    lease_end: float


class Resolver:
    """Finds versions for readers.

    A numbered version never changes, so it is served from the cache while the poller confirms
    that nothing was deleted. "latest" and aliases move, and a move must show as soon as its write
    is answered. SQLite tells cheaply whether anything was committed since the last lookup. On
    PostgreSQL a lookup is leased: it stands for a few milliseconds, and every write waits that
    long between its commit and its answer.
    """

    def __init__(self, database: Database, cache: VersionCache, poller: Poller) -> None:
        self._database, self._cache, self._poller = database, cache, poller
        self._lease_seconds = database.dialect.lease_seconds
        self._lookups: dict[tuple[str, Ref], _Lookup] = {}
        self._loads = FairLocks(_LOAD_WAIT_SECONDS, "loading large versions")

    def from_memory(self, dataset_id: str, ref: Ref, *, sketches: bool = False) -> Version | None:
        """What `resolve` would return, or None if that takes a query."""
        if type(ref) is int:
            if self._poller.is_memory_trusted():
                return self._cache.get(dataset_id, ref, sketches=sketches)
        elif lookup := self._lookups.get((dataset_id, ref)):
            version_id, data_version, lease_end = lookup
            if monotonic() < lease_end or (
                data_version is not None and data_version == self._database.data_version()
            ):
                return self._cache.get(*version_id, sketches=sketches)
        return None

    def resolve(self, dataset_id: str, ref: Ref, *, sketches: bool = False) -> Version:
        """The version that `ref` means now. Its sketches may be absent unless asked for."""
        ref = ref if ref is UNAMBIGUOUS else parse_ref(ref)
        try:
            version = self.from_memory(dataset_id, ref, sketches=sketches)
            while version is None:
                version_id = self._locate(dataset_id, ref)
                version = self._cache.get(*version_id, sketches=sketches)
                version = version or self._load_once(version_id, sketches)
        except Unavailable:
            if isinstance(ref, int) and self._poller.is_within_grace_period():
                version = self._cache.get(dataset_id, ref, sketches=sketches)
            if version is None:
                raise
        return version

    def remember(self, loaded: LoadedVersion, generation: int) -> None:
        """Cache a version that existed in this `generation`, unless it has been deleted since."""
        version = loaded.version
        version_id = VersionId(version.dataset_id, version.number, version.created_at)
        while not self._cache.put(loaded, generation):  # some version was deleted meanwhile
            generation = self._cache.generation
            if versions.deleted_among(self._database.read, [version_id]):
                return

    def outlast_leases(self) -> None:
        """Wait until no worker can still go by a lookup from before this call."""
        if self._lease_seconds:
            sleep(1.05 * self._lease_seconds)  # another machine's clock may run a little slower

    def revalidate(self) -> None:
        """Drop from memory what the database no longer has."""
        self._lookups.clear()
        deleted = versions.deleted_among(self._database.read, self._cache.begin_revalidation())
        self._cache.discard(version_id[:2] for version_id in deleted)

    def _locate(self, dataset_id: str, ref: Ref) -> VersionId:
        data_version, lease_end = self._database.data_version(), monotonic() + self._lease_seconds
        version_id = versions.locate(self._database.read, dataset_id, ref)
        if not isinstance(ref, int):
            self._lookups[dataset_id, ref] = _Lookup(version_id, data_version, lease_end)
        return version_id

    def _load_once(self, version_id: VersionId, sketches: bool) -> Version | None:
        """Load a version, unless another thread does. None if it was deleted meanwhile.

        Loading takes several times a version's size, so large ones take turns.
        """
        read = self._database.read
        is_large = versions.stored_bytes(read, version_id, sketches=sketches) > _LARGE_BYTES
        with self._loads.hold("large" if is_large else version_id):
            if version := self._cache.get(*version_id, sketches=sketches):
                return version
            generation = self._cache.generation
            loaded = versions.load(read, version_id, sketches=sketches)
            if loaded is None:
                return None
            self.remember(loaded, generation)
            return loaded.version
