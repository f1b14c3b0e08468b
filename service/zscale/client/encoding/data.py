"""One call's data on its way to the service and back, in the fastest format that holds it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from zscale.client.encoding import bodies
from zscale.client.encoding.bodies import OutgoingBody
from zscale.client.encoding.json_cells import JsonCells
from zscale.client.encoding.options import query_and_body
from zscale.client.messages import Json, Operation, ServiceRequest
from zscale.errors import Notice
from zscale.io import npy, npz
from zscale.io.files import media_type
from zscale.io.formats import ARROW, JSON, NPY, NPZ, by_extension
from zscale.io.json.text import loads
from zscale.io.source import InMemorySource
from zscale.limits import MIB, UNLIMITED, Limits
from zscale.local import files
from zscale.local.data import ArrayData, FrameData, InMemoryData, ListData

_LARGEST_NPZ = Limits().max_whole_bytes - MIB


@contextmanager
def encode(data: InMemoryData | Path, options: Mapping[str, Any]) -> Iterator["EncodedData"]:
    """Encode data and its parsed options. A file stays open until the block ends."""
    if isinstance(data, Path):
        with files.open_input(data) as file:
            yield EncodedData(data, bodies.of_file(file, media_type(data)), options)
    elif isinstance(data, FrameData):
        yield EncodedData(data, bodies.of_record_batches(data.source.record_batches()), options)
    elif isinstance(data, ListData):
        cells = JsonCells(data)
        yield EncodedData(cells, bodies.of_json({"data": cells.encode()}), options)
    else:
        yield EncodedData(data, *_array_body(data, options))


def _array_body(
    data: ArrayData, options: Mapping[str, Any]
) -> tuple[OutgoingBody, Mapping[str, Any]]:
    """The body, and the options that are not in it.

    Options that are arrays join the data in an npz file, unless that would be too large.
    """
    arrays = {
        name: value
        for name, value in options.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "fiub"
    }
    size = sum(array.nbytes for array in (data.array, *arrays.values()))
    if not arrays or size > _LARGEST_NPZ:
        return bodies.of_array(data.array), options
    others = {name: value for name, value in options.items() if name not in arrays}
    return bodies.of_arrays({"data": data.array, **arrays}), others


class EncodedData:
    """A request's `query` and `body`, and the means to decode the data in its answer."""

    def __init__(
        self,
        data: ArrayData | FrameData | JsonCells | Path,
        body: OutgoingBody,
        options: Mapping[str, Any],
    ) -> None:
        self._data, self._dtype = data, options.get("dtype")
        self._is_numpy = body.media_type in (NPY.media_type, NPZ.media_type)
        self.query, self.body = query_and_body(body, options)
        self.notices: list[Notice] = []  # the warnings of the last answer

    def post_for_data(self, path: str, output: Path | None) -> Operation[Any]:
        """Post it, and return the answer's data as the kind that was sent."""
        data = self._data
        if isinstance(data, Path):
            assert output is not None
            accept = by_extension(output).media_type
            with files.open_output(output) as file:
                yield from self._post(path, accept, file)
            return output
        if isinstance(data, FrameData):
            import pyarrow as pa

            content = yield from self._post(path, ARROW.media_type)
            return data.to_callers_type(pa.ipc.open_stream(pa.py_buffer(content)).read_all())
        if isinstance(data, ArrayData):
            content = yield from self._post(path, NPY.media_type)
            shape, _, dtype, start = npy.read_header(content, len(content), UNLIMITED)  # type: ignore[arg-type]
            return data.to_callers_type(np.frombuffer(content, dtype, offset=start).reshape(shape))
        fields = yield from self.post_for_fields(path)
        return self.decode_data_field(fields["data"])

    def post_for_fields(self, path: str) -> Operation[Json]:
        """Post it, and return all the answer's fields, which only JSON and npz can hold."""
        if not self._is_numpy:
            return dict(loads(bytes((yield from self._post(path, JSON.media_type)))))
        content = yield from self._post(path, NPZ.media_type)
        source = npz.open_source(BytesIO(content), UNLIMITED)
        assert isinstance(source, InMemorySource)
        return {**source.options, "data": np.array(source.batch.array)}  # type: ignore[attr-defined]

    def decode_data_field(self, field: Any) -> Any:
        """The field `data` from `post_for_fields`, as the kind of array or lists that was sent."""
        if isinstance(self._data, JsonCells):
            return self._data.decode(field, self._dtype)
        assert isinstance(self._data, ArrayData)
        return self._data.to_callers_type(field)

    def _post(self, path: str, accept: str, file: BinaryIO | None = None) -> Operation[bytearray]:
        response = yield ServiceRequest(
            "POST", path, self.query, self.body, accept, download_to=file
        )
        self.notices = response.header_notices()
        return response.content
