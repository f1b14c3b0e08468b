"""What an answer must keep of a Parquet file, and columns that Python cannot hold."""

import io
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import zscale
from tests.serving import ok, refused

FIELD_ID = b"PARQUET:field_id"
INSTANTS = [datetime(2026, 3, 1, 12, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)]
NEVER = 2**63 - 1


def parquet(table, **options):
    pq.write_table(table, out := io.BytesIO(), **options)
    return out.getvalue()


def scaled(dataset, content):
    assert ok(dataset.upload("/fit", content)).json()["features"] == ["v"]
    answer = ok(dataset.upload("/transform", content)).content
    return pq.ParquetFile(io.BytesIO(answer))


def test_field_ids_are_kept_and_other_notes_on_a_feature_are_not(dataset):
    fields = [
        pa.field("v", pa.int64(), metadata={FIELD_ID: "7", "unit": "kg"}),
        pa.field("name", pa.string(), metadata={FIELD_ID: "8"}),
    ]
    table = pa.table([[1, 3], ["a", "b"]], schema=pa.schema(fields))
    in_process = zscale.fit(table).transform(table).schema
    for schema in (scaled(dataset, parquet(table)).schema_arrow, in_process):
        assert [field.metadata for field in schema] == [{FIELD_ID: b"7"}, {FIELD_ID: b"8"}]


def test_int96_instants_stay_instants(dataset):
    nested = {
        "visits": [INSTANTS, []],
        "span": [{"end": at} for at in INSTANTS],
        "by_kind": pa.array(
            [{"a": INSTANTS[0]}, {}], pa.map_(pa.string(), pa.timestamp("us", "UTC"))
        ),
    }
    table = pa.table({"v": [-1, 1], "at": INSTANTS, **nested})
    content = parquet(table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert scaled(dataset, content).read().to_pylist() == table.to_pylist()


def test_local_times_do_not_become_instants(dataset):
    table = pa.table({"v": [1, 3], "at": pa.array([0, 1], pa.timestamp("us"))})
    assert scaled(dataset, parquet(table)).read()["at"] == table["at"]


@pytest.mark.parametrize(
    ("cells", "status", "code"),
    [
        (pa.array([NEVER, 0], pa.timestamp("us")), 406, "not_acceptable"),
        (pa.array([0, -NEVER], pa.timestamp("us", "UTC")), 406, "not_acceptable"),
        (pa.array([2**31 - 1, None], pa.date32()), 406, "not_acceptable"),
        (
            pa.array([{"end": NEVER}, None], pa.struct({"end": pa.timestamp("us")})),
            422,
            "invalid_data",
        ),
        (pa.array([[NEVER], []], pa.list_(pa.timestamp("us"))), 422, "invalid_data"),
    ],
    ids=["timestamp", "instant", "date", "struct", "list"],
)
def test_a_far_date_passes_through_parquet_and_is_never_garbled(dataset, cells, status, code):
    content = parquet(pa.table({"v": [1, 3], "until": cells}))
    assert scaled(dataset, content).read()["until"].chunk(0).equals(cells)
    for accept in ("text/csv", "application/json"):
        answer = dataset.upload("/transform", content, {"Accept": accept})
        refused(answer, status, code, "'until'", "Parquet")
    refused(dataset.upload("/fit", content, features="until"), 422, "invalid_data", "not a number")


def test_categories_of_numbers_pass_through_in_parquet(dataset):
    content = pd.DataFrame({"store": pd.Categorical([101, 205]), "v": [1, 3]}).to_parquet()
    assert ok(dataset.upload("/fit", content)).json()["features"] == ["v"]
