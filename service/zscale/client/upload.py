"""One call's data on its way to the service and back, in the fastest format that holds it."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, Self
from urllib.parse import urlencode

import httpx
import numpy as np
import orjson

from zscale.client import bodies
from zscale.client.bodies import Body
from zscale.client.connection import Connection, read_bytes, read_json
from zscale.client.values import SentValues
from zscale.errors import InvalidOption, Notice
from zscale.formats.json.text import loads
from zscale.formats.media import ARROW, JSON, NPY, NPZ, by_extension
from zscale.formats.numpy import npy, npz
from zscale.formats.source import InMemorySource
from zscale.limits import MIB, UNLIMITED, Limits
from zscale.local import files
from zscale.local.data import Array, Frame, InMemory, Values

_LONGEST_QUERY = 2000  # proxies refuse a request line of 4 or 8 KiB
_LARGEST_NPZ = Limits().max_whole_bytes - MIB


class Upload:
    """Sends data with `options`, which hold parsed values. Use it in a `with`."""

    def __init__(self, connection: Connection, data: InMemory | Path, options: Mapping[str, Any]):
        self._connection, self._data, self._options = connection, data, dict(options)
        self._files = ExitStack()
        self._values = SentValues(data) if isinstance(data, Values) else None
        self.notices: list[Notice] = []  # those of the last `scaled`

    def __enter__(self) -> Self:
        with ExitStack() as self._files:
            self._query, self._body = _with_options(self._encoded(), self._options)
            self._files = self._files.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def written(self, path: str, idempotency_key: str | None) -> Any:
        return self._connection.write("POST", path, self._query, self._body, idempotency_key)

    def report(self, path: str) -> Any:
        return self._connection.request("POST", path, read_json, self._query, self._body)

    def scaled(self, path: str, output: Path | None) -> Any:
        """The answer's data, as the kind that was sent."""
        data = self._data
        if isinstance(data, Path):
            assert output is not None
            accept = by_extension(output).media_type
            with files.writing(output) as file:
                self._download(path, accept, file)
            return output
        if isinstance(data, Frame):
            import pyarrow as pa

            content = pa.py_buffer(self._content(path, ARROW.media_type))
            return data.finish(pa.ipc.open_stream(content).read_all())
        if isinstance(data, Array):
            content = self._content(path, NPY.media_type)
            shape, _, dtype, start = npy.read_header(content, len(content), UNLIMITED)  # type: ignore[arg-type]
            return data.finish(np.frombuffer(content, dtype, offset=start).reshape(shape))
        return self.rebuilt(self.fields(path)["data"])

    def fields(self, path: str) -> dict[str, Any]:
        """The whole answer, in a format that has room for more than the data."""
        if self._media_type not in (NPY.media_type, NPZ.media_type):
            return dict(loads(bytes(self._content(path, JSON.media_type))))
        source = npz.open_source(BytesIO(self._content(path, NPZ.media_type)), UNLIMITED)
        assert isinstance(source, InMemorySource)
        return {**source.options, "data": np.array(source.batch.array)}  # type: ignore[attr-defined]

    def rebuilt(self, answered: Any) -> Any:
        """The `data` among the `fields` of an array or of lists, as the kind that was sent."""
        if self._values is not None:
            return self._values.rebuilt(answered, self._options.get("dtype"))
        assert isinstance(self._data, Array)
        return self._data.finish(answered)

    def _encoded(self) -> Body:
        data = self._data
        if isinstance(data, Path):
            file = self._files.enter_context(files.reading(data))
            body = bodies.of_file(file, files.media_type(data))
        elif isinstance(data, Frame):
            body = bodies.of_record_batches(data.source.record_batches())
        elif isinstance(data, Array):
            body = self._array_body(data)
        else:
            assert self._values is not None
            body = bodies.of_json({"data": self._values.data()})
        self._media_type = body.media_type
        return body

    def _array_body(self, data: Array) -> Body:
        """Options that are arrays travel beside the data, unless that is too much to hold whole."""
        arrays = {
            name: value
            for name, value in self._options.items()
            if isinstance(value, np.ndarray) and value.dtype.kind in "fiub"
        }
        size = sum(array.nbytes for array in (data.array, *arrays.values()))
        if not arrays or size > _LARGEST_NPZ:
            return bodies.of_array(data.array)
        self._options = {name: v for name, v in self._options.items() if name not in arrays}
        return bodies.of_arrays({"data": data.array, **arrays})

    def _content(self, path: str, accept: str) -> bytearray:
        def read(headers: httpx.Headers, chunks: Iterator[bytes]) -> bytearray:
            self._note_warnings(headers)
            return read_bytes(headers, chunks)

        return self._connection.request("POST", path, read, self._query, self._body, accept=accept)

    def _download(self, path: str, accept: str, file: BinaryIO) -> None:
        def read(headers: httpx.Headers, chunks: Iterator[bytes]) -> None:
            self._note_warnings(headers)
            file.seek(0)
            file.truncate()
            file.writelines(chunks)

        self._connection.request("POST", path, read, self._query, self._body, accept=accept)

    def _note_warnings(self, headers: httpx.Headers) -> None:
        self.notices = notices_in(orjson.loads(headers.get("Zscale-Warning-Details", "[]")))


def notices_in(warnings: list[dict[str, str]]) -> list[Notice]:
    return [Notice(warning["code"], warning["message"]) for warning in warnings]


def as_texts(options: Mapping[str, Any]) -> dict[str, str]:
    """Options as a query or a form spells them. One that is None is left out."""
    texts = {}
    for name, value in options.items():
        if isinstance(value, np.ndarray) and value.dtype.kind == "b":
            value = value.astype(np.uint8)  # a third of the text
        if value is not None:
            texts[name] = value if isinstance(value, str) else bodies.json_text(value)
    try:
        "".join(texts.values()).encode()
    except UnicodeError:
        raise InvalidOption("An option's text is not valid Unicode. Mend it.") from None
    return texts


def _with_options(body: Body, options: Mapping[str, Any]) -> tuple[dict[str, str], Body]:
    """The query and the body."""
    texts = as_texts(options)
    if sum(map(len, texts.values())) <= _LONGEST_QUERY and len(urlencode(texts)) <= _LONGEST_QUERY:
        return texts, body
    return {}, bodies.as_form(body, texts)
