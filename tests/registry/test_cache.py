import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.fitting import fitted
from tests.registry.steps import (
    change,
    eventually,
    outcome,
    publish,
    raw_connection,
    sql,
    store_version,
)
from zscale.errors import Gone
from zscale.registry import Registry
from zscale.registry.db.database import Database
from zscale.registry.db.postgres import PostgreSQL
from zscale.scaler import document


def test_latest_and_aliases_are_never_stale_on_another_worker(registry, other):
    for number in range(1, 16):
        publish(registry, [0, number])
        change(registry, lambda writer: writer.set_alias("prod", "latest"))
        for ref in (None, "latest", "prod"):
            assert (other.resolve_from_memory("d", ref) or other.resolve("d", ref)).number == number
            assert other.resolve("d", ref).number == number


def test_a_deletion_has_reached_every_worker_a_second_later(registry, other):
    publish(registry)
    publish(registry)
    kept = other.resolve("d", 2)
    assert other.resolve("d", 1) is other.resolve_from_memory("d", 1)
    change(registry, lambda writer: writer.delete_version(1))
    assert outcome(registry.resolve, "d", 1) is Gone
    time.sleep(1)
    assert other.resolve_from_memory("d", 1) is None
    assert outcome(other.resolve, "d", 1) is Gone
    assert other.resolve("d", 2) is kept


def test_a_version_deleted_while_it_loads_is_not_kept(registry, other, monkeypatch):
    publish(registry)
    publish(registry)
    other.resolve("d", 2)
    load = document.load

    def load_slowly(*stored):
        change(registry, lambda writer: writer.delete_dataset())
        eventually(lambda: other.resolve_from_memory("d", 2) is None)
        return load(*stored)

    monkeypatch.setattr(document, "load", load_slowly)
    assert other.resolve("d", 1).number == 1
    assert outcome(other.resolve, "d", 1) is Gone


def test_a_new_version_is_in_memory_though_another_was_deleted_meanwhile(registry, monkeypatch):
    publish(registry, dataset_id="pruned")
    after_the_next_commit(registry, monkeypatch, delete="pruned")
    published = publish(registry)
    assert registry.resolve("d", 1) is published


def test_a_new_version_that_was_deleted_at_once_is_not_kept(registry, monkeypatch):
    after_the_next_commit(registry, monkeypatch, delete="d")
    publish(registry)
    assert outcome(registry.resolve, "d", 1) is Gone


def after_the_next_commit(registry, monkeypatch, delete):
    """Delete a dataset between the next write's commit and its update of the cache."""
    write = Database.write

    @contextmanager
    def write_then_delete(*arguments):
        with write(*arguments) as connection:
            yield connection
        monkeypatch.setattr(Database, "write", write)
        change(registry, lambda writer: writer.delete_dataset(), delete)

    monkeypatch.setattr(Database, "write", write_then_delete)


def test_memory_holds_the_recently_used_versions_that_fit(registry, database):
    wide = fitted([list(range(2000)), list(range(1, 2001))])
    huge = fitted([list(range(8000))])
    for scaler in (wide, wide, wide, huge, huge):
        change(registry, lambda writer, scaler=scaler: store_version(writer, scaler))
    with Registry.open(database, cache_bytes=int(2.5 * wide.nbytes)) as small:
        for number in (1, 2, 1, 3, 4):
            assert small.resolve("d", number).number == number
        assert in_memory(small) == [1, 3, 4]  # 4 is larger than the cache, and displaces nothing
        for number in (5, 2):
            small.resolve("d", number)
        assert in_memory(small) == [2, 3, 5]


def in_memory(registry):
    return [number for number in range(1, 6) if registry.resolve_from_memory("d", number)]


def test_callers_who_arrive_together_load_a_version_once(registry, other, monkeypatch):
    publish(registry)
    publish(registry, dataset_id="pruned")
    loads, load = [], document.load

    def load_while_others_delete(*stored):
        loads.append(stored)
        change(other, lambda writer: writer.delete_dataset(), "pruned")
        return load(*stored)

    monkeypatch.setattr(document, "load", load_while_others_delete)
    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(lambda _: other.resolve("d", 1), range(16)))
    assert len(loads) == 1
    assert all(version is found[0] for version in found)


@pytest.mark.slow
def test_a_write_is_answered_only_once_every_lease_has_ended(new_database, monkeypatch):
    monkeypatch.setattr(PostgreSQL, "lease_seconds", 0.5)  # far longer than a write takes
    database = new_database("postgresql")
    with Registry.open(database) as writer, Registry.open(database) as reader:
        publish(writer)
        leased = []
        for number in (2, 3):
            leased.append(
                reader.resolve("d", "latest") is reader.resolve_from_memory("d", "latest")
            )
            publish(writer)
            assert reader.resolve("d", "latest").number == number
        assert any(leased)


@pytest.mark.slow
def test_the_first_key_ends_every_lease_on_having_none(new_database, monkeypatch):
    monkeypatch.setattr(PostgreSQL, "lease_seconds", 0.5)
    database = new_database("postgresql")
    with Registry.open(database) as writer, Registry.open(database) as reader:
        reader._poller.stop()  # which would find the key too
        reader.keys.reload()
        assert reader.keys.required_from_memory() is False
        writer.keys.create("first", admin=True)
        assert reader.keys.required()


def test_on_sqlite_an_unchanged_alias_needs_no_query_and_memory_never_waits(new_database):
    database = new_database("sqlite")
    with Registry.open(database) as registry, raw_connection(database) as holder:
        publish(registry)
        assert registry.resolve("d", None) is registry.resolve_from_memory("d", None)
        assert registry.keys.required() is registry.keys.required_from_memory() is False
        holder.execute("BEGIN EXCLUSIVE")
        assert registry.resolve_from_memory("d", None) is registry.resolve("d", None)


def test_a_number_reused_after_an_older_copy_came_back_is_loaded_afresh(registry, other, database):
    publish(registry, [0, 2])
    for table in ("history", "versions", "datasets"):
        sql(database, f"DELETE FROM {table}")
    publish(other, [0, 2, 0, 2])
    assert registry.resolve("d", "latest").fitted.n_samples == 4
