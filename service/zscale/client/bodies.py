"""Request bodies, which are streamed and can be resent, and the options sent with them."""

from __future__ import annotations

import io
import json
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO
from urllib.parse import quote, urlencode

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from zscale.errors import InvalidOption
from zscale.io.formats import ARROW, JSON, NPY, NPZ
from zscale.io.json.text import portable
from zscale.limits import MIB
from zscale.options import Options

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class OutgoingBody:
    """A request body. Each call of `chunks` starts it again; `size` is None if unknown."""

    media_type: str
    size: int | None
    chunks: Callable[[], Iterable[bytes]]

    @property
    def headers(self) -> dict[str, str]:
        length = {} if self.size is None else {"Content-Length": str(self.size)}
        return {"Content-Type": self.media_type, **length}


def json_text(value: Any) -> str:
    """Write JSON, with infinity as `Infinity`: the service refuses that, but would accept null."""

    def to_builtin(item: Any) -> Any:
        return item.tolist() if isinstance(item, np.ndarray) else portable(item)

    return json.dumps(value, default=to_builtin, separators=(",", ":"))


def of_json(value: Any) -> OutgoingBody:
    """A body with the value as JSON."""
    content = json_text(value).encode()
    return OutgoingBody(JSON.media_type, len(content), lambda: [content])


def of_file(file: BinaryIO, media_type: str) -> OutgoingBody:
    """A body that streams a seekable file."""
    size = file.seek(0, io.SEEK_END)

    def chunks() -> Iterator[bytes]:
        file.seek(0)
        for start in range(0, size, MIB):  # stop at `size`, even if the file grows
            yield file.read(min(MIB, size - start))

    return OutgoingBody(media_type, size, chunks)


def of_array(array: NDArray[Any]) -> OutgoingBody:
    """A body that streams an array in the npy format."""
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
    """A body with named arrays in the npz format."""
    file = io.BytesIO()
    np.savez(file, **arrays)  # type: ignore[arg-type]
    return of_file(file, NPZ.media_type)


def of_record_batches(batches: Sequence[pa.RecordBatch]) -> OutgoingBody:
    """A body that streams record batches in the Arrow IPC format."""
    import pyarrow as pa

    def chunks() -> Iterator[bytes]:
        sink = io.BytesIO()
        with pa.ipc.new_stream(sink, _decode_extension_dictionaries(batches[0]).schema) as writer:
            for batch in map(_decode_extension_dictionaries, batches):
                writer.write_batch(batch)
                yield sink.getvalue()
                sink.seek(0)
                sink.truncate()
        yield sink.getvalue()

    return OutgoingBody(ARROW.media_type, None, chunks)


def _decode_extension_dictionaries(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Decode dictionaries of extension types, as from `pandas.cut`: Arrow cannot read them back."""
    import pyarrow as pa

    for index, column_type in enumerate(batch.schema.types):
        if pa.types.is_dictionary(column_type) and isinstance(
            column_type.value_type, pa.BaseExtensionType
        ):
            field = batch.field(index).with_type(column_type.value_type)
            batch = batch.set_column(index, field, batch.column(index).dictionary_decode())
    return batch


def as_form(file: OutgoingBody, fields: Mapping[str, str]) -> OutgoingBody:
    """Wrap a body in a multipart form, with options that are too long for a URL."""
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


_LONGEST_QUERY = 2000  # proxies refuse a request line of 4 or 8 KiB


def explicit_options(options: Options) -> dict[str, Any]:
    """The options that the caller set. Defaults are not sent, so that stored values apply."""
    return options.given(*sorted(options.model_fields_set))


def serialize_options(options: Mapping[str, Any]) -> dict[str, str]:
    """Convert options to strings for a query or a form, leaving out those that are None."""
    texts = {}
    for name, value in options.items():
        if isinstance(value, np.ndarray) and value.dtype.kind == "b":
            value = value.astype(np.uint8)  # a third of the text
        if value is not None:
            texts[name] = value if isinstance(value, str) else json_text(value)
    try:
        "".join(texts.values()).encode()
    except UnicodeError:
        raise InvalidOption("An option's text is not valid Unicode. Mend it.") from None
    return texts


def query_and_body(
    body: OutgoingBody, options: Mapping[str, Any]
) -> tuple[dict[str, str], OutgoingBody]:
    """Put the options in the query, or else wrap them and the body in a form."""
    texts = serialize_options(options)
    if sum(map(len, texts.values())) <= _LONGEST_QUERY and len(urlencode(texts)) <= _LONGEST_QUERY:
        return texts, body
    return {}, as_form(body, texts)
