"""What is particular to SQLite: checks on its file, its write-ahead log, its lock and snapshots.

With a write-ahead log (WAL), no read waits for a commit. Before 3.51.3, SQLite can lose a commit
that overlaps another connection's checkpoint. So automatic checkpoints are off, and each write
holds a lock on a separate file until it has committed and made its own checkpoint. That also
empties the log, so that the database file is complete, unless a long read holds the log back.
"""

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
from zscale.registry.db.pool import LOCK_WAIT_SECONDS, Location, Role, pooled_engine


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
    _CHECKPOINT_WAIT_MS = 20  # for readers of the log; `catch_up` moves what they hold back

    def __init__(self, path: Path) -> None:
        self.path = path
        self.display_name = repr(str(path))
        self._version_lock = threading.Lock()
        self._version_connection: sqlite3.Connection | None = None
        self._opened: os.stat_result
        target = path.resolve()  # SQLite puts its log beside a link's target, too
        self._reserve = DiskReserve(target)
        self._lock_file, self._log_file = Path(f"{target}-lock"), Path(f"{target}-wal")

    @property
    def location(self) -> Location:
        return Location(str(self.path), self._opened)

    def engine(self, role: Role, is_down: Callable[[], bool]) -> sa.Engine:
        def connect() -> sqlite3.Connection:
            connection = self._connect(LOCK_WAIT_SECONDS)
            if role == "writer":
                connection.execute("PRAGMA synchronous = EXTRA")  # commits outlive a power cut
                connection.execute("PRAGMA foreign_keys = ON")
                # Wiping a deleted version would first copy all of it into the journal.
                connection.execute("PRAGMA secure_delete = FAST")
                connection.execute("PRAGMA wal_autocheckpoint = 0")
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
        if self._lock_file.exists() and not os.access(self._lock_file, os.R_OK | os.W_OK):
            raise Unavailable(f"its file {self._lock_file.name!r} is not writable")
        # SQLite would take a file of one byte for an empty database, and write over it.
        if 0 < self._opened.st_size < self._SMALLEST_PAGE_BYTES or not self.path.is_file():
            raise Unavailable("file is not a database")
        self._reserve.release_if_needed()  # even a read needs room for the log's index
        if self._opened.st_size <= self._CHECKED_UP_TO_BYTES:
            with closing(self._connect(LOCK_WAIT_SECONDS)) as connection:
                if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                    raise Unavailable("the file is damaged")

    def attach(self, location: Location) -> None:
        """Use the very file that another process has opened and checked."""
        assert location.file is not None
        self._opened = location.file

    def configure(self) -> None:
        """Turn on the write-ahead log, once the file is known to be a zscale database."""
        self._version_connection = connection = self._connect(1)
        # The switch fails while another process uses the file, which then keeps its mode.
        with suppress(sqlite3.OperationalError):
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA data_version")  # opens the log before the reserve takes room
        connection.execute("PRAGMA busy_timeout = 0")
        self._reserve.refill()

    @contextmanager
    def locked(self, connection: sa.Connection, name: str | None) -> Iterator[None]:
        """Begin a write. SQLite has one lock for everything, whatever the name."""
        # A large value is stored as zeros and then filled in, so pages that left the cache early
        # would be written twice. Only a write of the whole database is too large to keep there.
        connection.exec_driver_sql(f"PRAGMA cache_spill = {'ON' if name is None else 'OFF'}")
        with closing(self._take_lock(LOCK_WAIT_SECONDS)):
            self._check_same_file()  # with WAL, SQLite would commit to a file that was deleted
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            try:
                self._reserve.limit_growth(connection)
                yield
            finally:
                self._checkpoint(connection)
                self._reserve.refill()

    def catch_up(self) -> None:
        """Make a checkpoint that a reader held back or a crash cut off, if that needs no wait."""
        with suppress(OSError, sqlite3.Error):
            if self._log_file.stat().st_size:
                with closing(self._take_lock(0)), closing(self._connect(0)) as connection:
                    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def is_disk_full(self, error: BaseException | None) -> bool:
        return getattr(error, "sqlite_errorname", None) == "SQLITE_FULL"

    def _take_lock(self, wait_seconds: float) -> sqlite3.Connection:
        """Begin a transaction on the empty lock file. It is held until the connection closes."""
        # As SQLite does for its log, so that a command run by root does not lock the service out.
        with suppress(OSError):
            self._lock_file.touch(OWNER_ONLY, exist_ok=False)
            shutil.copymode(self.path, self._lock_file)
            if sys.platform != "win32":
                os.chown(self._lock_file, self._opened.st_uid, self._opened.st_gid)
        # SQLite's own waiting backs off to ten tries a second, and so starves beside a busy
        # process. Many short waits find the gaps between that one's transactions.
        lock = sqlite3.connect(self._lock_file, timeout=0.003, isolation_level=None)
        deadline = time.monotonic() + wait_seconds
        while True:
            try:
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN IMMEDIATE")
                return lock
            except sqlite3.Error as error:
                is_busy = error.sqlite_errorname.startswith("SQLITE_BUSY")
                if not is_busy or time.monotonic() > deadline:
                    lock.close()
                    raise

    def _checkpoint(self, connection: sa.Connection) -> None:
        """Move the log's pages to the database file. If that fails, they are safe in the log."""
        with suppress(sa.exc.SQLAlchemyError):
            connection.rollback()  # of a write that failed
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {self._CHECKPOINT_WAIT_MS}")
            try:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {LOCK_WAIT_SECONDS * 1000}")

    @contextmanager
    def snapshot(self, engine: sa.Engine, scratch: Path) -> Iterator[sa.Connection]:
        # A reader holds up every checkpoint, so the slow reading is done on a quick copy.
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
                self._reserve.refill()  # with the room that the log's index had

    def _check_same_file(self) -> None:
        if not self.path.exists() or not os.path.samestat(self.path.stat(), self._opened):
            raise sqlite3.OperationalError("the file was moved or replaced while in use")

    def _connect(self, wait_seconds: float) -> sqlite3.Connection:
        self._check_same_file()  # with two files under one name, `data_version` would miss commits
        uri = f"{self.path.as_uri()}?mode=rw"
        return sqlite3.connect(
            uri, timeout=wait_seconds, isolation_level=None, check_same_thread=False, uri=True
        )


