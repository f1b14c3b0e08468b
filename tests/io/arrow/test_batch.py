from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tests.io.files import batches, coded, ipc
from zscale.io.arrow.batch import ArrowBatch
from zscale.io.batch import CellKind

PLAIN, NOT_A_NUMBER, NUMERIC_STRING, NAN = (
    CellKind.PLAIN,
    CellKind.NOT_A_NUMBER,
    CellKind.NUMERIC_STRING,
    np.nan,
)


HALF = pa.array(np.array([9, 1.5, 0], "f2"), mask=np.array([False, False, True]))


@pytest.mark.parametrize(
    ("array", "values", "kinds", "dtype"),
    [
        (pa.array([9, 7, None], pa.int8()), [7, NAN], [PLAIN, PLAIN], "i1"),
        (HALF, [1.5, NAN], [PLAIN, PLAIN], "f2"),
        (pa.array([9, Decimal("0.1"), None], pa.decimal32(3, 1)), [0.1, NAN], [PLAIN, PLAIN], "f8"),
        (pa.nulls(3), [NAN, NAN], [PLAIN, PLAIN], "f8"),
        (coded([0, 1, None], pa.array([9, 7], pa.uint16())), [7, NAN], [PLAIN, PLAIN], "u2"),
        (coded([0, 2, 1], ["x", "y", "5"]), [5, NAN], [NUMERIC_STRING, NOT_A_NUMBER], "f8"),
        (coded([0, None, 1], ["x", "5"]), [NAN, 5], [PLAIN, NUMERIC_STRING], "f8"),
        (coded([None] * 3, pa.array([], pa.string())), [NAN, NAN], [PLAIN, PLAIN], "f8"),
        (pc.run_end_encode(pa.array([9, 9, 7])), [9, 7], [PLAIN, PLAIN], "i8"),
        (
            pa.array(["9", "7", "x"], pa.string_view()),
            [7, NAN],
            [NUMERIC_STRING, NOT_A_NUMBER],
            "f8",
        ),
        (pa.array([9, 7, None], pa.date32()), [NAN, NAN], [NOT_A_NUMBER, PLAIN], "f8"),
        (pa.array([9, 7, None], pa.duration("s")), [NAN, NAN], [NOT_A_NUMBER, PLAIN], "f8"),
        (pa.array([b"9", b"7", None]), [NAN, NAN], [NOT_A_NUMBER, PLAIN], "f8"),
        (pa.array([{"k": 9}, {"k": 7}, None]), [NAN, NAN], [NOT_A_NUMBER, PLAIN], "f8"),
    ],
    ids=lambda value: str(value.type) if isinstance(value, pa.Array) else "",
)
def test_each_type_is_read_as_what_it_is(array, values, kinds, dtype):
    batch = ArrowBatch(pa.record_batch({"a": array})[1:])
    read = batch.numbers([0])
    assert_array_equal(read.values[:, 0], values)
    assert ([PLAIN] * 2 if read.kinds is None else read.kinds[:, 0].tolist()) == kinds
    assert batch.dtypes([0]) == [np.dtype(dtype)]
    codes, cells = batch.labels(0)
    assert [cells[code] for code in codes] == batch.cells(0)


@given(st.lists(st.integers(1 - 10**38, 10**38 - 1), min_size=1), st.integers(0, 38))
def test_decimals_are_rounded_correctly(digits, scale):
    decimals = [Decimal(f"{number}e{-scale}") for number in digits]
    batch = ArrowBatch(pa.record_batch({"a": pa.array(decimals, pa.decimal128(38, scale))}))
    assert batch.numbers([0]).values[:, 0].tolist() == [float(each) for each in decimals]


def test_an_unknown_extension_type_is_not_taken_for_its_storage():
    field = pa.field("month", pa.int64(), metadata={"ARROW:extension:name": "calendar.month"})
    [batch] = batches(ipc(pa.table([[600]], pa.schema([field]))))
    assert batch.numbers([0]).kinds.tolist() == [[NOT_A_NUMBER]]


def test_a_decimal_of_any_scale_is_read():
    tiny = pa.array([15], pa.decimal128(5, 0)).view(pa.decimal128(5, 100))
    assert ArrowBatch(pa.record_batch({"a": tiny})).numbers([0]).values.tolist() == [[15e-100]]
