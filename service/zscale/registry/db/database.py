"""Reads and transactions on either kind of database, with failures turned into `Unavailable`."""

import logging
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import monotonic, sleep
from typing import Any, NamedTuple, Protocol, Self

import sqlalchemy as sa

from zscale.errors import InvalidOption, Unavailable
from zscale.registry.db import migrate
from zscale.registry.db.pool import LOCK_WAIT_SECONDS, FairLocks, Location
from zscale.registry.db.postgres import PostgreSQL
from zscale.registry.db.sqlite import SQLite

log = logging.getLogger("zscale.registry.database")  # operators may filter on this name

# libpq's other form. A path such as "env=prod/zscale.db" has none of these keywords.
_LIBPQ_KEYWORDS = re.compile(
    r"\s*(\w+\s*=.*[\s;])?(host|hostaddr|port|dbname|user|password|passfile|service|sslmode)\s*=",
    re.DOTALL | re.IGNORECASE,
)

Row = sa.Row[*tuple[Any, ...]]


class Read(Protocol):
    """Runs one query, inside a transaction or outside."""

    def __call__(
        self, query: sa.Executable, parameters: Mapping[str, Any] | None = None, /
    ) -> Sequence[Row]: ...


class Lease(NamedTuple):
    """Says for how long the result of a read may stand in for reading again.

    SQLite tells cheaply whether anything was committed since. PostgreSQL does not, so there a
    result stands for a few milliseconds, and every write waits that long before it is answered.
    """

    data_version: int | None
    end: float


class Database:
    """An open SQLite or PostgreSQL database.

    Reads, writes and the health probe have a pool each, so that none waits behind another.
    """

    def __init__(self, database: str) -> None:
        self.is_down = self._is_closed = False
        self.dialect = _dialect_for(database)
        self._probe = self.dialect.engine("probe", lambda: self.is_down)
        self._reader = self.dialect.engine("reader", lambda: self.is_down)
        self._writer = self.dialect.engine("writer", lambda: self.is_down)
        self._write_locks = FairLocks(LOCK_WAIT_SECONDS)

    @classmethod
    def open(cls, database: str, *, create: bool = True) -> Self:
        """Connect, and bring the tables up to date. Another program's database is refused."""
        self = cls(database)
        try:
            self.dialect.check_usable(create=create)
            with self._reader.connect() as connection:
                is_current = migrate.is_current(connection)
            if not is_current:
                with self.write(None) as connection:
                    migrate.upgrade(connection, create=create)
            self.dialect.configure()
        except (Unavailable, sa.exc.DBAPIError, sqlite3.Error, OSError) as error:
            self.close()
            raise Unavailable(
                f"Cannot use the database {self.dialect.display_name}: {_cause(error)}. "
                "Fix that, or name another with --database."
            ) from None
        return self

    @classmethod
    def attach(cls, location: Location) -> Self:
        """Use a database that another process has already opened, checked and migrated."""
        self = cls(location.address)
        self.dialect.attach(location)
        return self

    def close(self) -> None:
        self._is_closed = True
        self._drop_connections()
        self._probe.dispose()
        self.dialect.close()

    def read(
        self, query: sa.Executable, parameters: Mapping[str, Any] | None = None, /
    ) -> Sequence[Row]:
        """One query, in one round trip."""
        self.check_is_up()
        with _as_unavailable():
            return _fetch(self._reader, query, parameters)

    def lease(self) -> Lease:
        """A lease for the reads that follow this call."""
        return Lease(self.dialect.data_version(), monotonic() + self.dialect.lease_seconds)

    def is_valid(self, lease: Lease) -> bool:
        """Whether the lease's reads saw every write that has been answered. This never waits."""
        if lease.data_version is None:
            return monotonic() < lease.end
        return lease.data_version == self.dialect.data_version()

    def wait_for_leases(self) -> None:
        """Wait until every lease that any process took before the last commit has ended."""
        if seconds := self.dialect.lease_seconds:
            sleep(1.05 * seconds)  # another machine's clock may run a little slower

    @contextmanager
    def write(self, lock: str | None) -> Iterator[sa.Connection]:
        """A transaction that holds the lock named `lock`. None excludes all other writers."""
        with self._write_locks.hold(lock if self.dialect.writes_in_parallel else None):
            self.check_is_up()
            with _as_unavailable(), self._writer.connect() as connection:
                try:
                    with self.dialect.locked(connection, lock):
                        yield connection
                        if self._is_closed:  # its caller was told that the write was cut off
                            raise Unavailable("The service has stopped. Send the request again.")
                        connection.commit()
                except (sa.exc.DBAPIError, sqlite3.Error) as error:
                    connection.invalidate()  # a failed commit can leave its transaction open
                    if self.dialect.is_disk_full(getattr(error, "orig", error)):
                        raise Unavailable(self.dialect.FULL_DISK) from error
                    raise

    @contextmanager
    def snapshot(self, scratch: Path) -> Iterator[sa.Connection]:
        """The whole database at one instant. Temporary files go in the folder `scratch`."""
        with _as_unavailable(), self.dialect.snapshot(self._writer, scratch) as connection:
            yield connection

    def probe(self, query: sa.Executable) -> Sequence[Row]:
        """Run a quick query, and note whether the database is up.

        After a probe fails, all reads and writes fail at once, until a probe succeeds.
        """
        try:
            with _as_unavailable():
                rows = _fetch(self._probe, query, None)
        except Unavailable as error:
            if not self.is_down:
                log.warning("The database is down: %s", _cause(error))
            self.is_down = True
            raise
        if self.is_down:
            self._drop_connections()
            self.is_down = False
            log.warning("The database is back")
        return rows

    def check_is_up(self) -> None:
        """Raise `Unavailable` if the last probe failed."""
        if self.is_down:
            raise Unavailable("The database is down. Try again shortly.")

    def _drop_connections(self) -> None:
        self._reader.dispose()
        self._writer.dispose()


