"""A whole database as one file, which either kind of database can read back.

The file is gzipped JSON lines: a header, a line `[table, row]` for each row, and `"end"`.
"""

import base64
import gzip
import json
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import sqlalchemy as sa

from zscale.errors import Conflict, InvalidOption, Unavailable, Unreadable, quoted
from zscale.limits import MIB
from zscale.registry import usage
from zscale.registry.db import tables
from zscale.registry.db.database import Database

_FORMAT = "zscale-backup"
_FORMAT_VERSION = 3
_READABLE_VERSIONS = (1, 2, 3)  # 1 has fewer tables, which then stay empty
# The columns that formats 1 and 2 lack, by table, with the values that their rows get.
_ADDED_IN_FORMAT_3: dict[str, dict[str, Any]] = {
    "history": {"note": None, "partition": None, "partition_change": None},
    "api_keys": {"fit": [], "expires_at": None},
}
_WITH_LARGE_ROWS = (tables.versions, tables.partitions, tables.traffic, tables.answers)
_END = b'"end"\n'
_BATCH_BYTES = MIB

RowBatch = tuple[sa.Table, list[dict[str, Any]]]


def backup(database: str, file: Path) -> None:
    """Save `database`, which may be in use, as it is at one instant."""
    try:
        replaces_backup = _check_replaceable(file)
        with (
            closing(Database.open(database, create=False)) as source,
            _atomic_write(file.resolve()) as target,
            source.snapshot(file.resolve().parent) as connection,
            gzip.GzipFile("", "wb", compresslevel=1, fileobj=target) as lines,
        ):
            if replaces_backup and _is_empty(connection):
                raise Conflict(
                    f"The database has never held a dataset or a key, and {str(file)!r} is an "
                    "earlier backup. Check --database, or name another file."
                )
            for line in _lines(connection):
                lines.write(line)
    except OSError as error:
        raise Unavailable(
            f"Cannot write the backup {str(file)!r}: {error.strerror}. Choose another place."
        ) from None


def restore(database: str, file: Path) -> None:
    """Fill an empty `database` with all of the backup, or with nothing."""
    with _open_backup(file) as lines:
        format_version = _check_header(file, lines.readline(1024))
        with closing(Database.open(database)) as target, target.write(None) as connection:
            if not _is_empty(connection):
                raise Conflict(
                    "The database is not empty: it has held datasets, or holds keys. "
                    "Restore into a new one."
                )
            for table, rows in _batches(lines, format_version):
                if table is not tables.state:
                    connection.execute(table.insert(), rows)
                elif rows[0]["keys_required"]:
                    connection.execute(table.update().values(keys_required=True))
            if format_version == 1:
                usage.mark_all_as_used(connection)
            connection.execute(tables.invalidate_caches)


def _check_replaceable(file: Path) -> bool:
    """Refuse to write over anything but an empty file or a backup. Returns True for a backup."""
    if not file.exists() or (file.is_file() and not file.stat().st_size):
        return False
    if file.is_file():
        with suppress(Unreadable), _open_backup(file) as lines:
            return bool(_check_header(file, lines.readline(1024)))
    raise InvalidOption(f"{str(file)!r} exists, and is not a backup. Name another file.")


@contextmanager
def _atomic_write(file: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that takes the name only once it is complete."""
    descriptor, name = tempfile.mkstemp(dir=file.parent, prefix=".zscale-")
    try:
        with os.fdopen(descriptor, "wb") as partial:
            yield partial
            partial.flush()
            os.fsync(descriptor)
        Path(name).replace(file)
    finally:
        Path(name).unlink(missing_ok=True)


def _lines(connection: sa.Connection) -> Iterator[bytes]:
    yield _line({"format": _FORMAT, "format_version": _FORMAT_VERSION})
    for table in tables.metadata.sorted_tables:
        step = 8 if table in _WITH_LARGE_ROWS else 1000
        for row in connection.execute(sa.select(table).execution_options(yield_per=step)):
            yield _line([table.name, row._asdict()])
    yield _END


def _line(value: object) -> bytes:
    return json.dumps(value, default=_encode, separators=(",", ":")).encode() + b"\n"


def _encode(value: bytes | datetime) -> str:
    return value.isoformat() if isinstance(value, datetime) else base64.b64encode(value).decode()


def _decode(column: sa.Column[Any], value: Any) -> Any:
    if value is None:
        return None
    if isinstance(column.type, tables.UtcDateTime):
        return datetime.fromisoformat(value)
    if isinstance(column.type, sa.LargeBinary):
        return base64.b64decode(value, validate=True)
    return value


@contextmanager
def _open_backup(file: Path) -> Iterator[gzip.GzipFile]:
    try:
        with gzip.open(file) as lines:
            yield lines
    except (EOFError, gzip.BadGzipFile, zlib.error, sa.exc.IntegrityError):
        raise _damaged(file) from None
    except OSError as error:
        raise Unreadable(
            f"Cannot read the backup {str(file)!r}: {error.strerror}. Check the path."
        ) from None


def _check_header(file: Path, line: bytes) -> int:
    """The backup's format version, if it is one that can be read."""
    try:
        header = json.loads(line)
        name, version = header["format"], header["format_version"]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise _damaged(file) from None
    if name != _FORMAT:
        raise _damaged(file)
    if version not in _READABLE_VERSIONS:
        raise Unreadable(
            f"{str(file)!r} has format_version {quoted(version)}, from a newer release. "
            "Upgrade zscale to restore it."
        )
    return int(version)


def _is_empty(connection: sa.Connection) -> bool:
    counts = (sa.select(sa.func.count()).select_from(t) for t in (tables.datasets, tables.keys))
    return not any(connection.scalar(count) for count in counts)


def _batches(lines: gzip.GzipFile, format_version: int) -> Iterator[RowBatch]:
    """Runs of rows for one table. Raises EOFError unless the file is whole and well formed."""
    batch: RowBatch = tables.state, []
    size = 0
    while (line := lines.readline()) != _END:
        table, row = _parse(line, format_version)
        if table is not batch[0] or size > _BATCH_BYTES:
            if batch[1]:
                yield batch
            batch, size = (table, []), 0
        batch[1].append(row)
        size += len(line)
    if lines.read(1) or not batch[1]:  # reading to the very end makes gzip verify its checksum
        raise EOFError
    yield batch


def _parse(line: bytes, format_version: int) -> tuple[sa.Table, dict[str, Any]]:
    try:
        name, row = json.loads(line)
        table = tables.metadata.tables[name]
        if format_version < 3:
            row = _ADDED_IN_FORMAT_3.get(name, {}) | row
        return table, {column.name: _decode(column, row[column.name]) for column in table.c}
    except (ValueError, LookupError, TypeError, RecursionError):
        raise EOFError from None


def _damaged(file: Path) -> Unreadable:
    return Unreadable(
        f"{str(file)!r} is cut off, damaged, or not a zscale backup. Nothing was restored; "
        "use another copy."
    )
