"""Temporary files for bodies and answers, under one quota.

The files have no name, so not even a killed worker leaves any behind.
"""

import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, cast

from zscale.errors import TooLarge, Unavailable
from zscale.limits import MIB

_IN_MEMORY = MIB


class Quota:
    """The bytes that one worker's requests may hold together."""

    def __init__(self, size: int, directory: Path | None) -> None:
        self.size, self.directory = size, directory
        self._used = 0
        self._lock = threading.Lock()

    def take(self, amount: int) -> None:
        with self._lock:
            if self._used + amount > self.size:
                raise Unavailable(
                    "Other requests fill the service's spool (ZSCALE_MAX_SPOOL_BYTES). "
                    "Try again shortly."
                )
            self._used += amount

    def give_back(self, amount: int) -> None:
        with self._lock:
            self._used -= amount


class Spool:
    """The files of one request."""

    def __init__(self, quota: Quota) -> None:
        self._quota = quota
        self._files: list[_File] = []
        self.size = 0

    def new_file(self) -> BinaryIO:
        self._files.append(_File(self, self._quota.directory))
        return cast(BinaryIO, self._files[-1])

    def check_fits(self, size: int) -> None:
        if size > self._quota.size:
            raise TooLarge(
                f"The request needs at least {size:,} bytes of temporary files, past the limit "
                f"of {self._quota.size:,}. Send less, or raise ZSCALE_MAX_SPOOL_BYTES."
            )

    def grow(self, amount: int) -> None:
        self.check_fits(self.size + amount)
        self._quota.take(amount)
        self.size += amount

    @property
    def is_on_disk(self) -> bool:
        return self.size > _IN_MEMORY

    def close(self) -> None:
        for file in self._files:
            with suppress(OSError):  # on a full disk, the last flush fails again
                file.discard()
        self._quota.give_back(self.size)
        self._files, self.size = [], 0


class _File(SpooledTemporaryFile[bytes]):
    def __init__(self, spool: Spool, directory: Path | None) -> None:
        super().__init__(_IN_MEMORY, dir=str(directory) if directory else None)
        self._spool, self._size = spool, 0

    def write(self, data: Any) -> int:
        end = self.tell() + memoryview(data).nbytes
        if end > self._size:
            self._spool.grow(end - self._size)
            self._size = end
        if end > _IN_MEMORY:
            self.rollover()  # first, so that a large write is not copied into memory
        return super().write(data)

    def writelines(self, lines: Iterable[Any]) -> None:
        for line in lines:
            self.write(line)

    def close(self) -> None:
        """Libraries close what they are handed, but only the spool knows when a file is done."""

    def __del__(self) -> None:
        pass

    def discard(self) -> None:
        super().close()
