"""The promises that all formats keep, between every pair of them."""

import gc
import gzip
import io
import tempfile
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tests.io import files
from tests.io.files import READ_ARRAY, READ_RECORDS, WRITE_ARRAY, WRITE_TABLE, answer, batches
from zscale.errors import InvalidInput, NotAcceptable, TooLarge, Unreadable
from zscale.io import formats
from zscale.io.batch import CellKind
from zscale.io.source import ReadHints

TABLE = pa.table(
    {
        "id": [9007199254740993, 101, None],
        "b": [3.0, None, 0.2],
        "note": ["é\n", None, "x"],
        "a": [1, 4, -6],
        "tags": [["p"], [], None],
    }
)
TENSOR = np.arange(24.0).reshape(2, 3, 4)
SAMPLES = [(sent, write(TABLE)) for sent, write in WRITE_TABLE.items()] + [
    (sent, write(TENSOR)) for sent, write in WRITE_ARRAY.items()
]


def each(name, formats):
    return pytest.mark.parametrize(name, formats, ids=lambda format_: format_.name)


def each_file(samples):
    return pytest.mark.parametrize(("sent", "content"), samples, ids=[f.name for f, _ in samples])


@each("sent", WRITE_TABLE)
@each("accept", READ_RECORDS)
def test_features_change_and_all_else_passes_through_in_place(sent, accept):
    records = READ_RECORDS[accept](answer(WRITE_TABLE[sent](TABLE), accept, ["a", "b", "lacked"]))
    assert repr(records) == repr(
        [
            {"id": 2**53 + 1, "b": 1.5, "note": "é\n", "a": 0.5, "tags": ["p"], "lacked": None},
            {"id": 101, "b": None, "note": None, "a": 2.0, "tags": [], "lacked": None},
            {"id": None, "b": 0.1, "note": "x", "a": -3.0, "tags": None, "lacked": None},
        ]
    )


@each("sent", WRITE_ARRAY)
@each("accept", READ_ARRAY)
@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3, None])
def test_a_tensor_keeps_its_shape_whichever_axis_has_the_features(sent, accept, axis):
    content = answer(WRITE_ARRAY[sent](TENSOR), accept, axis=axis)
    assert_array_equal(READ_ARRAY[accept](content), TENSOR / 2, strict=True)


@each("sent", WRITE_ARRAY)
@each("accept", READ_ARRAY)
def test_unnamed_columns_pass_through(sent, accept):
    content = answer(WRITE_ARRAY[sent](np.array([[1, 2, 3], [4, 5, 6]])), accept, ["x2", "x0"])
    assert READ_ARRAY[accept](content).tolist() == [[0.5, 2, 1.5], [2, 5, 3]]


@each("sent", WRITE_TABLE)
@each("accept", [formats.NPY, formats.NPZ])
def test_an_array_holds_a_tables_features_and_never_drops_a_column(sent, accept):
    content = WRITE_TABLE[sent](TABLE.select(["b", "a"]))
    array = READ_ARRAY[accept](answer(content, accept, ["a", "b"]))
    assert_array_equal(array, [[0.5, 1.5], [2, np.nan], [-3, 0.1]])
    with pytest.raises(NotAcceptable, match="'b' would be lost"):
        answer(content, accept, ["a"])


@each("accept", [formats.ARROW, formats.ARROW_FILE, formats.PARQUET])
def test_a_table_holds_unnamed_rows_but_no_tensor(accept):
    content = answer(files.npy(np.array([[2, 4]])), accept)
    assert READ_RECORDS[accept](content) == [{"x0": 1, "x1": 2}]
    content = answer(files.npy(np.array([[2], [4]])), accept, axis=None)
    assert READ_RECORDS[accept](content) == [{"x0": 1}, {"x0": 2}]
    with pytest.raises(NotAcceptable, match="rank 3"):
        answer(files.npy(TENSOR), accept)


@each("sent", WRITE_TABLE)
def test_only_numbers_and_strings_that_spell_them_are_read_as_numbers(sent):
    texts = ["+1.5", " 2e3\t", ".5", "7.", "-INF", "1e999", "1e-999", "NaN", "1_0", "٣", "", None]
    [batch] = batches(WRITE_TABLE[sent](pa.table({"text": texts, "flag": [True] * 11 + [None]})))
    read = batch.numbers([0, 1])
    assert_array_equal(read.values[:, 0], [1.5, 2000, 0.5, 7, -np.inf, np.inf, 0, *[np.nan] * 5])
    assert read.kinds[:, 0].tolist() == [CellKind.NUMERIC_STRING] * 8 + [
        CellKind.NOT_A_NUMBER
    ] * 3 + [CellKind.PLAIN]
    assert read.kinds[:, 1].tolist() == [CellKind.NOT_A_NUMBER] * 11 + [CellKind.PLAIN]


@each("sent", WRITE_TABLE)
@pytest.mark.parametrize("name", TABLE.column_names)
def test_labels_stand_for_the_exact_cells(sent, name):
    [batch] = batches(WRITE_TABLE[sent](TABLE))
    codes, cells = batch.labels(batch.names.index(name))
    assert [cells[code] for code in codes] == TABLE[name].to_pylist()


@each("accept", READ_RECORDS)
def test_an_integer_type_is_written_as_integers_and_null(accept):
    content = answer(b'[{"a": 4}, {"a": null}]', accept, dtype="i2")
    assert repr(READ_RECORDS[accept](content)) == "[{'a': 2}, {'a': None}]"


