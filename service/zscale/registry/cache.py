"""The versions that one process holds in memory."""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from datetime import datetime

from zscale.registry.versions import LoadedVersion, Version, VersionId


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
        """Returns False, and keeps nothing, if `generation` is past."""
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
            return [
                VersionId(*key, loaded.version.created_at)
                for key, (loaded, _) in self._entries.items()
            ]

    def _remove(self, key: tuple[str, int] | None) -> None:
        if key == self._oversized:
            self._oversized = None
        if key and (entry := self._entries.pop(key, None)):
            self._free += entry[1]


def _size(version: Version) -> int:
    text = len(version.description or "") + sum(len(note.message) for note in version.warnings)
    return version.fitted.nbytes + text
