"""A batch held in Arrow's memory, for Arrow and Parquet files and for data frames."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from zscale.errors import InvalidData, NotAcceptable, quoted
from zscale.io.array_batch import (
    FLOAT64,
    SPELLED_PATTERN,
    are_small_indices,
    number_labels,
    read_cells,
)
from zscale.io.arrow.buffers import (
    from_numpy,
    may_start_with,
    numpy_type,
    select,
    text_scalar,
    to_mask,
    to_numpy,
)
from zscale.io.arrow.sizes import DecodingMeter, may_expand, split_by_decoded_size
from zscale.io.batch import Batch, CellKind, ColumnType, Numbers, list_column_type, unique_names
from zscale.io.source import BATCH_BYTES
from zscale.kernels.arrays import Columns
from zscale.stats.moments import BLOCK_ROWS, in_whole_blocks

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")
_INTEGRAL_DECIMALS = {
    32: pa.decimal32(9, 0),
    64: pa.decimal64(18, 0),
    128: pa.decimal128(38, 0),
    256: pa.decimal256(76, 0),
}
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MAX_EPOCH_SECONDS = 30_000 * 365 * 86_400  # from 1970; past the year 32767, Arrow's calendar wraps
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
_LIST_TYPES = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)
_COLUMN_TYPES: tuple[tuple[Callable[[pa.DataType], bool], ColumnType | None], ...] = (
    (pa.types.is_floating, "float"),
    (pa.types.is_integer, "integer"),
    (pa.types.is_boolean, "boolean"),
    (_TEXT_TYPES.__contains__, "text"),
    (pa.types.is_dictionary, "category"),
    (pa.types.is_date, "date"),
    (pa.types.is_timestamp, "timestamp"),
    (pa.types.is_null, None),
    (pa.types.is_union, None),
)


class ColumnBatch(Batch):
    """A table that is stored column by column. Its numbers keep that order in memory."""

    names: tuple[str, ...]

    def numbers(self, columns: Sequence[int]) -> Numbers:
        per_column = [self.column_numbers(column) for column in columns]
        rows, kinds = self.shape[0], None
        for position, numbers in enumerate(per_column):
            if numbers.kinds is not None:
                kinds = np.zeros((rows, len(columns)), np.uint8, "F") if kinds is None else kinds
                kinds[:, position] = numbers.kinds
        table = Columns([numbers.values for numbers in per_column], rows)
        # Short columns are copied in less time than it takes to describe them to the kernel.
        return Numbers(table if rows >= BLOCK_ROWS else table.joined, kinds)

    def encoded(self, column: int) -> pa.Array:
        """The column as `arrow` gives it, or as a dictionary array if that saves decoding it."""
        return self.arrow(column)

    def column_numbers(self, column: int) -> Numbers:
        """One column as numbers, with one axis."""
        return _read_array(self.encoded(column))

    def cells(self, column: int) -> list[Any]:
        array = self.arrow(column)
        if _has_out_of_range_dates(array):
            raise NotAcceptable(
                f"Column {quoted(self.names[column])} has a date or time that is too far out to "
                "be written as text. Leave it out, or accept Arrow or Parquet."
            )
        return self._to_python(array, column)

    def cells_at(self, column: int, rows: NDArray[np.intp]) -> list[Any]:
        array = self.encoded(column)
        with suppress(pa.ArrowNotImplementedError):
            array, rows = array.take(from_numpy(rows)), np.arange(len(rows))
        if not _has_out_of_range_dates(array):
            with suppress(InvalidData):
                cells = self._to_python(array, column)
                return [cells[row] for row in rows.tolist()]
        return [array.type] * len(rows)  # placeholders for values that Python cannot hold

    def labels(self, column: int) -> tuple[NDArray[np.intp], list[Any]]:
        array = self.encoded(column)
        if pa.types.is_integer(array.type) and are_small_indices(numbers := to_numpy(array)):
            return number_labels(numbers)
        try:
            array = array.cast(without_views(array.type))
            # Encoding the codes again leaves out the entries that no row of this batch uses.
            is_coded = pa.types.is_dictionary(array.type)
            encoded = (array.indices if is_coded else array).dictionary_encode("encode")
            distinct = array.dictionary.take(encoded.dictionary) if is_coded else encoded.dictionary
        except pa.ArrowNotImplementedError:
            return super().labels(column)
        cells = [None if cell != cell else cell for cell in self._to_python(distinct, column)]
        return to_numpy(encoded.indices).astype(np.intp), cells

    def _to_python(self, array: pa.Array, column: int) -> list[Any]:
        try:
            cells: list[Any] = _dates_as_text(array).to_pylist()
        except (pa.ArrowException, ValueError, ArithmeticError, KeyError):
            raise InvalidData(
                f"Column {quoted(self.names[column])} has a value of type {quoted(str(array.type))}"
                " that cannot be written out. Leave it out, or accept Arrow or Parquet."
            ) from None
        return cells


class ArrowFields:
    """What a schema says about its columns. A file's batches share one, to work it out once."""

    def __init__(self, schema: pa.Schema) -> None:
        self.schema, self.names = schema, unique_names(schema.names)
        self.index_columns = index_columns(self.names, schema)

    @cached_property
    def unregistered(self) -> frozenset[int]:
        """The columns of an extension type that pyarrow shows as its storage, such as int64."""
        key = b"ARROW:extension:name"
        return frozenset(i for i, field in enumerate(self.schema) if key in (field.metadata or ()))

    @cached_property
    def dtypes(self) -> Sequence[np.dtype[Any]]:
        return list(map(number_type, self.schema.types))

    @cached_property
    def declared_types(self) -> Sequence[ColumnType | None]:
        types = list(map(arrow_column_type, self.schema.types))
        for column in self.unregistered:
            types[column] = "other"
        for column in _categorical_columns(self.names, self.schema):
            types[column] = "category"
        return types


