"""The registry through its routes, on both databases."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.databases import KINDS
from tests.serving import Service, ok, refused, warning_codes


@pytest.fixture(scope="module", params=KINDS)
def service(request, tmp_path_factory):
    if request.param == "sqlite":
        database = tmp_path_factory.mktemp("versions") / "zscale.db"
    else:
        database = request.getfixturevalue("postgres").create_database()
    with Service(database) as running:
        yield running


def test_a_version_is_described_later_as_its_fit_answered(dataset):
    fitted = dataset.fit({"a": [1, 1], "b": ["x", "y"]}, description="Prices <b>\0</b>")
    dataset.fit([5, 7])
    assert dataset.describe(version=1) == fitted
    assert fitted["created_at"].endswith("Z")


def test_the_digest_follows_the_results_and_not_the_spelling(service, dataset):
    digest = dataset.fit({"a": [0, 2]}, gamma=2)["digest"]
    assert (
        service.dataset().fit([{"a": 2}, {"a": 0}], gamma=[2], description="x")["digest"] == digest
    )
    others = [{"gamma": 3}, {"gamma": 2, "ddof": 1}, {"gamma": 2, "missing_values": 9}]
    assert len({digest, *(dataset.fit({"a": [0, 2]}, **o)["digest"] for o in others)}) == 4


def test_a_new_fit_warns_if_it_is_made_another_way(dataset):
    dataset.fit({"a": [0, 2]})
    assert dataset.fit({"a": [1, 5]})["warnings"] == []
    assert warning_codes(dataset.fit({"a": [1, 5]}, ddof=1)) == ["differs_from_previous"]
    assert "'b'" in dataset.fit({"b": [1, 5]}, ddof=1)["warnings"][0]["message"]


def test_an_append_inherits_features_options_and_description(dataset):
    dataset.fit({"id": [1], "a": [2]}, exclude="id", ddof=1, missing_values=-1, description="kg")
    fitted = dataset.fit({"a": [4, 6, -1], "new": [1, 2, 3]}, mode="append", ddof=1, exclude="id")
    assert (fitted["features"], fitted["n_samples"], fitted["description"]) == (["a"], 4, "kg")
    assert fitted["statistics"]["var"] == [4]
    refused(dataset.post("/fit", {"b": [1]}, mode="append"), 422, "invalid_data", "'a'")


@pytest.mark.parametrize(
    "option",
    [{"ddof": 1}, {"method": "robust"}, {"gamma": 2}, {"missing_values": 9}, {"features": "a"}],
    ids=str,
)
def test_an_append_with_an_option_that_changes_results_is_a_conflict(dataset, option):
    dataset.fit({"a": [0, 2], "b": [0, 2]})
    refused(dataset.post("/fit", {"a": [1], "b": [1]}, mode="append", **option), 409, "conflict")
    assert dataset.describe()["version"] == 1


def test_appends_that_race_to_be_first_all_count(dataset):
    def append(n):
        record = {"a": n, "b": -n} if n % 2 else {"b": -n, "a": n}
        return dataset.fit([record], mode="append")["version"]

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(append, range(17))) == list(range(1, 18))
    fitted = dataset.describe()
    means = dict(zip(fitted["features"], fitted["statistics"]["mean"], strict=True))
    assert means == {"a": 8, "b": -8}


def test_expected_version_guards_a_fit(dataset):
    refused(dataset.post("/fit", [0, 2], expected_version=1), 409, "conflict")
    dataset.fit([0, 2], expected_version=0)
    refused(dataset.post("/fit", [0, 2], expected_version=0), 409, "conflict", "1")


def test_a_deleted_version_is_gone_and_its_number_stays_used(dataset):
    dataset.fit([0, 2])
    dataset.fit([0, 4])
    assert dataset.http.delete(f"{dataset.path}/versions/2").status_code == 204
    refused(dataset.post("/transform", [2], version=2), 410, "gone")
    refused(dataset.post("/transform", [2], version=3), 404, "not_found")
    assert dataset.transform([2]) == [1]
    assert dataset.http.delete(dataset.path).status_code == 204
    refused(dataset.post("/transform", [2]), 404, "not_found", dataset.id)
    assert dataset.fit([0, 8], mode="append")["version"] == 3


@pytest.mark.parametrize("path", ["", "/versions/1", "/versions?keep=1", "/aliases/prod"])
@pytest.mark.parametrize("sent_as", [bytes, lambda body: iter([body])], ids=["sized", "chunked"])
def test_a_deletion_with_options_in_its_body_deletes_nothing(dataset, path, sent_as):
    for _ in range(2):
        dataset.fit([0, 2])
    body = sent_as(b'{"version": 2}')
    refused(
        dataset.http.request("DELETE", dataset.path + path, content=body),
        422,
        "invalid_option",
        "body",
    )
    assert dataset.describe(version=1)["version"] == 1


def test_unusable_ids_and_counts_never_reach_the_database(dataset):
    dataset.fit([0, 2])
    http, path = dataset.http, dataset.path
    for number in (-1, 10**30):
        for listing in ("/datasets", f"{path}/versions", f"{path}/history"):
            refused(http.get(listing, params={"limit": number}), 422, "invalid_option", "limit")
        refused(
            http.delete(f"{path}/versions", params={"keep": number}), 422, "invalid_option", "keep"
        )
        refused(
            dataset.post("/fit", [1], expected_version=number),
            422,
            "invalid_option",
            "expected_version",
        )
        move = {"version": 1, "expected_version": number}
        refused(
            http.put(f"{path}/aliases/prod", json=move), 422, "invalid_option", "expected_version"
        )
    for name in ("d%00", "d%0A", "%25", "%ED%A0%80", "x" * 129):
        for route in ("", "/versions", "/history", "/export"):
            refused(http.get(f"/datasets/{name}{route}"), 422, "invalid_option", "dataset_id")
        refused(http.delete(f"/datasets/{name}"), 422, "invalid_option", "dataset_id")


def test_aliases_move_by_compare_and_set_and_shield_their_versions(dataset):
    http, alias = dataset.http, f"{dataset.path}/aliases/default"
    for high in (2, 4, 8, 16):
        dataset.fit([0, high])
    assert ok(http.put(alias, json={"version": 1, "expected_version": 0})).json()["version"] == 1
    refused(http.put(alias, json={"version": 2, "expected_version": 0}), 409, "conflict")
    assert (dataset.transform([2]), dataset.describe()["aliases"]) == ([1], ["default"])
    refused(http.delete(dataset.path), 409, "conflict", "default")
    assert ok(http.delete(f"{dataset.path}/versions?keep=1")).json() == {"deleted": [2, 3]}
    ok(http.delete(alias))
    assert dataset.describe()["version"] == 4
    history = ok(http.get(f"{dataset.path}/history")).json()["items"]
    assert [item["action"] for item in history[:4]] == [
        "delete_alias",
        "prune",
        "prune",
        "set_alias",
    ]
    refused(
        http.put(f"{dataset.path}/aliases/latest", json={"version": 4}),
        422,
        "invalid_option",
        "latest",
    )
    refused(http.delete(f"{dataset.path}/versions"), 422, "invalid_option", "keep")


def test_lists_come_in_pages(service):
    for name in "cab":
        service.dataset(f"paged.{name}").fit([0, 2])
    first = ok(service.http.get("/datasets", params={"prefix": "paged.", "limit": 2})).json()
    rest = service.http.get(
        "/datasets", params={"prefix": "paged.", "cursor": first["next_cursor"]}
    )
    ids = [item["dataset_id"] for item in first["items"] + rest.json()["items"]]
    assert (ids, rest.json()["next_cursor"]) == (["paged.a", "paged.b", "paged.c"], None)


def test_a_repeated_write_gets_the_first_answer(dataset):
    key = {"Idempotency-Key": dataset.id}
    first = ok(dataset.post("/fit", [1, 3], key, mode="append"))
    dataset.fit([5], mode="append")
    again = ok(dataset.post("/fit", [1, 3], key, mode="append"))
    assert (again.content, again.headers["zscale-version"]) == (first.content, "1")
    refused(
        dataset.post("/fit", [1, 4], key, mode="append"), 422, "invalid_option", "Idempotency-Key"
    )
    assert dataset.describe()["n_samples"] == 3


def test_a_repeated_form_or_deletion_counts_once_too(dataset):
    form = {"data": {"dataset_id": dataset.id, "mode": "append"}, "files": {"file": b"n\n1\n3\n"}}
    for _ in range(2):
        answer = dataset.http.post("/fit", **form, headers={"Idempotency-Key": f"{dataset.id}.1"})
        assert ok(answer).json()["n_samples"] == 2
    for _ in range(2):
        answer = dataset.http.delete(dataset.path, headers={"Idempotency-Key": f"{dataset.id}.2"})
        assert answer.status_code == 204
