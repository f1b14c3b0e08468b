"""Request bodies. Each is streamed, and can be sent again."""

from __future__ import annotations

import io
import json
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO
from urllib.parse import quote

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from zscale.io.formats import ARROW, JSON, NPY, NPZ
from zscale.io.json.text import portable
from zscale.limits import MIB

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class OutgoingBody:
    """`chunks` starts from the beginning at each call. `size` is None if it is not known."""

    media_type: str
    size: int | None
    chunks: Callable[[], Iterable[bytes]]

    @property
    def headers(self) -> dict[str, str]:
        length = {} if self.size is None else {"Content-Length": str(self.size)}
        return {"Content-Type": self.media_type, **length}


def json_text(value: Any) -> str:
    """Write JSON, with infinity as `Infinity`: the service refuses that, but would accept null."""

    def plain(item: Any) -> Any:
        return item.tolist() if isinstance(item, np.ndarray) else portable(item)

    return json.dumps(value, default=plain, separators=(",", ":"))


def of_json(value: Any) -> OutgoingBody:
    content = json_text(value).encode()
    return OutgoingBody(JSON.media_type, len(content), lambda: [content])


def of_file(file: BinaryIO, media_type: str) -> OutgoingBody:
    size = file.seek(0, io.SEEK_END)

    def chunks() -> Iterator[bytes]:
        file.seek(0)
        for start in range(0, size, MIB):  # no further, should the file grow meanwhile
            yield file.read(min(MIB, size - start))

    return OutgoingBody(media_type, size, chunks)


def of_array(array: NDArray[Any]) -> OutgoingBody:
    header = io.BytesIO()
    fields = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
    npy_format.write_array_header_1_0(header, fields)
    rows = max(1, MIB * len(array) // max(array.nbytes, 1))

    def chunks() -> Iterator[bytes]:
        yield header.getvalue()
        for start in range(0, len(array), rows):
            yield array[start : start + rows].tobytes()

    return OutgoingBody(NPY.media_type, header.tell() + array.nbytes, chunks)


def of_arrays(arrays: Mapping[str, NDArray[Any]]) -> OutgoingBody:
    file = io.BytesIO()
    np.savez(file, **arrays)  # type: ignore[arg-type]
    return of_file(file, NPZ.media_type)


def of_record_batches(batches: Sequence[pa.RecordBatch]) -> OutgoingBody:
    import pyarrow as pa

    def chunks() -> Iterator[bytes]:
        sink = io.BytesIO()
        with pa.ipc.new_stream(sink, _readable(batches[0]).schema) as writer:
            for batch in map(_readable, batches):
                writer.write_batch(batch)
                yield sink.getvalue()
                sink.seek(0)
                sink.truncate()
        yield sink.getvalue()

    return OutgoingBody(ARROW.media_type, None, chunks)


def _readable(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Decode dictionaries of extension types, as from `pandas.cut`: Arrow cannot read them back."""
    import pyarrow as pa

    for index, kind in enumerate(batch.schema.types):
        if pa.types.is_dictionary(kind) and isinstance(kind.value_type, pa.BaseExtensionType):
            field = batch.field(index).with_type(kind.value_type)
            batch = batch.set_column(index, field, batch.column(index).dictionary_decode())
    return batch


def as_form(file: OutgoingBody, fields: Mapping[str, str]) -> OutgoingBody:
    """A multipart form, for options that are too long for a URL."""
    boundary = secrets.token_hex(16)
    start = f"--{boundary}\r\nContent-Disposition: form-data; name="
    parts = [f'{start}"{quote(name)}"\r\n\r\n{text}\r\n' for name, text in fields.items()]
    parts.append(f'{start}"file"; filename="data"\r\nContent-Type: {file.media_type}\r\n\r\n')
    head, tail = "".join(parts).encode(), f"\r\n--{boundary}--\r\n".encode()
    return OutgoingBody(
        f"multipart/form-data; boundary={boundary}",
        None if file.size is None else len(head) + file.size + len(tail),
        lambda: chain([head], file.chunks(), [tail]),
    )
