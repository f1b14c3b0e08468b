"""What is particular to PostgreSQL: its connection string, timeouts, locks and snapshots."""

import hashlib
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from zscale.errors import InvalidOption
from zscale.registry.db.pool import LOCK_WAIT_SECONDS, Location, Role, pooled_engine


class PostgreSQL:
    """A server, shared by any number of replicas."""

    writes_in_parallel = True
    lease_seconds = 0.015  # see `Lease`; a lookup costs about a twentieth of this
    FULL_DISK = (
        "The database's disk is full, so nothing was stored. Give PostgreSQL more space. After "
        "`zscale delete DATASET --keep N`, its next VACUUM makes room too."
    )
    _SILENCE_SECONDS = 2
    _LONG_SILENCE_SECONDS = 2 * LOCK_WAIT_SECONDS

    def __init__(self, connection_string: str) -> None:
        self.location = Location(connection_string)
        self._parameters: dict[str, Any] = {
            "application_name": "zscale",
            # libpq ignores its variable when the parameter is given.
            "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT") or self._SILENCE_SECONDS,
            "keepalives_idle": 30,
            "tcp_user_timeout": 10_000,
            **_parse(connection_string),
            "client_encoding": "utf8",
        }
        host, name = (self._parameters.get(part) for part in ("host", "dbname"))
        self.display_name = f"{name or '(default)'!r} on {host or 'this machine'}"

    def engine(self, role: Role, is_down: Callable[[], bool]) -> sa.Engine:
        import psycopg

        def has_timed_out(silence: float) -> bool:
            # Only the probe's query is sure to be quick. The others go by what the probe finds.
            impatient = role == "probe" or is_down()
            return silence > (self._SILENCE_SECONDS if impatient else self._LONG_SILENCE_SECONDS)

        class Connection(psycopg.Connection[Any]):
            """libpq has no timeout for a server that keeps its socket open and says nothing."""

            def wait(self, gen: Any, interval: float = 0.1, *args: Any, **kwargs: Any) -> Any:
                try:
                    steps = _with_silence_timeout(
                        gen, lambda ticks: has_timed_out(ticks * interval)
                    )
                    return super().wait(steps, interval, *args, **kwargs)
                except TimeoutError:
                    self.pgconn.finish()
                    raise psycopg.OperationalError("the server does not answer") from None

        # No statement is prepared: behind PgBouncer, the next one may reach another session.
        return pooled_engine(
            "postgresql+psycopg://",
            lambda: Connection.connect(**self._parameters, prepare_threshold=None),
            isolation_level="READ COMMITTED" if role == "writer" else "AUTOCOMMIT",
            pool_pre_ping=role == "writer",  # a read is simply tried again
        )

    def check_usable(self, *, create: bool) -> None:
        """Creating the database is left to the server's administrator."""

    def attach(self, location: Location) -> None:
        """Connections open on first use."""

    def configure(self) -> None:
        """There is nothing to set."""

    @contextmanager
    def locked(self, connection: sa.Connection, name: str | None) -> Iterator[None]:
        """Begin a write. Advisory locks are granted in order of arrival, and need no row."""
        steps = [
            sa.func.set_config("lock_timeout", f"{LOCK_WAIT_SECONDS}s", True),
            # A replica that freezes in mid-write must not keep its lock.
            sa.func.set_config("idle_in_transaction_session_timeout", "120s", True),
        ]
        if name is not None:
            steps.append(sa.func.pg_advisory_xact_lock_shared(_lock_number(None)))
        connection.execute(sa.select(*steps, sa.func.pg_advisory_xact_lock(_lock_number(name))))
        yield

    @contextmanager
    def snapshot(self, engine: sa.Engine, scratch: Path) -> Iterator[sa.Connection]:
        with engine.connect() as connection:
            yield connection.execution_options(isolation_level="REPEATABLE READ")

    def catch_up(self) -> None:
        """The server makes its own checkpoints."""

    def is_disk_full(self, error: BaseException | None) -> bool:
        return getattr(error, "sqlstate", None) == "53100"

    def data_version(self) -> None:
        """Always None: only a query can tell whether anything was committed."""

    def close(self) -> None:
        """Nothing to close: every connection belongs to an engine's pool."""


def _parse(connection_string: str) -> dict[str, Any]:
    try:
        import psycopg
    except ImportError:
        raise InvalidOption(
            "A PostgreSQL database needs psycopg. Install zscale with its 'postgres' extra."
        ) from None
    # libpq's complaints quote the string. And a stray character moves a part of the password into
    # the host, the port or a name, which later messages show.
    is_url = connection_string.startswith("postgresql://")
    with suppress(psycopg.Error, UnicodeError):
        parts = psycopg.conninfo.conninfo_to_dict(connection_string)
        host, port, name, user = (str(parts.get(p, "")) for p in ("host", "port", "dbname", "user"))
        has_stray = "@" in host + name if is_url else "=" in host + name + user
        if not has_stray and re.fullmatch("[0-9,]*", port):
            return parts
    if is_url:
        raise InvalidOption(
            "The database URL cannot be read. Write it as "
            "postgresql://USER:PASSWORD@HOST:PORT/NAME, and percent-encode any '@', '/', '%' or "
            "space in the password."
        )
    raise InvalidOption(
        "The database's connection string cannot be read. Write it as host=HOST dbname=NAME "
        "user=USER password='PASSWORD', with spaces between. For a SQLite file, start it with './'."
    )


def _with_silence_timeout(
    steps: Generator[Any, Any, Any], has_timed_out: Callable[[int], bool]
) -> Generator[Any, Any, Any]:
    """Relay psycopg's `steps`. Raises TimeoutError if the socket stays silent for too long."""
    ticks = 0
    try:
        awaited = next(steps)
        while not has_timed_out(ticks):
            ready = yield awaited
            ticks = 0 if ready else ticks + 1
            awaited = steps.send(ready)
    except StopIteration as end:
        return end.value
    raise TimeoutError


def _lock_number(name: str | None) -> sa.BindParameter[int]:
    digest = hashlib.sha256(f"zscale:{name or ''}".encode()).digest()
    return sa.literal(int.from_bytes(digest[:8], signed=True), sa.BigInteger)
