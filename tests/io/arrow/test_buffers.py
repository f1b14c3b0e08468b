import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from zscale.io.arrow.buffers import from_numpy, from_texts, may_start_with, to_mask, to_numpy

STARTS = st.integers(0, 20)


@given(st.lists(st.none() | st.integers(0, 99)), STARTS, st.sampled_from(["i1", "u8", "f2", "f8"]))
def test_numbers_convert_as_pyarrow_converts_them(cells, start, dtype):
    values = np.array([cell or 0 for cell in cells], dtype)
    missing = np.array([cell is None for cell in cells], bool)
    array = from_numpy(values, missing)
    assert array == pa.array(values, mask=missing)
    assert_array_equal(to_numpy(array[start:]), np.array(cells[start:], float))


@given(st.lists(st.booleans()), STARTS)
def test_booleans_convert_from_any_bit_on(flags, start):
    assert to_mask(from_numpy(np.array(flags, bool))[start:]).tolist() == flags[start:]


def test_no_white_space_hides_what_a_cell_starts_with():
    cells = from_texts(f"{chr(code)}1" for code in range(0x10000) if not 0xD800 <= code < 0xE000)
    starts = to_mask(pc.starts_with(pc.utf8_trim_whitespace(cells), "1"))
    assert may_start_with(cells, b"1")[starts].all()
