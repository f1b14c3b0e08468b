"""Which columns are features, and what is refused, by the same rules in every format."""

import json
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zscale
from tests.serving import ok, refused, warning_codes

RANDOM = np.random.default_rng(0)


def saved_as(kind, columns, folder):
    """The table as this kind of data. A column that mixes numbers and text is saved as text."""
    if kind == "lists":
        return columns
    if kind == "ndjson":
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        (folder / "t.ndjson").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return folder / "t.ndjson"
    if kind == "csv":
        pd.DataFrame(columns, dtype=object).to_csv(folder / "t.csv", index=False)
        return folder / "t.csv"
    if kind == "pandas":
        return pd.DataFrame(columns)
    frame = pl.DataFrame(columns, strict=False)
    if kind == "polars":
        return frame
    frame.write_parquet(folder / "t.parquet")
    return folder / "t.parquet"


KINDS = ["lists", "ndjson", "csv", "pandas", "polars", "parquet"]


@pytest.fixture(params=["csv", "lists", "parquet"])
def table(request, tmp_path):
    """Makes a table whose column `v` has the given cells, beside one of numbers."""

    def make(cells, name="v"):
        numbers = [row + 0.5 for row in range(len(cells))]
        return saved_as(request.param, {"n": numbers, name: list(cells)}, tmp_path)

    return make


@pytest.mark.parametrize(
    ("cells", "mean", "unit"),
    [
        (["$10.50", "$12.50", "N/A"], 11.5, "$"),
        (["1.5%", "2.5%"], 2, "%"),
        (["1.2K", "3M"], 1_500_600, None),
        (["5K", "3000"], 4000, None),
        (["$3M", "$5M"], 4e6, "$"),
        (["10", "12-", "(4)"], -2, None),
        (["5 kg", "7kg", "9"], 7, "kg"),
        (["5 m", "7 m"], 6, "m"),
        (["20.5°C", "21.5°C"], 21, "°C"),
        (["USD 10.50", "USD 11.50"], 11, "USD"),
        (["$5/hr", "$7/hr"], 6, "$/hr"),
        (["１０", "12"], 11, None),
        (["10.0", "#DIV/0!", "None", "\\N", ".", "ND", "n/a", "12.0"], 11, None),
        (["10", "12", "#DIV/0!", "11"], 11, None),
        (["10.0", "#WERT!", "#¡DIV/0!", "Err:502", "12.0"], 11, None),
        (["1.5 million", "2.5 million"], 2, "million"),
        (["ND"] * 500 + ["10.5"], 10.5, None),
    ],
)
def test_numbers_as_people_write_them_are_fitted(table, cells, mean, unit):
    with warnings.catch_warnings(action="ignore"):
        scaler = zscale.fit(table(cells))
    assert (scaler.statistics["mean"][1], scaler.schema[1]["unit"]) == (mean, unit)


@pytest.mark.parametrize(
    "cells",
    [
        ["A123", "A124", "A125"],
        ["12A", "12B", "14C", "15B"],
        ["3B", "4B"],
        ["12", "14", "12A", "16"],
        ["12 A", "14 C"],
        ["536365", "536366", "C536379"],
        [f"{1012 + n} A{letter}" for n, letter in enumerate("BCDEFGH")],
        ["SW1A 1AA", "M1 1AE"],
        ["1990s", "2000s"],
        ["(1999)", "(2004)"],
        ["00123B", "00456B"],
        ["SKU 100", "SKU 250"],
        ["2019年", "2020年"],
        ["2020-01", "2020-02"],
        ["1999 Q2", "1999 Q3"],
        ["3 Jan", "4 Jan"],
        ["4th", "5th"],
        ["10 Main St", "12 Main St"],
        ["$10-$20", "$20-$50"],
        ["(555) 123-4567", "(555) 123-4568"],
        ["Alien", "1917", "Heat", "Up"],
        ["007", "120", "130"],
    ],
)
def test_codes_dates_and_words_pass_through(table, cells):
    with warnings.catch_warnings(action="error"):
        assert zscale.fit(table(cells)).features == ["n"]


