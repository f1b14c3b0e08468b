import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import zscale
from tests.exact import assert_close, assert_exact
from tests.serving import Service, ok, refused, warning_codes


def listed(dataset, **params):
    return dataset.http.get(f"{dataset.path}/partitions", params=params)


def names(dataset, **params):
    return [item["partition"] for item in ok(listed(dataset, **params)).json()["items"]]


def delete(dataset, name, headers=None, **params):
    return dataset.http.delete(f"{dataset.path}/partitions/{name}", params=params, headers=headers)


def export(dataset):
    return ok(dataset.http.get(f"{dataset.path}/export")).json()


def document(data, **options):
    return json.loads(zscale.fit(data, **options).to_json())


def day(number, rows=1500):
    """Four days have more values than a sketch keeps, so the order of merging shows in it."""
    random = np.random.default_rng(number)
    return {
        "store": random.choice(["all", f"only{number}"], rows),
        "sales": random.lognormal(number, 1, rows),
        "hours": np.where(random.random(rows) < 0.1, np.nan, random.uniform(1, 9, rows)),
        "share": random.uniform(0.1, 2, rows),
    }


@pytest.mark.parametrize(
    "options",
    [
        {"ddof": 1, "window": 3},
        {"method": "robust", "group_by": "store", "fill": "median"},
        {"weight_column": "share", "half_life": 1.5, "group_by": "store", "min_group_count": 900},
        {"pre_transform": "box_cox", "power": 0.2, "method": "quantile_normal"},
    ],
    ids=str,
)
def test_neither_arrival_nor_a_detour_changes_a_bit(service, options):
    in_order, shuffled = service.dataset(), service.dataset()
    for number in range(1, 6):
        in_order.fit(day(number), partition=f"day{number}", **options)
    for name, number in [(3, 3), (4, 9), (5, 5), (1, 1), (2, 2), (4, 4)]:
        shuffled.fit(day(number), partition=f"day{name}", **options)
    assert export(shuffled) == export(in_order)


def test_a_rerun_of_the_first_partition_changes_nothing_beside_a_column_of_text(dataset):
    assert dataset.fit(day(1), partition="1", exclude=["share"])["ignored"] == ["store", "share"]
    assert warning_codes(dataset.fit(day(1), partition="1", exclude=["share"])) == ["unchanged"]


def test_an_estimated_power_is_kept_and_a_window_refits_with_it(dataset):
    days = [day(number, 200)["sales"] for number in range(3)]
    [power] = dataset.fit(days[0], partition="0", pre_transform="box_cox", window=2)["statistics"][
        "power"
    ]
    for number in (1, 2):
        statistics = dataset.fit(days[number], partition=number)["statistics"]
    values = (np.concatenate(days[1:]) ** power - 1) / power
    assert_close([statistics["power"], statistics["var"]], [[power], [values.var()]], 1e-9)


def test_the_list_has_each_partitions_own_statistics_without_decay(dataset):
    first = {"shop": list("xyy"), "a": [1, 2, 6], "b": [None] * 3}
    dataset.fit(first, partition="1", half_life=1, group_by="shop", features=["a", "b"])
    dataset.fit({"shop": ["x"], "a": [4], "b": [7]}, partition="2")
    later, earlier = ok(listed(dataset)).json()["items"]
    assert (later["partition"], earlier["n_samples"], earlier["features"]) == ("2", 3, ["a", "b"])
    assert earlier["statistics"] == {
        "count": [3, 0],
        "missing": [0, 3],
        "mean": [3, None],
        "std": [pytest.approx(np.std([1, 2, 6])), None],
        "min": [1, None],
        "max": [6, None],
    }
    assert ok(listed(dataset, features="b")).json()["items"][0]["statistics"]["mean"] == [7]
    refused(listed(dataset, features="c"), 422, "invalid_option", "'c'")


def test_the_list_follows_ddof_and_has_no_std_for_too_few_values(dataset):
    dataset.fit([0, 2, 4], partition="1", ddof=1)
    dataset.fit([9], partition="2")
    items = ok(listed(dataset)).json()["items"]
    assert [item["statistics"]["std"] for item in items] == [[None], [2]]


