"""A call to the service and the same call in process: equal results, errors and warnings."""

import copy
import warnings
from datetime import date
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import zscale
from tests.frames import awkward_frame

RANDOM = np.random.default_rng(0)
MATRIX = RANDOM.normal(1e3, 2, (40, 3))
IMAGES = RANDOM.integers(0, 256, (30, 3, 8, 8), np.uint8)
TABLE = {"a": [1.0, 2.5, None, 7.0], "n": [1, 2, 3, 4], "t": ["x", "y", "x", "y"]}
ROWS = 60_000
LARGE = pd.DataFrame(
    {
        "A ": RANDOM.normal(size=ROWS),
        "b": RANDOM.normal(size=ROWS).astype("f4"),
        "store": RANDOM.choice(["north", "süd"], ROWS),
        "note": "some text",
    }
)
BINNED = pd.DataFrame({"a": [1, 2, 4], "bin": pd.cut([1, 2, 4], [1, 2, 5])})
PER_SAMPLE = {"mask": RANDOM.random(ROWS) < 0.9, "groups": LARGE["store"]}
RECORDS = [
    {"a": Decimal("1.5"), 7: 1, "day": date(2026, 1, 1), "id": 2**70, "tags": ["x"]},
    {7: np.int32(3), "a": float("nan"), "day": None, "id": float("nan")},
    {"a": 4, 7: 8, "id": Decimal("0.10")},
]

# The data, the options of the fit alone, and those of every call.
CASES = {
    "matrix": (MATRIX, {"gamma": [1, 2, 3]}, {}),
    "fortran float32": (np.asfortranarray(MATRIX, "f4"), {}, {}),
    "strided big-endian": (MATRIX.astype(">f8")[::2, ::-1], {"exclude": "x1"}, {}),
    "flat": (MATRIX[:, 0], {}, {}),
    "masked": (np.ma.masked_greater(MATRIX, 1002), {}, {}),
    "objects": (np.array([[1, "a"], [2.5, None]], object), {}, {}),
    "images": (IMAGES, {"weights": np.arange(30)}, {"feature_axis": 1, "mask": IMAGES > 9}),
    "array per sample": (LARGE[["A ", "b"]].to_numpy(), {"weights": np.ones(ROWS)}, PER_SAMPLE),
    "rows": ([[1, 2.0], [3, None], [4, 9]], {"exclude": ["x0"]}, {}),
    "tuples": ([(1, date(2026, 1, 1)), (2, date(2026, 1, 2))], {}, {"columns": ["a", "d"]}),
    "padded lists": ([[1, "pad"], [2, 3], [5, 8]], {}, {"mask": [[1, 0], [1, 1], [1, 1]]}),
    "records": (RECORDS, {"exclude": "id"}, {}),
    "record": ({"a": 1, "t": "x"}, {}, {}),
    "columns": (TABLE, {"group_by": "t", "group_gamma": {"x": 2}}, {}),
    "pandas": (awkward_frame(), {"missing_values": ["?"]}, {}),
    "bins": (BINNED, {}, {}),
    "bins in arrow": (pa.table(BINNED), {}, {}),
    "large pandas": (LARGE, {"group_by": "STORE", "exclude": "note"}, {}),
    "frame per sample": (LARGE, {"weights": RANDOM.random(ROWS)}, PER_SAMPLE),
    "one feature": (LARGE, {"method": "robust"}, {"features": ["a"]}),
    "series": (pd.Series([1, None, 4], [7, 7, 2], "Int64", "y"), {}, {}),
    "unnamed series": (pd.Series([1.0, 2, 4], list("abc")), {}, {}),
    "polars": (pl.DataFrame(TABLE).cast({"t": pl.Categorical}), {"group_by": "t"}, {}),
    "table": (pa.concat_tables([pa.table(TABLE)] * 2), {"exclude": "n"}, {}),
    "record batch": (pa.record_batch(TABLE), {}, {}),
    "no values yet": (pd.DataFrame({"a": [1, 2], "b": [None, None]}), {}, {}),
}


def assert_same(one, other):
    assert type(one) is type(other)
    if isinstance(one, pd.DataFrame):
        pd.testing.assert_frame_equal(one, other, check_exact=True)
    elif isinstance(one, pd.Series):
        pd.testing.assert_series_equal(one, other, check_exact=True)
    elif isinstance(one, np.ndarray):
        np.testing.assert_array_equal(one, other, strict=True)
    elif isinstance(one, dict):
        assert one.keys() == other.keys()
        for key in one:
            assert_same(one[key], other[key])
    elif hasattr(one, "equals"):
        assert one.equals(other)
    else:
        assert repr(one) == repr(other)


