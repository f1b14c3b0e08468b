"""The kinds of data that a caller may hold: how each is read, and made again from results."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData, InvalidOption, UnsupportedFormat
from zscale.io import npy
from zscale.io.answers import AnswerBatch
from zscale.io.array_batch import FLOAT64, ArrayBatch, tensor_as_array
from zscale.io.batch import Result, normalized_name
from zscale.io.formats import import_for
from zscale.io.python import open_values, to_values
from zscale.io.results import all_cells, to_array
from zscale.io.source import PER_SAMPLE_OPTIONS, InMemorySource
from zscale.limits import UNLIMITED
from zscale.schema.names import match_names
from zscale.schema.totals import is_total_word

if TYPE_CHECKING:
    import pyarrow as pa

    from zscale.io.frames.source import FrameAnswer, FrameSource

FilePath = str | os.PathLike[str]
Data = TypeVar("Data")  # what comes back is of the kind that went in

_USER_DEFINED = 2  # a value of `dtype.isbuiltin`
_FRAMES = {
    "pandas": ("DataFrame", "Series"),
    "polars": ("DataFrame", "Series"),
    "pyarrow": ("Table", "RecordBatch"),
}


def _identity(answer: Any) -> Any:
    return answer


class ArrayData:
    """A numeric array, read without a copy. `to_callers_type` converts the resulting array."""

    def __init__(
        self, array: NDArray[Any], to_callers_type: Callable[[Any], Any] = _identity
    ) -> None:
        npy.check_numbers(array.shape, array.dtype)
        self.array = array if array.dtype.isnative and array.itemsize <= 8 else npy.native(array)
        self.source, self.to_callers_type = (
            InMemorySource(ArrayBatch(self.array), {}),
            to_callers_type,
        )

    def from_results(self, results: Iterable[Result]) -> Any:
        """Convert results to the type that the caller passed."""
        [result] = results
        batch = result.batch
        if isinstance(batch, ArrayBatch) and batch.array.dtype == object:  # it has gained labels
            return self.to_callers_type(batch.restored(all_cells(result)))
        return self.to_callers_type(to_array(result))


class ListData:
    """Lists and dictionaries, structured as in a JSON request."""

    def __init__(self, values: Any, to_callers_type: Callable[[Any], Any] = _identity) -> None:
        self.source, self.to_callers_type = open_values(values, UNLIMITED), to_callers_type

    def from_results(self, results: Iterable[Result]) -> Any:
        """Convert results to the type that the caller passed."""
        return self.to_callers_type(to_values(results))


class FrameData:
    """A table of pandas, Polars or Arrow. Columns that pass through are taken from it again."""

    def __init__(self, frame: Any, library: str, options: Mapping[str, Any]) -> None:
        self._frame, self._library, self._options = frame, _frame_module(library), options
        self._original: FrameSource = self._library.open_frame(frame)
        # The frame as it is read: perhaps renamed, or with levels of its index.
        self._full_source = self._original
        self.source = self._full_source  # the client may put one with fewer columns in its place
        self.rewritten: list[str] = []  # the columns that the last answer gave new values
        self._add_index_levels(stored=())

    @property
    def depends_on_fit(self) -> bool:
        """Whether `match_fit` may change how the frame is read."""
        return bool(self._original.level_names) or self._feature_of_series() is not None

    def match_fit(self, columns: Sequence[str], roles: Sequence[str]) -> None:
        """Read the frame for a scaler with these columns, whose groups and weights are in `roles`.

        Those may be levels of the index. And a series is the one feature that the call names, as a
        model's predictions are, unless it has the name of another of the columns.
        """
        feature = self._feature_of_series()
        if feature is not None and match_names(self._original.names, columns) == [None]:
            self._full_source = self.source = self._library.open_frame(self._frame.rename(feature))
        self._add_index_levels(roles)

    def label_totals(self) -> None:
        """Read the index too if it marks a row of totals, as `margins=True` does. For fits only."""
        self._full_source = self.source = self._full_source.with_row_labels(is_total_word)

    def _feature_of_series(self) -> str | None:
        """The one feature that the call names, if the data is a series with another name."""
        features = _as_names(self._options.get("features")) if len(self._frame.shape) == 1 else []
        return (
            features[0] if len(features) == 1 and features[0] != self._original.names[0] else None
        )

    def _add_index_levels(self, stored: Sequence[str]) -> None:
        """Read the index levels that hold groups or weights as columns."""
        if levels := self._full_source.level_names:
            role_options = (self._options.get(option) for option in ("group_by", "weight_column"))
            wanted = {normalized_name(n) for n in chain(stored, *map(_as_names, role_options))}
            wanted -= set(map(normalized_name, self._full_source.names))  # a column comes first
            if names := [name for name in levels if normalized_name(name) in wanted]:
                self._full_source = self.source = self._full_source.with_levels(names)

    def from_results(self, results: Iterable[Result]) -> Any:
        """Convert results to the type that the caller passed."""
        results = iter(results)
        results = chain([first := next(results)], results)
        if isinstance(first.batch, AnswerBatch):
            from zscale.io.frames.source import FrameAnswer

            return self._from_answer(FrameAnswer.of(results, self._original.n_rows))
        new = self._full_source.collect(results)
        if self._full_source is not self._original:
            new = new.for_columns(self._original.names, len(self._full_source.names))
        self.rewritten = new.rewritten
        return self._original.with_columns(new)

    def to_callers_type(self, answer: pa.Table) -> Any:
        """The frame with the new columns in a service's answer."""
        has_integers = self._options.get("dtype") is not None  # or else integers are labels
        if self._full_source.keeps_layout(answer, has_integers=has_integers):
            return self.from_results(self._full_source.results_in(answer))
        return self._from_answer(self._full_source.layout_in(answer))

    def _from_answer(self, answer: FrameAnswer) -> Any:
        self.rewritten = answer.rewritten
        return self._original.with_layout(answer)