class ArrowBatch(ColumnBatch):
    """A batch in an Arrow record batch, which must be valid and have unique column names."""

    def __init__(
        self,
        record_batch: pa.RecordBatch,
        meter: DecodingMeter | None = None,
        fields: ArrowFields | None = None,
    ) -> None:
        self._record_batch, self._meter = record_batch, meter
        self._set_fields(fields or ArrowFields(record_batch.schema), len(record_batch))

    @property
    def record_batch(self) -> pa.RecordBatch:
        return self._record_batch

    def cells(self, column: int) -> list[Any]:
        self._count_cells(column)
        return super().cells(column)

    def _count_cells(self, column: int) -> None:
        if self._meter is not None and may_expand(self._schema.field(column).type):
            self._meter.add(self.arrow(column))

    def _set_fields(self, fields: ArrowFields, rows: int) -> None:
        self._fields, self._schema, self.shape = fields, fields.schema, (rows, len(fields.names))
        self.names, self.index_columns = fields.names, fields.index_columns

    def column_numbers(self, column: int) -> Numbers:
        if column in self._fields.unregistered:
            return _as_non_numeric(self.arrow(column))
        return _read_array(self.encoded(column))

    def dtypes(self, columns: Sequence[int]) -> list[np.dtype[Any]]:
        dtypes = self._fields.dtypes
        return [dtypes[column] for column in columns]

    def declared_types(self) -> Sequence[ColumnType | None]:
        return self._fields.declared_types

    def arrow(self, column: int) -> pa.Array:
        return self.record_batch.column(column)


def arrow_column_type(arrow_type: pa.DataType) -> ColumnType | None:
    """The column type that an Arrow type declares; None for nulls and unions."""
    for matches, column_type in _COLUMN_TYPES:
        if matches(arrow_type):
            return column_type
    if pa.types.is_decimal(arrow_type):
        return "float" if arrow_type.scale > 0 else "integer"
    if pa.types.is_run_end_encoded(arrow_type):
        return arrow_column_type(arrow_type.value_type)
    if isinstance(arrow_type, _LIST_TYPES):
        return list_column_type(arrow_column_type(arrow_type.value_type))
    return "other"


