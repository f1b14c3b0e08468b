"""Reading a call's data from a file, and writing its results to one."""

import gzip
import re
import secrets
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from zscale.errors import InvalidOption, Unreadable, quoted
from zscale.io.files import media_type
from zscale.io.formats import open_body
from zscale.io.source import Source
from zscale.limits import MIB, UNLIMITED

_URL_SCHEME = re.compile(r"\w{2,}:/")  # one letter is a drive, and `Path` drops the second slash
_URL_REMEDY = (
    "A path must be local, not a URL. Use a local copy, or in Python pass a Polars LazyFrame or a "
    "pyarrow dataset."
)


@contextmanager
def open_input(path: Path) -> Iterator[BinaryIO]:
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


def read_content(path: Path) -> bytes:
    """The file's bytes, decompressed if its name ends in `.gz`."""
    with open_input(path) as file:
        try:
            return gzip.decompress(file.read()) if path.suffix.lower() == ".gz" else file.read()
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise Unreadable(f"The file {_failure(path, 'unpacked', error)}") from None


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    """A file of any format, as a source of batches."""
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


def quoted_path(path: Path | str) -> str:
    return quoted(str(path), 300)


def _failure(path: Path, verb: str, error: Exception) -> str:
    reason = getattr(error, "strerror", None) or error
    remedy = _URL_REMEDY if _URL_SCHEME.match(path.as_posix()) else "Check the path."
    return f"{quoted_path(path)} cannot be {verb}: {reason}. {remedy}"