def test_the_list_is_paged_by_name(dataset):
    for name in ("d9", "d10", "d+1"):
        dataset.fit([1, 2], partition=name)
    page = ok(listed(dataset, limit=2)).json()
    assert [item["partition"] for item in page["items"]] == ["d10", "d9"]
    rest = ok(listed(dataset, limit=2, cursor=page["next_cursor"])).json()
    assert ([item["partition"] for item in rest["items"]], rest["next_cursor"]) == (["d+1"], None)
    refused(listed(dataset, cursor="\0"), 422, "invalid_option", "cursor")
    assert ok(delete(dataset, "d+1")).json()["n_partitions"] == 2


def test_a_feature_may_be_added_and_dropped_while_partitions_come_and_go(dataset):
    dataset.fit({"a": [0, 2]}, partition="1", quantiles=True)
    dataset.fit({"a": [4], "b": [9]}, partition="3", new_features="add", pre_transform=False)
    stored = dataset.fit({"a": [6], "b": [11]}, partition="2")["statistics"]
    assert (stored["count"], stored["missing"], stored["mean"]) == ([4, 2], [0, 0], [3, 10])
    assert ok(listed(dataset)).json()["items"][-1]["statistics"]["count"] == [2, 0]

    ok(dataset.add_version(from_version="latest", features=["b"], quantiles=False))
    assert "unchanged" in warning_codes(dataset.fit({"a": [0], "b": [9]}, partition="3"))
    without = ok(delete(dataset, "2")).json()
    assert (without["features"], without["statistics"]["mean"]) == (["b"], [9])


def test_a_group_that_leaves_is_unseen_and_returns_with_its_gamma(dataset):
    both, row = {"shop": list("aabb"), "n": [0, 2, 10, 30]}, {"shop": "b", "n": 30}
    dataset.fit(both, partition="1", window=1, group_by="shop", group_gamma={"b": 5})
    dataset.fit({"shop": list("aa"), "n": [0, 2]}, partition="2")
    assert dataset.post("/transform", row).status_code == 422
    dataset.fit(both, partition="3")
    assert dataset.transform(row)["n"] == 5


def test_a_version_cannot_lose_all_its_groups(dataset):
    dataset.fit({"shop": ["a"], "n": [1]}, partition="1", group_by="shop", unseen_group="pooled")
    dataset.fit({"shop": [None], "n": [3]}, partition="2")
    refused(delete(dataset, "1"), 409, "conflict", "no group")


def test_a_group_that_gets_no_more_values_keeps_its_statistics_under_any_decay(dataset):
    dataset.fit([0, 2], groups=["old", "old"], partition="0", half_life=1e-9)
    for number in (1, 2, 3):
        stored = dataset.fit([10, 30], groups=["new", "new"], partition=number)
    assert (stored["statistics"]["mean"], stored["statistics"]["min"]) == ([20], [0])
    assert dataset.transform([3], groups=["old"]) == [2]


def test_minmax_keeps_its_range_when_the_variance_has_decayed(service, dataset):
    dataset.fit([1, 5], partition="1", half_life=0.005, method="minmax")
    assert dataset.fit([5, 5], partition="2")["statistics"]["std"] == [0]
    assert dataset.transform([1, 3, 5]) == [0, 0.5, 1]
    imported = ok(service.dataset().add_version(scaler=export(dataset))).json()
    assert imported["statistics"]["scale"] == [4]


def test_one_call_turns_decay_off_and_ddof_on(dataset):
    dataset.fit([0, 2], groups="old", partition="1", half_life=0.5)
    dataset.fit([10, 30], groups="new", partition="2")
    refused(dataset.add_version(from_version=2, ddof=1), 422, "invalid_option", "half_life")
    stored = ok(dataset.add_version(from_version=2, ddof=1, half_life=False)).json()
    assert stored["groups"]["old"]["var"] == [2]