@each("accept", READ_ARRAY)
def test_a_float32_result_is_the_same_number_in_every_format(accept):
    assert READ_ARRAY[accept](answer(b"[[0.2]]", accept, dtype="f4")).item() == float(
        np.float32(0.1)
    )


@each("accept", READ_ARRAY)
def test_padding_comes_back_as_far_as_the_format_can_hold_it(accept):
    source = files.opened(b"[[2, 7, Infinity]]").source
    [batch] = source.batches(ReadHints())
    values, padding = np.array([[1, 7, np.inf]]), np.array([[False, True, True]])
    result = replace(files.halved(batch), values=values, padding=padding)
    last = np.nan if accept in (formats.JSON, formats.NDJSON) else np.inf
    assert_array_equal(READ_ARRAY[accept](files.written([result], source, accept)), [[1, 7, last]])


@each("sent", [formats.NDJSON, formats.NPY])
@each("accept", READ_ARRAY)
def test_a_large_array_goes_through_in_batches(sent, accept):
    array = np.arange(280_000.0).reshape(-1, 20)
    content = WRITE_ARRAY[sent](array)
    assert len(batches(content)) > 1
    assert_array_equal(READ_ARRAY[accept](answer(content, accept)), array / 2)


@each("sent", [formats.ARROW, formats.ARROW_FILE, formats.PARQUET])
def test_a_large_table_goes_through_in_batches(sent):
    content = WRITE_TABLE[sent](pa.table({"a": np.arange(600_000)}))
    assert len(batches(content)) > 1
    assert_array_equal(batches(answer(content))[-1].cells(0)[-1], 599_999 / 2)
    array = READ_ARRAY[formats.NPY](answer(content, formats.NPY))
    assert_array_equal(array[:, 0], np.arange(600_000) / 2)


@each("sent", [formats.ARROW, formats.ARROW_FILE, formats.PARQUET])
@each("accept", READ_RECORDS)
def test_no_rows_give_no_rows(sent, accept):
    assert READ_RECORDS[accept](answer(WRITE_TABLE[sent](TABLE[:0]), accept, ["a"])) == []


@each_file(SAMPLES)
def test_a_format_is_recognised_plain_or_gzipped(sent, content):
    assert files.opened(content)[::2] == (sent, False)
    assert files.opened(gzip.compress(content))[::2] == (sent, True)


@each_file(SAMPLES)
def test_a_source_can_be_read_again_and_leaves_its_file_open(sent, content):
    with tempfile.TemporaryFile() as file:
        file.write(content)
        source = formats.open_body(file, sent.media_type, files.LIMITS).source
        first, second = ([b.cells(0) for b in source.batches(ReadHints())] for _ in range(2))
        del source
        gc.collect()
        assert first == second != []
        assert not file.closed


@each_file(SAMPLES)
def test_a_cut_off_file_is_unreadable(sent, content):
    with pytest.raises(Unreadable):
        batches(content[:-9], sent)


@each("sent", WRITE_TABLE)
def test_too_many_columns_are_refused(sent):
    with pytest.raises(TooLarge, match="MAX_FEATURES"):
        batches(WRITE_TABLE[sent](TABLE), max_features=4)


@each("sent", WRITE_ARRAY)
def test_too_many_axes_are_refused(sent):
    with pytest.raises(TooLarge, match="MAX_RANK"):
        batches(WRITE_ARRAY[sent](TENSOR), max_rank=2)


RICH = TABLE.append_column("kind", pa.array(["u", None, "u"]).dictionary_encode()).append_column(
    "when", pa.array([0, 10**18, None], pa.timestamp("ns", "UTC"))
)


@each_file(
    [
        *SAMPLES,
        (formats.ARROW, files.ipc(RICH, compression="zstd")),
        (formats.ARROW_FILE, files.ipc(RICH, pa.ipc.new_file, compression="lz4")),
        (formats.PARQUET, files.parquet(RICH, compression="none")),
        (formats.NPY, files.npy(np.asfortranarray(TENSOR, ">f4"))),
        (
            formats.NPZ,
            files.saved(np.savez_compressed, data=TENSOR, columns=["a"], gamma='{"a":1}'),
        ),
        (formats.JSON, gzip.compress(WRITE_TABLE[formats.JSON](TABLE), mtime=0)),
    ]
)
@settings(max_examples=100)
@given(st.data())
def test_an_altered_file_gives_a_result_or_a_clear_error(sent, content, data):
    altered, places = bytearray(content), st.integers(0, len(content) - 1)
    for place, byte in data.draw(st.lists(st.tuples(places, st.integers(0, 255)), max_size=3)):
        altered[place] = byte
    cut = altered[: data.draw(st.none() | places)]
    accept = data.draw(st.sampled_from([*READ_RECORDS, formats.NPY]))
    limits = replace(files.LIMITS, max_batch_bytes=2**20, max_whole_bytes=2**20)
    try:
        source = formats.open_body(io.BytesIO(cut), sent.media_type, limits).source
        read = list(source.batches(ReadHints()))
        for batch in read:
            assert batch.numbers(range(batch.shape[-1])).values.shape == batch.shape
        views = [b if len(b.shape) > 1 else b.arranged(None) for b in read]
        files.written([files.halved(b, b.names and b.names[:1]) for b in views], source, accept)
    except InvalidInput as error:
        refusal = str(error)
    else:
        refusal = None
    assert refusal is None or refusal.endswith(".")
