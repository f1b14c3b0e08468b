import pytest

from tests.io.files import READ_RECORDS, answer, batches, lines
from zscale.errors import (
    InvalidData,
    NotAcceptable,
    TooLarge,
    Unreadable,
)
from zscale.io import formats
from zscale.io.arrow import results as arrow_results


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n \n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ndjson_is_read_with_any_line_end_and_encoding(end, encoding):
    content = f'{end}{{"a": 2, "t": "\u2028"}}{end}{{"a": NaN}}'.encode(encoding)
    assert answer(content, features=["a"]).decode() == '{"a":1.0,"t":"\u2028"}\n{"a":null}\n'


LONG = [{"a": 2, "note": "x" * 2**20}, {"a": 4, "note": "x" * 2**20}]  # a batch each


def test_ndjson_errors_name_the_place_in_the_whole_file():
    with pytest.raises(Unreadable, match="Line 4 "):
        batches(lines(LONG) + b'\n{"a": }\n', formats.NDJSON)
    with pytest.raises(InvalidData, match="row 2 is a list of 1, but row 1 is a record"):
        batches(lines([{"a": "x" * (2**20 - 10)}, [1]]), formats.NDJSON)
    with pytest.raises(TooLarge, match="line"):
        batches(lines(LONG), formats.NDJSON, max_whole_bytes=1000)


@pytest.mark.parametrize("accept", [formats.ARROW, formats.PARQUET])
def test_records_that_change_their_keys_get_one_schema(accept):
    content = lines([{**LONG[0], "n": None}, {**LONG[1], "n": 1}, {"late": True, "a": 6, "n": 0.5}])
    records = READ_RECORDS[accept](answer(content, accept, ["a"], sent=formats.NDJSON))
    assert [(r["a"], r["n"], r["late"]) for r in records] == [
        (1, None, None),
        (2, 1, None),
        (3, 0.5, True),
    ]


@pytest.mark.parametrize("cells", [(1, "one"), (2**53 + 1, 0.5), (True, 0.5)])
@pytest.mark.parametrize("record", [{"a": 2}, LONG[0]], ids=["one batch", "two batches"])
def test_cells_that_no_one_type_holds_are_not_acceptable_in_arrow(cells, record):
    with pytest.raises(NotAcceptable, match="'n'"):
        answer(
            lines([{**record, "n": n} for n in cells]), formats.ARROW, ["a"], sent=formats.NDJSON
        )


def test_a_key_that_appears_after_the_schema_is_settled_is_not_dropped(monkeypatch):
    monkeypatch.setattr(arrow_results, "_LOOKAHEAD_BYTES", 0)
    with pytest.raises(NotAcceptable, match="'late'"):
        answer(lines([*LONG, {"a": 6, "late": 1}]), formats.PARQUET, ["a"], sent=formats.NDJSON)
