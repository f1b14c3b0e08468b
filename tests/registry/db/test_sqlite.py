"""SQLite's write-ahead log, its lock file, and a full disk."""

import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.fitting import fitted
from tests.registry.steps import change, eventually, numbers, publish, raw_connection, store_version
from zscale.errors import Unavailable
from zscale.registry import Registry
from zscale.registry.db.sqlite import SQLite
from zscale.scaler import document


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


def test_between_writes_the_log_is_empty_and_the_file_is_complete(tmp_path):
    with Registry.open(str(tmp_path / "zscale.db")) as registry:
        change(registry, lambda writer: store_version(writer, wide(3000)))
        publish(registry)
        copy = shutil.copy(tmp_path / "zscale.db", tmp_path / "copy.db")
        with Registry.open(str(copy)) as copied:
            assert numbers(copied) == [2, 1]
        assert (tmp_path / "zscale.db-wal").stat().st_size == 0


def test_a_long_read_keeps_no_writer_waiting_and_the_log_is_emptied_after_it(new_database):
    database = new_database("sqlite")
    log = Path(f"{database}-wal")
    with Registry.open(database) as registry, raw_connection(database) as reader:
        publish(registry)
        reader.executescript("BEGIN; SELECT count(*) FROM versions")
        assert publish(registry).number == 2
        assert log.stat().st_size > 0
        reader.execute("COMMIT")
        eventually(lambda: log.stat().st_size == 0)
        assert numbers(registry) == [2, 1]


def test_no_other_write_can_begin_during_a_checkpoint(new_database, monkeypatch):
    database, checkpoint, findings = new_database("sqlite"), SQLite._checkpoint, []

    def observed(self, connection):
        with raw_connection(f"{database}-lock") as other:
            other.execute("PRAGMA busy_timeout = 0")
            with pytest.raises(sqlite3.OperationalError, match="locked"):
                other.execute("BEGIN IMMEDIATE")
        findings.append(connection.exec_driver_sql("PRAGMA wal_autocheckpoint").scalar())
        checkpoint(self, connection)

    with Registry.open(database) as registry:
        monkeypatch.setattr(SQLite, "_checkpoint", observed)
        publish(registry)
    assert set(findings) == {0}


def test_a_write_waits_for_the_lock_file(new_database):
    database = new_database("sqlite")
    with Registry.open(database) as registry, ThreadPoolExecutor(1) as pool:
        with raw_connection(f"{database}-lock") as holder:
            holder.execute("BEGIN IMMEDIATE")
            writing = pool.submit(publish, registry)
            with pytest.raises(TimeoutError):
                writing.result(0.1)
        assert writing.result().number == 1


def test_a_new_lock_file_gets_the_owner_and_mode_of_the_database(tmp_path):
    database, lock = tmp_path / "zscale.db", tmp_path / "zscale.db-lock"
    database.touch()
    database.chmod(0o660)
    if os.geteuid() == 0:
        os.chown(database, 1234, 5678)
    Registry.open(str(database)).close()
    wanted, found = ((s.st_uid, s.st_gid, s.st_mode) for s in (database.stat(), lock.stat()))
    assert found == wanted


@pytest.mark.parametrize("is_replaced", [False, True])
def test_nothing_is_written_to_a_file_that_was_deleted_or_replaced(tmp_path, is_replaced):
    database = tmp_path / "zscale.db"
    with Registry.open(str(database)) as registry:
        publish(registry)
        database.unlink()
        if is_replaced:
            database.touch()
        with Registry.attach(registry.location, 0) as of_job:
            for writer in (registry, of_job):
                with pytest.raises(Unavailable):
                    publish(writer)


def test_a_lock_file_that_cannot_be_written_is_named_at_the_start(tmp_path, monkeypatch):
    Registry.open(str(tmp_path / "z.db")).close()
    monkeypatch.setattr(os, "access", lambda path, mode: not str(path).endswith("-lock"))  # as root
    with pytest.raises(Unavailable, match=r"z\.db-lock' is not writable"):
        Registry.open(str(tmp_path / "z.db"))


@pytest.mark.parametrize("features", [1, 3000])
def test_a_database_opens_on_a_full_disk_again_and_again(small_disk, tmp_path, features):
    (tmp_path / "link.db").symlink_to(small_disk.folder / "zscale.db")
    database = str(tmp_path / "link.db")
    with Registry.open(database) as registry:
        change(registry, lambda writer: store_version(writer, wide(features)))
    for _ in range(3):
        small_disk.fill()
        with Registry.open(database) as registry:
            assert len(registry.resolve("d", 1).fitted.features) == features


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
