"""`brief`, and the header that marks a repeated write."""

from tests.serving import ok

ROWS = [{"g": "a", "x": 1}, {"g": "a", "x": 3}, {"g": "b", "x": 8}]


def test_brief_gives_the_number_of_groups_wherever_a_version_is_described(dataset):
    dataset.fit(ROWS, group_by="g", partition="1")
    answers = [
        dataset.fit(ROWS, partition="2", brief=True),
        ok(dataset.add_version(from_version=2, gamma=2, brief=True)).json(),
        ok(dataset.http.delete(f"{dataset.path}/partitions/1?brief=true")).json(),
        dataset.describe(brief=True),
    ]
    for answer in answers:
        whole = dataset.describe(version=answer["version"])
        assert list(whole.pop("groups")) == ["a", "b"]
        assert answer == whole | {"n_groups": 2}


def test_a_version_without_groups_has_none(dataset):
    assert dataset.fit([1, 3], brief=True)["n_groups"] == 0
    assert "n_groups" not in dataset.describe()


def test_only_a_repeated_write_says_that_it_was_replayed(dataset):
    def replayed(send):
        return [ok(send()).headers.get("Idempotent-Replayed") for _ in range(2)]

    fit, delete = ({"Idempotency-Key": f"{dataset.id} {name}"} for name in ("fit", "delete"))
    assert replayed(lambda: dataset.post("/fit", [1, 3], fit)) == [None, "true"]
    assert replayed(lambda: dataset.http.delete(dataset.path, headers=delete)) == [None, "true"]
