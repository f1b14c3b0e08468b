"""The files of a folder or a tar archive as one source: which are data, and their options."""

import io
import tarfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import PurePath, PurePosixPath
from typing import Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from zscale.errors import (
    InvalidData,
    InvalidInput,
    InvalidOption,
    Unreadable,
    UnsupportedFormat,
    quoted,
)
from zscale.io.chain import ChainedSource, Part
from zscale.io.format_table import CSV, JSON, NPZ, named_format
from zscale.io.hive import FolderColumns
from zscale.io.source import PER_SAMPLE_OPTIONS, Source
from zscale.limits import MIB, UNLIMITED, Limits

# These tables keep files whose rows were deleted or never committed. Only their log tells which.
TABLE_LOGS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    ".hoodie_partition_metadata*": "a Hudi table",
    "metadata/*.metadata.json": "an Iceberg table",
    "_spark_metadata": "the output of a Spark stream (_spark_metadata)",
}

_PER_FILE_OPTIONS = ("columns", "index", "warnings")

END = bytes(2 * tarfile.BLOCKSIZE)

_MAX_HEADER_BYTES = 2**14
_MAX_NAME_LENGTH = 300
_DAMAGED = "The tar archive is damaged or cut off. Pack and send it again."


def media_type(path: PurePath) -> str:
    """The media type of a file's extension, or a generic one if the content must decide."""
    named = named_format(path)
    # JSON lines are often saved as .json, and anything at all as .txt.
    is_vague = named is JSON or (named is CSV and ".txt" in path.name.lower())
    return "application/octet-stream" if named is None or is_vague else named.media_type


def is_hidden(name: str) -> bool:
    """Whether a file or folder is a writer's metadata, such as `_SUCCESS` or `~$book.xlsx`."""
    is_dotted = name.startswith((".", "~$")) and name != ".."
    return is_dotted or (name.startswith("_") and "=" not in name)


def table_log_error(subject: str, log: str) -> UnsupportedFormat:
    """The error for a folder or archive that has this entry of `TABLE_LOGS`."""
    return UnsupportedFormat(
        f"{subject} holds files of {TABLE_LOGS[log]}, and only its log tells which rows are "
        "current. Read it with Polars, DuckDB or Spark, and pass the result or save it as Parquet."
    )


def chain_files(parts: Callable[[], Iterable[Part]], limits: Limits = UNLIMITED) -> ChainedSource:
    """The files as one source, with the options that JSON and npz files hold beside their data."""
    first: tuple[str, Mapping[str, Any]] | None = None
    entries: dict[str, list[NDArray[Any]]] = {}  # of the options that have one for each sample
    size = 0
    for part in parts():
        options = _options_in(part)
        first = first or (part.name, options)
        for name in sorted(options.keys() ^ first[1].keys()):
            raise InvalidOption(
                f"{first[0] if name in options else part.name}: It lacks the option {name!r}, "
                "which another file holds. Put it in every file, or give it in the call."
            )
        for name, value in options.items():
            array = value if isinstance(value, np.ndarray) else np.array(value, object)
            if (
                name in PER_SAMPLE_OPTIONS
                and array.ndim
                and (name in entries or options is first[1])
            ):
                (per_file := entries.setdefault(name, [])).append(array)
                size += array.nbytes
                limits.check("max_whole_bytes", size, "The size in bytes of the files' options")
                is_compatible = array.shape[1:] == per_file[0].shape[1:]
            else:
                is_compatible = np.array_equal(array, np.array(first[1][name], object))
            if not is_compatible:
                raise InvalidOption(
                    f"{part.name}: Its option {name!r} does not go with that of the first file. "
                    "Make them alike, or append the files one by one."
                )
    source = ChainedSource(parts, limits=limits)
    joined = {name: _concatenate_option(arrays) for name, arrays in entries.items()}
    source.options = {**(first[1] if first else {}), **joined}
    return source


