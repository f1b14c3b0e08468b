import datetime
import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.io import files
from tests.io.files import READ_RECORDS, answer, batches, coded, ipc, parquet
from zscale.errors import InvalidData, TooLarge, Unreadable, UnsupportedFormat
from zscale.io import formats
from zscale.io.batch import CellKind

PLAIN, NOT_A_NUMBER, NAN = CellKind.PLAIN, CellKind.NOT_A_NUMBER, np.nan


@pytest.mark.parametrize(
    "index", [pd.Index([7, 3]), pd.Index([7, 3], name="id"), pd.RangeIndex(5, 7)]
)
def test_pandas_gets_its_index_and_other_types_back(index):
    columns = {
        "n": pd.array([1, None], "Int64"),
        "kept": pd.array([1, None], "Int8"),
        "kind": pd.Categorical(["u", "v"]),
        "when": pd.to_datetime(["2020-01-01", None], utc=True),
    }
    frame = pd.DataFrame(columns, index)
    [batch] = batches(content := frame.to_parquet())
    assert batch.index_columns == set(range(4, batch.shape[1]))
    scaled = pd.read_parquet(io.BytesIO(answer(content, features=["n"])))
    pd.testing.assert_frame_equal(scaled, frame.assign(n=[0.5, NAN]))


@pytest.mark.parametrize("write", ["write_ipc", "write_ipc_stream", "write_parquet"])
def test_what_polars_writes_is_read(write):
    frame = pl.DataFrame({"a": [2, None], "t": ["x", None]}).with_columns(
        c=pl.col("t").cast(pl.Categorical)
    )
    content = files.saved(getattr(frame, write), compression="zstd")
    assert batches(content)[0].numbers([1, 2]).kinds.tolist() == [[NOT_A_NUMBER] * 2, [PLAIN] * 2]
    for accept, read in READ_RECORDS.items():
        assert (
            read(answer(content, accept, ["a"])) == frame.with_columns(a=pl.col("a") / 2).to_dicts()
        )


def test_another_programs_copy_of_the_old_schema_is_left_out():
    metadata = {"org.apache.spark.sql.parquet.row.metadata": "{}", "team": "risk", "pandas": "["}
    content = answer(parquet(pa.table({"a": [1]}, metadata=metadata)))
    assert pq.read_schema(io.BytesIO(content)).metadata == {b"team": b"risk"}


def test_dates_become_iso_text_in_json():
    table = pa.table(
        {
            "a": [2],
            "day": [datetime.date(2020, 1, 2)],
            "fine": pa.array([1], pa.timestamp("ns")),
            "zoned": pa.array([0], pa.timestamp("us", "+01:00")),
        }
    )
    assert json.loads(answer(ipc(table), formats.JSON, ["a"]))["data"] == [
        {
            "a": 1,
            "day": "2020-01-02",
            "fine": "1970-01-01T00:00:00.000000001",
            "zoned": "1970-01-01T01:00:00+01:00",
        }
    ]


@pytest.mark.parametrize("accept", READ_RECORDS, ids=lambda format_: format_.name)
def test_dictionaries_may_differ_between_batches(accept):
    kinds = pa.chunked_array([coded([1], ["u", "v"]), coded([0, 1], ["w", "u"]), coded([0], ["z"])])
    content = answer(ipc(pa.table({"a": [2] * 4, "kind": kinds})), accept, ["a"])
    assert [record["kind"] for record in READ_RECORDS[accept](content)] == ["v", "w", "u", "z"]


@pytest.mark.parametrize("write", [ipc, parquet])
def test_repeated_names_are_refused(write):
    with pytest.raises(InvalidData, match="named 'a'"):
        files.opened(write(pa.table([[1], [2]], names=["a", "a"])))


ZEROS = pa.table({"a": np.zeros(200_000)})


@pytest.mark.parametrize(
    "content",
    [
        ipc(ZEROS, compression="zstd"),
        ipc(ZEROS, pa.ipc.new_file, compression="lz4"),
        ipc(pa.table({"a": coded([0], ["x" * 2_000_000])}), compression="zstd"),
        ipc(pa.table({"a": pa.nulls(2_000_000)})),
        parquet(ZEROS, use_dictionary=False, compression="zstd"),
    ],
    ids=["stream", "file", "dictionary", "nulls", "parquet"],
)
@pytest.mark.parametrize("limit", ["max_batch_bytes", "max_body_bytes"])
def test_a_small_file_that_unpacks_past_a_limit_is_refused_on_opening(content, limit):
    assert len(content) < 50_000
    with pytest.raises(TooLarge, match=limit.upper()):
        files.opened(content, **{limit: 1_000_000})


def test_a_stream_cut_between_batches_or_followed_by_another_is_refused():
    content = ipc(pa.table({"a": [1]}))
    with pytest.raises(Unreadable, match="no end marker"):
        files.opened(content[:-8])
    with pytest.raises(Unreadable, match="after"):
        files.opened(content * 2)


def test_an_invalid_array_is_refused():
    out_of_range = pa.DictionaryArray.from_arrays([5], ["u"], safe=False)
    with pytest.raises(Unreadable):
        batches(ipc(pa.table({"a": out_of_range})))


def test_a_parquet_page_that_fails_its_checksum_is_refused():
    options = {"compression": "none", "write_page_checksum": True, "write_statistics": False}
    content = parquet(pa.table({"a": [1.5]}), **options)
    with pytest.raises(Unreadable, match="checksum"):
        batches(content.replace(np.float64(1.5).tobytes(), np.float64(2.5).tobytes()))


def test_a_timestamp_as_spark_writes_it_keeps_its_year():
    until = datetime.datetime.fromisoformat("9999-12-31T00:00Z")
    table = pa.table({"until": [until], "a": [1.0]})
    content = parquet(table, use_deprecated_int96_timestamps=True, store_schema=False)
    [record] = READ_RECORDS[formats.PARQUET](answer(content, features=["a"]))
    assert record["until"] == until


@pytest.mark.parametrize("write", [pl.DataFrame.write_ipc, pl.DataFrame.write_parquet])
def test_a_type_that_pyarrow_lacks_is_not_called_damage(write):
    frame = pl.DataFrame({"a": pl.Series([1], dtype=pl.Int128)})
    with pytest.raises(UnsupportedFormat, match="64 bits"):
        batches(files.saved(lambda file: write(frame, file)))
