"""Diffs, gates, rollbacks, digests, entity tags, ranges of partitions and the right to fit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zscale
from tests.exact import assert_close
from tests.serving import Service, ok, refused
from zscale.registry import Registry

UNKNOWN_DIGEST = "sha256:" + "0" * 64


def move(dataset, alias="prod", headers=None, **body):
    return dataset.http.put(f"{dataset.path}/aliases/{alias}", json=body, headers=headers)


def get(dataset, route="", headers=None, **params):
    return dataset.http.get(dataset.path + route, params=params, headers=headers)


def history(dataset, *fields):
    items = ok(get(dataset, "/history")).json()["items"]
    return [tuple(item[field] for field in fields) for item in reversed(items)]


@pytest.fixture
def shifting(dataset):
    """Versions 1 to 4, each of whose results are 1 from those of the one before."""
    for start in range(4):
        dataset.fit({"a": [start, start + 2]})
    return dataset


def test_a_diff_compares_the_base_with_the_latest_by_default(dataset):
    dataset.fit({"a": [0, 2]}, partition="1")
    ok(dataset.add_version(from_version=1, beta=0.5, window=3))
    ok(move(dataset, "default", version=1))
    assert ok(get(dataset, "/diff", base="default")).json() == {
        "base": 1,
        "version": 2,
        "max_change": 0.5,
        "features": {"a": {"max_change": 0.5, "group": None}},
        "added": [],
        "removed": [],
        "reordered": False,
        "options": {"beta": {"base": 0, "version": 0.5}, "window": {"base": None, "version": 3}},
        "groups": {"added": [], "removed": []},
    }
    refused(get(dataset, "/diff"), 422, "invalid_option", "base")
    refused(get(dataset, "/diff", base="prod"), 404, "not_found", "prod")


def test_large_versions_are_compared_and_gated_in_a_job_process(dataset):
    groups = np.arange(6000) // 2
    values = np.tile([[0.0] * 8, [2.0] * 8], (3000, 1))
    dataset.fit(values, groups=groups, brief=True)
    dataset.fit(values + (groups == 7)[:, None], groups=groups, brief=True)
    found = ok(get(dataset, "/diff", base=1)).json()
    assert found["features"]["x3"] == {"max_change": 1, "group": "7"}
    ok(move(dataset, version=1))
    refused(move(dataset, version=2, max_change=0.5), 409, "conflict", "'7'")
    ok(move(dataset, version=2, max_change=1))
    assert ok(move(dataset, rollback=True, max_change=1)).json()["version"] == 1


def test_a_gate_refuses_a_larger_change_or_other_outputs(shifting):
    shifting.fit({"b": [0, 2]})
    ok(move(shifting, version=1, max_change=0))  # an unset alias has no results to change
    refused(move(shifting, version=3, max_change=1.5), 409, "conflict", "max_change", "'a'", "2")
    refused(move(shifting, version=5, max_change=99), 409, "conflict", "removes", "'a'")
    ok(move(shifting, version=2, max_change=1, note="Reviewed \0 é"))
    assert history(shifting, "version", "note")[5:] == [(1, None), (2, "Reviewed \0 é")]


def test_a_retried_move_gets_its_answer_although_the_gate_would_now_fail(shifting):
    ok(move(shifting, version=1))
    key = {"Idempotency-Key": shifting.id}
    ok(move(shifting, headers=key, version=2, max_change=1))
    ok(move(shifting, version=4))
    assert ok(move(shifting, headers=key, version=2, max_change=1)).json()["version"] == 2
    assert shifting.describe(version="prod")["version"] == 4


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"version": 1, "rollback": True},
        {"version": 1, "max_change": -1},
        {"version": 1, "note": "x" * 4097},
        {"version": "sha256:abc"},
    ],
)
def test_a_bad_move_changes_nothing(dataset, body):
    dataset.fit([0, 2])
    refused(move(dataset, **body), 422, "invalid_option")
    assert dataset.describe()["aliases"] == []


def test_each_rollback_undoes_one_more_move(service, shifting):
    def rollback(**body):
        return move(shifting, rollback=True, **body)

    refused(rollback(), 404, "not_found", "prod")
    for number in (1, 2, 2, 3):
        ok(move(shifting, version=number))
    ok(move(shifting, "other", version=4))
    refused(rollback(expected_version=2), 409, "conflict", "expected_version")
    assert ok(rollback(note="Errors rose")).json()["version"] == 2
    assert history(shifting, "action", "previous_version", "note")[-1] == (
        "rollback",
        3,
        "Errors rose",
    )
    ok(shifting.http.delete(f"{shifting.path}/aliases/prod"))
    assert [ok(rollback()).json()["version"] for _ in range(2)] == [2, 1]
    refused(rollback(), 409, "conflict", "no earlier target")
    ok(move(shifting, version=3))
    ok(shifting.http.delete(f"{shifting.path}/versions/1"))
    refused(rollback(), 409, "conflict", "version 1", "deleted")
    assert shifting.describe(version="prod")["version"] == 3
    moves = [line for line in service.log if line.get("dataset_id") == shifting.id]
    assert {line["alias"] for line in moves if "alias" in line} == {"prod", "other"}


def test_a_digest_names_the_oldest_version_that_has_it(dataset):
    digest, other, _ = (dataset.fit(values)["digest"] for values in ([0, 2], [0, 4], [2, 0]))
    assert dataset.describe(version=digest)["version"] == 1
    assert dataset.inverse(dataset.transform([4], version=other), version=other) == [4]
    assert ok(move(dataset, version=other)).json()["version"] == 2
    assert ok(dataset.add_version(from_version=other, gamma=2)).json()["version"] == 4
    refused(dataset.http.delete(f"{dataset.path}/versions/{digest}"), 409, "conflict", "number")
    refused(dataset.http.delete(f"{dataset.path}/versions/latest"), 422, "invalid_option")
    ok(dataset.http.delete(f"{dataset.path}/versions/1"))
    assert dataset.describe(version=digest)["version"] == 3
    ok(dataset.http.delete(f"{dataset.path}/versions/{digest}"))
    for unknown in (digest, UNKNOWN_DIGEST):
        refused(dataset.post("/transform", [1], version=unknown), 404, "not_found", unknown)


def test_a_tag_holds_until_the_body_changes(dataset):
    dataset.fit([0, 2], partition="1", quantiles=True, formatted_numbers=False)
    dataset.fit([0, 4], partition="2")
    requests = [
        ("", {}),
        ("", {"brief": True}),
        ("", {"version": 1}),
        ("/export", {}),
        ("/export", {"sketches": False}),
        ("/export", {"until": "1"}),
        ("/export", {"format": "sql", "table": "a"}),
        ("/export", {"format": "sql", "table": "b"}),
    ]
    tags = [ok(get(dataset, route, **params)).headers["ETag"] for route, params in requests]
    assert len(set(tags)) == len(tags)

    def statuses():
        return [
            get(dataset, route, {"If-None-Match": f'"x", W/{tag}'}, **params).status_code
            for (route, params), tag in zip(requests, tags, strict=True)
        ]

    assert statuses() == [304] * 8
    unchanged = get(dataset, headers={"If-None-Match": tags[0]})
    assert (unchanged.content, unchanged.headers["ETag"]) == (b"", tags[0])
    assert unchanged.headers["Zscale-Version"] == "2"
    ok(move(dataset, version=2))
    assert statuses() == [200, 200, *[304] * 6]
    dataset.fit([0, 6], partition="3")
    assert statuses() == [200, 200, 304, *[200] * 5]


@pytest.mark.parametrize("header", ["If-Match", "If-None-Match", "If-Unmodified-Since"])
def test_a_precondition_on_a_write_is_refused(dataset, header):
    dataset.fit([0, 2])
    headers = {header: "*"}
    for response in (
        dataset.post("/fit", [0, 4], headers),
        move(dataset, headers=headers, version=1),
        dataset.http.delete(dataset.path, headers=headers),
    ):
        refused(response, 422, "invalid_option", header, "expected_version")
    assert history(dataset, "action") == [("fit",)]


@settings(max_examples=12)
@given(
    st.sampled_from([{}, {"method": "robust"}, {"ddof": 1}, {"groups": list("aabbbb")}]),
    st.lists(st.integers(7, 12), min_size=2, max_size=2).map(sorted),
    st.permutations(range(7, 13)),
)
def test_a_range_of_partitions_is_a_fresh_fit_of_their_rows(service, options, ends, order):
    dataset, days = service.dataset(), np.random.default_rng(ends).lognormal(size=(13, 6, 2))
    for day in order:
        dataset.fit(days[day], partition=f"day{day}", **options)
    first, last = ends
    with zscale.Client(service.url) as client:
        pulled = client.pull(dataset.id, since=f"day{first}", until=f"day{last}")
    grouping = {"groups": options["groups"]} if "groups" in options else {}
    of_all = {name: labels * (last - first + 1) for name, labels in grouping.items()}
    fresh = zscale.fit(np.concatenate(days[first : last + 1]), **options | of_all)
    assert_close(pulled.transform(days[0], **grouping), fresh.transform(days[0], **grouping), 1e-12)
    assert (pulled.n_samples, pulled.version) == (fresh.n_samples, None)
    assert dataset.describe()["version"] == 6


def test_a_range_decays_as_the_version_did_on_its_last_day(dataset):
    digests = [
        dataset.fit([day, 3 * day], partition=f"2026-03-0{day}", half_life=1)["digest"]
        for day in (1, 2, 4)
    ]
    for until, digest in zip(("2026-03-01", "2026-3-3", "2027"), digests, strict=True):
        document = ok(get(dataset, "/export", until=until)).content
        assert zscale.Scaler.from_json(document).digest == digest


def test_a_range_that_is_empty_or_sorts_wrongly_is_refused(dataset):
    dataset.fit([0, 2])
    refused(get(dataset, "/export", until="2026"), 422, "invalid_option", "not made of partitions")
    for day in (1, 2):
        dataset.fit([0, day], partition=f"2026-03-0{day}", mode="append" if day > 1 else "new")
    for ends in ({"since": "2027"}, {"since": "2026-03-02", "until": "2026-03-01"}):
        refused(get(dataset, "/export", **ends), 422, "invalid_option", "no partition", "03-02")
    for until in ("20260301", "01-03-2026", "2026-W09", "yesterday"):
        refused(get(dataset, "/export", until=until), 422, "invalid_option", "2025-12-31")


def test_the_history_names_each_partition_and_what_happened_to_it(dataset):
    for day, high in (("1", 2), ("2", 2), ("1", 4), ("3", 2)):
        dataset.fit([0, high], partition=day, window=2)
    ok(dataset.http.delete(f"{dataset.path}/partitions/2"))
    ok(dataset.add_version(from_version="latest", gamma=2))
    assert history(dataset, "partition", "partition_change") == [
        ("1", "added"),
        ("2", "added"),
        ("1", "replaced"),
        ("3", "added"),
        ("2", "removed"),
        (None, None),
    ]


def test_a_key_that_may_fit_only_adds_versions(tmp_path):
    database = str(tmp_path / "zscale.db")
    with Registry.open(database) as registry:
        nightly = registry.keys.create("nightly", fit=["risk.*"])
        reader = {"Authorization": f"Bearer {registry.keys.create('reader', read=['*'])}"}
    with Service(database) as service:
        http, dataset = service.http, service.dataset("risk.loans")
        http.headers["Authorization"] = f"Bearer {nightly}"
        for day in "12":
            dataset.fit([0, 2], partition=day, quantiles=True)
        ok(dataset.add_version(from_version="latest", gamma=2))
        rights = ok(http.get("/key", params={"dataset": dataset.id})).json()
        assert (rights["may_read"], rights["may_fit"], rights["may_write"]) == (True, True, False)
        refused(service.dataset("ads").post("/fit", [0, 2]), 403, "forbidden")
        refused(move(dataset, version=1), 403, "forbidden", "aliases")
        refused(http.put(f"{dataset.path}/monitor", json={}), 403, "forbidden")
        for route in ("", "/versions/1", "/versions?keep=1", "/partitions/1", "/monitor"):
            refused(http.delete(dataset.path + route), 403, "forbidden")

        for ends in ({}, {"until": "1"}):
            own, readers = (ok(get(dataset, "/export", key, **ends)) for key in (None, reader))
            assert (bool(own.json()["sketches"]), bool(readers.json()["sketches"])) == (True, False)
            assert own.headers["ETag"] != readers.headers["ETag"]


def test_a_reader_cannot_locate_a_value_with_narrow_bins(tmp_path):
    database = str(tmp_path / "zscale.db")
    with Registry.open(database) as registry:
        writer = registry.keys.create("writer", write=["*"])
        reader = {"Authorization": f"Bearer {registry.keys.create('reader', read=['*'])}"}
    with Service(database) as service:
        service.http.headers["Authorization"] = f"Bearer {writer}"
        dataset = service.dataset("pay")
        dataset.fit([0, 41.2345, 100], quantiles=True)

        def histogram(key, **options):
            found = ok(get(dataset, "/histograms", key, **options)).json()["features"]["x0"]
            return found["counts"], found["exact"]

        narrow = {"bins": 2, "ranges": '{"x0": [41.234, 41.236]}'}
        assert histogram(None, **narrow) == ([1, 0], True)
        assert histogram(reader, **narrow) == ([0, 0], False)
        assert histogram(reader, bins=2) == ([2, 1], True)


def test_an_expected_version_may_be_a_digest(dataset):
    first, other, again = (dataset.fit(values)["digest"] for values in ([0, 2], [0, 4], [2, 0]))
    refused(move(dataset, version=3, expected_version=first), 409, "conflict", "not set")
    ok(move(dataset, version=3))
    refused(move(dataset, version=2, expected_version=other), 409, "conflict")
    ok(move(dataset, version=2, expected_version=again))
    refused(dataset.post("/fit", [1, 5], expected_version=other), 409, "conflict")
    refused(dataset.post("/fit", [1, 5], expected_version="latest"), 422, "invalid_option")
    assert ok(dataset.upload("/fit", "1\n5\n", expected_version=first)).json()["version"] == 4