def member_header(path: str, size: int, name: str) -> bytes:
    """A file's tar header. `name` is stored as its comment, and used in error messages."""
    member = tarfile.TarInfo(path)
    member.size, member.pax_headers = size, {"comment": name}
    return member.tobuf(tarfile.PAX_FORMAT, "utf-8", "replace")


def member_padding(size: int) -> bytes:
    """The zeros that pad a file of this size to a whole tar block."""
    return bytes(-size % tarfile.BLOCKSIZE)


def open_archive(
    file: BinaryIO, limits: Limits, open_file: Callable[[BinaryIO, str], Source], unpacked: BinaryIO
) -> Source:
    """The archive's files as one source. They are read in place, and never extracted.

    `open_file` opens a member, given its media type, and unpacks a gzipped one into `unpacked`.
    """
    columns = FolderColumns((PurePosixPath(member.name) for member in _members(file)), limits)

    def parts() -> Iterator[Part]:
        total = 0

        @contextmanager
        def open_member(member: tarfile.TarInfo) -> Iterator[Source]:
            nonlocal total
            unpacked.seek(0)
            unpacked.truncate()
            content = io.BufferedReader(_FileSlice(file, member.offset_data, member.size))
            content_type = media_type(PurePosixPath(member.name))
            yield open_file(cast(BinaryIO, content), content_type)
            total += max(member.size, unpacked.seek(0, io.SEEK_END))
            limits.check("max_body_bytes", total, "The unpacked size in bytes so far")

        for member in _members(file):
            name = member.pax_headers.get("comment", member.name)[-_MAX_NAME_LENGTH:]
            yield Part(name, partial(open_member, member), columns.of(PurePosixPath(member.name)))

    return chain_files(parts, limits)


class _FileSlice(io.RawIOBase):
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


def _options_in(part: Part) -> Mapping[str, Any]:
    """The options that a JSON or npz file holds beside its data."""
    if named_format(PurePath(part.name)) not in (JSON, NPZ):
        return {}
    try:
        with part.open() as source:
            items = source.options.items()
            return {name: v for name, v in items if v is not None and name not in _PER_FILE_OPTIONS}
    except InvalidInput as refusal:
        raise type(refusal)(f"{part.name}: {refusal}") from None


def _concatenate_option(arrays: list[NDArray[Any]]) -> Any:
    """Concatenate the files' values of a per-sample option, keeping each label's type."""
    if len({array.dtype.kind for array in arrays}) == 1 and arrays[0].dtype != object:
        return np.concatenate(arrays)
    return [entry for array in arrays for entry in array.tolist()]


def _members(file: BinaryIO) -> Iterator[tarfile.TarInfo]:
    """The archive's data files. No list of them is kept, as there may be millions."""
    size, position = file.seek(0, io.SEEK_END), 0
    while True:
        # tarfile would read a header of any declared size, and take a damaged one for the end.
        file.seek(position)
        head = file.read(_MAX_HEADER_BYTES)
        if head.startswith(END):
            _check_only_zeros(file, position)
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
        path = PurePosixPath(member.name)
        is_metadata = any(map(is_hidden, path.parts))
        for log in TABLE_LOGS if is_metadata or path.suffix == ".json" else ():
            if path.match(log) or log in path.parts:
                raise table_log_error("The archive", log)
        if member.isdir() or is_metadata:
            continue
        if not member.isreg() or member.issparse():
            raise InvalidData(
                f"{quoted(member.name)} in the archive is no plain file. Pack the file itself."
            )
        if member.size or "comment" in member.pax_headers:  # as in a folder, unless it was listed
            yield member


def _check_only_zeros(file: BinaryIO, position: int) -> None:
    """Refuse data after the end marker, which would otherwise be lost."""
    file.seek(position)
    while chunk := file.read(MIB):
        if chunk.count(0) < len(chunk):
            raise Unreadable(
                "The tar archive has data after its end marker, so it is damaged or is several "
                "archives joined. Pack all the files into one archive."
            )
