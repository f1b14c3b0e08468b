"""Long columns are read where they lie. Every check must still see them as it sees one array."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import zscale

ROWS = 30_000  # enough that no frame is first copied into one array

pytestmark = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])


def columns():
    rng = np.random.default_rng(0)
    return {
        "shop": ["north", "south"] * (ROWS // 2),
        "price": rng.normal(50, 5, ROWS),
        "units": rng.integers(1, 9, ROWS),
        "weight": rng.random(ROWS, np.float32),
    }


def test_the_results_are_those_of_an_array(make):
    data = columns()
    array = np.column_stack([data["price"], data["units"], data["weight"]])
    scaler, expected = zscale.fit(make(data)), zscale.fit(array)
    assert scaler.features == ["price", "units", "weight"]
    assert scaler.statistics["var"].tolist() == expected.statistics["var"].tolist()
    scaled = scaler.transform(make(data), dtype="float64")
    found = np.column_stack([scaled[name] for name in scaler.features])
    np.testing.assert_array_equal(found, expected.transform(array))


@pytest.mark.parametrize(("value", "complaint"), [(-9999, "-9999"), (np.inf, "row 20001")])
def test_a_wrong_value_is_refused_by_a_fit_and_by_a_transform(make, value, complaint):
    data = columns()
    scaler = zscale.fit(make(data))
    data["price"][20_000] = value
    for call in (zscale.fit, scaler.transform):
        with pytest.raises(zscale.InvalidData, match=complaint):
            call(make(data))


def test_a_row_of_totals_is_left_out(make):
    data = columns()
    del data["weight"]
    data["shop"][-1] = "Total"
    for name in ("price", "units"):
        data[name][-1] = data[name][:-1].sum()
    with pytest.warns(zscale.DataWarning, match="total_row"):
        scaler = zscale.fit(make(data))
    assert scaler.statistics["max"].tolist() == [data["price"][:-1].max(), 8]