@pytest.mark.parametrize(
    ("cells", "cell"),
    [
        (["10", "<0.5", "12", "14"], "<0.5"),
        (["<0.5", "<0.5", "<0.1", "1.5"], "<0.5"),
        (["10", "about 12"], "about 12"),
        (["5 kg", "300 g"], "300 g"),
        (["$300m", "$200m"], "$300m"),
        ([*map(str, range(1, 100)), *"abcdefg"], "'a'"),
        ([*map(str, range(1, 1000)), "1O"], "1O"),
    ],
)
def test_a_column_of_numbers_with_other_text_is_refused_and_never_dropped(table, cells, cell):
    with pytest.raises(zscale.InvalidData, match=f"{re.escape(cell)}.*'strip'.*'exclude'"):
        zscale.fit(table(cells))
    assert zscale.fit(table(cells), exclude="v").features == ["n"]


@pytest.mark.parametrize("cell", ["5%", "1.5 million", "2 bn", "50¢"])
def test_a_multiplier_beside_bare_numbers_is_refused(table, cell):
    with pytest.raises(zscale.InvalidData, match=r"without it.*'strip'"):
        zscale.fit(table([cell, "900.5"]))


def test_one_leading_zero_among_many_numbers_drops_no_column(tmp_path):
    path = saved_as("csv", {"v": [*range(1000), "007"], "n": [0.5] * 1000 + [1]}, tmp_path)
    with pytest.raises(zscale.InvalidData, match=r"leading zeros.*'exclude'.*'features'"):
        zscale.fit(path)
    assert zscale.fit(path, features="v").statistics["count"] == [1001]


def test_whole_numbers_as_strings_are_text_only_beside_typed_numbers():
    assert zscale.fit({"shop": ["7", "9"], "a": ["1.0", "2.0"], "b": [1, 2]}).features == ["a", "b"]
    assert zscale.fit({"shop": ["7", "9"], "zone": ["07", "11"]}).features == ["shop"]
    assert zscale.fit({"shop": ["7", "", "9"], "b": [1, 2, 4]}).features == ["b"]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        *((name, [3, 5], "identifier") for name in ("id", "ZIP", "postcode", "order_id", "userId")),
        ("Order ID", [3, None, 5], "identifier"),
        ("order_id", [1234567890123456789, 1334567890123456781], "identifier"),
        ("orderDate", [20260101, 20260102], "date"),
        *((name, [3, 5], None) for name in ("paid", "uv_index", "GRID", "index", "date")),
        ("update", [20260101, 20260102], None),
        ("due_date", [20260101, 20261301], None),
        ("id", [3.5, 5.0], None),
    ],
)
def test_a_name_marks_whole_numbers_as_identifiers_unless_features_lists_it(
    table, name, cells, reason
):
    assert zscale.fit(table(cells, name)).schema[1]["reason"] == reason
    assert zscale.fit(table(cells, name), features=name).features == [name]


def test_an_identifier_without_values_is_no_feature(table):
    scaler = zscale.fit(table([None, None], "order_id"))
    assert scaler.transform({"n": 1.5, "order_id": 1001}) == {"n": 1, "order_id": 1001}


def test_the_index_of_a_shuffled_frame_passes_through(tmp_path):
    pd.DataFrame({"v": [1, 2, 4]}, index=[5, 2, 9]).to_csv(tmp_path / "t.csv")
    assert zscale.fit(tmp_path / "t.csv").features == ["v"]


def test_a_later_file_may_have_a_row_of_units(tmp_path):
    (tmp_path / "t.csv").write_text("mass,t\nkg,s\n1,2\n3,4\n")
    scaler = zscale.fit({"mass": [1, 3], "t": [2, 4]})
    scaled = scaler.transform(tmp_path / "t.csv", output=tmp_path / "out.json")
    assert [list(row.values()) for row in json.loads(scaled.read_text())["data"]] == [
        [-1, -1],
        [1, 1],
    ]


def test_one_column_does_not_decide_the_decimal_mark(tmp_path):
    (tmp_path / "t.csv").write_text("v\n1.064\n980\n2.500\n")
    with pytest.raises(zscale.InvalidData, match="decimal"):
        zscale.fit(tmp_path / "t.csv")


