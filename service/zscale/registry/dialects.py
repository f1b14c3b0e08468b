"""All that differs between SQLite and PostgreSQL."""

import hashlib
import os
import re
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa

from zscale.errors import InvalidOption, Unavailable
from zscale.limits import MIB

Role = Literal["probe", "reader", "writer"]

LOCK_WAIT_SECONDS = 30

# Names compare byte by byte. That is SQLite's way, while PostgreSQL would follow its locale.
NAME = sa.String(128).with_variant(sa.String(128, collation="C"), "postgresql")


def dialect_for(database: str) -> "SQLite | PostgreSQL":
    if url := re.fullmatch(r"postgres(?:ql)?(?:\+psycopg)?://(.*)", database, re.DOTALL):
        return PostgreSQL(f"postgresql://{url[1]}")
    # What is refused here may be a mistyped URL with a password, so it is not shown.
    if database in ("", ":memory:") or re.search(r"://|:.*:.*@|password=|\0", database):
        raise InvalidOption("The database must be a file's path or a postgresql:// URL.")
    return SQLite(Path(database).absolute())


class SQLite:
    """One file, shared by the processes of one machine."""

    writes_in_parallel = False
    _CHECKED_UP_TO_BYTES = 256 * MIB  # beyond this, reading every page would hold up the start
    _SMALLEST_PAGE_BYTES = 512

    def __init__(self, path: Path) -> None:
        self.path = path
        self.place = repr(str(path))
        self._observing = threading.Lock()
        self._observer: sqlite3.Connection | None = None
        self._opened: os.stat_result

    def engine(self, role: Role, is_down: Callable[[], bool]) -> sa.Engine:
        def connect() -> sqlite3.Connection:
            connection = self._connect(LOCK_WAIT_SECONDS if role == "writer" else 5)
            if role == "writer":
                connection.execute("PRAGMA synchronous = EXTRA")  # commits outlive a power cut
                connection.execute("PRAGMA foreign_keys = ON")
            return connection

        return _pooled("sqlite://", connect)

    def prepare(self, *, create: bool) -> None:
        """Make sure of a sound, writable file, without changing one that is there."""
        # Only SQLite may open the file: closing any descriptor drops all this process's locks.
        folder = self.path.resolve().parent
        if not folder.is_dir():
            raise Unavailable("its folder does not exist")
        if not os.access(folder, os.W_OK):
            raise Unavailable("its folder is not writable")
        if create:
            sqlite3.connect(self.path).close()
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

    def adopt(self) -> None:
        """Settle into a database that has proved to be ours."""
        mode = "WAL" if wal_is_safe(sqlite3.sqlite_version_info) else "DELETE"
        # The switch fails while another process uses the file, which then keeps its mode.
        with closing(self._connect(1)) as connection, suppress(sqlite3.OperationalError):
            connection.execute(f"PRAGMA journal_mode = {mode}")
        self._observer = self._connect(0)

    def lock(self, connection: sa.Connection, name: str | None) -> None:
        """Begin a write. SQLite has one lock for everything, whatever the name."""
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

    def change_mark(self) -> int | None:
        """A value that differs after any commit by anyone, or None if that would take waiting."""
        if self._observer is None or not self._observing.acquire(blocking=False):
            return None
        try:
            mark: int = self._observer.execute("PRAGMA data_version").fetchone()[0]
        except sqlite3.Error:
            return None
        finally:
            self._observing.release()
        return mark

    def close(self) -> None:
        with self._observing:
            if self._observer is not None:
                self._observer.close()

    def _connect(self, wait_seconds: float) -> sqlite3.Connection:
        # With connections to two files under one name, `change_mark` would miss commits.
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


