import json

import numpy as np
import pytest

from zscale.io.json import pieces


@pytest.mark.parametrize("items", [[], [None], [1, 'a "b"', [2.5], {"c": []}]])
def test_a_list_reads_back(items):
    assert json.loads(b"".join(pieces.list_in_pieces(items))) == items


@pytest.mark.parametrize("members", [{}, {"a": None}, {'"%s\\': [1], "é": {"b": "c"}}])
def test_an_object_reads_back_whole_and_merged_from_its_members(members):
    singles = [{name: value} for name, value in members.items()]
    assert json.loads(b"".join(pieces.object_in_pieces(members))) == members
    assert json.loads(b"".join(pieces.merged_in_pieces(singles))) == members


def test_a_large_member_stays_in_small_pieces():
    array = np.arange(10.0 * pieces.PIECE_VALUES).reshape(-1, 4)
    members = {"large": pieces.dump_in_pieces(array), "column": array[:3, 1]}
    texts = list(pieces.object_in_pieces(members))
    assert json.loads(b"".join(texts)) == {"large": array.tolist(), "column": [1, 5, 9]}
    assert max(text.count(b".") for text in texts) == pieces.PIECE_VALUES
