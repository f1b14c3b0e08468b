"""Encodes a call's data in the fastest format that holds it, and decodes the response."""

import math
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from zscale.client import bodies
from zscale.client.bodies import OutgoingBody, query_and_body
from zscale.client.messages import Json, Operation, ServiceRequest, warn
from zscale.errors import InvalidData, Notice
from zscale.io import npy, npz
from zscale.io.answers import Answer, Layout, PythonColumn
from zscale.io.array_batch import ABSENT, FLOAT64, ArrayBatch, tensor_as_array
from zscale.io.batch import Result, normalized_name
from zscale.io.files import END, media_type, member_header, member_padding
from zscale.io.formats import ARROW, FORMATS, JSON, NPY, NPZ, TAR, by_extension
from zscale.io.json.text import loads, portable
from zscale.io.nested import MAX_DEPTH
from zscale.io.python import ObjectSource, Orientation, TableBatch, is_object_of
from zscale.io.source import InMemorySource, ReadHints
from zscale.limits import MIB, UNLIMITED, Limits
from zscale.local import files
from zscale.local.data import ArrayData, FrameData, InMemoryData, ListData
from zscale.local.files import DataFiles
from zscale.local.several import BatchStream, DataInParts
from zscale.options import FitOptions, ReadOptions
from zscale.options.types import as_names

_LARGEST_NPZ = Limits().max_whole_bytes - MIB
_JSON_TYPES = frozenset({float, int, str, bool, type(None), type(ABSENT)})


class JsonCells:
    """Lists or dicts sent as JSON. Cells that come back unchanged keep their Python objects."""

    def __init__(self, values: ListData, orient: str | None = None) -> None:
        batch = next(values.source.batches(ReadHints({"orient": orient})))
        self._is_columns = (
            isinstance(batch, TableBatch) and batch.orientation is Orientation.COLUMNS
        )
        assert isinstance(batch, ArrayBatch)
        self._values, self._batch = values, batch
        cells = batch.exact().ravel().tolist()
        self._cells = _object_array(
            [cell if type(cell) in _JSON_TYPES else _for_json(cell) for cell in cells], batch.shape
        )

    def encode(self) -> Any:
        """The request's `data`: rows, or records if there are names.

        Columns stay columns, since only the service knows if they are one record of vectors.
        """
        names, rows = self._batch.names, self._cells.tolist()
        if names is None:
            return rows
        if not rows:
            return {"columns": names, "data": []}
        if self._is_columns:
            return dict(zip(names, self._cells.T.tolist(), strict=True))
        return [
            {name: cell for name, cell in zip(names, row, strict=True) if cell is not ABSENT}
            for row in rows
        ]

    def decode(self, answer: Any, dtype: str | None) -> Any:
        """Convert the response's `data` to the structure that the caller passed."""
        if self._batch.names is None and np.array(answer, object).size != self._cells.size:
            return self._values.to_callers_type(answer)
        if self._is_columns and len(self._cells):
            if not is_object_of(answer, list):
                return self._values.to_callers_type(answer)
            answer = [
                dict(zip(answer, row, strict=True)) for row in zip(*answer.values(), strict=True)
            ]
        names, cells = self._names_and_cells(answer)
        if not self._keeps_columns(answer, names):
            return self._decode_other_columns(answer)
        sent = np.full(cells.shape, ABSENT, object)
        sent[..., : self._cells.shape[-1]] = self._cells
        unchanged = np.frompyfunc(_is_unchanged, 2, 1)(sent, cells).astype(np.bool_)
        is_new = ~unchanged.all(axis=tuple(range(unchanged.ndim - 1)))
        is_new[self._cells.shape[-1] :] = True
        columns = np.flatnonzero(is_new).tolist()
        # In a scaled column, an unchanged cell is padding, unless it is NaN (returned as None).
        cells, sent = cells[..., columns], sent[..., columns]
        kept = unchanged[..., columns] & (sent == sent)
        cells[kept] = None
        numbers = {float, type(None)} if dtype is None else {float, int, type(None)}
        if not numbers.issuperset(map(type, cells.ravel().tolist())):  # labels or nested values
            return self._decode_other_columns(answer)
        values, dtypes = cells.astype(FLOAT64), [np.dtype(dtype or FLOAT64)] * len(columns)
        result = Result(self._batch, names, columns, values, dtypes, kept)
        return self._values.from_results([result])

    def _keeps_columns(self, answer: Any, names: Sequence[str]) -> bool:
        """Whether the answer starts with the columns that were sent, in their order."""
        if (sent_names := self._batch.names) is None:
            return True
        if isinstance(answer, dict):
            return tuple(names[: len(sent_names)]) == sent_names
        first = [
            n for n, cell in zip(sent_names, self._cells[0], strict=True) if cell is not ABSENT
        ]
        return list(answer[0])[: len(first)] == first

    def _decode_other_columns(self, answer: Any) -> Any:
        """Convert an answer that has other columns than the request, or more than new numbers."""
        batch = self._batch
        if batch.names is None:
            return self._values.to_callers_type(answer)
        records = [] if isinstance(answer, dict) else answer
        names = list(dict.fromkeys(chain(*records)) if records else answer["columns"])
        built = {}
        for position, name in enumerate(names):
            cells = [record.get(name, ABSENT) for record in records]
            if name in batch.names:
                column = batch.names.index(name)
                if all(map(_is_unchanged, self._cells[:, column], cells)):
                    cells = batch.exact()[:, column].tolist()
            built[position] = PythonColumn(cells)
        unchanged = Result(batch, (), (), np.empty((len(records), 0)), [])
        layout = Layout(names, [None] * len(names), [])
        return self._values.from_results([Answer(unchanged, layout, built).for_writers()])

    def _names_and_cells(self, answer: Any) -> tuple[list[str], NDArray[np.object_]]:
        """The answer's names and cells. Features that the data lacked come last."""
        sent_names = self._batch.names
        if sent_names is None:
            cells = np.array(answer, object).reshape(self._batch.shape)
            return [f"x{column}" for column in range(cells.shape[-1])], cells
        if isinstance(answer, dict):
            return answer["columns"], np.empty((0, len(answer["columns"])), object)
        names = list(dict.fromkeys([*sent_names, *answer[0]]))
        flat = [record.get(name, ABSENT) for record in answer for name in names]
        return names, _object_array(flat, (len(answer), len(names)))