class PostgreSQL:
    """A server, shared by any number of replicas."""

    writes_in_parallel = True
    _SILENCE_SECONDS = 2
    _LONG_SILENCE_SECONDS = 2 * LOCK_WAIT_SECONDS

    def __init__(self, url: str) -> None:
        self._parameters: dict[str, Any] = {
            "application_name": "zscale",
            "connect_timeout": self._SILENCE_SECONDS,
            "keepalives_idle": 30,
            "tcp_user_timeout": 10_000,
            **_parse_url(url),
            "client_encoding": "utf8",
        }
        host, name = (self._parameters.get(part) for part in ("host", "dbname"))
        self.place = f"{name or '(default)'!r} on {host or 'this machine'}"

    def engine(self, role: Role, is_down: Callable[[], bool]) -> sa.Engine:
        import psycopg

        def gives_up(silence: float) -> bool:
            # Only the probe's query is sure to be quick. The others go by what the probe finds.
            impatient = role == "probe" or is_down()
            return silence > (self._SILENCE_SECONDS if impatient else self._LONG_SILENCE_SECONDS)

        class Connection(psycopg.Connection[Any]):
            """libpq has no timeout for a server that keeps its socket open and says nothing."""

            def wait(self, gen: Any, interval: float = 0.1, *args: Any, **kwargs: Any) -> Any:
                try:
                    steps = _until_silent(gen, lambda ticks: gives_up(ticks * interval))
                    return super().wait(steps, interval, *args, **kwargs)
                except TimeoutError:
                    self.pgconn.finish()
                    raise psycopg.OperationalError("the server does not answer") from None

        return _pooled(
            "postgresql+psycopg://",
            lambda: Connection.connect(**self._parameters),
            isolation_level="READ COMMITTED" if role == "writer" else "AUTOCOMMIT",
            pool_pre_ping=role == "writer",  # a read is simply tried again
        )

    def prepare(self, *, create: bool) -> None:
        """Creating the database is left to the server's administrator."""

    def adopt(self) -> None:
        """There is nothing to set."""

    def lock(self, connection: sa.Connection, name: str | None) -> None:
        """Begin a write. Advisory locks are granted in order of arrival, and need no row."""
        steps = [
            sa.func.set_config("lock_timeout", f"{LOCK_WAIT_SECONDS}s", True),
            # A replica that freezes in mid-write must not keep its lock.
            sa.func.set_config("idle_in_transaction_session_timeout", "120s", True),
        ]
        if name is not None:
            steps.append(sa.func.pg_advisory_xact_lock_shared(_lock_number(None)))
        connection.execute(sa.select(*steps, sa.func.pg_advisory_xact_lock(_lock_number(name))))

    @contextmanager
    def snapshot(self, engine: sa.Engine, scratch: Path) -> Iterator[sa.Connection]:
        with engine.connect() as connection:
            yield connection.execution_options(isolation_level="REPEATABLE READ")

    def change_mark(self) -> None:
        """Only a round trip can tell whether anything has changed."""

    def close(self) -> None:
        """Every connection belongs to an engine."""


def _parse_url(url: str) -> dict[str, Any]:
    try:
        import psycopg
    except ImportError:
        raise InvalidOption(
            "A postgresql:// database needs psycopg. Install zscale with its 'postgres' extra."
        ) from None
    # libpq's complaints quote the URL, and a stray '@' or '/' moves a part of the password into
    # the host, the port or the name, which later messages show.
    with suppress(psycopg.Error, UnicodeError):
        parts = psycopg.conninfo.conninfo_to_dict(url)
        host, port, name = (str(parts.get(part, "")) for part in ("host", "port", "dbname"))
        if "@" not in host + name and re.fullmatch("[0-9,]*", port):
            return parts
    raise InvalidOption(
        "The database URL cannot be read. Write it as postgresql://USER:PASSWORD@HOST:PORT/NAME, "
        "and percent-encode any '@', '/', '%' or space in the password."
    )


def _until_silent(
    steps: Generator[Any, Any, Any], gives_up: Callable[[int], bool]
) -> Generator[Any, Any, Any]:
    """Relay psycopg's `steps`, counting the ticks in a row at which the socket was not ready."""
    ticks = 0
    try:
        awaited = next(steps)
        while not gives_up(ticks):
            ready = yield awaited
            ticks = 0 if ready else ticks + 1
            awaited = steps.send(ready)
    except StopIteration as end:
        return end.value
    raise TimeoutError


def _lock_number(name: str | None) -> sa.BindParameter[int]:
    digest = hashlib.sha256(f"zscale:{name or ''}".encode()).digest()
    return sa.literal(int.from_bytes(digest[:8], signed=True), sa.BigInteger)


def _pooled(url: str, connect: Callable[[], Any], **options: Any) -> sa.Engine:
    return sa.create_engine(
        url,
        creator=connect,
        poolclass=sa.QueuePool,
        pool_size=6,
        max_overflow=0,
        pool_timeout=LOCK_WAIT_SECONDS,
        pool_use_lifo=True,
        hide_parameters=True,
        **options,
    )