def test_a_pushed_partition_needs_the_gammas_of_its_own_groups_only(dataset):
    dataset.fit([0, 2, 10, 30], groups=list("aabb"), partition="1", group_gamma={"b": 5})
    ok(dataset.add_version(scaler=document([0, 2], groups="a"), partition="2"))
    assert dataset.transform([30], groups="b") == [5]
    without = document([0, 2], groups="b")
    refused(dataset.add_version(scaler=without, partition="3"), 409, "conflict", "group_gamma")


def test_a_partition_with_another_option_is_told_how_to_keep_the_earlier_ones(dataset):
    dataset.fit([1, 2], partition="1")
    refused(dataset.post("/fit", [3], partition="2", clip=5), 409, "conflict", "from_version")
    ok(dataset.add_version(from_version=1, clip=5))
    assert dataset.fit([3], partition="2", clip=5)["n_partitions"] == 2


def test_group_columns_may_be_renamed_but_not_moved_or_left_out(dataset):
    trips = {"from": ["x"], "to": ["y"], "km": [5]}
    dataset.fit(trips, partition="1", group_by=["from", "to"])
    for columns in (["to", "from"], "from"):
        answer = dataset.post("/fit", trips, partition="2", group_by=columns)
        refused(answer, 409, "conflict", "group_by")
    renamed = {"from": ["x"], "end": ["y"], "km": [7]}
    assert list(dataset.fit(renamed, partition="2", group_by=["from", "end"])["groups"]) == ["x/y"]


def test_a_pushed_scaler_is_a_partition_if_it_fits(dataset):
    dataset.fit({"a": [0, 2], "b": [5, 5]}, partition="2", window=2)
    pushed = document({"b": [7, 9], "a": [3, 5]})
    stored = ok(dataset.add_version(scaler=pushed, partition="1")).json()
    assert (stored["statistics"]["mean"], stored["options"]["window"]) == ([2.5, 6.5], 2)
    assert "unchanged" in warning_codes(dataset.fit({"a": [3, 5], "b": [7, 9]}, partition="1"))
    other = document({"a": [3, 5], "b": [7, 9]}, method="minmax")
    refused(dataset.add_version(scaler=other, partition="3"), 409, "conflict", "method")
    refused(dataset.add_version(scaler=pushed, mode="append"), 409, "conflict", "'partition'")
    known = json.loads(zscale.Scaler.from_statistics(mean=[0], std=[1]).to_json())
    refused(dataset.add_version(scaler=known, partition="3", mode="new"), 409, "conflict")


def test_a_decayed_scaler_keeps_its_true_counts_as_a_partition(service, dataset):
    for name in "123":
        dataset.fit([0, 2], groups=list("aa"), partition=name, half_life=1, min_group_count=5)
    other = service.dataset()
    ok(other.add_version(scaler=export(dataset), partition="old"))
    other.fit([50], groups=["b"], partition="new")
    assert other.describe()["groups"]["a"]["center"] == [1]


def test_an_export_is_the_merged_scaler_alone(service, dataset):
    for name in "12":
        dataset.fit([0, 2], partition=name, window=5)
    assert export(dataset) == document([0, 2, 0, 2])
    assert ok(service.dataset().add_version(scaler=export(dataset))).json()["n_partitions"] == 0


def test_an_answer_without_a_new_version_describes_the_latest(dataset):
    dataset.fit([0, 2], partition="1", description="nightly")
    ok(dataset.http.put(f"{dataset.path}/aliases/prod", json={"version": 1}))
    for mode in ("append", "new"):
        again = dataset.fit([0, 2], partition="1", mode=mode)
        assert warning_codes(again) == ["unchanged"]
        assert again | {"warnings": []} == dataset.describe()
    assert dataset.fit([0, 2], partition="1", mode="new", gamma=2)["version"] == 2


