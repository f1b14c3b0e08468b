"""Ordinary mistakes are refused, and the remedy that each refusal names gives the right result."""

import asyncio
import stat
import time

import pandas as pd
import pytest
import sqlalchemy as sa

import zscale
from tests.serving import Service, ok, refused
from zscale.registry import Registry
from zscale.registry.versions import UNAMBIGUOUS


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    """A service with keys, and a client for its owner and for a reader."""
    database = str(tmp_path_factory.mktemp("keyed") / "zscale.db")
    with Registry.open(database) as registry:
        secrets = registry.keys.create("owner", write=["*"]), registry.keys.create("bi", read=["*"])
    with (
        Service(database) as running,
        zscale.Client(running.url, api_key=secrets[0]) as owner,
        zscale.Client(running.url, api_key=secrets[1]) as reader,
    ):
        yield owner, reader


@pytest.fixture
def feed(dataset):
    for day, values in {"01": [0, 2], "02": [2, 4], "03": [4, 6]}.items():
        dataset.fit(values, partition=f"2026-03-{day}")
    return dataset


def test_an_inverse_needs_its_version_once_versions_differ(dataset):
    for _ in range(2):
        dataset.fit([100, 300])
    assert dataset.inverse([1]) == [300]
    dataset.fit([1000, 3000])
    refused(dataset.post("/inverse", [1]), 409, "conflict", "'version'", "'default'")
    as_sql = {"format": "sql", "table": "t", "inverse": True}
    refused(dataset.http.get(f"{dataset.path}/export", params=as_sql), 409, "conflict", "'version'")
    assert (
        "200" in ok(dataset.http.get(f"{dataset.path}/export", params=as_sql | {"version": 1})).text
    )
    assert dataset.inverse([1], version=1) == [300]
    assert dataset.inverse([1], version="latest") == [3000]
    ok(dataset.http.put(f"{dataset.path}/aliases/default", json={"version": 2}))
    assert dataset.inverse([1]) == [300]
    ok(dataset.http.delete(f"{dataset.path}/aliases/default"))
    refused(dataset.post("/inverse", [1]), 409, "conflict")
    refused(dataset.post("/inverse", [1], version=UNAMBIGUOUS), 422, "invalid_option")


def test_neither_client_chooses_a_version_for_an_inverse(service, dataset):
    # For a frame with a named index, a client first fetches the description.
    frame = pd.DataFrame({"p": [1.0]}, index=pd.Index(["a"], name="shop"))
    for high in (300, 3000):
        dataset.fit({"p": [100, high]})

    async def invert(**options):
        async with zscale.AsyncClient(service.url, api_key="") as client:
            return await client.inverse(dataset.id, frame, **options)

    with zscale.Client(service.url, api_key="") as client:
        for call in (
            lambda **options: client.inverse(dataset.id, frame, **options),
            lambda **options: asyncio.run(invert(**options)),
        ):
            with pytest.raises(zscale.Conflict, match="'version'"):
                call()
            assert call(version=1).p.tolist() == [300]


def test_the_check_on_an_inverse_is_served_from_memory(tmp_path):
    with Service(tmp_path / "zscale.db") as running:
        running.dataset("d").fit([1, 3])
    with Registry.open(str(tmp_path / "zscale.db")) as registry:
        version, queries = registry.resolve("d", UNAMBIGUOUS), []
        engine = registry._database._reader
        sa.event.listen(engine, "before_cursor_execute", lambda *call: queries.append(call))
        assert registry.resolve_from_memory("d", UNAMBIGUOUS) is version
        assert queries == []


def test_a_feed_is_only_replaced_on_purpose(feed):
    document = ok(feed.http.get(f"{feed.path}/export")).json()
    for response in (
        feed.post("/fit", [7, 9]),
        feed.add_version(scaler=document),
        feed.add_version(mean=[0], std=[1]),
    ):
        refused(response, 409, "conflict", "'partition'", "mode='new'")
    assert feed.fit([7, 9], partition="2026-03-04")["n_samples"] == 8
    assert feed.fit([7, 9], mode="new")["n_samples"] == 2


def test_a_feed_is_only_rewound_on_purpose(feed):
    refused(feed.add_version(from_version=2, gamma=2), 409, "conflict", "mode='new'", "'latest'")
    assert ok(feed.add_version(from_version="latest", gamma=2)).json()["n_partitions"] == 3
    assert ok(feed.add_version(from_version=3, gamma=3)).json()["n_partitions"] == 3
    ok(feed.add_version(from_version="latest", window=2))
    refused(feed.add_version(from_version=3), 409, "conflict", "mode='new'")
    assert ok(feed.add_version(from_version=1, mode="new")).json()["n_partitions"] == 1


def test_an_append_protects_against_rewinding_and_a_fresh_fit_does_not(dataset):
    for values in ([1, 3], [5, 9]):
        dataset.fit(values)
    assert ok(dataset.add_version(from_version=1, gamma=2)).json()["statistics"]["mean"] == [2]
    dataset.fit([5], mode="append")
    ok(dataset.add_version(from_version="latest", gamma=3))
    ok(dataset.http.delete(f"{dataset.path}/versions/4"))
    refused(dataset.add_version(from_version=3), 409, "conflict", "mode='new'")