def reader_of(connection: sa.Connection) -> Read:
    """Runs queries inside the transaction of `connection`."""
    return lambda query, parameters=None: connection.execute(query, parameters).all()


def _dialect_for(database: str) -> SQLite | PostgreSQL:
    if url := re.fullmatch(r"postgres(?:ql)?(?:\+psycopg)?://(.*)", database, re.DOTALL):
        return PostgreSQL(f"postgresql://{url[1]}")
    if _LIBPQ_KEYWORDS.match(database):
        return PostgreSQL(database)
    # What is refused here may be a mistyped URL with a password, so it is not shown.
    if database in ("", ":memory:") or re.search(
        r"(?i)://|:.*:.*@|(password|pwd)\s*=|\0", database
    ):
        raise InvalidOption("The database must be a file's path or a postgresql:// URL.")
    return SQLite(Path(database).absolute())


def _fetch(
    engine: sa.Engine, query: sa.Executable, parameters: Mapping[str, Any] | None
) -> Sequence[Row]:
    started = monotonic()
    try:
        with engine.connect() as connection:
            return connection.execute(query, parameters).all()
    except sa.exc.DBAPIError as error:
        if not error.connection_invalidated or monotonic() - started > 1:
            raise
    # A connection that is lost at once dates from before a restart. Try again with a new one.
    with engine.connect() as connection:
        return connection.execute(query, parameters).all()


@contextmanager
def _as_unavailable() -> Iterator[None]:
    try:
        yield
    except sa.exc.IntegrityError:
        raise  # a bug in zscale, which a retry would not fix
    except sa.exc.TimeoutError as error:
        raise Unavailable("The database is busy. Try again shortly.") from error
    except (sa.exc.DBAPIError, sqlite3.Error) as error:
        # Why a connection failed is for the log: it names hosts and users.
        was_connected = getattr(error, "statement", "") is not None
        cause = f": {_cause(error)}" if was_connected else ""
        raise Unavailable(f"The database is unavailable{cause}. Try again shortly.") from error


def _cause(error: BaseException) -> str:
    """The driver's or the system's own words, on one line and without the query."""
    if isinstance(error, Unavailable) and error.__cause__:
        error = error.__cause__
    words = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
    return " ".join(str(words).partition("\n")[0].split()).rstrip(".")