def test_row_numbers_and_categorical_types_pass_through():
    frame = pd.DataFrame({"index": [4, 9], "store": pd.Categorical([101, 205]), "v": [1.0, 2]})
    assert [column["reason"] for column in zscale.fit(frame).schema] == [
        "index",
        "categorical",
        None,
    ]


@pytest.mark.parametrize("container", [list, np.array])
@pytest.mark.parametrize(
    ("cells", "features"),
    [
        ([2**60, 2**60 + 3], ["x0"]),
        ([[1, 2**60], [2, 2**60 + 3]], ["x0", "x1"]),
        ([[[1, 2**60], [2, 2**60]], [[1, 2**60], [2, 2**60 + 3]]], ["x0", "x1"]),
    ],
)
@pytest.mark.filterwarnings("ignore:constant_feature")
def test_an_integer_that_float64_cannot_hold_is_refused_in_an_array(container, cells, features):
    axis = {"feature_axis": -1} if np.ndim(cells) > 2 else {}
    with pytest.raises(zscale.InvalidData, match=rf"'{features[-1]}' of \w+ 2 holds {2**60 + 3}"):
        zscale.fit(container(cells), **axis)
    assert zscale.fit(container(cells), features=features, **axis).statistics["max"][-1] == 2**60


def test_an_integer_that_float64_cannot_hold_is_refused(table):
    data = table([2**53 + 1, 2**60])
    with pytest.raises(zscale.InvalidData, match=r"9007199254740993.*'exclude'.*'features'"):
        zscale.fit(data)
    assert zscale.fit(data, features="v").statistics["max"] == [2**60]
    assert zscale.fit(table([1e20 / 3, 2.0**60])).features == ["n", "v"]


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([3.5, -9999, 4.5], "-9999"),
        (np.float32([3.5, -999.9, 4.5]), "-999.9"),
        (np.float32([3.5, -3.4028235e38, 4.5]), "-3.4028235e+38"),
        ([3.5, -3.40282e38, 4.5], "-3.40282e+38"),
        ([0.4, -9.99, 1.3], "-9.99"),
        ([-10, 25, -99.9], "-99.9"),
        ([2.3, 2.6, -999.25], "-999.25"),
        ([1, 2, -9999, -999, 9999], "-999 and -9999 and 9999"),
        (np.float32([280, 290, 1e20]), "1e+20"),
        ([*range(18, 90), *[999] * 40], "999"),
        (np.append(RANDOM.normal(1013, 9, 1_100_000), 9999.9), "9999.9"),
    ],
)
def test_a_missing_code_is_refused_with_an_option_to_copy(values, code):
    with pytest.raises(zscale.InvalidData, match=re.escape(f"{code} in 'x0'")) as refusal:
        zscale.fit(values)
    option = json.loads(re.search(r"'missing_values': (\{.*?\})", str(refusal.value))[1])
    kept = np.array(values, float)[np.abs(values) < min(map(abs, option["x0"])) * 0.999]
    assert zscale.fit(values, missing_values=option).statistics["mean"] == pytest.approx(
        kept.mean()
    )
    assert zscale.fit(values, missing_values=[]).statistics["count"] == [len(values)]


@pytest.mark.parametrize(
    "values",
    [
        range(1000),
        [998, 999],
        [-999, -850, 300, 1200, -20],
        np.append(RANDOM.integers(10_000, 99_000, 500), 99_999),
        RANDOM.lognormal(4, 1, 5000).clip(max=999),
        [-99, -40, 10, 60],
        np.int16([-32768, -20000, 15000, 32767]),
    ],
)
def test_a_value_among_its_like_is_no_code(values):
    assert zscale.fit(values).statistics["count"] == [len(values)]


def test_codes_are_judged_by_column_in_the_datas_own_units_and_not_in_padding():
    table = {"a": [1, 2, -999], "b": ["1%", "2%", "-9999"], "c": [1, 2, 99999]}
    with pytest.raises(zscale.InvalidData, match="-9999 in 'b', 99999 in 'c'") as refusal:
        zscale.fit(table, missing_values={"a": []}, per_feature={"c": {"pre_transform": "log"}})
    assert '{"a": [], "b": [-9999], "c": [99999]}' in str(refusal.value)
    assert zscale.fit([1, 2, 3, -9999], mask=[1, 1, 1, 0]).statistics["min"] == [1]


