"""A tar archive of data files, which is how several files or batches make one request."""

import io
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import BinaryIO, cast

from zscale.errors import InvalidData, Unreadable, quoted
from zscale.formats.media import open_body
from zscale.formats.several.chain import Part
from zscale.formats.several.files import chain_files, is_hidden, media_type
from zscale.formats.several.hive import FolderColumns
from zscale.formats.source import Source
from zscale.limits import Limits

END = bytes(2 * tarfile.BLOCKSIZE)

_LONGEST_HEADER = 2**14
_LONGEST_NAME = 300
_DAMAGED = "The tar archive is damaged or cut off. Pack and send it again."


def member_header(path: str, size: int, name: str) -> bytes:
    """What comes before a file's bytes. Messages call the file `name`, which is its comment."""
    member = tarfile.TarInfo(path)
    member.size, member.pax_headers = size, {"comment": name}
    return member.tobuf(tarfile.PAX_FORMAT, "utf-8", "replace")


def member_padding(size: int) -> bytes:
    """What comes after a file's bytes."""
    return bytes(-size % tarfile.BLOCKSIZE)


def open_archive(file: BinaryIO, limits: Limits, spool: Callable[[], BinaryIO]) -> Source:
    """The archive's files as one source. They are read in place, and never extracted."""
    columns = FolderColumns((PurePosixPath(member.name) for member in _members(file)), limits)
    unpacked = spool()  # each gzipped file in turn

    def parts() -> Iterator[Part]:
        total = 0

        @contextmanager
        def open_member(member: tarfile.TarInfo) -> Iterator[Source]:
            nonlocal total
            unpacked.seek(0)
            unpacked.truncate()
            content = io.BufferedReader(_Window(file, member.offset_data, member.size))
            kind = media_type(PurePosixPath(member.name))
            yield open_body(cast(BinaryIO, content), kind, limits, spool=lambda: unpacked).source
            total += max(member.size, unpacked.seek(0, io.SEEK_END))
            limits.check("max_body_bytes", total, "The unpacked size in bytes so far")

        for member in _members(file):
            name = member.pax_headers.get("comment", member.name)[-_LONGEST_NAME:]
            yield Part(name, partial(open_member, member), columns.of(PurePosixPath(member.name)))

    return chain_files(parts, limits)


def _members(file: BinaryIO) -> Iterator[tarfile.TarInfo]:
    """The archive's data files. No list of them is kept, as there may be millions."""
    size, position = file.seek(0, io.SEEK_END), 0
    while True:
        # tarfile would read a header of any declared size, and take a damaged one for the end.
        file.seek(position)
        head = file.read(_LONGEST_HEADER)
        if head.startswith(END):
            return
        try:
            with tarfile.TarFile(fileobj=io.BytesIO(head), errors="replace") as archive:
                member = archive.firstmember  # type: ignore[attr-defined]
        except (tarfile.TarError, ValueError, OverflowError, IndexError):
            member = None
        if member is None or not 0 <= member.size <= size - position - member.offset_data:
            raise Unreadable(_DAMAGED)
        member.offset_data += position
        position = member.offset_data + member.size + len(member_padding(member.size))
        if member.isdir() or any(map(is_hidden, PurePosixPath(member.name).parts)):
            continue
        if not member.isreg() or member.issparse():
            raise InvalidData(
                f"{quoted(member.name)} in the archive is no plain file. Pack the file itself."
            )
        if member.size or "comment" in member.pax_headers:  # as in a folder, unless it was listed
            yield member


class _Window(io.RawIOBase):
    """A range of a file's bytes, as a file."""

    def __init__(self, file: BinaryIO, start: int, size: int) -> None:
        self._file, self._start, self._size, self._position = file, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max((0, self._position, self._size)[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._file.seek(self._start + self._position)
        content = self._file.read(max(min(len(buffer), self._size - self._position), 0))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
