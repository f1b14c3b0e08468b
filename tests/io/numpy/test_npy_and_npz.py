import io
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.io import files
from tests.io.files import answer, batches, npy, npz
from zscale.errors import (
    InvalidData,
    InvalidOption,
    NotAcceptable,
    TooLarge,
    Unreadable,
    UnsupportedFormat,
)
from zscale.io import formats
from zscale.io import npy as npy_module


def header(shape, descr="<f8"):
    fields = {"descr": descr, "fortran_order": False, "shape": shape}
    return files.saved(np.lib.format.write_array_header_1_0, fields)


@pytest.mark.parametrize("dtype", ["u1", ">i4", "<f2", ">f8", "g"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("save", [npy, lambda array: npz(data=array)], ids=["npy", "npz"])
def test_any_type_and_order_is_read(dtype, order, save):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    [batch] = batches(save(array))
    assert batch.array.dtype.isnative
    assert batch.array.tolist() == array.tolist()


@pytest.mark.parametrize("shape", [(5000, 7), (30, 20, 500)], ids=["tall", "wide"])
def test_fortran_order_is_gathered_across_blocks(shape, monkeypatch):
    monkeypatch.setattr(npy_module, "_FORTRAN_BLOCK_BYTES", 200_000)
    array = np.asfortranarray(np.random.default_rng(0).random(shape))
    read = batches(npy(array))
    assert len(read) > 1
    assert_array_equal(np.concatenate([batch.array for batch in read]), array)


def test_an_array_without_rows_keeps_its_shape():
    assert np.load(io.BytesIO(answer(npy(np.empty((0, 3)))))).shape == (0, 3)


@pytest.mark.parametrize(
    ("content", "error", "cause"),
    [
        (npy(np.array([{}], object)), UnsupportedFormat, "pickled"),
        (npz(data=np.ones(1), mask=np.array([{}], object)), UnsupportedFormat, "pickled"),
        (npy(np.ones(2, bool)), InvalidData, "booleans"),
        (npy(np.ones(2, complex)), InvalidData, "complex"),
        (npy(np.array(["1"])), InvalidData, "text"),
        (npy(np.ones(2, "f8,i4")), InvalidData, "structured"),
        (npy(np.array(1.0)), InvalidData, "single number"),
        (npy(np.ones(2)) * 2, Unreadable, "one array"),
        (header((2**40, 8)), Unreadable, "declares"),
        (header((-1, -1)) + bytes(8), Unreadable, "header"),
        (header((2**62, 0)), TooLarge, "empty"),
        (npz(x=np.ones(1)), InvalidOption, "`data` is missing"),
        (npz(data=np.ones(1), gamma=1j), InvalidOption, "'gamma'"),
        (npz(data=np.ones(1), columns=np.array([2**31], "u4").view("U1")), Unreadable, "text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_an_array_of_numbers_is_refused(content, error, cause):
    with pytest.raises(error, match=cause):
        files.opened(content)


def test_sizes_are_checked_before_anything_is_read():
    with pytest.raises(TooLarge, match="MAX_BATCH_BYTES"):
        files.opened(npy(np.ones((2, 100))), max_batch_bytes=799)
    with pytest.raises(TooLarge, match="MAX_WHOLE_BYTES"):
        files.opened(files.saved(np.savez_compressed, data=np.zeros(10**5)), max_whole_bytes=10**4)


def test_an_entry_that_is_there_twice_is_refused():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("data.npy", npy(np.ones(1)))
        archive.writestr("data", npy(np.zeros(1)))
    with pytest.raises(Unreadable, match="twice"):
        files.opened(file.getvalue())


@pytest.mark.parametrize(
    ("content", "dtype", "cause"),
    [
        (b"[[2, 9007199254740993]]", "f8", "9007199254740993"),
        pytest.param(npy(np.array([[2, 2**53 + 1]])), "f8", "9007199254740993", id="npy"),
        (b"[[2, 0.1]]", "f4", "0.1"),
        (b'[[2, "7"]]', "f8", "'7'"),
        (b"[[2, true]]", "f8", "True"),
        (b"[[2, 300]]", "u1", "300"),
        (b"[[2, null]]", "i8", "missing"),
        (b"[[null, 1]]", "i8", "missing"),
    ],
)
def test_a_value_that_the_answers_type_cannot_hold_is_refused(content, dtype, cause):
    with pytest.raises(NotAcceptable, match=cause):
        answer(content, formats.NPY, ["x0"], dtype=dtype)


def test_an_npz_answer_reads_back_with_its_fields_as_options():
    fields = {
        "dataset_id": "d",
        "version": 3,
        "with_mean": True,
        "features": ["a", "é"],
        "gamma": {"a": 2.5},
        "groups": [1, "x", None],
        "index": [2**53 + 1, 0.5],
        "description": "[draft]",
        "warnings": [],
    }
    extra = {"mask": np.array([[True, False]]), "beta": None}
    content = answer(b"[[2, 4]]", formats.NPZ, fields=fields | extra)
    assert np.load(io.BytesIO(content))["features"].tolist() == ["a", "é"]
    options = dict(files.opened(content).source.options)
    assert_array_equal(options.pop("mask"), extra["mask"], strict=True)
    assert repr(options) == repr(fields)
