"""Small files that decode to a lot."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from zscale.errors import TooLarge
from zscale.io.arrow import ipc, parquet
from zscale.io.source import ReadHints
from zscale.limits import MIB, Limits

ROWS, TEXT = 2000, "x" * 20_000
SHARED = pa.DictionaryArray.from_arrays(np.zeros(ROWS, "i4"), [TEXT])
LISTS = pa.ListArray.from_arrays(np.arange(ROWS + 1, dtype="i4") * 1000, np.zeros(ROWS * 1000))


def as_parquet(column, **options):
    table = pa.table({"x": np.arange(len(column)), "large": column})
    pq.write_table(table, out := io.BytesIO(), store_schema=False, **options)
    return parquet, out.getvalue()


def as_arrow(column):
    table = pa.table(
        {"large": column} if len(column) > ROWS else {"x": range(ROWS), "large": column}
    )
    with pa.ipc.new_stream(out := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return ipc, out.getvalue()


def batches(file, **limits):
    module, content = file
    return module.open_source(io.BytesIO(content), Limits(**limits)).batches(ReadHints())


FILES = {
    "Parquet text": lambda: as_parquet(SHARED),
    "Parquet lists": lambda: as_parquet(LISTS),
    "Arrow dictionary": lambda: as_arrow(SHARED),
}


@pytest.mark.parametrize("kind", FILES)
def test_only_what_is_read_counts_against_the_body_limit(kind):
    file = FILES[kind]()
    assert file[0].max_decoded_bytes(file[1]) >= 8 * ROWS * 1000
    numbers = [batch.numbers([0]).values for batch in batches(file, max_body_bytes=MIB)]
    assert np.concatenate(numbers)[:, 0].tolist() == list(range(ROWS))
    assert max(map(len, numbers)) <= ROWS // 4
    with pytest.raises(TooLarge, match="ZSCALE_MAX_BODY_BYTES"):
        [batch.cells(1) for batch in batches(file, max_body_bytes=MIB)]


def test_repetitive_text_keeps_its_type_and_values():
    texts = ["a", None, "b"] * 100
    [batch] = batches(as_parquet(pa.array(texts)))
    assert (batch.declared_types()[1], batch.arrow(1).type) == ("text", pa.string())
    assert batch.arrow(1).to_pylist() == batch.cells(1) == texts


def test_a_nested_column_can_be_read_in_any_order(monkeypatch):
    monkeypatch.setattr(parquet, "batch_rows", lambda *_: 7)
    cells = [{"n": n, "list": [n] * (n % 3)} for n in range(50)]
    parts = list(batches(as_parquet(pa.array(cells), row_group_size=10)))
    last_first = [batch.arrow(1).to_pylist() for batch in reversed(parts)]
    assert [cell for part in reversed(last_first) for cell in part] == cells


def test_runs_are_counted_before_any_is_decoded():
    runs = pa.RunEndEncodedArray.from_arrays(pa.array([2 * 10**9], pa.int32()), [1.5])
    with pytest.raises(TooLarge, match="ZSCALE_MAX_BODY_BYTES"):
        batches(as_arrow(runs))


def test_a_lack_of_memory_is_not_called_damage():
    with pytest.raises(MemoryError), ipc.translate_read_errors("Arrow"):
        raise pa.ArrowMemoryError
