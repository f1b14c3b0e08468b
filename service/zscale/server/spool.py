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

_LARGE_CHUNK = 4 * MIB  # enough to repay handing a read or a write to a thread
_SMALL_CHUNK = MIB // 4
_LARGE_CHUNKS = 8
IN_MEMORY_BYTES = MIB  # up to this size, a file never goes to the disk


class ByteBudget:
    """A thread-safe count of bytes that requests take and give back, up to `size`."""

    def __init__(self, size: int) -> None:
        self.size, self._used = size, 0
        self._lock = threading.Lock()

    def take(self, amount: int) -> bool:
        with self._lock:
            if is_left := self._used + amount <= self.size:
                self._used += amount
        return is_left

    def give_back(self, amount: int) -> None:
        with self._lock:
            self._used -= amount


class SpoolQuota:
    """What one worker's temporary files, and the buffers that fill and send them, may hold."""

    def __init__(self, size: int, directory: Path | None) -> None:
        self.total, self.directory = ByteBudget(size), directory
        self.chunks = ByteBudget(_LARGE_CHUNKS * _LARGE_CHUNK)


class Spool:
    """The temporary files of one request, which are freed together."""

    def __init__(self, quota: SpoolQuota) -> None:
        self._quota = quota
        self._files: list[_SpooledFile] = []
        self._adopted: list[BinaryIO] = []
        self.size = self._chunk = 0

    def new_file(self) -> BinaryIO:
        self._files.append(_SpooledFile(self, self._quota.directory))
        return cast(BinaryIO, self._files[-1])

    def adopt(self, file: BinaryIO) -> BinaryIO:
        """Close a file from another process together with this spool's own."""
        self._adopted.append(file)
        return file

    def chunk_bytes(self) -> int:
        """How much to move at once between a file and the network.

        A stalled caller leaves that much in memory, so only a few requests get large chunks.
        """
        if not self._chunk and self._quota.chunks.take(_LARGE_CHUNK):
            self._chunk = _LARGE_CHUNK
        return self._chunk or _SMALL_CHUNK

    def check_fits(self, size: int) -> None:
        if size > self._quota.total.size:
            raise TooLarge(
                f"The request needs at least {size:,} bytes of temporary files, past the limit "
                f"of {self._quota.total.size:,}. Send less, or raise ZSCALE_MAX_SPOOL_BYTES."
            )

    def grow(self, amount: int) -> None:
        self.check_fits(self.size + amount)
        if not self._quota.total.take(amount):
            raise Unavailable(
                "Other requests fill the service's spool (ZSCALE_MAX_SPOOL_BYTES). "
                "Try again shortly."
            )
        self.size += amount

    @property
    def is_on_disk(self) -> bool:
        return self.size > IN_MEMORY_BYTES

    def close(self) -> None:
        for file in self._files:
            with suppress(OSError):  # on a full disk, the last flush fails again
                file.discard()
        for adopted in self._adopted:
            adopted.close()
        if self.size or self._chunk:
            self._quota.total.give_back(self.size)
            self._quota.chunks.give_back(self._chunk)
        self._files, self._adopted, self.size, self._chunk = [], [], 0, 0


class _SpooledFile(SpooledTemporaryFile[bytes]):
    """A temporary file that counts its growth against its spool's quota."""

    def __init__(self, spool: Spool, directory: Path | None) -> None:
        super().__init__(dir=str(directory) if directory else None)
        self._spool, self._size = spool, 0

    def write(self, data: Any) -> int:
        end = self.tell() + memoryview(data).nbytes
        if end > self._size:
            self._spool.grow(end - self._size)
            self._size = end
        if end > IN_MEMORY_BYTES:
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