class JsonObject:
    """A dictionary that is no table, such as one record of vectors. The service reads it."""

    def __init__(self, data: Mapping[Any, Any]) -> None:
        self._data = data

    def encode(self) -> Any:
        return _for_json(dict(self._data))

    def decode(self, answer: Any, dtype: str | None) -> Any:
        return answer


def _for_json(cell: Any, depth: int = 0) -> Any:
    """A cell as `portable` gives it, but with its lists and dictionaries kept."""
    if isinstance(cell := tensor_as_array(cell), np.ndarray) and cell.dtype.kind in "fiubO":
        cell = cell.tolist()
    if isinstance(cell, list | tuple) and depth < 2 * MAX_DEPTH:
        return [_for_json(item, depth + 1) for item in cell]
    if isinstance(cell, dict) and depth < 2 * MAX_DEPTH:
        return {str(key): _for_json(item, depth + 1) for key, item in cell.items()}
    return portable(cell)


def _as_json(data: ListData, orient: str | None) -> JsonCells | JsonObject:
    try:
        return JsonCells(data, orient)
    except InvalidData:
        if not isinstance(data.source, ObjectSource):
            raise
        return JsonObject(data.source.data)


def _object_array(cells: list[Any], shape: tuple[int, ...]) -> NDArray[np.object_]:
    return np.fromiter(cells, object, len(cells)).reshape(shape)


def _is_unchanged(sent: Any, received: Any) -> bool:
    """Whether a cell came back as it was sent. JSON has null for NaN and infinity."""
    if received is None:
        return sent is None or (type(sent) is float and not math.isfinite(sent))
    return type(sent) is type(received) and bool(sent == received)


@contextmanager
def encode(data: InMemoryData | Path, options: Mapping[str, Any]) -> Iterator["EncodedData"]:
    """Encode data and its parsed options. A file stays open until the block ends."""
    if isinstance(data, Path):
        with files.open_input(data) as file:
            yield EncodedData(data, bodies.of_file(file, media_type(data)), options)
    elif isinstance(data, FrameData):
        yield EncodedData(data, bodies.of_record_batches(data.source.record_batches()), options)
    elif isinstance(data, ListData):
        cells = _as_json(data, options.get("orient"))
        yield EncodedData(cells, bodies.of_json({"data": cells.encode()}), options)
    else:
        yield EncodedData(data, *_array_body(data, options))


def _array_body(
    data: ArrayData, options: Mapping[str, Any]
) -> tuple[OutgoingBody, Mapping[str, Any]]:
    """Encode an array, and return the body and the options that it does not include.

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
    """A request's `query` and `body`, with methods that post it and decode the response."""

    def __init__(
        self,
        data: ArrayData | FrameData | JsonCells | JsonObject | Path,
        body: OutgoingBody,
        options: Mapping[str, Any],
    ) -> None:
        self._data, self._dtype = data, options.get("dtype")
        self._is_numpy = body.media_type in (NPY.media_type, NPZ.media_type)
        self.query, self.body = query_and_body(body, options)
        self.notices: list[Notice] = []  # the warnings of the last answer

    def post_for_data(self, path: str, output: Path | None) -> Operation[Any]:
        """Post the request, and return the response's data in the type that the caller passed."""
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
        """Post the request, and return every field of the response, read from JSON or npz."""
        if not self._is_numpy:
            return dict(loads(bytes((yield from self._post(path, JSON.media_type)))))
        content = yield from self._post(path, NPZ.media_type)
        source = npz.open_source(BytesIO(content), UNLIMITED)
        assert isinstance(source, InMemorySource)
        return {**source.options, "data": np.array(source.batch.array)}  # type: ignore[attr-defined]

    def decode_data_field(self, field: Any) -> Any:
        """Convert the `data` field from `post_for_fields` to the type that the caller passed."""
        if isinstance(self._data, JsonCells | JsonObject):
            return self._data.decode(field, self._dtype)
        assert isinstance(self._data, ArrayData)
        return self._data.to_callers_type(field)

    def _post(self, path: str, accept: str, file: BinaryIO | None = None) -> Operation[bytearray]:
        response = yield ServiceRequest(
            "POST", path, self.query, self.body, accept, download_to=file
        )
        self.notices = response.header_notices()
        return response.content


