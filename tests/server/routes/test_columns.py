"""Which columns are features, and how a call's columns find them."""

import json

import pytest

from tests.serving import ok, refused, warning_codes

PRICES = {"a": [0, 2], "b": [100, 300]}


@pytest.mark.parametrize(
    ("data", "scaled"),
    [
        ([[2, 100]], [[1, -1]]),
        ([2, 100], [1, -1]),
        ([{"b": 100, "a": 2}], [{"b": -1, "a": 1}]),
        ({"b": 100, "a": 2}, {"b": -1, "a": 1}),
        ({"b": [100], "a": [2]}, {"b": [-1], "a": [1]}),
        ([], []),
    ],
)
def test_every_layout_comes_back_as_it_went_and_inverts(dataset, data, scaled):
    dataset.fit(PRICES)
    answer = ok(dataset.post("/transform", data))
    assert answer.json()["data"] == scaled
    assert answer.headers["zscale-version"] == "1"
    assert ok(dataset.http.post("/inverse", json=answer.json())).json()["data"] == data


def test_the_answer_carries_all_that_undoes_it(dataset):
    dataset.fit(PRICES)
    sent = {"columns": ["id", "b"], "index": ["first"], "features": ["b"], "gamma": [3], "beta": 1}
    answer = ok(dataset.post("/transform", [[7, 300]], **sent)).json()
    assert answer == {
        "dataset_id": dataset.id,
        "version": 1,
        "data": [[7, 4]],
        "warnings": [],
        **sent,
    }
    dataset.fit({"a": [5, 9], "b": [5, 9]})
    assert ok(dataset.http.post("/inverse", json=answer)).json()["data"] == [[7, 300]]


def test_reordered_columns_invert_by_name(dataset):
    dataset.fit(PRICES)
    assert dataset.inverse([[1, -1]], columns=["b", "a"]) == [[300, 0]]


def test_one_column_inverts_alone_in_any_shape(dataset):
    dataset.fit(PRICES)
    assert dataset.inverse([1, -1], features=["b"]) == [300, 100]
    assert dataset.inverse([[[1, 0, -1]]], features="b") == [[[300, 200, 100]]]
    assert dataset.inverse([[1, -1]], features=["b", "a"], gamma=[2, 1]) == [[250, 0]]


def test_other_columns_pass_through_untouched(dataset):
    dataset.fit(PRICES)
    record = {"id": 2**70 + 1, "b": 300, "tags": {"x": [1]}, "a": 0, "ok": True, "n": 7}
    (scaled,) = dataset.transform([record])
    assert json.dumps(scaled) == json.dumps(record | {"b": 1.0, "a": -1.0})


def test_unnamed_rows_have_the_width_of_the_features_or_of_the_table(dataset):
    dataset.fit({"id": [1, 2], **PRICES}, exclude="id")
    assert dataset.transform([[0, 300]]) == [[-1, 1]]
    assert json.dumps(dataset.transform([[9, 0, 300]])) == "[[9, -1.0, 1.0]]"
    refused(dataset.post("/transform", [[1, 2, 3, 4]]), 422, "invalid_data", "4 values", "2", "3")


def test_a_flat_list_that_could_be_a_row_or_a_feature_is_refused(dataset):
    dataset.fit({"id": [1, 2], "a": [0, 2]}, exclude="id")
    refused(dataset.post("/transform", [101, 2]), 422, "invalid_data", "features")
    assert dataset.transform([0, 2], features="a") == [-1, 1]
    assert dataset.transform([0, 1, 2]) == [-1, 0, 1]


def test_names_match_after_trimming_and_folding_if_that_is_unique(dataset):
    dataset.fit({"Größe": [0, 2], "café": [0, 2]})
    assert dataset.transform({" GRÖSSE ": 2, "cafe\u0301": 0}) == {" GRÖSSE ": 1, "cafe\u0301": -1}
    refused(
        dataset.post("/transform", {"größe": 1, "GRÖSSE": 1, "café": 1}),
        422,
        "invalid_data",
        "Größe",
    )


def test_a_fitted_column_is_never_taken_for_one_that_differs_in_case(dataset):
    dataset.fit({"T": [0, 2], "t": [1, 2]}, exclude="t")
    refused(dataset.post("/transform", {"t": 1}), 422, "invalid_data", "'T'")


