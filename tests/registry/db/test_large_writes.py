"""A write that is large, or finds SQLite's disk full, in either journal mode."""

import pytest

from tests.fitting import fitted
from tests.registry.steps import change, numbers, publish, store_version
from zscale.errors import Unavailable
from zscale.registry import Registry
from zscale.registry.db import sqlite
from zscale.scaler import document


@pytest.fixture(params=[False, True], ids=["rollback journal", "WAL"], autouse=True)
def journal_mode(request, monkeypatch):
    monkeypatch.setattr(sqlite, "wal_is_safe", lambda version: request.param)


def wide(features):
    return fitted([list(range(features)), list(range(1, features + 1))])


def test_until_its_commit_a_large_write_keeps_no_reader_waiting(new_database):
    database, large = new_database("sqlite"), wide(60_000)  # several times SQLite's page cache
    with Registry.open(database) as registry, Registry.open(database) as other:
        publish(registry)

        def publish_and_read(writer):
            store_version(writer, large)
            return other.resolve("d", "latest").number

        assert change(registry, publish_and_read) == 1
        assert document.export(other.resolve("d", "latest").fitted) == document.export(large)


def test_on_a_disk_that_fits_have_filled_pruning_makes_room_again_and_again(small_disk):
    scaler = wide(3000)

    def store():
        return change(registry, lambda writer: store_version(writer, scaler)).number

    def store_until_full():
        for _ in range(100):
            store()

    with Registry.open(str(small_disk.folder / "zscale.db")) as registry:
        for _ in range(3):
            with pytest.raises(Unavailable, match=r"disk is full.*--keep"):
                store_until_full()
            small_disk.fill()  # as a log would
            assert change(registry, lambda writer: writer.prune(1))
            assert [store(), *numbers(registry)[1:]] == numbers(registry)


def test_a_write_that_outlives_its_registry_is_not_committed(new_database):
    database = new_database("sqlite")
    registry = Registry.open(database)
    publish(registry)
    with pytest.raises(Unavailable, match="stopped"):
        change(registry, lambda writer: (store_version(writer, wide(2)), registry.close()))
    with Registry.open(database) as reopened:
        assert numbers(reopened) == [1]
