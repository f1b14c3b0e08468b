"""The versions that one process holds in memory."""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from datetime import datetime

from zscale.registry.versions import Address, Loaded, Version


class Cache:
    """Keeps the most recently used versions that fit in `capacity` bytes.

    A version can be deleted while a thread is still loading it, and would then enter the cache
    after it was looked for there. So a loader notes `era` first, and every deletion ends the era.
    """

    def __init__(self, capacity: int) -> None:
        self.era = 0
        self._free = self._capacity = capacity
        self._lock = threading.Lock()
        self._entries: OrderedDict[tuple[str, int], tuple[Loaded, int]] = OrderedDict()

    def get(
        self,
        dataset_id: str,
        number: int,
        created_at: datetime | None = None,
        *,
        sketches: bool = False,
    ) -> Version | None:
        key = dataset_id, number
        with self._lock:
            entry = self._entries.get(key)
            if entry is None:
                return None
            self._entries.move_to_end(key)
        version, whole = entry[0]
        serves = created_at in (None, version.created_at) and (whole or not sketches)
        return version if serves else None

    def put(self, loaded: Loaded, era: int) -> None:
        version = loaded.version
        key, size = (version.dataset_id, version.number), _size(version)
        with self._lock:
            if era != self.era or size > self._capacity:
                return
            self._remove(key)
            while self._free < size:
                self._remove(next(iter(self._entries)))
            self._entries[key] = loaded, size
            self._free -= size

    def discard(self, keys: Iterable[tuple[str, int]]) -> None:
        with self._lock:
            self.era += 1
            for key in keys:
                self._remove(key)

    def begin_audit(self) -> list[Address]:
        """Everything that was loaded before now, for checking against the database."""
        with self._lock:
            self.era += 1
            return [
                Address(*key, loaded.version.created_at)
                for key, (loaded, _) in self._entries.items()
            ]

    def _remove(self, key: tuple[str, int]) -> None:
        if entry := self._entries.pop(key, None):
            self._free += entry[1]


def _size(version: Version) -> int:
    text = len(version.description or "") + sum(len(note.message) for note in version.warnings)
    return version.fitted.nbytes + text