def test_an_absent_feature_is_refused_unless_it_may_be_missing(dataset):
    dataset.fit(PRICES)
    refused(dataset.post("/transform", {"a": 1}), 422, "invalid_data", "'b'")
    records = [{"a": 2, "b": 100}, {"a": 0}]
    refused(dataset.post("/transform", records), 422, "invalid_data", "'b' of row 2", "absent")
    assert dataset.transform(records, absent="missing")[1] == {"a": -1, "b": None}
    assert dataset.transform({"a": 0}, absent="missing") == {"a": -1, "b": None}


def test_gamma_by_name_keeps_the_stored_one_for_other_features(dataset):
    dataset.fit(PRICES, gamma=[2, 3], beta={"b": 1})
    assert dataset.transform([2, 300]) == [2, 4]
    assert dataset.transform([2, 300], gamma={"a": 5}) == [5, 4]
    refused(
        dataset.post("/transform", [2, 300], gamma={"c": 5}), 422, "invalid_option", "gamma", "'c'"
    )
    refused(
        dataset.post("/transform", [2, 300], beta=[1, 2, 3]), 422, "invalid_option", "beta", "2"
    )
    refused(
        dataset.post("/transform", {"b": 1, "a": 1}, gamma=[1, 2]),
        422,
        "invalid_option",
        "gamma",
        "order",
    )
    refused(dataset.post("/inverse", [1, 1], gamma={"b": 0}), 422, "invalid_option", "gamma", "'b'")


def test_a_fit_chooses_the_columns_of_numbers(dataset):
    fitted = dataset.fit(
        {
            "number": [1, 2, "3", None],
            "text": list("abcd"),
            "flag": [True, False, True, True],
            "mixed": [1, "few", "some", "many"],
            "zip": ["10115", "80331", "20095", None],
        }
    )
    assert (fitted["features"], fitted["statistics"]["mean"]) == (["number"], [2])
    assert fitted["ignored"] == ["text", "flag", "mixed", "zip"]
    assert warning_codes(fitted) == []
    assert dataset.fit({"zip": ["1", "3"]}, features="zip")["statistics"]["mean"] == [2]


def test_text_in_a_column_of_mostly_numbers_is_refused_by_its_place(dataset):
    answer = dataset.post("/fit", {"kg": [*range(9), "about 12"]})
    refused(answer, 422, "invalid_data", "'kg' of row 10", "'about 12'")
    assert dataset.fit({"kg": [*range(8), "?", "?"]})["statistics"]["missing"] == [2]


def test_the_last_row_of_a_stream_can_still_bring_a_feature(dataset):
    lines = '{"a": 1}\n' * 600_000 + '{"a": 1, "late": 5}\n'
    statistics = ok(dataset.upload("/fit", lines, features=["late"])).json()["statistics"]
    assert (statistics["count"], statistics["missing"]) == ([1], [600_000])


def test_a_feature_without_values_waits_for_an_append(dataset):
    fitted = dataset.fit({"a": [0, 2], "later": [None, None]})
    assert warning_codes(fitted) == ["empty_feature"]
    assert (fitted["statistics"]["count"], fitted["statistics"]["scale"]) == ([2, 0], [1, None])
    assert dataset.transform({"a": 2}) == {"a": 1}
    assert dataset.transform({"a": 2, "later": "soon"}) == {"a": 1, "later": "soon"}
    refused(
        dataset.post("/transform", {"a": 2, "later": 5}),
        422,
        "invalid_data",
        "'later'",
        "no values",
    )
    dataset.fit({"a": [1]}, mode="append")
    dataset.fit({"a": [1, 1], "later": [4, 6]}, mode="append")
    assert dataset.transform({"a": 1, "later": 6}) == {"a": 0, "later": 1}


