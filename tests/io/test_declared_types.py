"""Every typed format declares the same column types for the same table."""

import datetime
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.io.files import LIMITS, ipc, npy, npz, parquet
from zscale.io import formats
from zscale.io.array_batch import ArrayBatch
from zscale.io.frames.pandas import PandasSource
from zscale.io.frames.polars import PolarsSource
from zscale.io.hive import with_folder_columns
from zscale.io.source import ReadHints

COLUMNS = [
    ("integer", pa.array([1], pa.uint8())),
    ("integer", pa.array([Decimal(1)], pa.decimal128(5, 0))),
    ("float", pa.array([1.0], pa.float32())),
    ("float", pa.array([Decimal("1.5")])),
    ("boolean", pa.array([True])),
    ("text", pa.array(["1"])),
    ("date", pa.array([datetime.date(2025, 1, 1)])),
    ("timestamp", pa.array([0], pa.timestamp("us", "UTC"))),
    ("category", pa.array(["a"]).dictionary_encode()),
    ("vector", pa.array([[1, 2]])),
    ("vector", pa.array([[[1.5]]])),
    ("vector", pa.array([[1.5]], pa.list_(pa.float32(), 1))),
    ("other", pa.array([["a"]])),
    ("other", pa.array([{"a": 1}])),
    ("other", pa.array([1], pa.duration("us"))),
    (None, pa.nulls(1)),
]
TABLE = pa.table({f"c{index}": array for index, (_, array) in enumerate(COLUMNS)})


def opened(file_format, content):
    return file_format.open(io.BytesIO(content), LIMITS)


def first_batch(source):
    return next(source.batches(ReadHints()))


def declared(source):
    return list(first_batch(source).declared_types())


@pytest.mark.parametrize(
    "open_table",
    [
        lambda table: opened(formats.ARROW, ipc(table)),
        lambda table: opened(formats.PARQUET, parquet(table)),
        lambda table: PandasSource(table.to_pandas(types_mapper=pd.ArrowDtype)),
        lambda table: PolarsSource(pl.from_arrow(table)),
    ],
    ids=["arrow", "parquet", "pandas", "polars"],
)
def test_typed_tables(open_table):
    assert declared(open_table(TABLE)) == [expected for expected, _ in COLUMNS]


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        ("int32", "integer"),
        ("Int64", "integer"),
        ("Float32", "float"),
        ("Sparse[float]", "float"),
        ("bool", "boolean"),
        ("boolean", "boolean"),
        ("string", "text"),
        ("category", "category"),
        ("datetime64[ns]", "timestamp"),
        ("datetime64[ns, UTC]", "timestamp"),
        ("timedelta64[ns]", "other"),
        ("object", None),
    ],
)
def test_pandas_dtypes(dtype, expected):
    assert declared(PandasSource(pd.Series([1]).astype(dtype))) == [expected]


def test_categories_in_pandas_metadata():
    frame = pd.DataFrame({"a": pd.Categorical([1, 2])})
    assert declared(opened(formats.PARQUET, frame.to_parquet())) == ["category"]
    content = frame.to_json(orient="table", index=False).encode()
    assert declared(opened(formats.JSON, content)) == ["category"]


def test_arrays():
    assert declared(opened(formats.NPY, npy(np.ones((1, 2), np.int8)))) == ["integer"] * 2
    assert ArrayBatch(np.zeros((1, 1), "M8[D]")).declared_types() == ["date"]
    assert ArrayBatch(np.ones((1, 1), object)).declared_types() == [None]


@pytest.mark.parametrize(
    ("file_format", "content", "expected"),
    [
        (formats.NPZ, npz(data=np.ones((1, 1))), "float"),
        (formats.JSON, b"[[1.5]]", None),
        (formats.NDJSON, b'{"a": 1}', None),
    ],
)
def test_names_and_folder_columns_keep_the_types(file_format, content, expected):
    batch = first_batch(opened(file_format, content)).with_names(("a",))
    assert with_folder_columns(batch, {"year": 2025}).declared_types() == [expected, "category"]


def test_csv_declares_nothing():
    assert declared(opened(formats.CSV, b"a,b\n1,x\n")) == [None, None]
