"""How large Arrow data becomes once its dictionaries, runs and lists are decoded."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from zscale.io.source import BATCH_BYTES
from zscale.limits import Limits

RUN_ROW_BYTES = 16  # a row's value, and the index of its run

_MAX_DECODED_BYTES = 4 * BATCH_BYTES  # in one batch, beside its flat columns
_VARIABLE_SIZE = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
_VIEWS = (pa.string_view(), pa.binary_view())


class DecodingMeter:
    """Counts what one pass over a file decodes against `max_body_bytes`."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._total = limits, 0

    def add(self, array: pa.Array) -> None:
        self._total += decoded_bytes(array)
        subject = "The decoded size in bytes of the columns that were read so far"
        self._limits.check("max_body_bytes", self._total, subject)


def may_expand(arrow_type: pa.DataType) -> bool:
    """Whether a row of this type may take far more memory than the average of its buffers."""
    return bool(arrow_type.num_fields) or pa.types.is_dictionary(arrow_type)


def decoded_bytes(array: pa.Array) -> int:
    """About how many bytes these rows take without dictionaries and runs. Nothing is decoded."""
    kind, rows = array.type, len(array)
    if not rows:
        return 0
    if pa.types.is_dictionary(kind):
        if kind.value_type not in _VARIABLE_SIZE:
            return rows * _mean_bytes(array.dictionary)
        lengths = pc.binary_length(array.dictionary).take(array.indices)
        return 8 * rows + int(pc.sum(lengths).as_py() or 0)
    if pa.types.is_run_end_encoded(kind):
        runs = array.values.slice(array.find_physical_offset(), array.find_physical_length())
        return rows * max(RUN_ROW_BYTES, _mean_bytes(runs))
    if pa.types.is_struct(kind):
        return sum(decoded_bytes(array.field(index)) for index in range(kind.num_fields))
    if pa.types.is_fixed_size_list(kind):
        width = kind.list_size
        return decoded_bytes(array.values.slice(array.offset * width, rows * width))
    if isinstance(kind, pa.ListType | pa.LargeListType):  # maps too
        start, end = array.offsets[0].as_py(), array.offsets[-1].as_py()
        return decoded_bytes(array.values.slice(start, end - start))
    if isinstance(kind, pa.ListViewType | pa.LargeListViewType):
        return int(pc.sum(array.sizes).as_py()) * _mean_bytes(array.values)
    return _flat_bytes(array)


def _flat_bytes(array: pa.Array) -> int:
    kind, rows = array.type, len(array)
    if kind in _VIEWS:  # a slice keeps all the buffers, but each view starts with its length
        views = np.frombuffer(array.buffers()[1], np.int32, 4 * rows, 16 * array.offset)
        return 16 * rows + int(views[::4].clip(0).sum(dtype=np.int64))
    if isinstance(kind, pa.BaseExtensionType):
        return decoded_bytes(array.storage)
    return 8 * rows if pa.types.is_union(kind) else max(8 * rows, int(array.nbytes))


def split_by_decoded_size(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """The batch, halved until each part decodes to a few MiB or has one row."""
    columns = [index for index, kind in enumerate(batch.schema.types) if may_expand(kind)]
    pending = [batch]
    while pending:
        part = pending.pop()
        rows = len(part)
        if rows > 1 and sum(decoded_bytes(part.column(i)) for i in columns) > _MAX_DECODED_BYTES:
            pending += part.slice(rows // 2), part.slice(0, rows // 2)
        else:
            yield part


def _mean_bytes(array: pa.Array) -> int:
    return -(-decoded_bytes(array) // max(len(array), 1))
