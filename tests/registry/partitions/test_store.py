import numpy as np
import pytest

from tests.databases import KINDS
from tests.fitting import fitted
from tests.registry.steps import change, outcome, sql, store_version
from zscale.errors import Gone, TooLarge
from zscale.registry import Registry, backup, restore
from zscale.registry.partitions import changes
from zscale.scaler import document
from zscale.scaler.partitions import FoldOptions


def publish(registry, fold):
    """Publish what `fold` makes of the store and the latest version."""

    def write(writer):
        scaler, partitions = fold(writer.partitions, writer.latest(sketches=True))
        return store_version(writer, scaler, partitions=partitions)

    return change(registry, write)


def send(registry, name, values, half_life=None, **options):
    sent = fitted(values, **options)

    def fold(store, latest):
        if latest is None:
            return changes.start(store, None, str(name), sent, FoldOptions(half_life=half_life))
        return changes.put(store, latest, str(name), sent)

    return publish(registry, fold)


def derive(registry, parent, **options):
    return publish(
        registry,
        lambda store, _: changes.derive(store, parent, parent.fitted, FoldOptions(**options)),
    )


def stored_rows(database):
    tables = "partitions", "partition_ranges", "partitioned_versions"
    return [sql(database, f"SELECT count(*) FROM {table}")[0][0] for table in tables]


def test_storage_grows_with_partitions_plus_versions_and_goes_with_them(registry, database):
    for name in range(10):
        tenth = send(registry, name, [name, 1])
    send(registry, 4, [0, 0])
    for _ in range(5):
        derive(registry, tenth)
    assert stored_rows(database) == [11, 12, 16]
    change(registry, lambda writer: writer.prune(1))
    assert stored_rows(database) == [10, 10, 1]
    change(registry, lambda writer: writer.delete_dataset())
    assert stored_rows(database) == [0, 0, 0]
    assert outcome(list, registry.partition_summaries(tenth)) is Gone


def test_past_the_limit_only_a_replacement_or_a_window_takes_a_partition(registry, monkeypatch):
    monkeypatch.setattr(changes, "MOST_PARTITIONS", 3)
    for name in "bcd":
        send(registry, name, [0, 2])
    assert [outcome(send, registry, name, [1]) for name in "ae"] == [TooLarge, TooLarge]
    derive(registry, send(registry, "c", [1]), window=3)
    assert send(registry, "e", [1]).n_partitions == 3


def test_each_partitions_statistics_and_weight_come_first_to_last(registry, other):
    for name, values in {10: [5.0], 8: [0, 2], 9: [np.nan, 3, 3]}.items():
        send(registry, name, values, half_life=1)
    version = other.resolve("d", None)
    moments = [summary.moments for summary in other.partition_summaries(version)]
    assert [(each.mean.item(), each.missing.item()) for each in moments] == [(1, 0), (3, 1), (5, 0)]
    assert [each.tolist() for each in other.partition_sizes(version)] == [[2, 3, 1], [0.25, 0.5, 1]]


@pytest.mark.parametrize("kind", KINDS)
def test_a_backup_restores_partitions_into_either_kind(
    registry, database, new_database, kind, tmp_path
):
    options = {"method": "robust", "groups": ["é\n", "b"]}
    for name in (1, 3, 4):
        last = send(registry, name, [name, 9], **options)
    derive(registry, last, window=3)
    backup(database, tmp_path / "backup")
    restore(target := new_database(kind), tmp_path / "backup")
    with Registry.open(target) as restored:
        pages = [r.partitions(r.resolve("d", 2), ["x0"], 9, None) for r in (registry, restored)]
        ours, theirs = (send(each, 2, [7, 8], **options) for each in (registry, restored))
    assert pages[0] == pages[1]
    assert document.dump(theirs.fitted) == document.dump(ours.fitted)
    assert theirs.fitted.statistics.min.ravel().tolist() == [3, 8, 3]
