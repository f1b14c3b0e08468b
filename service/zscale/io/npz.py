"""NumPy's npz: the array `data`, and an array for each option."""

import io
import shutil
import struct
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from typing import Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidInput, InvalidOption, Unreadable, UnsupportedFormat, quoted
from zscale.io import npy
from zscale.io.array_batch import ArrayBatch
from zscale.io.batch import Result
from zscale.io.json.text import dumps, loads
from zscale.io.results import to_array
from zscale.io.source import AnswerContext, InMemorySource, Source
from zscale.limits import MIB, Limits

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OverflowError, RuntimeError)
_FREE_TEXT = frozenset({"description", "group_by", "weight_column"})  # never taken for JSON
_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # the others inflate without a bound


def open_source(file: BinaryIO, limits: Limits) -> Source:
    """Read the whole archive. The array `data` is the data, and every other one is an option."""
    size = file.seek(0, io.SEEK_END)
    _check_size(size, limits)
    try:
        with zipfile.ZipFile(file) as archive:
            arrays = _read_arrays(archive, size, limits)
    except InvalidInput:
        raise
    except (*_ZIP_ERRORS, ValueError):
        raise Unreadable("The npz file is damaged or cut off. Write it with numpy.savez.") from None
    if {"data", "format", "shape"} <= arrays.keys():
        raise UnsupportedFormat(
            "The npz file holds a SciPy sparse matrix. Read it with scipy.sparse.load_npz, and "
            "save its toarray() as npy."
        )
    data = arrays.pop("arr_0" if list(arrays) == ["arr_0"] else "data", None)
    if data is None:
        raise InvalidOption(
            f"`data` is missing: the npz file has only {quoted(list(arrays))}. "
            "Write it with numpy.savez(file, data=...)."
        )
    npy.check_numbers(data.shape, data.dtype)
    options = {name: _to_option(name, array) for name, array in arrays.items()}
    return InMemorySource(ArrayBatch(npy.native(data)), options)


def write(results: Iterable[Result], reply: AnswerContext, out: BinaryIO) -> None:
    """Write the array `data`, and an array for each other field of the answer."""
    with zipfile.ZipFile(out, "w") as archive:
        with _entry(archive, "data") as entry:
            _write_data(iter(results), reply, entry)
        for name, value in reply.fields().items():
            if value is not None:
                with _entry(archive, name) as entry:
                    npy.write_array(_to_array(value), entry)


def _check_size(size: int, limits: Limits) -> None:
    limits.check("max_whole_bytes", size, "The npz file's size in bytes", "Send npy, which streams")


def _read_arrays(archive: zipfile.ZipFile, size: int, limits: Limits) -> dict[str, NDArray[Any]]:
    _check_size(sum(member.file_size for member in archive.infolist()), limits)
    arrays: dict[str, NDArray[Any]] = {}
    for member in archive.infolist():
        name, subject = member.filename.removesuffix(".npy"), f"The entry {quoted(member.filename)}"
        if name in arrays:
            raise Unreadable(f"{subject} is in the npz file twice. Keep one.")
        # An entry with a comment is damage too: a wrong length there hides the entries after it.
        is_well_formed = 0 <= member.header_offset < size and not member.comment
        if not is_well_formed or member.compress_type not in _COMPRESSIONS:
            raise zipfile.BadZipFile
        with archive.open(member) as stream:
            content = stream.read(member.file_size)
        shape, fortran, dtype, offset = npy.read_header(content, len(content), limits, subject)
        values = np.frombuffer(content, dtype, offset=offset)
        arrays[name] = values.reshape(shape, order="F" if fortran else "C")
    return arrays


def _to_option(name: str, array: NDArray[Any]) -> Any:
    """Arrays of numbers stay arrays. Text and 0-d arrays become Python values."""
    if array.dtype.kind in "fiub":
        return npy.native(array) if array.ndim else npy.native(array).item()
    if array.dtype.kind not in "US":
        raise InvalidOption(
            f"The option {quoted(name)} has type {array.dtype}. Use numbers or text."
        )
    try:
        if array.dtype.kind == "S":
            array = np.char.decode(array, "utf-8")
        array.astype(array.dtype.newbyteorder("<")).tobytes().decode("utf-32-le")
    except UnicodeError:
        raise Unreadable(f"The option {quoted(name)} is not valid text. Send Unicode.") from None
    value = array.tolist()
    if isinstance(value, str) and value.startswith(("{", "[")) and name not in _FREE_TEXT:
        return loads(value.encode())
    return value


def _to_array(value: Any) -> NDArray[Any]:
    """A field of the answer as an array that needs no pickle, or else as JSON text."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in "fiubU":
            return np.asarray(value)
        value = value.tolist()
    with suppress(ValueError):  # ragged lists
        array = np.array(value)
        expected = list(value) if isinstance(value, tuple) else value
        if array.dtype.kind in "fiubU" and array.size and array.tolist() == expected:
            return array
    return np.array(dumps(value).decode())


def _entry(archive: zipfile.ZipFile, name: str) -> BinaryIO:
    return cast(BinaryIO, archive.open(f"{name}.npy", "w", force_zip64=True))


def _write_data(results: Iterable[Result], reply: AnswerContext, entry: BinaryIO) -> None:
    head = list(islice(results, 2))
    if len(head) == 1:
        npy.write_array(to_array(head[0]), entry)
        return
    # The header needs the number of rows, and an entry cannot seek back to it.
    with reply.spool() as spool:
        npy.write(chain(head, results), reply, spool)
        spool.seek(0)
        shutil.copyfileobj(spool, entry, MIB)
