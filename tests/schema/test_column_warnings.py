"""What a fit says about columns that it leaves out, or should have left out."""

import warnings

import numpy as np
import pandas as pd
import pytest

import zscale
from tests.serving import warning_codes

RANDOM = np.random.default_rng(0)


def warned(data, **options):
    """The message of each warning, by its code."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        zscale.fit(data, **options)
    return dict(str(each.message).split(": ", 1) for each in caught)


@pytest.fixture(params=["csv", "lists", "pandas"])
def table(request, tmp_path):
    """Makes a table whose column `v` has the given cells, beside one of numbers."""

    def make(cells):
        columns = {"n": list(range(len(cells))), "v": list(cells)}
        if request.param == "lists":
            return columns
        if request.param == "pandas":
            return pd.DataFrame(columns)
        pd.DataFrame(columns).to_csv(tmp_path / "table.csv", index=False)
        return tmp_path / "table.csv"

    return make


@pytest.mark.parametrize(
    ("cells", "code", "words"),
    [
        (["$10.50", "$12", "N/A"], "formatted_numbers", "'formatted_numbers'"),
        (["1.5%", "on request", "2%"], "formatted_numbers", "'formatted_numbers'"),
        (["1.2K", "3M"], "formatted_numbers", "'formatted_numbers'"),
        (["5 kg", "7.5 kg"], "text_beside_numbers", "'strip': [\"kg\"]"),
        (["1200 kg", "3400 kg"], "text_beside_numbers", "'strip': [\"kg\"]"),
        (["USD 10.50", "USD 2000"], "text_beside_numbers", "'strip': [\"USD\"]"),
        (["1500 EUR", "2500 EUR"], "text_beside_numbers", "'strip': [\"EUR\"]"),
        (["5 kg", "300 g"], "text_beside_numbers", "in one unit"),
        (["$1.2bn", "$300m"], "text_beside_numbers", "in one unit"),
        (["₹1,23,456", "₹12,34,567"], "text_beside_numbers", "plain numbers"),
        (["10", "12 p", "14*"], "mixed_column", "'strip'"),
        ([[1, 0.5], [3, 0.7]], "list_column", "'feature_axis'"),
    ],
)
def test_an_ignored_column_is_named_with_its_remedy(table, cells, code, words):
    message = warned(table(cells))[code]
    assert "'v'" in message
    assert words in message
    assert warned(table(cells), exclude="v") == warned(table(cells), features="n") == {}


@pytest.mark.parametrize(
    "cells",
    [
        ["A123", "A124", "A125"],
        ["12A", "12B", "14C", "15B"],
        ["1012 AB", "1013 AB"],
        ["SW1A 1AA", "M1 1AE"],
        ["1990s", "2000s"],
        ["(1999)", "(2004)"],
        ["1001M", "1002M"],
        ["00123B", "00456B"],
        ["SKU 100", "SKU 250"],
        ["2019年", "2020年"],
        ["2020-01", "2020-02"],
        ["2020Q1", "2021Q1"],
        ["1st", "2nd", "3rd"],
        ["10 Main St", "12 Main St"],
        ["(555) 123-4567", "(555) 123-4568"],
        [["red"], ["green", "blue"]],
    ],
)
def test_identifiers_dates_and_words_are_just_text(table, cells):
    assert warned(table(cells)) == {}


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([3.5, -9999, 4.5], "-9999"),
        ([-3000, -9999, 4000], "-9999"),
        (np.float32([3.5, -999.9, 4.5]), "-999.9"),
        (np.float32([3.5, -3.4028235e38, 4.5]), "-3.4028235e+38"),
        ([0.4, -9.99, 1.3], "-9.99"),
        ([-10, 25, -99.9], "-99.9"),
        ([2.3, 2.6, -999.25], "-999.25"),
        ([1, 2, -9984], "-9984"),
        (np.float32([280, 290, 1e20]), "1e+20"),
        ([*range(18, 90), *[999] * 40], "999"),
        ([1990, 2005, 2020, 9999], "9999"),
        (np.append(RANDOM.normal(1013, 9, 2_000_000), 9999.9), "9999.9"),
    ],
)
def test_a_code_for_missing_is_pointed_out_until_it_is_declared(values, code):
    assert f"{code} in 'x0'" in warned(values)["suspected_missing_code"]
    assert warned(values, missing_values=[float(code)]) == {}


@pytest.mark.parametrize(
    "values",
    [
        range(1000),
        np.arange(10_000_000, dtype=np.int32),
        [997, 998, 999],
        [1, 999],
        np.append(RANDOM.integers(10_000, 99_000, 500), 99_999),
        RANDOM.lognormal(4, 1, 5000).clip(max=999),
        [-99.9, -87.6, -122.3 + 30, -71],
        [-99, -40, 10, 60],
        np.int16([-32768, -20000, 15000, 32767]),
    ],
)
def test_a_value_among_its_like_is_no_code(values):
    assert warned(values) == {}


def test_a_code_is_seen_through_a_pre_transform_and_not_in_padding_or_ignored_columns():
    assert "99999" in warned([1, 2, 3, 99999], pre_transform="log")["suspected_missing_code"]
    assert warned([1, 2, 3, -9999], mask=[1, 1, 1, 0]) == {}
    assert warned({"v": [1, 2, 3], "note": [-9999, "a", "b"]}).keys() == {"mixed_column"}


def test_an_append_speaks_only_of_its_own_data(dataset):
    dataset.fit([1, 2, 3])
    assert warning_codes(dataset.fit([4, -9999], mode="append")) == ["suspected_missing_code"]
    assert warning_codes(dataset.fit([4, 5], mode="append")) == []