OWNER_ONLY = 0o600

_RESERVE_BYTES = 2 * MIB
_SMALL_RESERVE_BYTES = MIB // 16  # room for the log's index, which takes 32 KiB
_WORTH_PRUNING_BYTES = MIB // 4  # a smaller database gets the small reserve
_MOST_PAGES = 2**32 - 2


class DiskReserve:
    """A file of zeros that is removed on a full disk, to make room for the log of a deletion.

    While its space is lent, the database may not grow, or that space would never come back. A
    write then succeeds if it fits into the pages that deletions have freed.
    """

    def __init__(self, database: Path) -> None:
        self._database = database
        self._file = database.with_name(f"{database.name}-reserve")

    def release_if_needed(self) -> bool:
        """Remove the reserve if the disk is nearly full. Returns whether it did."""
        if self._free_bytes() < self._wanted_bytes():
            with suppress(OSError):
                self._file.unlink()
                return True
        return False

    def limit_growth(self, connection: sa.Connection) -> None:
        """Limit the transaction that has just begun to the room that the disk has for it."""
        # A new page needs room in the log and in the file, or it would be stuck in the log.
        room = 0 if self.release_if_needed() else self._free_bytes() // 2
        page_bytes: int = connection.exec_driver_sql("PRAGMA page_size").scalar_one()
        # SQLite never lowers this limit below the present size, and ignores a limit of 0.
        most_pages = min(max(1, (self._file_bytes() + room) // page_bytes), _MOST_PAGES)
        connection.exec_driver_sql(f"PRAGMA max_page_count = {most_pages}")

    def refill(self) -> None:
        """Take as much as is missing and free. A failure here must not fail the write."""
        private = partial(os.open, mode=OWNER_ONLY)
        with suppress(OSError), open(self._file, "ab", buffering=0, opener=private) as file:
            file.write(bytes(max(0, self._wanted_bytes() - file.tell())))

    def _wanted_bytes(self) -> int:
        is_small = self._file_bytes() < _WORTH_PRUNING_BYTES
        return _SMALL_RESERVE_BYTES if is_small else _RESERVE_BYTES

    def _free_bytes(self) -> int:
        """The free space, or a huge number if the file system does not report it."""
        with suppress(OSError):
            total, _, free = shutil.disk_usage(self._file.parent)
            if total:
                return free
        return sys.maxsize

    def _file_bytes(self) -> int:
        """The database's size, or 0 if its file was moved, which the next write will refuse."""
        with suppress(OSError):
            return self._database.stat().st_size
        return 0