def test_a_later_code_is_refused_until_the_call_or_a_version_settles_it(dataset):
    dataset.fit([100, 120, 140])
    for route, options in [("/transform", {}), ("/fit", {"mode": "append"})]:
        refused(dataset.post(route, [120, -999], **options), 422, "invalid_data", "from_version")
    assert dataset.transform([120, -999], missing_values=[])[0] == 0
    refused(dataset.post("/transform", [1], missing_values=[1]), 422, "invalid_option")
    ok(dataset.add_version(from_version=1, missing_values={"x0": [-999]}))
    assert dataset.transform([-999]) == [None]
    appended = dataset.fit([-9999], mode="append", missing_values=[])
    assert (appended["statistics"]["min"], appended["options"]["missing_values"]) == (
        [-9999],
        {"x0": [-999]},
    )
    assert dataset.transform([-9999])[0] < 0


def test_a_positive_code_in_an_append_is_pointed_out(dataset):
    dataset.fit([1, 2, 3])
    assert warning_codes(dataset.fit([4, 9999], mode="append")) == ["suspected_missing_code"]


ROWS = [["a", 10, 1], ["b", 20, 2], ["c", 30, 4]]


@pytest.mark.parametrize("kind", ["csv", "lists", "parquet"])
@pytest.mark.parametrize(
    ("rows", "n_samples"),
    [
        ([*ROWS, ["Total", 60, 7]], 3),
        ([*ROWS, [None, 60, None]], 3),
        ([["All items", 60, 7], *ROWS, ["Grand total:", 60, 7]], 3),
        ([["a", 33.3, 1], ["b", 33.3, 2], ["c", 33.3, 4], ["Summe", 100.0, 7]], 3),
        ([["2021", 10, 1], ["2022", 20, 2], ["Total", 30, 3]], 2),
        ([["a", "1.2K", 1], ["b", "2.3K", 2], ["c", "3.1K", 4], ["Total", "6.7K", 7]], 3),
        ([*ROWS, ["Total", 40, 3]], 4),
        ([["Total", 40, 3], *ROWS], 4),
        ([*ROWS, ["Total", 60, 8]], 4),
        ([*ROWS, ["d", 60, 7]], 4),
        ([["a", 10, 1], ["Total", 10, 1]], 2),
        ([["a", 1, 1], ["b", -1, -1], ["Total", 0, 0]], 3),
        ([[None, 1, 1], ["checked", 2, 2], [None, 3, 3], [None, 6, 6]], 4),
    ],
)
def test_a_row_of_totals_is_left_out(tmp_path, kind, rows, n_samples):
    columns = dict(zip(["item", "v", "q"], map(list, zip(*rows, strict=True)), strict=True))
    with warnings.catch_warnings(record=True, action="always") as caught:
        scaler = zscale.fit(saved_as(kind, columns, tmp_path))
    assert scaler.n_samples == scaler.statistics["count"][-2] == n_samples
    assert any("total_row" in str(one.message) for one in caught) == (n_samples < len(rows))


@pytest.mark.filterwarnings("ignore:total_row")
def test_totals_are_found_in_an_index_in_chunks_and_beside_identifiers(service, dataset, tmp_path):
    frame = pd.DataFrame({"shop": list("abcde"), "v": [10, 20, 30, 40, 50]})
    margins = frame.pivot_table(index="shop", values="v", aggfunc="sum", margins=True)
    margins.to_csv(tmp_path / "shops.csv")
    (tmp_path / "ids.csv").write_text("id,v\n1,10\n2,20\n3,30\n4,40\n5,50\n,150\n")
    chunks = pd.read_csv(tmp_path / "shops.csv", chunksize=4)
    for data in (margins, chunks, tmp_path / "ids.csv"):
        assert zscale.fit(data).statistics["mean"] == [30]
    with zscale.Client(service.url) as client:
        stored = client.fit(dataset.id, margins)
    assert (stored["statistics"]["mean"], stored["ignored"]) == ([30], [])


