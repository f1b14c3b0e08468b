"""Files as data and as answers."""

import gzip
import secrets
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from zscale.errors import InvalidOption, Unreadable, UnsupportedFormat, quoted
from zscale.formats.media import CSV, JSON, by_extension, open_body
from zscale.formats.source import Source
from zscale.limits import MIB, UNLIMITED

_PATH_SHOWN = 300


def media_type(path: Path) -> str:
    """What a file's name says of its content, where that is more than its bytes would say."""
    try:
        named = by_extension(path)
    except UnsupportedFormat:
        named = None
    # JSON lines are often saved as .json, and anything at all as .txt.
    is_vague = named is JSON or (named is CSV and ".txt" in path.name.lower())
    return "application/octet-stream" if named is None or is_vague else named.media_type


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """The file, open and seekable. A pipe is spooled first."""
    with ExitStack() as files:
        try:
            file: BinaryIO = files.enter_context(path.open("rb"))
            if not file.seekable():
                pipe, file = file, files.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file, MIB)
                file.seek(0)
        except (OSError, ValueError) as error:
            raise Unreadable(f"The file {_failure(path, 'read', error)}") from None
        yield file


def read_whole(path: Path) -> bytes:
    """What `writing` was given for this name."""
    with reading(path) as file:
        try:
            return gzip.decompress(file.read()) if path.suffix.lower() == ".gz" else file.read()
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise Unreadable(f"The file {_failure(path, 'unpacked', error)}") from None


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    with reading(path) as file, ExitStack() as spools:

        def spool() -> BinaryIO:
            return spools.enter_context(tempfile.TemporaryFile())

        yield open_body(file, media_type(path), UNLIMITED, spool=spool).source


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A seekable file that takes the place of `path` once it is whole; gzipped, if so named."""
    try:
        target = path.resolve()  # a link stays a link
        if target.exists() and not target.is_file():
            raise ValueError("It is not a regular file")
        draft = target.with_name(f".zscale-{secrets.token_hex(8)}.part")
        file = draft.open("xb+")
    except (OSError, ValueError) as error:
        raise InvalidOption(f"The output {_failure(path, 'written', error)}") from None
    try:
        with file:
            if target.exists():
                shutil.copymode(target, draft)
            if path.suffix.lower() != ".gz":
                yield file
            else:
                with tempfile.TemporaryFile(dir=target.parent) as plain:
                    yield plain
                    plain.seek(0)
                    with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                        shutil.copyfileobj(plain, packed, MIB)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _failure(path: Path, verb: str, error: Exception) -> str:
    reason = getattr(error, "strerror", None) or error
    return f"{quoted(str(path), _PATH_SHOWN)} cannot be {verb}: {reason}. Check the path."
