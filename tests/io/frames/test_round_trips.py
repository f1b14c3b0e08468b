import tracemalloc
from datetime import date
from unittest.mock import patch

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zscale
from tests.frames import FEATURES, awkward_frame


def test_pandas_keeps_labels_and_the_types_of_untouched_columns():
    frame = awkward_frame()
    scaled = zscale.fit(frame, missing_values=["?"]).transform(frame)
    expected = awkward_frame()
    types = {2024: "Float64", "narrow": "float32", "arrow": "float64[pyarrow]"}
    for name in FEATURES:
        expected[name] = pd.array([-1, 1, None], types.get(name, "float64"))
    pd.testing.assert_frame_equal(scaled, expected, check_exact=True)
    assert scaled.attrs == {"unit": "mm"}
    pd.testing.assert_frame_equal(frame, awkward_frame())


def test_a_result_shares_no_memory_with_the_frame():
    frame = pd.DataFrame({"a": [-1.0, 1.0], "kept": [1, 2]})
    scaled = zscale.fit(frame, exclude="kept").transform(frame)
    for name in frame:
        assert not np.shares_memory(scaled[name].to_numpy(), frame[name].to_numpy())
    scaled.iloc[0] = 9
    assert frame.to_numpy().tolist() == [[-1, 1], [1, 2]]


@pytest.mark.parametrize("labels", [pd.RangeIndex(2), pd.MultiIndex.from_product([["a"], [1, 2]])])
def test_column_labels_need_not_be_text(labels):
    frame = pd.DataFrame([[1, 10], [3, 30]], columns=labels)
    scaled = zscale.fit(frame).transform(frame.iloc[:1, ::-1] * [3, 1])
    pd.testing.assert_frame_equal(scaled, pd.DataFrame([[1.0, -1.0]], columns=labels[::-1]))


def test_an_integer_result_with_gaps_is_nullable():
    frame = pd.DataFrame({"a": [1, 3], "b": [1, 3]})
    back = zscale.fit(frame).inverse(pd.DataFrame({"a": [1, None], "b": 0}), dtype="int8")
    assert back["a"].equals(pd.Series([3, None], dtype="Int8"))
    assert back["b"].equals(pd.Series([2, 2], dtype="int8"))


def test_a_boolean_among_numbers_is_no_number():
    with pytest.raises(zscale.InvalidData, match="'a' of row 2 holds True"):
        zscale.fit(pd.DataFrame({"a": [1.5, True]}), features="a")


@pytest.mark.parametrize("name", [None, "y", 0])
def test_a_series_is_one_column(name):
    series = pd.Series([1, 3], ["p", "q"], name=name)
    scaled = zscale.fit(series).transform(series)
    pd.testing.assert_series_equal(scaled, pd.Series([-1.0, 1.0], ["p", "q"], name=name))


def test_a_series_is_never_taken_for_a_row():
    scaler = zscale.fit({"a": [1, 3], "b": [10, 30]})
    with pytest.raises(zscale.InvalidData):
        scaler.transform(pd.Series({"b": 30, "a": 1}))


def test_a_null_of_pandas_is_no_group():
    with pytest.raises(zscale.InvalidData, match="row 2: its label is missing"):
        zscale.fit([1, 2], groups=pd.Series(["a", None], dtype="string"))


def test_polars_keeps_its_own_types():
    frame = pl.DataFrame(
        {
            "a": [1, 3, None],
            "wide": pl.Series([1, 3, None], dtype=pl.Int128),
            "kind": pl.Series(["x", "y", "x"], dtype=pl.Enum(["y", "x"])),
            "day": date(2026, 1, 1),
            "pair": [{"p": "q"}] * 3,
        }
    )
    scaled = zscale.fit(frame).transform(frame)
    expected = frame.with_columns(a=pl.Series([-1.0, 1, None]), wide=pl.Series([-1.0, 1, None]))
    assert scaled.schema == expected.schema
    assert scaled.equals(expected)
    assert zscale.fit(frame["a"]).transform(frame["a"]).equals(expected["a"], check_names=True)


@pytest.mark.parametrize("kind", [pa.table, pa.record_batch])
def test_arrow_keeps_its_metadata_and_gains_none(kind):
    def made(values):
        note = pa.field("note", pa.string(), nullable=False, metadata={"lang": "en"})
        schema = pa.schema([("a", pa.array(values).type), note], {"owner": "risk"})
        return kind({"a": values, "note": ["x", "y"]}, schema=schema)

    scaled = zscale.fit(made([1, 3])).transform(made([1, 3]))
    assert scaled.equals(made([-1.0, 1.0]), check_metadata=True)