def test_a_file_with_totals_does_not_drift_from_itself(dataset):
    text = "year,v\n2020,10\n2021,20\n2022,30\nTotal,60\n"
    ok(dataset.upload("/fit", text))
    report = ok(dataset.upload("/drift", text)).json()
    assert (report["n_samples"], report["features"]["v"]["mean_shift"]) == (3, 0)
    assert "total_row" in warning_codes(report)


def test_a_third_record_without_a_label_is_no_total(tmp_path):
    table = {"kind": ["a", "b", None], "v": [1, 2, 3]}
    assert zscale.fit(table).n_samples == 3
    assert zscale.fit(saved_as("csv", table, tmp_path), categorical="one_hot").n_samples == 3


@pytest.mark.parametrize("labels", [["1.1", "1.10"], ["1", "01"]])
def test_a_number_that_two_labels_spell_is_refused(labels):
    table, record = {"g": labels * 2, "v": [0, 5, 2, 9]}, {"g": json.loads(labels[0]), "v": 1}
    for options in ({"group_by": "g"}, {"per_feature": {"g": {"categorical": "ordinal"}}}):
        with pytest.raises(zscale.InvalidData, match=rf"'{labels[1]}'.*as text"):
            zscale.fit(table, **options).transform(record)


def test_each_files_totals_are_left_out_before_they_need_a_group(tmp_path):
    body = "".join(f"{'xy'[row % 2]},{row % 7},{'z' * 200}\n" for row in range(21_000))
    for name in ("a.csv", "b.csv"):  # each has several batches
        (tmp_path / name).write_text(f"g,v,note\n{body},63000,\n")
    with pytest.warns(zscale.DataWarning, match="total_row"):
        scaler = zscale.fit(tmp_path, group_by="g")
    assert (scaler.n_samples, scaler.statistics["mean"], [*scaler.groups]) == (
        42_000,
        [3],
        ["x", "y"],
    )


def test_files_of_records_may_omit_null_fields_but_other_files_may_not_lack_a_column(tmp_path):
    (tmp_path / "0.ndjson").write_text('{"a": 1}\n{"a": 3}\n')
    (tmp_path / "1.ndjson").write_text('{"b": 5}\n{"b": 7}\n')
    statistics = zscale.fit(tmp_path).statistics
    assert (statistics["mean"].tolist(), statistics["missing"].tolist()) == ([2, 6], [2, 2])
    (tmp_path / "2.csv").write_text("a,note\n1,x\n")
    with pytest.raises(zscale.InvalidData, match=r"2\.csv: It lacks the feature 'b'"):
        zscale.fit(tmp_path)


CENTS = st.integers(-5000, 5000).map(lambda cents: cents / 100 + 0.005)
COLUMNS = {
    "size": CENTS | st.none(),
    "price": CENTS.map(lambda value: f"${value:.2f}") | st.sampled_from(["#N/A", "ND"]),
    "mass": st.integers(1, 90).map("{} kg".format),
    "user_id": st.integers(0, 2**62),
    "title": st.sampled_from(["Alien", "Heat", "1999 Q2"]),
    "shop": st.sampled_from(["01", "1", "1.1", "1.10", "ND", "2026-01-01 06:00"]),
}


@settings(max_examples=15)
@given(st.lists(st.fixed_dictionaries(COLUMNS), min_size=2, max_size=6))
@pytest.mark.filterwarnings("ignore::zscale.DataWarning")
def test_a_table_gives_the_same_features_labels_and_numbers_in_every_format(tmp_path, rows):
    columns = {name: [row[name] for row in rows] for name in COLUMNS}
    scalers = [zscale.fit(saved_as(kind, columns, tmp_path), group_by="shop") for kind in KINDS]
    assert len({scaler.digest for scaler in scalers}) == 1
    assert scalers[0].features == ["size", "price", "mass"]
    assert set(scalers[0].groups) == {
        shop.replace(" 06:00", "T06:00:00") for shop in columns["shop"]
    }
    assert scalers[0].statistics["mean"][2] == pytest.approx(
        np.mean([int(m[:-3]) for m in columns["mass"]])
    )