_EXTENSIONS = {file_format.media_type: file_format.extensions[0] for file_format in FORMATS}


@contextmanager
def encode_any_data(
    data: InMemoryData | Path | DataInParts, options: Mapping[str, Any]
) -> Iterator[tuple[dict[str, str], OutgoingBody]]:
    """Encode data as a query and a body. Several files or batches become a tar archive."""
    if isinstance(data, DataFiles):
        warn(data.notices)
        yield query_and_body(_archive_of_files(data), options)
    elif isinstance(data, BatchStream):
        with tempfile.TemporaryFile() as spool:  # a retry must send the same batches again
            spool.writelines(_tar_chunks(_members_of_batches(data)))
            yield query_and_body(bodies.of_file(spool, TAR.media_type), options)
    else:
        with encode(data, options) as encoded:
            yield encoded.query, encoded.body


def _archive_of_files(data: DataFiles) -> OutgoingBody:
    """A body that streams the files as a tar archive."""

    def members() -> Iterator[tuple[str, str, OutgoingBody]]:
        for path, within_folder in data.entries:
            # The service skips hidden files, but one that was listed is wanted.
            member = within_folder.with_name(f"file-{path.name}").as_posix()
            with files.open_input(path) as file:
                # Without the folder's own path, a retry from another place sends the same bytes.
                yield member, within_folder.as_posix(), bodies.of_file(file, TAR.media_type)

    return OutgoingBody(TAR.media_type, None, lambda: _tar_chunks(members()))


def _members_of_batches(stream: BatchStream) -> Iterator[tuple[str, str, OutgoingBody]]:
    """Encode each batch as a member for `_tar_chunks`."""
    for name, data in stream.batches():
        with encode(data, {}) as encoded:
            yield f"batch{_EXTENSIONS[encoded.body.media_type]}", name, encoded.body


def _tar_chunks(members: Iterator[tuple[str, str, OutgoingBody]]) -> Iterator[bytes]:
    """Yield a tar archive. Each member is a path, a name for error messages, and content."""
    for path, name, content in members:
        chunks, size = content.chunks(), content.size
        if size is None:
            chunks = list(chunks)
            size = sum(map(len, chunks))
        yield member_header(path, size, name)
        yield from chunks
        yield member_padding(size)
    yield END


_LARGE_BYTES = MIB  # below this, sending all is quicker than asking for the features


def is_large_frame(frame: FrameData) -> bool:
    """Whether sending fewer columns is worth a request for the version's features."""
    return bool(frame.source.table.nbytes > _LARGE_BYTES)


def keep_version_columns(
    frame: FrameData, options: ReadOptions, description: Mapping[str, Any]
) -> None:
    """Keep the features and the group column of the described version."""
    group_by = options.group_by or description["options"]["group_by"]
    features = [*(options.features or description["features"]), *description.get("outputs", ())]
    aliases = getattr(options, "scale_as", None) or ()
    keep_columns(frame, [*features, *as_names(group_by)], stems=aliases)


def keep_fit_columns(frame: FrameData, options: FitOptions) -> None:
    """Keep the columns that may become features, and the group and weight columns."""
    excluded = set(options.exclude or ())
    candidates = options.features or [n for n in frame.source.names if n not in excluded]
    keep_columns(frame, [*candidates, *options.group_columns, options.weight_column])


def keep_columns(
    frame: FrameData, wanted: Collection[str | None], stems: Collection[str] = ()
) -> None:
    """Drop the columns that match no wanted name and start with no stem, so they are never sent."""
    normalized = {normalized_name(name) for name in wanted if name is not None}
    names: Sequence[str] = frame.source.names
    # A feature such as `temp.high` or `action[0]` may lie inside the column `temp` or `action`.
    normalized |= {
        name[: mark.start()] for name in normalized for mark in re.finditer("[.[]", name)
    }
    starts = tuple(map(normalized_name, stems))
    keys = enumerate(map(normalized_name, names))
    needed = {column for column, key in keys if key in normalized or key.startswith(starts)}
    if len(needed) < len(names):
        frame.source = frame.source.with_only(needed)