def _by_column(frame):
    return pd.concat([frame[name].copy() for name in frame], axis=1)


def _polars_apart(frame):
    return pl.from_pandas(_by_column(frame))


def _in_chunks(frame):
    whole = pl.from_pandas(frame)
    return pl.concat([whole[:7], whole[7:]], rechunk=False)


@settings(max_examples=80)
@given(
    st.sampled_from([pd.DataFrame.copy, _by_column, pl.from_pandas, _polars_apart, _in_chunks]),
    st.lists(st.sampled_from(["f8", "f8", "f4", "i2", "Float64", "Int32"]), min_size=1, max_size=4),
    st.sampled_from([9, 300, 20_000]),
    st.booleans(),
    st.sampled_from([{}, {"fill": 0.5, "clip": 1}, {"per_feature": {"x0": {"fill": "mean"}}}]),
    st.data(),
)
def test_a_frame_gives_the_bits_of_its_array(kind, dtypes, rows, has_gaps, recipe, data):
    values = np.random.default_rng(rows).integers(-99, 99, (rows, len(dtypes))).astype(float)
    if has_gaps:
        values[::5, [dtype != "i2" for dtype in dtypes]] = np.nan
    names = [f"x{column}" for column in range(len(dtypes))]
    frame = pd.DataFrame(values, columns=names).astype(dict(zip(names, dtypes, strict=True)))
    wider = frame.assign(note="text") if data.draw(st.booleans()) else frame
    expected = zscale.fit(values, **recipe)
    with patch("zscale.io.arrow.batch.BATCH_BYTES", 8 * rows):
        fitted = zscale.fit(kind(frame), **recipe)
        shuffled = wider[data.draw(st.permutations(list(wider)))]
        scaled = fitted.transform(kind(shuffled))
    assert repr(fitted.statistics) == repr(expected.statistics)
    assert list(scaled.columns) == list(shuffled)
    for name, dtype, column in zip(names, dtypes, expected.transform(values).T, strict=True):
        own = pa.table(scaled)[name].combine_chunks()
        assert own.equals(
            pa.array(column.astype("f4" if dtype == "f4" else "f8"), from_pandas=True)
        )


@pytest.mark.parametrize("kind", [pd.DataFrame.copy, pl.from_pandas])
@pytest.mark.parametrize("order", ["abcd", "dcba", "acbd", "bc", "ac"])
@pytest.mark.parametrize("text_at", [None, 0, 2, 4])
def test_columns_that_lie_in_one_array_are_read_in_any_order(kind, order, text_at):
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(range(4), 1, (17_000, 4)), columns=list("abcd")
    )
    scaler = zscale.fit(frame[list(order)])
    expected = scaler.transform(np.ascontiguousarray(frame[list(order)]))
    if text_at is not None:
        frame.insert(text_at, "note", "text")
    scaled = scaler.transform(kind(frame))
    assert list(scaled.columns) == list(frame)
    assert np.array_equal(scaled[list(order)].to_numpy(), expected)


@pytest.mark.parametrize("kind", [pd.DataFrame.copy, _by_column, lambda f: f.assign(note=1)])
def test_a_transform_holds_one_copy_beside_the_frame(kind):
    frame = pd.DataFrame(np.random.default_rng(0).random((400_000, 8)), columns=list("abcdefgh"))
    scaler, sent = zscale.fit(frame), kind(frame)
    tracemalloc.start()
    scaler.transform(sent)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.3 * sent.memory_usage().sum()


def test_a_feature_without_statistics_passes_through_whole_if_any_row_has_text():
    with pytest.warns(zscale.DataWarning, match="empty_feature"):
        scaler = zscale.fit({"a": [1, 3], "b": [None, None]}, missing_values="?")
    frame = pd.DataFrame({"a": 3.0, "b": ["?"] * 99 + ["text"]})
    with patch("zscale.io.arrow.batch.BATCH_BYTES", 160):
        pd.testing.assert_frame_equal(scaler.transform(frame), frame.assign(a=1.0))


@pytest.mark.parametrize("unnamed", [["x", "y"], [0.5, 2.5]], ids=["passthrough", "feature"])
def test_polars_keeps_an_empty_column_name(unnamed):
    frame = pl.DataFrame({"a": [1.0, 3.0], "": unnamed, "note": ["p", "q"]})
    scaled = zscale.fit(frame).transform(frame)
    expected = unnamed if isinstance(unnamed[0], str) else [-1, 1]
    assert scaled.to_dict(as_series=False) == {"a": [-1, 1], "": expected, "note": ["p", "q"]}