def _as_names(option: Any) -> list[str]:
    """The names in an option that has not been parsed yet."""
    if option is None:
        return []
    is_many = isinstance(option, Iterable) and not isinstance(option, str)
    return list(map(str, option if is_many else [option]))


InMemoryData = ArrayData | ListData | FrameData


def wrap_data(data: Any, options: Mapping[str, Any] | None = None) -> InMemoryData | Path:
    """Wrap the data in the class for its kind, or return its path if it is a file.

    `options` are the call's keywords before parsing, which still have their pandas labels.
    """
    for name, value in (options or {}).items():
        if name in PER_SAMPLE_OPTIONS:
            _check_label_order(data, name, value)
    data = tensor_as_array(data)
    if isinstance(data, np.ndarray):
        return _wrap_masked_array(data) if hasattr(data, "mask") else _wrap_array(np.asarray(data))
    if isinstance(data, list | tuple | range):
        return ListData(data)
    _refuse_sparse_matrix(data)  # one kind is also a Mapping
    if isinstance(data, Mapping):
        return ListData(_with_plain_columns(data))
    if isinstance(data, str | os.PathLike):
        return Path(data)
    if library := frame_library(data):
        if _is_unnamed_series(data):
            return _wrap_unnamed_series(data, library)
        return FrameData(data, library, options or {})
    if hasattr(data, "__array__"):
        return _wrap_array(np.asarray(data))
    raise InvalidData(
        f"The data is of type {type(data).__name__}. Pass lists or dicts, a NumPy array, a frame "
        "of pandas, Polars or Arrow, or a file's path."
    )


def _refuse_sparse_matrix(data: Any) -> None:
    if type(data).__module__.startswith("scipy.sparse"):
        raise UnsupportedFormat("The data is a SciPy sparse matrix. Convert it with toarray().")


def frame_library(data: Any) -> str | None:
    """The library whose table or series this is, if any."""
    for library, classes in _FRAMES.items():
        module = sys.modules.get(library)  # no frame can exist before its library is loaded
        if module and isinstance(data, tuple(getattr(module, name) for name in classes)):
            return library
    return None


def is_array(value: Any) -> bool:
    """Whether this is an array, a tensor or a series of any library, and not a scalar."""
    return hasattr(value, "__array__") and len(getattr(value, "shape", ())) > 0


