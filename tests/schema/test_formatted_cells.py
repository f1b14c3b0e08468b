"""`formatted_numbers` and `strip`, in every kind of data."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import zscale
from tests.serving import ok, refused, warning_codes
from zscale.io.python import open_values
from zscale.limits import UNLIMITED
from zscale.ops.fit.accumulate import accumulate
from zscale.ops.fit.plan import plan_new_fit
from zscale.options import FitOptions

FORMATTED = {"formatted_numbers": True}


@pytest.fixture(params=["csv", "ndjson", "lists", "pandas", "polars"])
def table(request, tmp_path):
    """Makes a table whose column `v` has the given texts."""

    def make(cells):
        columns = {"name": ["x"] * len(cells), "v": cells}
        path = tmp_path / f"table.{request.param}"
        if request.param == "csv":
            path.write_text("name;v\n" + "".join(f"x;{cell or ''}\n" for cell in cells))
        elif request.param == "ndjson":
            path.write_text("".join(json.dumps({"name": "x", "v": c}) + "\n" for c in cells))
        else:
            return {"lists": dict, "pandas": pd.DataFrame, "polars": pl.DataFrame}[request.param](
                columns
            )
        return path

    return make


@pytest.mark.parametrize(
    ("cells", "options", "low", "high"),
    [
        (["$10.50", None, "$1,012.50", "20"], FORMATTED, 10.5, 1012.5),
        (["10,50 €", "1.200 €"], FORMATTED, 10.5, 1200),
        (["10,50 €", "1.200"], FORMATTED, 10.5, 1200),
        (["1.5%", "-0.5%"], FORMATTED, -0.5, 1.5),
        (["$(300.00)", "$-"], FORMATTED, -300, 0),
        (["1.1K", "4.1M"], FORMATTED, 1100, 4_100_000),
        (["$1,200", "$300"], FORMATTED | {"decimal": "."}, 300, 1200),
        (["$-999", "$5", "$7", "tbd"], FORMATTED | {"missing_values": [-999, "tbd"]}, 5, 7),
        (["5%", "-999", "7%"], FORMATTED | {"missing_values": [-999]}, 5, 7),
        (["10", "12 p", "14*"], {"strip": ["p", "*"]}, 10, 14),
        (["1,5 kg", "1.200 kg"], {"strip": "kg"}, 1.5, 1200),
        (["5%", "7"], FORMATTED | {"strip": "%"}, 5, 7),
    ],
)
def test_the_numbers_are_read_exactly(table, cells, options, low, high):
    scaler = zscale.fit(table(cells), **options)
    assert scaler.features == ["v"]
    assert (scaler.statistics["min"][0], scaler.statistics["max"][0]) == (low, high)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["$5", "€7"], "row 2 holds '€7'.*'strip'"),
        (["$5", "6", "A$7"], r"row 3 holds 'A\$7'"),
        (["5%", "0.07"], "with '%' and without it"),
        (["0.07", "5%"], "with '%' and without it"),
        (["5%", "$7"], "row 2"),
        (["$1,200", "$300"], "two ways.*'decimal'"),
        (["1,5 €", "2.5 €"], "two ways"),
    ],
)
def test_what_can_be_read_two_ways_is_refused(table, cells, words):
    with pytest.raises(zscale.InvalidData, match=words):
        zscale.fit(table(cells), **FORMATTED)


def test_units_count_only_in_features():
    notes = ["$5", "€7", "ask", "ask", "ask"]
    assert zscale.fit({"note": notes, "v": [1, 2, 3, 4, 5]}).features == ["v"]


def test_units_are_compared_across_batches(tmp_path):
    lines = ['{"v": "5%", "pad": "' + "x" * 1000 + '"}\n'] * 1100 + ['{"v": "$5"}\n']
    (path := tmp_path / "long.ndjson").write_text("".join(lines))
    with pytest.raises(zscale.InvalidData, match="row 1101"):
        zscale.fit(path, **FORMATTED)


def test_units_are_compared_across_parts_that_were_read_apart():
    sources = [open_values({"v": [cell]}, UNLIMITED) for cell in ("$5", "€7")]
    plan, _ = plan_new_fit(sources[0], FitOptions.parse(FORMATTED), UNLIMITED)
    dollars, euros = (accumulate(source, plan, UNLIMITED) for source in sources)
    dollars += euros
    with pytest.raises(zscale.InvalidData, match=r"'v'.*unit"):
        dollars.profiles[0].refuse_faults({"v"})


def test_padding_is_not_read():
    scaler = zscale.fit([["5%"], ["7%"], [0]], mask=[1, 1, 0], **FORMATTED)
    assert scaler.statistics["mean"] == [6]


@pytest.mark.parametrize(
    ("text", "options", "means"),
    [
        ("price\n10,50 €\n12,50 €\n13 €\n", FORMATTED, [12]),
        ("price\n$1,200.50\n$299.50\n", FORMATTED, [750]),
        ("a;b\n10,50 €;1,5 %\n11,50 €;2,5 %\n", FORMATTED, [11, 2]),
        ("item,cost\n,USD\ntea,$5\ncoffee,$7\n", FORMATTED, [6]),
        ("1,$10\n3,$12\n", FORMATTED, [2, 11]),
        ("mass\n5 kg\n7 kg\n", {"strip": "kg"}, [6]),
    ],
)
def test_detection_sees_the_numbers_too(dataset, text, options, means):
    assert ok(dataset.upload("/fit", text, **options)).json()["statistics"]["mean"] == means


def test_a_first_row_of_only_formatted_numbers_may_be_names(dataset):
    text = "runner,5K,10K\nA,20,41\nB,22,45\n"
    refused(dataset.upload("/fit", text, **FORMATTED), 422, "invalid_data", "`header`")
    answer = ok(dataset.upload("/fit", text, header=True, **FORMATTED)).json()
    assert answer["features"] == ["5K", "10K"]


def test_later_calls_inherit_the_options(dataset):
    dataset.fit({"v": ["$10*", "$30"]}, strip="*", **FORMATTED)
    assert dataset.transform({"v": ["$40*", 20]}) == {"v": [2, 0]}
    assert dataset.inverse({"v": [2]}) == {"v": [40]}
    assert ok(dataset.upload("/transform", "n,v\n1,$40*\n")).text == "n,v\n1,2.0\n"
    assert ok(dataset.post("/drift", {"v": ["$40"]})).json()["n_samples"] == 1
    assert dataset.fit({"v": ["$50"]}, mode="append")["statistics"]["mean"] == [30]
    refused(dataset.post("/fit", {"v": [1]}, mode="append", strip="p"), 409, "conflict", "'strip'")


def test_a_version_can_gain_the_option_without_data(dataset):
    dataset.fit({"v": [10, 30]}, formatted_numbers=False)
    refused(dataset.post("/transform", {"v": "(40)"}), 422, "invalid_data", "'formatted_numbers'")
    assert warning_codes(ok(dataset.add_version(from_version=1, **FORMATTED)).json()) == []
    assert dataset.transform({"v": "(40)"}) == {"v": -6}


def test_a_later_call_has_the_fitted_unit_or_none(dataset):
    dataset.fit({"cost": ["$10", "$30"], "share": ["1%", "3%"], "n": [1, 3], "new": [None] * 2})
    row = {"cost": 30, "share": 3, "n": 3, "new": None}
    assert dataset.transform(row) == {"cost": 1, "share": 1, "n": 1, "new": None}
    for other in ({"cost": "€30"}, {"n": "3 kg"}):
        refused(dataset.post("/transform", row | other), 422, "invalid_data", "unit")
        refused(dataset.post("/fit", [row | other], mode="append"), 422, "invalid_data", "unit")
    appended = dataset.fit([row | {"new": "5 kg"}], mode="append", formatted_numbers=False)
    assert [column["unit"] for column in appended["schema"]] == ["$", "%", None, "kg"]
    with pytest.raises(zscale.Conflict, match="one unit"):
        zscale.fit(["$1", "$2"]) + zscale.fit(["€1", "€2"])


def test_a_version_without_types_takes_any_one_sign_as_it_did():
    document = json.loads(zscale.fit({"v": ["$10", "$30"]}).to_json())
    del document["schema"]
    released = zscale.Scaler.from_json(json.dumps(document | {"format_version": 2}))
    assert released.transform({"v": "€30"}) == {"v": 1}
    with pytest.raises(zscale.InvalidData, match="unit"):
        released.transform({"v": "30 kg"})


def test_a_power_is_estimated_from_the_same_numbers():
    values = np.random.default_rng(0).lognormal(size=50).round(2).tolist()
    plain = zscale.fit({"v": values}, pre_transform="box_cox")
    priced = zscale.fit({"v": [f"${v}" for v in values]}, pre_transform="box_cox", **FORMATTED)
    assert priced.transform({"v": "$2"}) == plain.transform({"v": 2})


def test_the_document_keeps_the_options_only_while_they_are_on():
    plain, off = zscale.fit([1, 3]), zscale.fit([1, 3], strip=[])
    assert off.to_json() == plain.to_json()
    on = zscale.Scaler.from_json(zscale.fit([1, 3], strip=["kg", "*"]).to_json())
    assert on.transform(["4 kg"]) == [2]
    assert on == zscale.fit([1, 3], strip=["*", "kg", "*"]) != plain
    assert on.derive(strip=[]).to_json() == plain.to_json()


@pytest.mark.parametrize("strip", ["", [" "], [1]])
def test_strip_takes_only_texts(strip):
    with pytest.raises(zscale.InvalidOption, match="'strip'"):
        zscale.fit([1, 3], strip=strip)


def test_a_norm_takes_the_options_too():
    answer = zscale.normalize({"v": ["$10*", "$30"]}, kind="batch", eps=0, strip="*", **FORMATTED)
    assert answer["data"] == {"v": [-1, 1]}
