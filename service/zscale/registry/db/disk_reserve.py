"""Disk space that is set aside beside a SQLite file, so that versions can always be deleted."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from zscale.limits import MIB

OWNER_ONLY = 0o600

_RESERVE_BYTES = 2 * MIB
_WORTH_PRUNING_BYTES = MIB // 4  # a smaller database gets no reserve
_MOST_PAGES = 2**32 - 2


class DiskReserve:
    """A file of zeros that gives way to the journal, which even a deletion needs.

    While its space is lent, the database may not grow, or that space would never come back. A
    write then succeeds if it fits into the pages that deletions have freed.
    """

    def __init__(self, database: Path) -> None:
        self._database = database
        self._file = database.with_name(f"{database.name}-reserve")

    @contextmanager
    def lent_if_needed(self, connection: sa.Connection) -> Iterator[None]:
        """Wraps a transaction, from just after it has begun to its end."""
        free = self._free_bytes()
        is_lent = free < _RESERVE_BYTES and self._release()
        # SQLite never lowers this limit below the present size.
        most_pages = 1 if is_lent else self._most_pages(connection, free)
        connection.exec_driver_sql(f"PRAGMA max_page_count = {most_pages}")
        try:
            yield
        finally:
            if is_lent:
                with suppress(sa.exc.SQLAlchemyError):  # remove the journal, of either kind
                    connection.rollback()
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            self._refill()

    def _free_bytes(self) -> int:
        """As good as endless if the file system does not tell."""
        with suppress(OSError):
            total, _, free = shutil.disk_usage(self._file.parent)
            if total:
                return free
        return sys.maxsize

    def _most_pages(self, connection: sa.Connection, free: int) -> int:
        """With WAL a new page needs room twice. Else it could be stuck in the log for ever."""
        if connection.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal":
            return _MOST_PAGES
        page_bytes: int = connection.exec_driver_sql("PRAGMA page_size").scalar_one()
        return min(_MOST_PAGES, (self._file_bytes() + free // 2) // page_bytes)

    def _release(self) -> bool:
        with suppress(OSError):
            self._file.unlink()
            return True
        return False

    def _refill(self) -> None:
        """Take as much as is missing and free. A failure here must not fail the write."""
        if self._file_bytes() >= _WORTH_PRUNING_BYTES:
            private = partial(os.open, mode=OWNER_ONLY)
            with suppress(OSError), open(self._file, "ab", buffering=0, opener=private) as file:
                file.write(bytes(max(0, _RESERVE_BYTES - file.tell())))

    def _file_bytes(self) -> int:
        """The database's size, or 0 if its file was moved, which SQLite will refuse by itself."""
        with suppress(OSError):
            return self._database.stat().st_size
        return 0
