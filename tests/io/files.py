"""Files written and read by other libraries, and a stand-in for the engine that halves columns."""

import io
import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from zscale.io import formats
from zscale.io.batch import Result
from zscale.io.source import AnswerContext, ReadHints
from zscale.limits import Limits

LIMITS = Limits()


def saved(save, *args, **options):
    save(file := io.BytesIO(), *args, **options)
    return file.getvalue()


def ipc(table, new=pa.ipc.new_stream, **options):
    file = io.BytesIO()
    with new(file, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return file.getvalue()


def parquet(table, **options):
    return saved(lambda file: pq.write_table(table, file, **options))


def coded(codes, entries):
    """A dictionary-encoded Arrow array."""
    return pa.DictionaryArray.from_arrays(pa.array(codes, pa.uint8()), entries)


def lines(values):
    return "".join(json.dumps(value) + "\n" for value in values).encode()


def npy(array):
    return saved(np.save, array)


def npz(**arrays):
    return saved(np.savez, **arrays)


WRITE_TABLE = {
    formats.JSON: lambda table: json.dumps({"data": table.to_pylist()}).encode(),
    formats.NDJSON: lambda table: lines(table.to_pylist()),
    formats.ARROW: ipc,
    formats.ARROW_FILE: lambda table: ipc(table, pa.ipc.new_file),
    formats.PARQUET: parquet,
}
READ_RECORDS = {
    formats.JSON: lambda content: json.loads(content)["data"],
    formats.NDJSON: lambda content: [json.loads(line) for line in content.splitlines()],
    formats.ARROW: lambda content: pa.ipc.open_stream(content).read_all().to_pylist(),
    formats.ARROW_FILE: lambda content: pa.ipc.open_file(content).read_all().to_pylist(),
    formats.PARQUET: lambda content: pq.read_table(pa.BufferReader(content)).to_pylist(),
}
WRITE_ARRAY = {
    formats.JSON: lambda array: json.dumps(array.tolist()).encode(),
    formats.NDJSON: lambda array: lines(array.tolist()),
    formats.NPY: npy,
    formats.NPZ: lambda array: npz(data=array),
}
READ_ARRAY = {
    formats.JSON: lambda content: np.array(READ_RECORDS[formats.JSON](content), float),
    formats.NDJSON: lambda content: np.array(READ_RECORDS[formats.NDJSON](content), float),
    formats.NPY: lambda content: np.load(io.BytesIO(content)),
    formats.NPZ: lambda content: np.load(io.BytesIO(content))["data"],
}


def opened(content, sent=None, **limits):
    return formats.open_body(
        io.BytesIO(content), sent and sent.media_type, replace(LIMITS, **limits)
    )


def batches(content, sent=None, **limits):
    return list(opened(content, sent, **limits).source.batches(ReadHints()))


def halved(batch, features=None, dtype="f8"):
    """A result in which these columns, or all, are halved. Those that it lacks are missing."""
    width = batch.shape[-1]
    names = list(batch.names or (f"x{i}" for i in range(width)))
    names += [name for name in features or () if name not in names]
    columns = range(width) if features is None else [names.index(name) for name in features]
    values = np.full((*batch.shape[:-1], len(columns)), np.nan)
    present = [column for column in columns if column < width]
    with np.errstate(invalid="ignore"):
        values[..., [column < width for column in columns]] = batch.numbers(present).values / 2
    return Result(batch, names, columns, values, [np.dtype(dtype)] * len(columns))


def written(results, source, accept, fields=None):
    accept.write(results, AnswerContext(source, lambda: fields or {}), out := io.BytesIO())
    return out.getvalue()


def answer(content, accept=None, features=None, *, sent=None, axis=-1, dtype="f8", fields=None):
    """A file with some columns halved. `axis` holds the features of unnamed data."""
    found, source, _ = opened(content, sent)
    results = (
        halved(batch if axis == -1 else batch.arranged(axis), features, dtype)
        for batch in source.batches(ReadHints())
    )
    return written(results, source, accept or found, fields)
