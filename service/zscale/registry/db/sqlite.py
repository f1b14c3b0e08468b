"""What is particular to SQLite: checks on its file, its journal mode, its lock and snapshots."""

import os
import shutil
import sqlite3
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from zscale.errors import Unavailable
from zscale.limits import MIB
from zscale.registry.db.pool import LOCK_WAIT_SECONDS, Role, pooled_engine


class SQLite:
    """One file, shared by the processes of one machine."""

    writes_in_parallel = False
    lease_seconds = 0.0  # no lease is needed: `data_version` is exact and cheap
    FULL_DISK = (
        "The database's disk is full, so nothing was stored. Free some space on it, or make room "
        "with `zscale delete DATASET --keep N`; if that fails too, delete fewer versions at a time."
    )
    _CHECKED_UP_TO_BYTES = 256 * MIB  # beyond this, reading every page would hold up the start
    _SMALLEST_PAGE_BYTES = 512

    def __init__(self, path: Path) -> None:
        self.path = path
        self.display_name = repr(str(path))
        self._version_lock = threading.Lock()
        self._version_connection: sqlite3.Connection | None = None
        self._opened: os.stat_result
        self._reserve = DiskReserve(path)

    def engine(self, role: Role, is_down: Callable[[], bool]) -> sa.Engine:
        def connect() -> sqlite3.Connection:
            connection = self._connect(LOCK_WAIT_SECONDS)
            if role == "writer":
                connection.execute("PRAGMA synchronous = EXTRA")  # commits outlive a power cut
                connection.execute("PRAGMA foreign_keys = ON")
                # Wiping a deleted version would first copy all of it into the journal.
                connection.execute("PRAGMA secure_delete = FAST")
                # In pages, so that on a full disk the reserve has room for what the log holds.
                connection.execute("PRAGMA wal_autocheckpoint = 256")
            return connection

        return pooled_engine("sqlite://", connect)

    def check_usable(self, *, create: bool) -> None:
        """Check that the file is sound and writable. An existing file is not changed."""
        # Only SQLite may open the file: closing any descriptor drops all this process's locks.
        folder = self.path.resolve().parent
        if not folder.is_dir():
            raise Unavailable("its folder does not exist")
        if not os.access(folder, os.W_OK):
            raise Unavailable("its folder is not writable")
        if create:
            # An existing file is not opened. SQLite gives its journals the database's permissions.
            with suppress(FileExistsError):
                self.path.resolve().touch(OWNER_ONLY, exist_ok=False)
        self._opened = self.path.stat()
        if not os.access(self.path, os.W_OK):
            raise Unavailable("the file is not writable")
        # SQLite would take a file of one byte for an empty database, and write over it.
        if 0 < self._opened.st_size < self._SMALLEST_PAGE_BYTES or not self.path.is_file():
            raise Unavailable("file is not a database")
        if self._opened.st_size <= self._CHECKED_UP_TO_BYTES:
            with closing(self._connect(LOCK_WAIT_SECONDS)) as connection:
                if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                    raise Unavailable("the file is damaged")

    def attach(self) -> None:
        """Note which file this is, without the checks that another process has made."""
        self._opened = self.path.stat()

    def configure(self) -> None:
        """Set the journal mode, once the file is known to be a zscale database."""
        mode = "WAL" if wal_is_safe(sqlite3.sqlite_version_info) else "DELETE"
        # The switch fails while another process uses the file, which then keeps its mode.
        with closing(self._connect(1)) as connection, suppress(sqlite3.OperationalError):
            connection.execute(f"PRAGMA journal_mode = {mode}")
        self._version_connection = self._connect(0)

    @contextmanager
    def locked(self, connection: sa.Connection, name: str | None) -> Iterator[None]:
        """Begin a write. SQLite has one lock for everything, whatever the name."""
        # Without WAL, readers are locked out from the first changed page that reaches the file.
        # So those stay in memory until the commit, unless the whole database is being written.
        connection.exec_driver_sql(f"PRAGMA cache_spill = {'ON' if name is None else 'OFF'}")
        self._begin(connection)
        with self._reserve.lent_if_needed(connection):
            yield

    def is_disk_full(self, error: BaseException | None) -> bool:
        return getattr(error, "sqlite_errorname", None) == "SQLITE_FULL"

    def _begin(self, connection: sa.Connection) -> None:
        # SQLite's own waiting backs off to ten tries a second, and so starves beside a busy
        # process. Many short waits find the gaps between that one's transactions.
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        connection.exec_driver_sql("PRAGMA busy_timeout = 3")
        while True:
            try:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                break
            except sa.exc.OperationalError as error:
                code = getattr(error.orig, "sqlite_errorname", "")
                if not code.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {LOCK_WAIT_SECONDS * 1000}")

    @contextmanager
    def snapshot(self, engine: sa.Engine, scratch: Path) -> Iterator[sa.Connection]:
        # Without WAL a reader holds up every writer, so the slow reading is done on a quick copy.
        with tempfile.TemporaryDirectory(dir=scratch, prefix=".zscale-") as folder:
            copy = sqlite3.connect(Path(folder, "snapshot"))
            with closing(copy), closing(self._connect(LOCK_WAIT_SECONDS)) as source:
                copy.execute("PRAGMA synchronous = OFF")
                source.executescript("BEGIN; SELECT count(*) FROM sqlite_master")  # takes the lock
                source.backup(copy)
                source.close()
                with sa.create_engine("sqlite://", creator=lambda: copy).connect() as connection:
                    yield connection

    def data_version(self) -> int | None:
        """A number that changes with any process's commit. None if reading it would block."""
        if self._version_connection is None or not self._version_lock.acquire(blocking=False):
            return None
        try:
            number: int = self._version_connection.execute("PRAGMA data_version").fetchone()[0]
        except sqlite3.Error:
            return None
        finally:
            self._version_lock.release()
        return number

    def close(self) -> None:
        with self._version_lock:
            if self._version_connection is not None:
                self._version_connection.close()

    def _connect(self, wait_seconds: float) -> sqlite3.Connection:
        # With connections to two files under one name, `data_version` would miss commits.
        if not self.path.exists() or not os.path.samestat(self.path.stat(), self._opened):
            raise sqlite3.OperationalError("the file was moved or replaced while in use")
        uri = f"{self.path.as_uri()}?mode=rw"
        return sqlite3.connect(
            uri, timeout=wait_seconds, isolation_level=None, check_same_thread=False, uri=True
        )


def wal_is_safe(version: tuple[int, int, int]) -> bool:
    """Whether this SQLite has the fix for a rare corruption when the write-ahead log is reset."""
    backported = (3, 50, 7) <= version < (3, 51, 0) or (3, 44, 6) <= version < (3, 45, 0)
    return backported or version >= (3, 51, 3)


OWNER_ONLY = 0o600

_RESERVE_BYTES = 2 * MIB
_WORTH_PRUNING_BYTES = MIB // 4  # a smaller database gets no reserve
_MOST_PAGES = 2**32 - 2


class DiskReserve:
    """A file of zeros that is removed on a full disk, to make room for a deletion's journal.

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
        """The free space, or a huge number if the file system does not report it."""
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