def _with_plain_columns(data: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """A dict of columns with its tensors as arrays. A record stays as it is."""
    if not all(
        isinstance(column, list | tuple | range) or is_array(column) for column in data.values()
    ):
        return data
    if any(map(frame_library, data.values())):  # series may need aligning by their labels
        raise InvalidData("The dict holds series. Pass a frame, as in DataFrame(data).")
    return {name: tensor_as_array(column) for name, column in data.items()}


def _check_label_order(data: Any, name: str, value: Any) -> None:
    """Refuse an option that is matched by position but has the data's labels in another order."""
    for axis in ("columns", "index"):
        option_labels, data_labels = _labels(value, axis), _labels(data, axis)
        if option_labels is not None and data_labels is not None:
            option_labels, data_labels = list(option_labels), list(data_labels)
            if option_labels != data_labels and set(option_labels) == set(data_labels):
                raise InvalidOption(
                    f"{name!r} goes by position, but has the data's {axis} in another order. "
                    "Reorder it like the data, or pass an array."
                )


def _labels(table: Any, axis: str) -> Iterable[Any] | None:
    """A table's labels on the axis `columns` or `index`, or None if it has none."""
    is_arrow = axis == "columns" and hasattr(table, "column_names")  # its `columns` are the data
    labels = getattr(table, "column_names" if is_arrow else axis, None)
    return labels if isinstance(labels, Iterable) else None


def output_path(data: InMemoryData | Path, output: FilePath | None) -> Path | None:
    """The file to write results to, or None. `output` is required for a file, and only for one."""
    if isinstance(data, Path) and output is None:
        raise InvalidOption("The data is a file, so the answer is one too. Name it with 'output'.")
    if not isinstance(data, Path) and output is not None:
        raise InvalidOption("'output' is for data in a file. Other data is returned; save that.")
    if isinstance(data, Path) and output is not None and _is_same_file(data, output):
        raise InvalidOption(
            "'output' is the input file, whose values would be lost, and scaled again by a rerun. "
            "Name another file."
        )
    return None if output is None else Path(output)


def _is_same_file(one: Path, other: FilePath) -> bool:
    try:
        return one.samefile(other)
    except (OSError, ValueError):  # a path that cannot be used is refused when it is opened
        return False


def _wrap_array(
    array: NDArray[Any], to_callers_type: Callable[[Any], Any] = _identity
) -> ArrayData | ListData:
    """Wrap an array: directly if it is numeric, and as lists if it holds objects or text."""
    array = _to_builtin_dtype(array)
    if array.dtype.kind not in "OUT":
        return ArrayData(array, to_callers_type)
    return ListData(array.tolist(), lambda rows: to_callers_type(_object_array(rows, array.shape)))


def _to_builtin_dtype(array: NDArray[Any]) -> NDArray[Any]:
    """Convert an extension dtype such as bfloat16 to float32, if that is lossless."""
    is_extension = array.dtype.isbuiltin == _USER_DEFINED and np.can_cast(array.dtype, np.float32)
    return array.astype(np.float32) if is_extension else array


def _object_array(rows: list[Any], shape: tuple[int, ...]) -> NDArray[np.object_]:
    if rows and isinstance(rows[0], list) and len(shape) <= 2:  # a call may change the width
        shape = (len(rows), len(rows[0]))
    elif len(shape) == 1:
        shape = (len(rows),)
    cells = np.empty(shape, object)
    if cells.size:
        cells[...] = rows
    return cells


def _wrap_masked_array(array: Any) -> ArrayData | ListData:
    """Wrap a NumPy masked array. Its masked values count as missing, and stay masked."""
    mask, values = np.ma.getmaskarray(array), _to_builtin_dtype(np.asarray(array.data))
    if values.dtype.kind in "fiuOUT" and mask.any():
        is_number = values.dtype.kind in "fiu"
        values = values.astype(FLOAT64) if values.dtype.kind in "iu" else values
        values = np.where(mask, np.nan if is_number else None, values)  # type: ignore[arg-type]

    def to_callers_type(answer: NDArray[Any]) -> Any:
        if answer.shape == mask.shape:
            return np.ma.MaskedArray(answer, mask.copy())
        return np.ma.MaskedArray(answer, (answer != answer) | np.equal(answer, np.array(None)))

    return _wrap_array(values, to_callers_type)


def _frame_module(library: str) -> ModuleType:
    return import_for("A data frame", f"zscale.io.frames.{library}")


def _is_unnamed_series(frame: Any) -> bool:
    return len(frame.shape) == 1 and (frame.name is None or str(frame.name) == "")


def _wrap_unnamed_series(series: Any, library: str) -> ArrayData | ListData:
    """Wrap a series as a table of one column, since a flat list could be read as one row."""
    frames = _frame_module(library)  # first, as it tells what to do if pyarrow is missing
    import pyarrow as pa

    from zscale.io.frames.source import from_cells

    column = frames.open_frame(series).table.column(0)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        cells = column.to_numpy()
    else:
        cells = np.fromiter(column.to_pylist(), object, len(column))

    def to_callers_type(answer: NDArray[Any]) -> Any:
        if answer.shape[1] != 1:  # a series cannot hold several outputs
            return answer
        flat = answer[:, 0]
        new = (
            from_cells(flat.tolist()) if flat.dtype == object else pa.array(flat, from_pandas=True)
        )
        return frames.series_like(series, new)

    return _wrap_array(cells[:, None], to_callers_type)
