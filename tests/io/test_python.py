import copy

import numpy as np
import pytest

from tests.io.files import LIMITS, halved
from zscale.errors import InvalidData, TooLarge
from zscale.io.batch import CellKind
from zscale.io.python import open_values, to_values
from zscale.io.source import ReadHints
from zscale.limits import UNLIMITED


def batch_of(data):
    return next(open_values(data, LIMITS).batches(ReadHints()))


@pytest.mark.parametrize(
    ("data", "features", "expected"),
    [
        ([[2, "k", [1]], [None, 101, []]], ["x0"], [[1.0, "k", [1]], [None, 101, []]]),
        ([(2, 4), np.array([6, 8])], None, [[1.0, 2.0], [3.0, 4.0]]),
        ([[[2], [4]]], None, [[[1.0], [2.0]]]),
        (
            [{"a": 2, "t": 1}, {"u": 2, "a": 4}, {}],
            ["a"],
            [{"a": 1.0, "t": 1}, {"u": 2, "a": 2.0}, {"a": None}],
        ),
        ({"tags": ["x"], "a": 2}, ["a", "b"], {"tags": ["x"], "a": 1.0, "b": None}),
        ({"id": [7, 8], "a": [2, 4]}, ["a", "b"], {"id": [7, 8], "a": [1.0, 2.0], "b": [None] * 2}),
        ({0: range(2), 1: (2, 4)}, ["1"], {0: [0, 1], 1: [1.0, 2.0]}),
        ({"a": {"0": 2, "1": 4}}, None, {"a": {"0": 1.0, "1": 2.0}}),
        (
            {"columns": ["a", "b"], "index": [5], "data": [[2, 4]]},
            ["b"],
            {"columns": ["a", "b"], "index": [5], "data": [[2, 2.0]]},
        ),
    ],
)
def test_values_come_back_in_their_own_layout_and_are_not_changed(data, features, expected):
    before = copy.deepcopy(data)
    assert repr(to_values([halved(batch_of(data), features)])) == repr(expected)
    assert repr(data) == repr(before)


@pytest.mark.parametrize("axis", [None, 0])
def test_a_flat_list_stays_flat_as_a_feature_or_as_a_row(axis):
    batch = open_values([2, None, "4"], LIMITS).batch.arranged(axis)
    assert to_values([halved(batch)]) == [1, None, 2]


@pytest.mark.parametrize("repeats", [1, 40])
def test_an_absent_key_is_told_from_null(repeats):
    batch = open_values([{"a": None, "b": 1}, {"b": 2}] * repeats, LIMITS).batch
    read = batch.numbers(range(2))
    assert (
        read.kinds.tolist()
        == [[CellKind.PLAIN, CellKind.PLAIN], [CellKind.ABSENT, CellKind.PLAIN]] * repeats
    )
    assert read.values[:, 1].tolist() == [1, 2] * repeats


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([[1, 2], [3, 4], [5]], "row 3 has a list of 1 where row 1 has a list of 2"),
        ([[1], None], "row 2 has a single value"),
        ([1, [2]], "row 2 has a list of 1"),
        ([[[1], [2]], [[3], [4, 5]]], "row 2 has a list of 2"),
        ([{"a": 1}, [1]], "Row 2 is"),
        ({"a": [1, 2], "b": [3]}, "'b' has 1 values"),
        ({"columns": ["a", "a"], "data": [[1, 2]]}, "named 'a'"),
        ({"columns": ["a"], "data": [[1, 2]]}, "Row 1 has 2 values"),
        ({1: 1, "1": 2}, "named '1'"),
        ({"0": {"a": 1}, "1": {"a": 2}}, "orient"),
        ({"0": {"0": 1}}, "orient"),
        ("1, 2", "Send a list"),
        (None, "Send a list"),
    ],
)
def test_irregular_data_is_refused_by_its_place(data, cause):
    with pytest.raises(InvalidData, match=cause):
        batch_of(data)


def test_a_list_that_holds_itself_is_refused():
    (loop := []).append(loop)
    with pytest.raises(InvalidData, match="nested"):
        open_values(loop, UNLIMITED)


def test_records_with_keys_all_their_own_cannot_fill_the_memory():
    with pytest.raises(TooLarge, match="same keys"):
        open_values([{f"k{i}": 1} for i in range(20_000)], LIMITS)


def test_many_sparse_records_tell_an_absent_key_from_a_null():
    records = [{"a": 1, "b": 2.5}, {"a": None}, {"b": 4}] * 20
    numbers = batch_of(records).numbers([0, 1])
    np.testing.assert_array_equal(numbers.values, [[1, 2.5], [np.nan] * 2, [np.nan, 4]] * 20)
    is_absent = numbers.kinds == CellKind.ABSENT
    assert is_absent.tolist() == [[False, False], [False, True], [True, False]] * 20
