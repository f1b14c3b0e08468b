"""Disk space that is set aside beside a SQLite file, so that versions can always be deleted."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from zscale.limits import MIB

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
        is_lent = self._release_if_disk_is_full()
        # SQLite never lowers this limit below the present size.
        connection.exec_driver_sql(f"PRAGMA max_page_count = {1 if is_lent else _MOST_PAGES}")
        try:
            yield
        finally:
            if is_lent:
                with suppress(sa.exc.SQLAlchemyError):  # remove the journal, of either kind
                    connection.rollback()
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            self._refill()

    def _release_if_disk_is_full(self) -> bool:
        with suppress(OSError):
            if shutil.disk_usage(self._file.parent).free < _RESERVE_BYTES:
                self._file.unlink()
                return True
        return False

    def _refill(self) -> None:
        """Take as much as is missing and free. A failure here must not fail the write."""
        with suppress(OSError):
            if self._database.stat().st_size >= _WORTH_PRUNING_BYTES:
                with self._file.open("ab", buffering=0) as file:
                    file.write(bytes(max(0, _RESERVE_BYTES - file.tell())))
