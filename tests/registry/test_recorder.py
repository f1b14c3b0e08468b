"""Usage and traffic, from a worker's memory to either kind of database."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import zscale
from tests.databases import KINDS
from tests.registry.steps import change, eventually, every_page, numbers, outcome, publish, sql
from tests.registry.test_releases import FOLDER
from zscale.errors import NotFound, Unavailable
from zscale.io.python import open_values
from zscale.limits import UNLIMITED
from zscale.ops.transform import Transformation
from zscale.options import TransformOptions
from zscale.options.service import MonitorOptions
from zscale.registry import ANONYMOUS, Registry, backup, drift_reports, restore
from zscale.registry import recorder as recorder_module
from zscale.registry.recorder import Recorder

HOUR, DAY = 3600, 86400


@pytest.fixture
def recorder(registry):
    """Without its thread, so that it writes only when it is told to."""
    return Recorder(registry.activity)


@pytest.fixture
def recorded_ago(monkeypatch):
    """Sets how many seconds before now the calls that follow seem to be served."""
    now = time.time()

    def move(seconds):
        for module in (recorder_module, recorder_module):
            monkeypatch.setattr(module, "time", lambda: now - seconds)

    return move


def monitor(registry, dataset_id="d", **options):
    change(registry, lambda writer: writer.set_monitor(MonitorOptions(**options)), dataset_id)
    registry.activity.reload_monitors()


def transform(fitted, data, recording):
    call = Transformation(fitted, TransformOptions())
    list(call.results(open_values(data, UNLIMITED), UNLIMITED, recording))


def serve(recorder, version, *values):
    recorder.count_use(version, None)
    with recorder.recording(version) as recording:
        transform(version.fitted, np.array(values, float)[:, None], recording)


def usage(registry, days=30):
    items = registry.activity.usage("d", days, 100, None).items
    return [(item.version, item.key_name, item.calls) for item in items]


def traffic(registry, dataset_id="d"):
    return drift_reports.traffic_page(registry, ANONYMOUS, dataset_id, None, None, 100, None).items


def samples(registry, dataset_id="d"):
    return [(item.version, item.n_samples) for item in traffic(registry, dataset_id)]


def test_workers_add_up_and_keep_their_cached_versions(registry, other, recorder, database):
    version = publish(registry, [0, 2])
    monitor(registry, period_seconds=366 * DAY)
    eventually(lambda: "d" in other.activity.monitors)
    state = sql(database, "SELECT * FROM zscale_state")
    second = Recorder(other.activity)
    for worker, values in ((recorder, [3]), (second, [5, np.nan]), (recorder, [1])):
        serve(worker, version, *values * 10)
        worker.flush()
    (period,) = traffic(other)
    assert (period.n_samples, usage(other)) == (40, [(1, None, 3)])
    measures = {"mean_shift": 2, "std_ratio": np.std([3, 5, 1]), "missing_rate": 0.25}
    assert period.features["x0"] == pytest.approx(
        {"drifted": False, "out_of_range": 2 / 3, **measures}
    )
    assert sql(database, "SELECT * FROM zscale_state") == state
    assert registry.resolve("d", "latest") is version


def test_nothing_is_lost_while_workers_flush_and_versions_are_deleted(registry, other, recorder):
    *doomed, kept = (publish(registry) for _ in range(6))
    monitor(registry, period_seconds=366 * DAY)
    eventually(lambda: "d" in other.activity.monitors)

    def work(worker):
        for turn in range(1500):
            serve(worker, kept, 1)
            if turn % 150 == 0:
                for version in doomed:
                    serve(worker, version, 1)
                worker.flush()
        worker.flush()

    with ThreadPoolExecutor(3) as pool:
        working = pool.map(work, (recorder, recorder, Recorder(other.activity)))
        for keep in range(5, 0, -1):
            change(registry, lambda writer, keep=keep: writer.prune(keep, unused_days=0))
        list(working)
    assert (samples(registry), usage(registry)[0]) == ([(6, 4500)], (6, None, 4500))


def test_usage_is_summed_over_the_days_asked_for_and_goes_after_90(
    registry, recorder, database, recorded_ago
):
    version = publish(registry)
    for days in (92, 40, 2, 0):
        recorded_ago(days * DAY)
        recorder.count_use(version, "risk")
        recorder.flush()
    assert [usage(registry, days)[0][2] for days in (1, 30, 90)] == [1, 2, 3]
    (item,) = registry.activity.usage("d", 90, 100, None).items
    assert timedelta(0) <= datetime.now(UTC) - item.last_used_at < timedelta(minutes=1)
    registry.activity.delete_expired()
    assert sql(database, "SELECT count(*) FROM usage") == [(3,)]


def test_usage_and_traffic_come_in_pages(registry, recorder, recorded_ago):
    versions = publish(registry), publish(registry)
    monitor(registry)
    for version in versions:
        recorder.count_use(version, "a@b")
        for hours in (1, 0):
            recorded_ago(hours * HOUR)
            serve(recorder, version, *[0] * (1 + hours))
    recorder.flush()
    pages = every_page(lambda cursor: registry.activity.usage("d", 30, 1, cursor))
    assert [(i.version, i.key_name) for (i,) in pages] == [
        (2, None),
        (2, "a@b"),
        (1, None),
        (1, "a@b"),
    ]
    pages = every_page(
        lambda at: drift_reports.traffic_page(registry, ANONYMOUS, "d", None, None, 1, at)
    )
    assert [(i.version, i.n_samples) for (i,) in pages] == [(2, 1), (1, 1), (2, 2), (1, 2)]


def test_pruning_spares_the_versions_used_since(registry, recorder, recorded_ago):
    for days in (10, 3, None, None):
        version = publish(registry)
        if days:
            recorded_ago(days * DAY)
            recorder.count_use(version, None)
    recorder.flush()
    assert change(registry, lambda writer: writer.prune(1, unused_days=7, dry_run=True)) == [1, 3]
    assert (numbers(registry), len(registry.history("d", 9, None).items)) == ([4, 3, 2, 1], 4)
    assert change(registry, lambda writer: writer.prune(1, unused_days=7)) == [1, 3]
    assert numbers(registry) == [4, 2]


@pytest.mark.parametrize("source", ["database", *KINDS])
def test_versions_from_before_usage_count_as_used_at_the_upgrade(source, new_database, tmp_path):
    if source == "database":
        database = str(shutil.copy(FOLDER / "0.1.0.sqlite", tmp_path))
    else:
        restore(database := new_database(source), FOLDER / "0.1.0.backup")
    with Registry.open(database) as registry:
        unused, _ = publish(registry), publish(registry)
        change(registry, lambda writer: writer.delete_alias("prod"))
        assert change(registry, lambda writer: writer.prune(1, unused_days=1)) == [unused.number]
        assert (unused.number > 1, usage(registry)) == (True, [])


def test_old_periods_are_hidden_and_then_deleted(registry, recorder, database, recorded_ago):
    version = publish(registry)
    monitor(registry, period_seconds=DAY, keep_periods=2)
    for days in (3, 2, 1, 0):
        recorded_ago(days * DAY)
        serve(recorder, version, *[0] * (1 + days))
    recorder.flush()
    assert samples(registry) == [(1, 1), (1, 2)]
    registry.activity.delete_expired()
    assert sql(database, "SELECT n_samples FROM traffic ORDER BY start") == [(2,), (1,)]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [((30, 40), [30]), ((29, 40), [40]), ((28, 29), [28]), ((0, 0, 0, 50), [])],
)
def test_the_current_period_is_the_newer_of_the_last_two_with_30_samples(
    registry, recorder, recorded_ago, sizes, expected
):
    version = publish(registry)
    monitor(registry, period_seconds=DAY, baseline="rows")
    for days in np.flatnonzero(sizes):
        recorded_ago(days * DAY)
        serve(recorder, version, *[0] * sizes[days])
    recorder.flush()
    assert [i.n_samples for _, i in drift_reports.current_traffic(registry, ANONYMOUS)] == expected


def test_traffic_goes_with_its_version_and_a_monitor_with_its_dataset(registry, recorder, database):
    versions = publish(registry), publish(registry)
    monitor(registry, period_seconds=366 * DAY)
    for version in versions:
        serve(recorder, version, 1)
    recorder.flush()
    serve(recorder, versions[0], 1)
    change(registry, lambda writer: writer.delete_version(1))
    recorder.flush()
    assert sql(database, "SELECT number, n_samples FROM traffic") == [(2, 1)]
    change(registry, lambda writer: writer.delete_version(2))
    publish(registry)
    assert outcome(registry.activity.monitor, "d") is NotFound


def test_only_another_length_of_period_starts_the_traffic_afresh(registry, recorder):
    version = publish(registry)
    monitor(registry)
    serve(recorder, version, 1)
    monitor(registry, threshold=0.5)
    recorder.flush()
    assert samples(registry) == [(1, 1)]
    serve(recorder, version, 1)
    monitor(registry, period_seconds=60, force=True)
    recorder.flush()
    assert samples(registry) == []


def test_a_delivery_whose_commit_was_not_confirmed_counts_once(registry, recorder, monkeypatch):
    version, add = publish(registry), registry.activity.add
    monitor(registry, period_seconds=366 * DAY)

    def add_and_lose_the_connection(*arguments):
        add(*arguments)
        raise Unavailable("lost")

    serve(recorder, version, 1)
    with monkeypatch.context() as patch:
        patch.setattr(registry.activity, "add", add_and_lose_the_connection)
        assert outcome(recorder.flush) is Unavailable
    serve(recorder, version, 1)
    recorder.flush()
    assert (usage(registry), samples(registry)) == ([(1, None, 2)], [(1, 2)])


def test_in_an_outage_the_backlog_is_bounded_and_arrives_afterwards(
    new_database, postgres, recorded_ago, caplog
):
    with Registry.open(new_database("postgresql")) as registry:
        version, recorder = publish(registry), Recorder(registry.activity, backlog_bytes=50_000)
        monitor(registry, period_seconds=1, keep_periods=1000)
        with postgres.stopped():
            eventually(lambda: registry._database.is_down)
            for seconds in range(100):
                recorded_ago(seconds)
                serve(recorder, version, 1)
                assert outcome(recorder.flush) is Unavailable
            assert recorder._backlog.nbytes < 55_000
        eventually(lambda: outcome(recorder.flush) is None)
        left_out = sum("1 calls were left out" in message for message in caplog.messages)
        assert 0 < left_out == 100 - len(samples(registry))
        assert sum(calls for *_, calls in usage(registry)) == 100
        assert recorder._backlog.nbytes == 0


def test_more_than_one_transactions_worth_is_written_whole(
    registry, recorder, database, recorded_ago
):
    version = publish(registry)
    monitor(registry, period_seconds=1, keep_periods=1000)
    for seconds in range(130):
        recorded_ago(seconds)
        serve(recorder, version, 1)
    for number in range(2100):
        recorder.count_use(version, f"key-{number}")
        serve(recorder, version, 1)
    recorder.flush()
    assert sql(database, "SELECT count(*), sum(n_samples) FROM traffic") == [(130, 2230)]
    assert sql(database, "SELECT sum(calls) FROM usage") == [(4330,)]


def test_many_small_calls_are_measured_without_waiting_for_a_flush(registry, recorder):
    version = publish(registry)
    monitor(registry, period_seconds=366 * DAY)
    for _ in range(100):
        serve(recorder, version, *range(5000))
    assert recorder._backlog.nbytes < 600_000  # the rows took 4 MB
    recorder.flush()
    assert samples(registry) == [(1, 500_000)]


def test_a_fault_in_recording_is_logged_and_never_raised(registry, recorder, caplog):
    version = publish(registry)
    monitor(registry)
    with recorder.recording(version) as recording:
        wider = np.arange(60_000.0).reshape(-1, 3)  # the version has one feature
        transform(zscale.fit(wider)._fitted, wider, recording)
    recorder.flush()
    assert samples(registry) == []
    assert "Recording traffic failed" in caplog.text


@pytest.mark.parametrize("kind", KINDS)
def test_a_backup_holds_monitors_usage_and_traffic(
    registry, recorder, database, new_database, kind, tmp_path
):
    version, _, _ = (publish(registry) for _ in range(3))
    monitor(registry, threshold=0.3)
    serve(recorder, version, 1, 7)
    recorder.flush()
    backup(database, tmp_path / "backup")
    restore(target := new_database(kind), tmp_path / "backup")
    with Registry.open(target) as restored:
        assert restored.activity.monitors == registry.activity.monitors
        assert (usage(restored), traffic(restored)) == ([(1, None, 1)], traffic(registry))
        assert change(restored, lambda writer: writer.prune(1, unused_days=1)) == [2]
