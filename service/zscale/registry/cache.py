"""The versions that a process keeps in memory, and how they stay consistent with the database."""

import logging
import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from time import monotonic
from typing import NamedTuple

import sqlalchemy as sa

from zscale.errors import Unavailable
from zscale.limits import MIB
from zscale.registry import answers, versions
from zscale.registry.db import tables
from zscale.registry.db.database import Database, Lease
from zscale.registry.db.pool import FairLocks
from zscale.registry.versions import (
    UNAMBIGUOUS,
    LoadedVersion,
    Ref,
    Version,
    VersionId,
    is_digest,
    parse_ref,
)


class VersionCache:
    """Keeps the most recently used versions that fit in `capacity` bytes.

    Beside those it keeps the last one that is larger than that by itself. Each request would hold
    it anyway, and would take seconds to load it.

    A version can be deleted while a thread is still loading it, and would then enter the cache
    after it was looked for there. So a loader notes `generation` first, every deletion raises
    it, and `put` ignores what was loaded in an earlier generation.
    """

    def __init__(self, capacity: int) -> None:
        self.generation = 0
        self._free = self._capacity = capacity
        self._lock = threading.Lock()
        self._entries: OrderedDict[tuple[str, int], tuple[LoadedVersion, int]] = OrderedDict()
        self._oversized: tuple[str, int] | None = None

    def get(
        self,
        dataset_id: str,
        number: int,
        created_at: datetime | None = None,
        *,
        sketches: bool = False,
    ) -> Version | None:
        """The cached version, unless it has another `created_at` or lacks wanted sketches."""
        key = dataset_id, number
        with self._lock:
            entry = self._entries.get(key)
            if entry is None:
                return None
            self._entries.move_to_end(key)
        version, has_all_sketches = entry[0]
        is_usable = created_at in (None, version.created_at) and (has_all_sketches or not sketches)
        return version if is_usable else None

    def put(self, loaded: LoadedVersion, generation: int) -> bool:
        """Cache a version. Returns False, and keeps nothing, if `generation` is out of date."""
        version = loaded.version
        key, size = (version.dataset_id, version.number), _size(version)
        with self._lock:
            if generation != self.generation:
                return False
            self._remove(key)
            if size > self._capacity:
                self._remove(self._oversized)
                self._oversized, size = key, 0
            while self._free < size:
                self._remove(next(each for each in self._entries if each != self._oversized))
            self._entries[key] = loaded, size
            self._free -= size
        return True

    def discard(self, keys: Iterable[tuple[str, int]]) -> None:
        with self._lock:
            self.generation += 1
            for key in keys:
                self._remove(key)

    def begin_revalidation(self) -> list[VersionId]:
        """The ids of all cached versions, to check against the database. Starts a generation."""
        with self._lock:
            self.generation += 1
            return [loaded.version.id for loaded, _ in self._entries.values()]

    def _remove(self, key: tuple[str, int] | None) -> None:
        if key == self._oversized:
            self._oversized = None
        if key and (entry := self._entries.pop(key, None)):
            self._free += entry[1]


def _size(version: Version) -> int:
    text = len(version.description or "") + sum(len(note.message) for note in version.warnings)
    return version.fitted.nbytes + text


log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
_FRESH_SECONDS = 0.9  # deletions and revocations are promised to arrive within a second
_PURGE_SECONDS = 600
_RETRACTIONS = sa.select(tables.state.c.retractions)


