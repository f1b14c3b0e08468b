"""Writes the answer over the part of the request's file that was read, to save space and time."""

import io
from collections.abc import Callable
from typing import Any, BinaryIO

from zscale.limits import MIB


class InPlaceAnswerFile(io.RawIOBase):
    """A file that starts empty, and stores its bytes in the already read start of another file.

    `read_position` tells how far that file has been read. If a write would pass that point, the
    answer so far is copied to a `new_file`, and goes on there.
    """

    def __init__(
        self, file: BinaryIO, read_position: Callable[[], int], new_file: Callable[[], BinaryIO]
    ) -> None:
        self._file, self._read_position, self._new_file = file, read_position, new_file
        self._is_shared = True
        self._position = self._size = 0

    def write(self, data: Any) -> int:
        count = memoryview(data).nbytes
        if self._is_shared and self._position + count > self._read_position():
            self._move_to_new_file()
        self._file.seek(self._position)
        self._file.write(data)
        self._position += count
        self._size = max(self._size, self._position)
        return count

    def read(self, size: int | None = -1) -> bytes:
        left = max(self._size - self._position, 0)
        self._file.seek(self._position)
        data = self._file.read(left if size is None or size < 0 else min(size, left))
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        """Do nothing: writers close the file that they are given, but it has yet to be sent."""

    def _move_to_new_file(self) -> None:
        own = self._new_file()
        self._file.seek(0)
        for start in range(0, self._size, MIB):
            own.write(self._file.read(min(MIB, self._size - start)))
        self._file, self._is_shared = own, False