def outcome(call, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = call(*arguments, **options)
    assert all(w.category is zscale.DataWarning and w.filename == __file__ for w in caught)
    return result, [str(warning.message) for warning in caught]


def agreed(local, remote, *arguments, **options):
    result, messages = outcome(local, *arguments, **options)
    remote_result, remote_messages = outcome(remote, *arguments, **options)
    assert_same(result, remote_result)
    assert messages == remote_messages
    return result


@pytest.mark.parametrize("case", CASES)
def test_fit_transform_inverse_and_drift_agree(client, dataset, case):
    data, fitting, options = CASES[case]
    original = copy.deepcopy(data)
    scaler, messages = outcome(zscale.fit, data, **fitting, **options)
    description, remote_messages = outcome(client.fit, dataset.id, data, **fitting, **options)
    assert (description["digest"], remote_messages) == (scaler.digest, messages)
    assert client.pull(dataset.id) == scaler

    def drift(*arguments, **keywords):
        report = client.drift(dataset.id, *arguments, **keywords)
        return {name: report[name] for name in report.keys() - {"dataset_id", "version"}}

    scaled = agreed(scaler.transform, partial(client.transform, dataset.id), data, **options)
    assert type(scaled) is type(data)
    agreed(scaler.inverse, partial(client.inverse, dataset.id), scaled, **options)
    agreed(scaler.drift, drift, data, **options)
    assert_same(data, original)


@pytest.mark.parametrize("kind", [list, np.array, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_output_types_and_far_values_agree(client, dataset, kind, dtype):
    data = kind([1.0, 2.0, 4.0])
    client.fit(dataset.id, data)
    scaler = client.pull(dataset.id)
    agreed(scaler.inverse, partial(client.inverse, dataset.id), data, dtype=dtype)
    agreed(scaler.transform, partial(client.transform, dataset.id), kind([1e9]))


@pytest.mark.parametrize(
    "data",
    [
        [],
        {"a": [], "n": []},
        [{"n": 1}],
        {"n": [1]},
        np.empty((0, 2)),
        pd.DataFrame(TABLE).iloc[:0],
        pd.DataFrame(TABLE).drop(columns="a"),
        pl.DataFrame(TABLE).drop("a"),
    ],
)
def test_data_without_rows_or_without_a_feature_agrees(client, dataset, data):
    client.fit(dataset.id, TABLE)
    remote = partial(client.transform, dataset.id)
    agreed(client.pull(dataset.id).transform, remote, data, absent="missing")


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ([[1, float("inf")]], {}),
        ([[1, 2], [3]], {}),
        ([[1, True]], {}),
        (np.ones((2, 5)), {}),
        (np.ones((2, 2), bool), {}),
        (np.ones((2, 2)), {"gama": 1}),
        (np.ones((2, 2)), {"gamma": float("nan")}),
        (np.ones((2, 2)), {"mask": np.ones(3)}),
        (pd.DataFrame({"a": [1.0, True], "n": 1}), {}),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}),
        (LARGE, {}),
        (pd.DataFrame(index=[1, 2]), {"absent": "missing"}),
        ([[]], {"features": "a"}),
        (object(), {}),
        (Path("no such file.csv"), {"output": "out.csv"}),
    ],
)
def test_errors_agree(client, dataset, data, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    client.fit(dataset.id, TABLE)
    with pytest.raises(zscale.InvalidInput) as local:
        client.pull(dataset.id).transform(data, **options)
    with pytest.raises(zscale.InvalidInput) as remote:
        client.transform(dataset.id, data, **options)
    assert repr(local.value) == repr(remote.value)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (IMAGES, {"kind": "group", "num_groups": 3, "feature_axis": 1, "gamma": [1, 2, 3]}),
        (MATRIX, {"kind": "layer", "mask": MATRIX > 999, "beta": 1}),
        (MATRIX.tolist(), {"kind": "rms", "columns": ["a", "b", "c"]}),
        (TABLE, {"kind": "batch", "gamma": {"n": 2}}),
        (pd.DataFrame(TABLE), {"kind": "layer"}),
        (pl.DataFrame(TABLE), {"kind": "batch", "features": ["n", "a"], "gamma": [2, 3]}),
    ],
)
def test_normalize_and_denormalize_agree(client, data, options):
    answer = agreed(zscale.normalize, client.normalize, data, **options)
    agreed(zscale.denormalize, client.denormalize, **answer)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.ndjson.gz", "out.tsv"])
def test_files_agree_byte_for_byte(client, dataset, tmp_path, name):
    path = tmp_path / "in.csv.gz"
    pd.DataFrame(TABLE).to_csv(path, sep=";", decimal=",", index=False)
    assert client.fit(dataset.id, path)["digest"] == zscale.fit(str(path)).digest
    expected = client.pull(dataset.id).transform(path, output=tmp_path / name).read_bytes()
    assert client.transform(dataset.id, path, output=tmp_path / name).read_bytes() == expected