class Poller:
    """Polls the database for deletions and changed keys, and says whether caches can be trusted.

    It polls even when no request comes, so that the caches are current when an outage begins.
    It also removes expired idempotency keys, and makes SQLite's overdue checkpoints.
    """

    def __init__(self, database: Database, grace_seconds: float) -> None:
        self._database = database
        self._grace_seconds = grace_seconds
        self._retractions: int | None = None
        self._confirmed_at = self._purged_at = -math.inf
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, revalidate: Callable[[], None]) -> None:
        """Start polling. `revalidate` is called whenever the caches may be out of date."""
        self._poll(revalidate)
        self._thread = threading.Thread(
            target=self._run, args=(revalidate,), name="zscale-poller", daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def is_memory_trusted(self) -> bool:
        """Whether keys and numbered versions may be served without asking the database."""
        return monotonic() - self._confirmed_at < _FRESH_SECONDS or self.covers_outage()

    def covers_outage(self) -> bool:
        """Whether the database is down, and memory may still stand in for it."""
        return self._database.is_down and self.is_within_grace_period()

    def is_within_grace_period(self) -> bool:
        """Whether the last good poll is recent enough to serve from memory in an outage."""
        return monotonic() - self._confirmed_at < self._grace_seconds

    def _run(self, revalidate: Callable[[], None]) -> None:
        while not self._stopping.wait(_POLL_SECONDS):
            try:
                with suppress(Unavailable):
                    self._poll(revalidate)
                    self._purge()
                    self._database.dialect.catch_up()
            except Exception:  # only this thread can end an outage, so it must go on
                log.exception("Polling the database failed")

    def _poll(self, revalidate: Callable[[], None]) -> None:
        asked_at = monotonic()
        if self._database.is_down:
            self._retractions = None  # what comes back may be an older copy
        retractions = self._database.probe(_RETRACTIONS)[0].retractions
        if retractions != self._retractions:
            revalidate()
        self._retractions, self._confirmed_at = retractions, asked_at

    def _purge(self) -> None:
        if monotonic() - self._purged_at > _PURGE_SECONDS:
            self._purged_at = monotonic()
            answers.delete_expired(self._database)


_LARGE_BYTES = 4 * MIB
_LOAD_WAIT_SECONDS = 120

Loader = Callable[[VersionId, bool], LoadedVersion | None]
"""Does what `Resolver.load` does, in another process."""


class _Lookup(NamedTuple):
    """The version that a name or a digest resolved to, and for how long that stays valid."""

    version_id: VersionId
    lease: Lease


class Resolver:
    """Resolves references to versions, from the cache where that is known to be current.

    A number or a digest keeps its meaning, so it is served from the cache while the poller
    confirms that nothing was deleted. "latest" and aliases move, and a move must show as soon as
    its write is answered, so their lookups stand only for as long as their `Lease`.
    """

    def __init__(self, database: Database, cache: VersionCache, poller: Poller) -> None:
        self._database, self._cache, self._poller = database, cache, poller
        self._lookups: dict[tuple[str, Ref], _Lookup] = {}
        self._loads = FairLocks(_LOAD_WAIT_SECONDS, "loading large versions")
        self.load_large: Loader = self.load

    def from_memory(self, dataset_id: str, ref: Ref, *, sketches: bool = False) -> Version | None:
        """What `resolve` would return, or None if that takes a query."""
        if type(ref) is int:
            if self._poller.is_memory_trusted():
                return self._cache.get(dataset_id, ref, sketches=sketches)
        elif lookup := self._lookups.get((dataset_id, ref)):
            version_id, lease = lookup
            if self._database.is_valid(lease) or (
                is_digest(ref) and self._poller.is_memory_trusted()
            ):
                return self._cache.get(*version_id, sketches=sketches)
        return None

    def resolve(self, dataset_id: str, ref: Ref, *, sketches: bool = False) -> Version:
        """The version that `ref` means now. Its sketches may be absent unless asked for."""
        ref = ref if ref == UNAMBIGUOUS else parse_ref(ref)
        try:
            version = self.from_memory(dataset_id, ref, sketches=sketches)
            while version is None:
                version_id = self._locate(dataset_id, ref)
                version = self._cache.get(*version_id, sketches=sketches)
                version = version or self._load_once(version_id, sketches)
        except Unavailable:
            if self._poller.is_within_grace_period():
                version = self._pinned_from_cache(dataset_id, ref, sketches)
            if version is None:
                raise
        return version

    def load(self, version_id: VersionId, sketches: bool) -> LoadedVersion | None:
        """Read a version from the database, and do not cache it. None if it was deleted."""
        return versions.load(self._database.read, version_id, sketches=sketches)

    def remember(self, loaded: LoadedVersion, generation: int) -> None:
        """Cache a version that existed in this `generation`, unless it has been deleted since."""
        while not self._cache.put(loaded, generation):  # some version was deleted meanwhile
            generation = self._cache.generation
            if versions.deleted_among(self._database.read, [loaded.version.id]):
                return

    def revalidate(self) -> None:
        """Drop from memory what the database no longer has."""
        # Digests stay, for an outage. If their version is gone, the cache no longer has it.
        self._lookups = {key: at for key, at in self._lookups.copy().items() if is_digest(key[1])}
        deleted = versions.deleted_among(self._database.read, self._cache.begin_revalidation())
        self._cache.discard(version_id[:2] for version_id in deleted)

    def _pinned_from_cache(self, dataset_id: str, ref: Ref, sketches: bool) -> Version | None:
        """The cached version that a number or a digest means. None for a name, which can move."""
        if isinstance(ref, int):
            return self._cache.get(dataset_id, ref, sketches=sketches)
        lookup = self._lookups.get((dataset_id, ref)) if is_digest(ref) else None
        return lookup and self._cache.get(*lookup.version_id, sketches=sketches)

    def _locate(self, dataset_id: str, ref: Ref) -> VersionId:
        lease = self._database.lease()
        version_id = versions.locate(self._database.read, dataset_id, ref)
        if not isinstance(ref, int):
            self._lookups[dataset_id, ref] = _Lookup(version_id, lease)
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
            loaded = (self.load_large if is_large else self.load)(version_id, sketches)
            if loaded is None:
                return None
            self.remember(loaded, generation)
            return loaded.version
