from datetime import UTC, datetime

import pytest

from tests.fitting import fitted
from tests.registry.steps import change, numbers, outcome, publish, sql, store_version
from zscale.errors import Conflict, Gone, InvalidOption, NotFound, Notice
from zscale.registry import ANONYMOUS, Caller
from zscale.scaler import document


def test_a_version_reads_back_as_it_was_published(registry, other):
    before = datetime.now(UTC)
    notes = (Notice("constant", "Column 'a\0\ud800' is constant."),)
    author = Caller("risk", "1", write=("*",))
    written = publish(registry, [1, 5], caller=author, description="größe\0 %_", warnings=notes)
    read = other.resolve("d", 1)
    assert (read.dataset_id, read.number, read.created_by) == ("d", 1, "risk")
    assert (read.description, read.warnings) == ("größe\0 %_", notes)
    assert before <= read.created_at == written.created_at <= datetime.now(UTC)
    assert document.dump(read.fitted) == document.dump(fitted([1, 5]))


def test_sketches_are_loaded_only_on_demand(registry, other):
    scaler = fitted(list(range(1000)), method="robust")
    change(registry, lambda writer: store_version(writer, scaler))
    light = other.resolve("d", 1).fitted
    assert other.resolve_from_memory("d", 1, sketches=True) is None
    whole = other.resolve("d", 1, sketches=True).fitted
    assert light.digest == whole.digest == scaler.digest
    assert light.nbytes < whole.nbytes
    assert document.dump(whole) == document.dump(scaler)


def test_a_number_is_never_used_twice(registry):
    publish(registry)
    publish(registry)
    change(registry, lambda writer: writer.delete_version(2))
    assert registry.resolve("d", "latest").number == 1
    assert publish(registry).number == 3
    change(registry, lambda writer: writer.delete_dataset())
    assert change(registry, lambda writer: writer.latest()) is None
    assert publish(registry).number == 4


def test_what_was_deleted_is_gone_and_what_never_was_is_not_found(registry):
    assert outcome(registry.resolve, "d", 1) is NotFound
    publish(registry)
    assert [outcome(registry.resolve, "d", ref) for ref in (2, 2**62, "prod")] == [NotFound] * 3
    change(registry, lambda writer: writer.delete_dataset())
    found = [outcome(registry.resolve, "d", ref) for ref in (1, "1", 2, None, "latest")]
    assert found == [Gone, Gone, NotFound, NotFound, NotFound]
    assert outcome(change, registry, lambda writer: writer.delete_version(1)) is Gone
    assert outcome(change, registry, lambda writer: writer.delete_dataset()) is NotFound
    assert outcome(change, registry, lambda writer: writer.prune(1)) is NotFound


def test_no_reference_means_the_default_alias_and_else_the_latest(registry):
    publish(registry)
    publish(registry)
    assert registry.resolve("d", None).number == 2
    assert outcome(registry.resolve, "d", "default") is NotFound
    change(registry, lambda writer: writer.set_alias("default", 1))
    assert [registry.resolve("d", ref).number for ref in (None, "default", "latest")] == [1, 1, 2]
    change(registry, lambda writer: writer.delete_alias("default"))
    assert registry.resolve("d", None).number == 2
    assert outcome(change, registry, lambda writer: writer.delete_alias("default")) is NotFound


def test_an_alias_moves_only_from_where_it_is_expected(registry):
    def move(ref, expected):
        return outcome(change, registry, lambda writer: writer.set_alias("prod", ref, expected))

    publish(registry)
    publish(registry)
    assert [move(1, 1), move(1, 0), move(2, 0), move(2, 2)] == [Conflict, 1, Conflict, Conflict]
    assert [move(3, 1), move("latest", 1)] == [NotFound, 2]
    assert registry.aliases("d") == {"prod": 2}


def test_a_write_can_insist_on_the_latest_version(registry):
    def expect(number):
        return outcome(change, registry, lambda writer: writer.expect_latest(number))

    assert [expect(0), expect(1)] == [None, Conflict]
    publish(registry)
    assert [expect(0), expect(1), expect(2)] == [Conflict, None, Conflict]


def test_an_alias_protects_its_version_and_its_dataset(registry):
    publish(registry)
    change(registry, lambda writer: writer.set_alias("prod", 1))
    for delete in (lambda w: w.delete_version(1), lambda w: w.delete_dataset()):
        with pytest.raises(Conflict, match="'prod'"):
            change(registry, delete)
    assert numbers(registry) == [1]


def test_pruning_keeps_the_newest_and_the_aliased(registry):
    for dataset_id in "ddddde":
        publish(registry, dataset_id=dataset_id)
    change(registry, lambda writer: writer.set_alias("prod", 2))
    assert change(registry, lambda writer: writer.prune(2**63 - 1)) == []
    assert change(registry, lambda writer: writer.prune(2)) == [1, 3]
    assert (numbers(registry), numbers(registry, "e")) == ([5, 4, 2], [1])
    assert outcome(registry.resolve, "d", 3) is Gone
    assert change(registry, lambda writer: writer.prune(0)) == [4, 5]
    assert registry.resolve("d", None).number == 2


def test_a_failed_write_leaves_nothing_behind(registry, database):
    def fail(writer):
        store_version(writer, fitted([0, 2]))
        writer.set_alias("prod", 1)
        assert writer.resolve("prod").number == 1
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        registry.write("d", ANONYMOUS, fail)
    assert sql(database, "SELECT * FROM datasets") == []
    assert outcome(registry.resolve, "d", 1) is NotFound
    assert publish(registry, [5, 9]).number == 1


HUGE = 10**5000
BAD_CHANGES = {
    "alias latest": lambda w: w.set_alias("latest", 1),
    "alias numeral": lambda w: w.set_alias("1", 1),
    "alias NUL": lambda w: w.set_alias("a\0", 1),
    "alias newline": lambda w: w.set_alias("a\n", 1),
    "alias surrogate": lambda w: w.delete_alias("a\ud800"),
    "long alias": lambda w: w.set_alias("a" * 129, 1),
    "huge target": lambda w: w.set_alias("a", HUGE),
    "huge version": lambda w: w.delete_version(2**63),
    "description surrogate": lambda w: store_version(w, fitted([1]), description="\udc80"),
    "long description": lambda w: store_version(w, fitted([1]), description="x" * 70_000),
}


def test_unusable_names_and_numbers_are_refused(registry):
    publish(registry)
    found = {name: outcome(change, registry, action) for name, action in BAD_CHANGES.items()}
    assert found == dict.fromkeys(BAD_CHANGES, InvalidOption)
    for ref in (0, -1, True, HUGE, "9" * 5000, "", "\0", "\ud800", "%", "١"):
        assert registry.resolve_from_memory("d", ref) is None
        assert outcome(registry.resolve, "d", ref) is InvalidOption
