"""Local files: opening inputs, writing outputs atomically, and finding a folder's data files."""

import gzip
import os
import re
import secrets
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple, NoReturn

from zscale.errors import (
    InvalidData,
    InvalidOption,
    Notice,
    Unreadable,
    UnsupportedFormat,
    listed,
    quoted,
)
from zscale.io.chain import Part
from zscale.io.files import TABLE_LOGS, is_hidden, media_type, table_log_error
from zscale.io.format_table import named_format
from zscale.io.formats import detect_binary_format, open_body
from zscale.io.hive import FolderColumns
from zscale.io.source import Source
from zscale.limits import MIB, UNLIMITED

# Documents, code, settings and checksums, which may lie beside the data in a folder.
_NOT_DATA = re.compile(
    r"readme|licen[cs]e|notice|makefile|thumbs\.db|.*\.(?:md|rst|pdf|docx?|pptx?|html|png|jpe?g|svg"
    r"|py|pyc|ipynb|r|sh|sql|ya?ml|toml|ini|cfg|dvc|crc|md5|sha[0-9]*)",
    re.IGNORECASE,
)
_URL_SCHEME = re.compile(r"\w{2,}:/")  # one letter is a drive, and `Path` drops the second slash
_URL_REMEDY = (
    "A path must be local, not a URL. Use a local copy, or in Python pass a Polars LazyFrame or a "
    "pyarrow dataset."
)


@contextmanager
def open_input(path: Path) -> Iterator[BinaryIO]:
    """Open a file for reading and seeking. A pipe is copied to a temporary file first."""
    with ExitStack() as stack:
        try:
            file: BinaryIO = stack.enter_context(path.open("rb"))
            if not file.seekable():
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file, MIB)
                file.seek(0)
        except (OSError, ValueError) as error:
            raise Unreadable(f"The file {_describe_failure(path, 'read', error)}") from None
        yield file


def read_content(path: Path) -> bytes:
    """The file's bytes, decompressed if its name ends in `.gz`."""
    with open_input(path) as file:
        try:
            return gzip.decompress(file.read()) if path.suffix.lower() == ".gz" else file.read()
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise Unreadable(f"The file {_describe_failure(path, 'unpacked', error)}") from None


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    """Open a file of any supported format as a source of batches."""
    with open_input(path) as file, ExitStack() as spools:

        def spool() -> BinaryIO:
            return spools.enter_context(tempfile.TemporaryFile())

        yield open_body(file, media_type(path), UNLIMITED, spool=spool).source


@contextmanager
def open_output(path: Path) -> Iterator[BinaryIO]:
    """A temporary file that replaces `path` if the block succeeds. A `.gz` name compresses it."""
    try:
        target = path.resolve()  # a link stays a link
        if target.exists() and not target.is_file():
            raise ValueError("It is not a regular file")
        temporary = target.with_name(f".zscale-{secrets.token_hex(8)}.part")
        file = temporary.open("xb+")
    except (OSError, ValueError) as error:
        raise InvalidOption(f"The output {_describe_failure(path, 'written', error)}") from None
    try:
        with file:
            if target.exists():
                shutil.copymode(target, temporary)
            if path.suffix.lower() != ".gz":
                yield file
            else:
                with tempfile.TemporaryFile(dir=target.parent) as plain:
                    yield plain
                    plain.seek(0)
                    with gzip.GzipFile("", "wb", 6, file, mtime=0) as compressed:
                        shutil.copyfileobj(plain, compressed, MIB)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def quoted_path(path: Path | str) -> str:
    """Quote a path for an error message."""
    return quoted(str(path), 300)


def _describe_failure(path: Path, verb: str, error: Exception) -> str:
    reason = getattr(error, "strerror", None) or error
    remedy = _URL_REMEDY if _URL_SCHEME.match(path.as_posix()) else "Check the path."
    return f"{quoted_path(path)} cannot be {verb}: {reason}. {remedy}"


class DataFile(NamedTuple):
    path: Path
    within_folder: Path  # its `key=value` folders are columns; just the name, if it was listed


@dataclass
class DataFiles:
    """The files that make up the data, in the order in which they are read."""

    entries: list[DataFile] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    @property
    def notices(self) -> list[Notice]:
        message = f"These files are not data, and were skipped: {listed(self.skipped)}."
        remedy = "To read them, pass a list of the files."
        return [Notice("skipped_file", f"{message} {remedy}")] if self.skipped else []

    def parts(self) -> Iterator[Part]:
        columns = FolderColumns(file.within_folder for file in self.entries)
        for path, within_folder in self.entries:
            yield Part(str(path), partial(open_source, path), columns.of(within_folder))


def find_files(paths: Sequence[Path]) -> DataFiles:
    """List these files and the data files in these folders. Duplicates are refused."""
    data, seen = DataFiles(), set[Path]()

    def add(path: Path, within_folder: Path) -> None:
        if path.resolve() in seen:
            raise InvalidOption(
                f"{path} is named twice, so its rows would count twice. Name it once."
            )
        seen.add(path.resolve())
        data.entries.append(DataFile(path, within_folder))

    for root in paths:
        if not os.path.isdir(root):  # noqa: PTH112 (it never raises)
            add(root, Path(root.name))
            continue
        count_before = len(data.entries)
        for path in _walk_visible_files(root):
            if _NOT_DATA.fullmatch(path.name):
                data.skipped.append(str(path.relative_to(root)))
            elif not path.exists() or path.stat().st_size:  # Hadoop leaves empty files
                if named_format(path) is None and not _is_bare_parquet(path):
                    _refuse_unknown_file(path)
                add(path, path.relative_to(root))
        if len(data.entries) == count_before:
            raise InvalidData(
                f"The folder {quoted_path(root)} has no data files, such as Parquet "
                "or CSV. Check the path."
            )
    return data


def _walk_visible_files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> NoReturn:
        shown = quoted_path(error.filename)
        raise Unreadable(f"The folder {shown} cannot be read: {error.strerror}. Check the path.")

    for parent in folder.resolve().parents:  # the folder may be a partition of such a table
        _refuse_table_with_log(parent)
    for name, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        _refuse_table_with_log(directory := Path(name))
        folders[:] = sorted(entry for entry in folders if not is_hidden(entry))
        yield from (directory / entry for entry in sorted(names) if not is_hidden(entry))


def _refuse_table_with_log(folder: Path) -> None:
    for log in TABLE_LOGS:
        if any(folder.glob(log)):
            raise table_log_error(f"The folder {quoted_path(folder)}", log)


def _refuse_unknown_file(path: Path) -> NoReturn:
    """Refuse a folder's file that may hold data, but whose name gives no supported format."""
    try:
        if path.is_file():
            with open_input(path) as file:
                detect_binary_format(file.read(MIB))  # raises with advice for a known format
    except UnsupportedFormat as error:
        raise UnsupportedFormat(f"{path}: {error}") from None
    raise UnsupportedFormat(
        f"{path}: The file may hold data, but its extension is not that of a supported format. "
        "Rename it, move it out of the folder, or pass a list of the files to read."
    )


def _is_bare_parquet(path: Path) -> bool:
    """Whether this is a Parquet file without an extension, as Hive and Athena write."""
    if path.suffix or not path.is_file():
        return False
    with open_input(path) as file:
        return file.read(4) == b"PAR1"
