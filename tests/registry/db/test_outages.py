import resource
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.registry.steps import (
    append,
    change,
    eventually,
    numbers,
    outcome,
    publish,
    raw_connection,
    sql,
)
from zscale.errors import Unavailable
from zscale.registry import ANONYMOUS, Idempotency, Registry


@contextmanager
def unreadable(database):
    """Every query fails, as on a failing disk, because the file's schema is spoilt."""
    with raw_connection(database) as connection:
        connection.execute("PRAGMA writable_schema = ON")
        connection.execute("INSERT INTO sqlite_master VALUES ('table', 'x', 'x', 0, 'spoilt')")
        connection.execute("PRAGMA schema_version = 1000")
        yield
        connection.execute("DELETE FROM sqlite_master WHERE name = 'x'")
        connection.execute("PRAGMA schema_version = 1001")


SERVER_OUTAGES = [
    pytest.param(f"{how} server", marks=pytest.mark.slow) for how in ("stopped", "frozen")
]


@pytest.fixture(params=["unreadable file", *SERVER_OUTAGES])
def outage(request, new_database):
    """A database, and a context in which it is out."""
    if request.param == "unreadable file":
        database = new_database("sqlite")
        return database, unreadable(database)
    server = request.getfixturevalue("postgres")
    context = server.stopped() if request.param == "stopped server" else server.frozen()
    return new_database("postgresql"), context


def test_an_outage_spares_only_loaded_keys_and_numbered_versions_and_then_passes(outage):
    database, out = outage
    with Registry.open(database) as registry:
        secret = registry.keys.create("risk", admin=True)
        caller = registry.keys.authenticate(secret)
        version = publish(registry)
        change(registry, lambda writer: writer.set_alias("prod", 1))
        with out:
            assert outcome(publish, registry) is Unavailable
            eventually(lambda: outcome(registry.ping) is Unavailable)
            time.sleep(1)
            assert registry.resolve("d", 1) is registry.resolve_from_memory("d", 1) is version
            assert (
                registry.keys.authenticate(secret)
                == registry.keys.authenticate_from_memory(secret)
                == caller
            )
            assert {
                *(outcome(registry.resolve, "d", ref) for ref in (None, "latest", "prod", 9)),
                outcome(registry.keys.authenticate, "unknown"),
                outcome(registry.datasets, "", 1, None, ANONYMOUS),
                outcome(registry.replay, ANONYMOUS, Idempotency("k", "")),
                outcome(publish, registry),
            } == {Unavailable}
        eventually(lambda: outcome(registry.ping) is None)
        assert publish(registry).number == registry.resolve("d", None).number == 2


def test_memory_is_trusted_for_the_grace_period_and_no_longer(outage):
    database, out = outage
    with Registry.open(database) as patient, Registry.open(database, outage_grace=1) as strict:
        publish(strict)
        with out:
            eventually(lambda: outcome(strict.resolve, "d", 1) is Unavailable)
            assert strict.resolve_from_memory("d", 1) is None
            assert outcome(strict.keys.required) is Unavailable
            assert patient.keys.required() is False


@pytest.mark.slow
def test_connections_that_died_in_the_pool_fail_no_call(new_database):
    database = new_database("postgresql")
    with Registry.open(database) as registry:
        publish(registry)
        registry.ping()
        ours = "application_name = 'zscale' AND datname = current_database()"
        sql(database, f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {ours}")
        assert registry.resolve("d", None).number == 1
        assert publish(registry).number == 2


@contextmanager
def full_disk(database):
    if database.startswith("postgresql://"):
        # The server's own error for a full disk, raised by the last statement of a keyed write.
        sql(
            database,
            "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql"
            " AS 'BEGIN RAISE disk_full; END';"
            "CREATE TRIGGER fail BEFORE INSERT ON answers EXECUTE FUNCTION fail()",
        )
        yield
        sql(database, "DROP FUNCTION fail CASCADE")
        return
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1024, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_fails_the_write_whole_and_the_retry_counts_once(registry, database):
    append(registry, 1)
    keyed = Idempotency("k", "")
    with full_disk(database):
        assert outcome(append, registry, 2, keyed) is Unavailable
        assert registry.resolve("d", "latest").number == 1
    assert append(registry, 2, keyed).version == 2
    assert numbers(registry) == [2, 1]


def test_a_file_that_was_moved_away_is_not_made_afresh(new_database):
    path = Path(new_database("sqlite"))
    with Registry.open(str(path)) as registry:
        moved = path.rename(path.with_name("moved"))
        eventually(lambda: outcome(publish, registry) is Unavailable)
        assert not path.exists()
        moved.rename(path)
        assert publish(registry).number == registry.resolve("d", None).number