@pytest.mark.parametrize("option", [{"window": 2}, {"half_life": 1}])
def test_an_ordered_feed_needs_names_that_sort_by_time(dataset, option):
    response = dataset.post("/fit", [0, 2], partition="31-12-2025", **option)
    refused(response, 422, "invalid_option", "2025-12-31")
    dataset.fit([0, 2], partition="31-12-2025")
    refused(dataset.add_version(from_version="latest", **option), 422, "invalid_option")
    dataset.fit([0, 2], partition="2025-12-31", mode="new", **option)
    refused(dataset.post("/fit", [0, 2], partition="01-01-2026"), 422, "invalid_option")
    refused(dataset.post("/fit", [0, 2], partition="20251230"), 409, "conflict", "'2025-12-31'")
    assert dataset.fit([0, 2], partition="2026-01-01")["n_partitions"] == 2


def test_another_spelling_of_a_partition_is_not_counted_twice(feed):
    for name in ("2026-3-2", "2026-003-02", "20260302", "2026.03.02"):
        refused(feed.post("/fit", [3, 5], partition=name), 409, "conflict", "'2026-03-02'")
    assert feed.fit([3, 5], partition="2026-03-02")["n_samples"] == 6


def test_pruning_spares_what_was_just_used_or_aliased(keyed):
    owner, reader = keyed
    for high in (2, 4, 6, 8):
        owner.fit("pruned", [0, high])
    for version in (2, 4):
        owner.set_alias("pruned", "prod", version)
    reader.transform("pruned", [1], version=1)
    assert owner.prune("pruned", keep=1) == [3]
    assert owner.prune("pruned", keep=1, unused_days=0) == [1, 2]


def test_deleting_what_another_key_uses_needs_force(keyed):
    owner, reader = keyed
    for high in (2, 4, 6):
        owner.fit("shared", [0, high])
    owner.transform("shared", [1], version=1)
    owner.delete_version("shared", 1)
    for version in (2, 3):
        reader.transform("shared", [1], version=version)
    with pytest.raises(zscale.Conflict, match=r"'bi'.*force"):
        owner.delete_version("shared", 2)
    owner.delete_version("shared", 2, force=True)
    owner.usage("shared")  # which moves the usage from memory to the database
    with pytest.raises(zscale.Conflict, match=r"Version 3.*'bi'.*force"):
        owner.delete_dataset("shared")
    owner.delete_dataset("shared", force=True)
    owner.fit("shared", [0, 2])
    owner.delete_dataset("shared")  # the usage of deleted versions does not count


def test_a_monitor_keeps_its_options_and_its_traffic(keyed):
    owner, _ = keyed
    owner.fit("watched", [0, 2])
    owner.set_monitor("watched", period_seconds=1, keep_periods=500)
    owner.transform("watched", [1])
    kept = {"period_seconds": 1, "keep_periods": 500, "threshold": 0.5, "baseline": "auto"}
    assert owner.set_monitor("watched", threshold=0.5) == kept
    time.sleep(1)
    for change in ({"period_seconds": 60}, {"keep_periods": 1}):
        with pytest.raises(zscale.Conflict, match=f"{min(change)}.*force"):
            owner.set_monitor("watched", **change)
    assert len(owner.traffic("watched")) == 1
    assert owner.set_monitor("watched", period_seconds=60, force=True)["threshold"] == 0.5
    assert owner.traffic("watched") == []


def test_traffic_reveals_no_served_value(keyed):
    owner, reader = keyed
    owner.fit("pay", {"base": [0, 2], "bonus": [0, 2]})
    owner.set_monitor("pay", period_seconds=366 * 86400)

    def measures(client, name):
        (period,) = client.traffic("pay")
        return [period["features"][name][each] for each in ("mean_shift", "missing_rate")]

    reader.transform("pay", {"base": 3, "bonus": 9})
    assert measures(owner, "base") == [None, None]
    reader.transform("pay", {"base": [3] * 29, "bonus": [None] * 29})
    assert measures(owner, "base") == [2, 0]
    assert measures(owner, "bonus") == [None, 29 / 30]
    assert measures(reader, "base") == [None, None]


def test_a_reader_sees_the_measures_of_a_period_that_has_ended(keyed):
    owner, reader = keyed
    owner.fit("ended", [0, 2])
    owner.set_monitor("ended", period_seconds=1)
    reader.transform("ended", [3] * 30)
    time.sleep(1)
    assert reader.traffic("ended")[0]["features"]["x0"]["mean_shift"] == 2


def test_a_new_database_is_private(tmp_path):
    with Service(tmp_path / "zscale.db", prefix=["sh", "-c", 'umask 022; exec "$@"', "-"]) as run:
        run.dataset().fit([[1], [3]])
        modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()}
    assert modes.keys() == {f"zscale.db{end}" for end in ("", "-wal", "-shm", "-lock", "-reserve")}
    assert set(modes.values()) == {0o600}


def test_an_anonymous_request_needs_a_host_that_cannot_be_rebound(tmp_path):
    settings = {"allow_anonymous": True, "allowed_hosts": "a.example, Scaling.example"}
    with Service(tmp_path / "zscale.db", **settings) as running:
        for host in ("zscale:8000", "10.0.0.7", "[::ffff:10.0.0.7]:80", "scaling.EXAMPLE.:8000"):
            ok(running.http.get("/datasets", headers={"Host": host}))
        for host in ("other.example", "10.0.0.7.other.example", "x.scaling.example"):
            response = running.http.get("/datasets", headers={"Host": host})
            refused(response, 403, "forbidden", "ZSCALE_ALLOWED_HOSTS")
            ok(running.http.get("/readyz", headers={"Host": host}))