@pytest.mark.parametrize(
    ("data", "options", "code", "word"),
    [
        ([], {}, "invalid_data", "no rows"),
        ({"a": []}, {}, "invalid_data", "no rows"),
        ([[]], {}, "invalid_data", "feature"),
        ([[1, 2], [3]], {}, "invalid_data", "row 2"),
        (PRICES, {"features": ["c"]}, "invalid_option", "'c'"),
        (PRICES, {"exclude": ["c"]}, "invalid_option", "'c'"),
        (PRICES, {"features": "a", "exclude": "a"}, "invalid_option", "exclude"),
        (PRICES, {"columns": ["x", "y"]}, "invalid_option", "columns"),
        ([[1, 2]], {"columns": ["x"]}, "invalid_option", "columns"),
        ([[1, 2]], {"columns": ["x", "x"]}, "invalid_option", "columns"),
        ([1, True], {"features": "x0"}, "invalid_data", "True"),
        ([1, 2], {"method": "minmax", "eps": 1}, "invalid_option", "eps"),
    ],
)
def test_a_fit_that_cannot_be_right_stores_nothing(dataset, data, options, code, word):
    refused(dataset.post("/fit", data, **options), 422, code, word)
    refused(dataset.http.get(dataset.path), 404, "not_found")


def test_a_csv_goes_through_and_comes_back(dataset):
    table = "bird,mass,year\nskua,1200,2007\ntern,NA,2008\ngull,800,2009\n"
    assert ok(dataset.upload("/fit", table, exclude="year")).json()["features"] == ["mass"]
    scaled = ok(dataset.upload("/transform", table, {"Content-Type": "text/csv"}))
    rows = [line.split(",") for line in scaled.text.splitlines()]
    assert (rows[1][::2], float(rows[1][1]), float(rows[3][1])) == (["skua", "2007"], 1, -1)
    back = ok(dataset.upload("/inverse", scaled.content, {"Accept": "application/json"})).json()
    assert [row["mass"] for row in back["data"]] == [1200, None, 800]


@pytest.mark.parametrize(
    ("data", "options", "undone"),
    [
        ([[300]], {"columns": ["b"]}, [[300]]),
        ({"b": 300}, {"gamma": [2, 3]}, {"a": None, "b": 300}),
    ],
)
def test_an_answer_with_an_absent_feature_is_undone(dataset, data, options, undone):
    dataset.fit(PRICES)
    answer = ok(dataset.post("/transform", data, absent="missing", **options)).json()
    assert ok(dataset.http.post("/inverse", json=answer)).json()["data"] == undone


def test_an_answer_names_the_columns_that_encoding_made(dataset):
    dataset.fit({"size": ["s", "l"], "n": [1, 3]}, categorical="one_hot")
    answer = ok(dataset.post("/transform", [["s", 3]], columns=["size", "n"])).json()
    assert (answer["columns"], answer["data"]) == (["size=l", "size=s", "n"], [[0, 1, 1]])
    assert ok(dataset.http.post("/inverse", json=answer)).json()["data"] == [["s", 3]]


def test_gamma_by_name_may_name_features_that_are_not_in_use(dataset):
    dataset.fit(PRICES)
    assert dataset.inverse([3], features="b", gamma={"a": 0, "B": 3}) == [300]
    refused(
        dataset.post("/inverse", [3], features="b", gamma={"c": 3}), 422, "invalid_option", "'c'"
    )


def test_text_at_the_end_of_a_csv_points_to_skip_footer(dataset):
    rows = "".join(f"{2000 + i},{i}\n" for i in range(20))
    with_total = f"year,sales\n{rows}Total,180\n"  # no sum, so it is not left out
    refused(dataset.upload("/fit", with_total), 422, "invalid_data", "'Total'", "skip_footer")
    ok(dataset.upload("/fit", with_total, skip_footer=1))
    refused(dataset.upload("/transform", with_total), 422, "invalid_data", "'Total'", "skip_footer")
    problem = refused(
        dataset.upload("/transform", f"year,sales\n1,2\nsoon,1\n{rows}"), 422, "invalid_data"
    )
    assert "skip_footer" not in problem["detail"]


def test_text_at_the_start_of_a_csv_points_to_header(dataset):
    table = "day,rate\nUnit,Percent\nMultiplier,1\n" + "".join(f"d{i},{i}\n" for i in range(30))
    refused(dataset.upload("/fit", table), 422, "invalid_data", "'Percent'", "'header'")
    assert ok(dataset.upload("/fit", table, header=3)).json()["n_samples"] == 30