def index_columns(names: Sequence[str], schema: pa.Schema | None = None) -> frozenset[int]:
    """The columns in which pandas stored a frame's index."""
    index = [] if schema is None else pandas_metadata(schema).get("index_columns", [])
    return frozenset(
        column
        for column, name in enumerate(names)
        if name in index or _UNNAMED_INDEX.fullmatch(name)
    )


def _categorical_columns(names: Sequence[str], schema: pa.Schema) -> frozenset[int]:
    """Dictionaries, and what pandas noted as categorical: Parquet unpacks those of numbers."""
    categorical = {
        column
        for column, arrow_type in enumerate(schema.types)
        if type(arrow_type) is pa.DictionaryType
    }
    if b"categorical" in (schema.metadata or {}).get(b"pandas", b""):
        metadata = pandas_metadata(schema).get("columns", [])
        coded = {
            str(n.get("field_name")) for n in metadata if n.get("pandas_type") == "categorical"
        }
        categorical |= {column for column, name in enumerate(names) if name in coded}
    return frozenset(categorical)


def split_record_batch(
    record_batch: pa.RecordBatch, meter: DecodingMeter, fields: ArrowFields
) -> Iterator[ArrowBatch]:
    """A record batch of any size as batches that decode to a few MiB; at least one."""
    rows, width = record_batch.shape
    step = batch_rows(width, record_batch.get_total_buffer_size() // max(rows, 1))
    for start in range(0, max(rows, 1), step):
        for part in split_by_decoded_size(record_batch.slice(start, step)):
            yield ArrowBatch(part, meter, fields)


def batch_rows(width: int, row_bytes: int) -> int:
    """How many rows a batch should have. Wide tables get more bytes, as columns cost time."""
    budget = BATCH_BYTES * min(1 + width // 64, 16)
    return in_whole_blocks(max(budget // max(row_bytes, 8 * width, 8), 1))


def pandas_metadata(schema: pa.Schema) -> dict[str, Any]:
    """The metadata that pandas stores in a schema; empty if it is absent or malformed."""
    text = (schema.metadata or {}).get(b"pandas")
    try:
        metadata: dict[str, Any] = json.loads(text) if text else {}
        columns, index = metadata["columns"], metadata["index_columns"]
        valid = isinstance(index, list) and all(isinstance(column, dict) for column in columns)
    except (ValueError, TypeError, KeyError, RecursionError):
        return {}
    return metadata if valid else {}


def without_views(arrow_type: pa.DataType) -> pa.DataType:
    """A dictionary type with plain strings in place of string views; other types unchanged.

    Polars' categories use string views, which pyarrow can neither `take` from nor write to Parquet.
    """
    if pa.types.is_dictionary(arrow_type) and arrow_type.value_type == pa.string_view():
        return pa.dictionary(arrow_type.index_type, pa.large_string(), arrow_type.ordered)
    return arrow_type


def number_type(arrow_type: pa.DataType) -> np.dtype[Any]:
    """A column's own integer or float type, or else float64."""
    if pa.types.is_dictionary(arrow_type) or pa.types.is_run_end_encoded(arrow_type):
        return number_type(arrow_type.value_type)
    if pa.types.is_floating(arrow_type) or pa.types.is_integer(arrow_type):
        return numpy_type(arrow_type)
    return FLOAT64


def _read_array(array: pa.Array) -> Numbers:
    """Read a column of any Arrow type as numbers."""
    arrow_type = array.type
    if pa.types.is_floating(arrow_type) or pa.types.is_integer(arrow_type):
        return Numbers(to_numpy(array))
    if pa.types.is_null(arrow_type):
        return Numbers(np.full(len(array), np.nan))
    if pa.types.is_decimal(arrow_type):  # Arrow's direct cast can be off in the last bit
        return Numbers(_read_decimals(array))
    if arrow_type in _TEXT_TYPES:
        return _read_text(array.cast(pa.large_string()))
    if pa.types.is_dictionary(arrow_type):
        return _read_dictionary(array.cast(without_views(arrow_type)))
    if pa.types.is_run_end_encoded(arrow_type):
        rows = np.arange(array.offset, array.offset + len(array))
        runs = np.searchsorted(to_numpy(array.run_ends), rows, side="right")
        return _read_array(pa.DictionaryArray.from_arrays(from_numpy(runs), array.values))
    if pa.types.is_union(arrow_type):
        return _read_union(array)
    return _as_non_numeric(array)


def _read_union(array: pa.UnionArray) -> Numbers:
    """Read a column whose cells each have their own type, as from a pandas object column."""
    try:
        cells = array.to_pylist()
    except (pa.ArrowException, ValueError, OverflowError, KeyError):  # a date beyond Python's
        return _as_non_numeric(array)
    return read_cells(np.fromiter(cells, object, len(cells)))


def _read_decimals(array: pa.Array) -> NDArray[np.float64]:
    """Decimals as correctly rounded floats, by way of their text."""
    digits = array.view(_INTEGRAL_DECIMALS[array.type.bit_width]).cast(pa.string())
    exponent = text_scalar(str(-array.type.scale))
    return _parse(pc.binary_join_element_wise(digits, exponent, text_scalar("e")))


def _read_dictionary(array: pa.DictionaryArray) -> Numbers:
    entries, codes = array.dictionary, array.indices.cast(pa.int64())
    if len(entries) > len(codes):
        return _read_array(entries.take(codes))
    parsed = _read_array(entries)
    positions = np.nan_to_num(to_numpy(codes), nan=len(entries)).astype(np.intp)
    with np.errstate(invalid="ignore"):
        values = np.append(parsed.values, np.nan) if codes.null_count else parsed.values
    kinds = (
        None
        if parsed.kinds is None
        else np.append(parsed.kinds, np.uint8(CellKind.PLAIN))[positions]
    )
    return Numbers(values[positions], kinds)


def _read_text(array: pa.Array) -> Numbers:
    """Read the strings that are numbers, such as "1.5". Others become NaN."""
    parsed = _as_non_numeric(array)
    assert parsed.kinds is not None
    rows = np.flatnonzero(may_start_with(array, b"0123456789+-.iInN") & (parsed.kinds > 0))
    if len(rows):
        trimmed = pc.utf8_trim_whitespace(select(array, rows))
        spelled = pc.match_substring_regex(trimmed, f"^(?:{SPELLED_PATTERN})$", ignore_case=True)
        rows = rows[to_mask(spelled)]
        parsed.values[rows], parsed.kinds[rows] = (
            _parse(trimmed.filter(spelled)),
            CellKind.NUMERIC_STRING,
        )
    return parsed


def _parse(texts: pa.Array) -> NDArray[np.float64]:
    return to_numpy(texts.cast(pa.float64()))


def _as_non_numeric(array: pa.Array) -> Numbers:
    """A column without numbers: all NaN, with each cell that is not null marked as no number."""
    return Numbers(
        np.full(len(array), np.nan), to_mask(array.is_valid()) * np.uint8(CellKind.NOT_A_NUMBER)
    )


def _has_out_of_range_dates(array: pa.Array) -> bool:
    """Whether Arrow would write a placeholder, or a wrong year, for one of these values."""
    kind = array.type
    if pa.types.is_timestamp(kind):
        limit = _MAX_EPOCH_SECONDS * _PER_SECOND[kind.unit]
    elif pa.types.is_date(kind):
        limit = _MAX_EPOCH_SECONDS // 86_400 if kind == pa.date32() else _MAX_EPOCH_SECONDS * 1000
    else:
        return False
    ends = pc.min_max(array.view(pa.int32() if kind.bit_width == 32 else pa.int64()))
    return any(abs(end or 0) > limit for end in ends.as_py().values())


def _dates_as_text(array: pa.Array) -> pa.Array:
    """Dates and times in ISO 8601, which unlike Python's own types holds nanoseconds."""
    if pa.types.is_date(array.type) or pa.types.is_time(array.type):
        return array.cast(pa.string())
    if not pa.types.is_timestamp(array.type):
        return array
    text = pc.replace_substring(array.cast(pa.string()), " ", "T", max_replacements=1)
    text = pc.replace_substring_regex(text, r"(:\d\d)\.0+($|[Z+-])", r"\1\2")
    return pc.replace_substring_regex(text, r"([+-]\d\d)(\d\d)$", r"\1:\2")