def test_writes_honour_expected_version_and_idempotency_keys(dataset):
    for name in "123":
        dataset.fit([0, 2], partition=name, description="nightly")
    refused(dataset.post("/fit", [0, 2], partition="3", expected_version=2), 409, "conflict")
    refused(delete(dataset, "2", expected_version=2), 409, "conflict")
    key = {"Idempotency-Key": dataset.id}
    first, second = (ok(delete(dataset, "2", key, expected_version=3)).json() for _ in range(2))
    assert (first, first["version"], first["description"]) == (second, 4, "nightly")
    history = ok(dataset.http.get(f"{dataset.path}/history")).json()["items"]
    assert [item["action"] for item in history] == ["delete_partition", "append", "append", "fit"]


@pytest.mark.parametrize(
    ("options", "status", "word"),
    [
        *(({"partition": bad}, 422, "partition") for bad in ("", "a/b", "é", "x" * 129, "..", 1.5)),
        ({"partition": "T01:00 01:00"}, 422, "%2B"),
        *(({"partition": "b", "window": bad}, 422, "window") for bad in (0, 1.5, True, 2**63)),
        *(({"partition": "b", "half_life": bad}, 422, "half_life") for bad in (0, -1, "x", True)),
        ({"window": 3}, 422, "'partition'"),
        ({"half_life": 3}, 422, "'partition'"),
        ({"partition": "b", "mode": "new", "half_life": 3, "method": "robust"}, 422, "sketch"),
        ({"partition": "b", "mode": "new", "half_life": 3, "ddof": 1}, 422, "ddof"),
        ({"partition": "b", "window": 3}, 409, "from_version"),
        ({"partition": "b", "half_life": False}, 409, "from_version"),
        ({"partition": "b", "method": "minmax"}, 409, "method"),
        ({"mode": "append"}, 409, "'partition'"),
    ],
    ids=str,
)
def test_a_wrong_fit_changes_nothing(dataset, options, status, word):
    before = dataset.fit([0, 2], partition="a", half_life=2)
    code = "conflict" if status == 409 else "invalid_option"
    refused(dataset.post("/fit", [4, 6], **options), status, code, word)
    assert dataset.describe() == before


def test_options_of_partitions_are_refused_where_there_are_none(dataset):
    refused(delete(dataset, "a"), 404, "not_found")
    dataset.fit([0, 2], partition="a", half_life=2)
    refused(dataset.add_version(from_version=1, ddof=1), 422, "invalid_option", "half_life")
    refused(dataset.add_version(from_version=1, partition="b"), 422, "invalid_option", "'scaler'")
    assert dataset.fit([0, 2], mode="new")["n_partitions"] == 0
    assert names(dataset) == []
    refused(delete(dataset, "a"), 404, "not_found")
    refused(dataset.post("/fit", [4], partition="b"), 409, "conflict", "mode")
    for source in ({"from_version": 2}, {"mean": 0, "std": 1}, {"scaler": document([1, 2])}):
        refused(dataset.add_version(**source, window=2), 422, "invalid_option", "window")


def test_concurrent_writers_all_land_and_each_partition_counts_once(database):
    with Service(database, workers=2) as service, ThreadPoolExecutor(6) as pool:
        dataset, writes = service.dataset(), [(n % 8, n) for n in range(24)]
        answers = list(pool.map(lambda w: dataset.fit([w[1], 100], partition=w[0]), writes))
        statistics = dataset.describe()["statistics"]
    by_version = sorted(zip((answer["version"] for answer in answers), writes, strict=True))
    assert [version for version, _ in by_version] == list(range(1, 25))
    winners = dict(write for _, write in by_version)
    moments = (statistics[name][0] for name in ("count", "mean", "var"))
    assert_exact(*moments, [*winners.values(), *[100] * 8])


def test_outliers_are_named_by_partition_and_feature_once_there_are_enough(dataset):
    def outliers():
        return ok(dataset.http.get(f"{dataset.path}/outliers")).json()["partitions"]

    for day in range(8, 0, -1):
        factor = 100 if day == 3 else 1
        if day == 1:
            assert outliers() is None
        dataset.fit({"a": [1, 2] * 20, "b": [factor, 2 * factor] * 20}, partition=f"day{day}")
    assert outliers() == {"day3": {"b": ["mean", "spread"]}}
