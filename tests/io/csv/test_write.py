from math import nan

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.csv.reading import answer, read, result, written
from zscale.errors import NotAcceptable
from zscale.io.array_batch import ArrayBatch
from zscale.io.arrow.batch import ArrowBatch
from zscale.io.csv import write_tsv

VALUES = st.floats(allow_infinity=False) | st.sampled_from([nan, 1.064, -12.345, 2020, 0, 1])


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("a,b\n1,2\n3,4", [0, 1]),
        ("k;a\nx;1,5\ny;2", [1]),
        ("a;b\n1;2\n3;4", [0, 1]),
        ('a,b\n"1,5",2\n3,4', [0, 1]),
        ("1.5,2\n3,4", [0, 1]),
        ("x;1,5\ny;2", [1]),
        ("a b\n1 2\n3 4", [0, 1]),
        ('"x y" 1,5 2\nz 3 4', [1, 2]),
        ("a\n1\n2", [0]),
        ("a\n1,5\n2", [0]),
        ('"1,5"\n2', [0]),
        ("k,2019,2020\nx,1,2\ny,3,4", [1, 2]),
        ("t,v\ns,km\n1,2\n3,4", [0, 1]),
    ],
)
@settings(max_examples=12)
@given(st.lists(VALUES, min_size=4, max_size=4), st.sampled_from(".,"))
def test_an_answer_reads_back_to_the_same_numbers(content, columns, values, decimal):
    values = np.reshape(values, (2, 2))[:, : len(columns)]
    sent = read(content)
    fitted = {**sent.source, "decimal": decimal}
    back = read(answer(content, columns, values), names=sent.names or (), fitted=fitted)
    assert back.names == sent.names
    np.testing.assert_array_equal(np.array(back.rows, object)[:, columns].astype(float), values)


def test_the_delimiter_the_mark_the_header_and_other_cells_come_back_as_they_went():
    content = 'Title\n\n;k;k;v\n0;"a;""b";007;1,5\n;;;\n1; NA;1,50;2\n\nThe end'
    expected = ';k;k;v\n0;"a;""b";007;-1,0\n;;;\n1; NA;1,50;\n'
    assert answer(content, [3], [[-1], [nan], [nan]]) == expected


def test_tabs_can_be_asked_for():
    assert answer("a;b\n1,5;x", [0], [[0.5]], write_tsv) == "a\tb\n0,5\tx\n"


@pytest.mark.parametrize(
    ("dtype", "value", "text"),
    [("f8", 0.1, "0.1"), ("f4", 0.1, "0.1"), ("f2", 0.1, "0.1"), ("u1", 200, "200")],
)
def test_a_number_is_as_short_as_its_type_allows(dtype, value, text):
    assert answer("a,b\n1,x", [0], [[value]], dtype=dtype) == f"a,b\n{text},x\n"


def test_padding_keeps_its_cell():
    padding = np.array([[False], [True]])
    assert answer("a,b\n1,x\npad,y", [0], [[5], [nan]], padding=padding) == "a,b\n5.0,x\npad,y\n"


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_an_array_keeps_the_shape_that_it_was_sent_in(axis):
    batch = ArrayBatch(np.array([[1.0, 2, 3], [4, 5, 6]])).arranged(axis)
    doubled = result(batch, range(batch.shape[-1]), batch.array * 2, "i8")
    assert written([doubled]) == "2,4,6\n8,10,12\n"


def test_a_tensor_is_not_acceptable():
    batch = ArrayBatch(np.ones((2, 2, 2)))
    with pytest.raises(NotAcceptable, match="rank 3"):
        written([result(batch, [0, 1], batch.array)])


def test_typed_columns_pass_through():
    columns = {"v": [1], "id": [2**60 + 1], "ok": [True], "k": ["a,b"], "tags": [[1]], "no": [None]}
    text = written([result(ArrowBatch(pa.record_batch(columns)), [0], [[0.5]])])
    assert text == 'v,id,ok,k,tags,no\n0.5,1152921504606846977,true,"a,b",[1],\n'


def test_later_records_may_reorder_or_lack_names_but_not_add_any():
    def record(**cells):
        batch = ArrayBatch(np.array([list(cells.values())], object), tuple(cells))
        return result(batch, [list(cells).index("v")], [[cells["v"]]])

    assert written([record(k="a", v=1), record(v=2, k="b"), record(v=3)]).split() == [
        *("k,v", "a,1.0", "b,2.0", ",3.0")
    ]
    with pytest.raises(NotAcceptable, match="'new'"):
        written([record(v=1), record(v=2, new=0)])
