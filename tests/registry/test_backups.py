import gzip
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.databases import KINDS
from tests.fitting import fitted
from tests.registry.steps import append, change, numbers, outcome, publish, sql, store_version
from zscale.errors import Conflict, Gone, InvalidOption, Unavailable, Unreadable
from zscale.registry import ANONYMOUS, Idempotency, Registry, backup, restore
from zscale.scaler import document


@pytest.fixture
def file(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups" / "backup"


def everything(registry):
    return (
        registry.datasets("", 100, None, ANONYMOUS),
        registry.versions("d", 100, None),
        registry.history("d", 100, None),
        registry.history("deleted", 100, None),
        registry.keys.list(),
        registry.keys.required(),
        registry.replay(ANONYMOUS, Idempotency("k", "")),
        document.dump(registry.resolve("d", "prod", sketches=True).fitted),
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_backup_restores_everything_into_either_kind(
    registry, database, new_database, kind, file
):
    append(registry, 1, Idempotency("k", ""))
    robust = fitted([1, 2, 4], method="robust")
    change(
        registry,
        lambda w: w.set_alias("prod", store_version(w, robust, description="é\0\n").number),
    )
    publish(registry, dataset_id="deleted")
    change(registry, lambda writer: writer.delete_dataset(), "deleted")
    secret = registry.keys.create("risk", write=["risk.*"])

    backup(database, file)
    assert list(file.parent.iterdir()) == [file]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    restore(target := new_database(kind), file)
    with Registry.open(target) as restored:
        assert everything(restored) == everything(registry)
        assert restored.keys.authenticate(secret).name == "risk"
        assert outcome(restored.resolve, "deleted", 1) is Gone
        assert publish(restored, dataset_id="deleted").number == 2


def test_a_backup_amid_writes_shows_one_instant(registry, database, new_database, file):
    append(registry, 0)
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [append(registry, value) for value in range(60)])
        files = [file.with_name(f"backup-{n}") for n in range(3)]
        for each in files:
            backup(database, each)
        writing.result()
    for each in files:
        restore(target := new_database("sqlite"), each)
        with Registry.open(target) as restored:
            latest = restored.resolve("d", None).number
            assert numbers(restored) == list(range(latest, 0, -1))
            assert len(restored.history("d", 100, None).items) == latest


def test_a_damaged_backup_restores_nothing(registry, database, new_database, file):
    for value in range(3):
        append(registry, value)
    backup(database, file)
    whole = file.read_bytes()
    lines = gzip.decompress(whole).splitlines(keepends=True)
    target = new_database("postgresql" if "://" in database else "sqlite")
    Registry.open(target).close()
    for damaged in (
        *(whole[:size] for size in (0, 5, len(whole) // 2, len(whole) - 9, len(whole) - 1)),
        whole[:-6] + bytes([whole[-6] ^ 1]) + whole[-5:],
        whole + whole,
        gzip.compress(b"".join(lines[:-1])),
        gzip.compress(b"".join([*lines[:2], *lines[1:]])),
        gzip.compress(b"a,b\n1,2\n"),
        b"a,b\n1,2\n",
    ):
        file.write_bytes(damaged)
        assert outcome(restore, target, file) is Unreadable
        assert sql(target, "SELECT * FROM datasets") == []


def test_a_backup_from_a_newer_release_or_none_at_all_creates_no_database(tmp_path, file):
    with pytest.raises(Unreadable, match="No such file"):
        restore(str(tmp_path / "z.db"), file)
    file.write_bytes(gzip.compress(b'{"format": "zscale-backup", "format_version": 4}\n'))
    with pytest.raises(Unreadable, match="newer release"):
        restore(str(tmp_path / "z.db"), file)
    assert not (tmp_path / "z.db").exists()


def test_a_database_in_use_is_not_restored_over(registry, database, file):
    backup(database, file)
    publish(registry)
    assert outcome(restore, database, file) is Conflict
    assert numbers(registry) == [1]


def test_a_failed_backup_keeps_the_one_before(registry, database, file):
    publish(registry)
    backup(database, file)
    before = file.read_bytes()
    sql(database, "DROP TABLE history")
    assert outcome(backup, database, file) is Unavailable
    assert [each.read_bytes() for each in file.parent.iterdir()] == [before]


def test_a_backup_never_replaces_a_database_or_a_folder(new_database, file):
    database = new_database("sqlite")
    Registry.open(database).close()
    assert outcome(backup, database, Path(database)) is InvalidOption
    assert outcome(backup, database, file.parent) is InvalidOption
    assert outcome(backup, database, file / "nowhere") is Unavailable


def test_a_backup_replaces_only_a_backup_and_never_with_an_unused_database(new_database, file):
    used, unused = new_database("sqlite"), new_database("sqlite")
    Registry.open(unused).close()
    with Registry.open(used) as registry:
        publish(registry)
    file.write_text("x\n1\n")
    assert outcome(backup, used, file) is InvalidOption
    assert file.read_text() == "x\n1\n"
    file.unlink()
    for _ in range(2):
        backup(used, file)
    before = file.read_bytes()
    assert outcome(backup, unused, file) is Conflict
    assert file.read_bytes() == before
