"""The data of `fit` and `drift`, which may also be several files or a stream of batches."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import Any

from zscale.errors import InvalidData, InvalidOption
from zscale.io.chain import ChainedSource
from zscale.io.files import chain_files, named_format
from zscale.io.source import PER_SAMPLE_OPTIONS, Source
from zscale.local import calls
from zscale.local.data import InMemoryData, frame_library
from zscale.local.folders import DataFiles, find_files
from zscale.local.streams import BatchStream, as_stream

DataInParts = DataFiles | BatchStream


def as_parts(data: Any, options: Mapping[str, Any]) -> DataInParts | None:
    """The data as files or batches, or None if it is of a kind that `wrap_data` takes."""
    in_parts = _in_parts(data)
    if in_parts is None:
        return None
    for name in PER_SAMPLE_OPTIONS:
        if not isinstance(options.get(name), str | None):
            raise InvalidOption(
                f"{name!r} has an entry for each sample of one table. With several files or "
                "batches, use columns with 'group_by' and 'weight_column', or take them one by one."
            )
    return in_parts


def open_any_data(data: InMemoryData | Path | DataInParts) -> AbstractContextManager[Source]:
    """The data as a source of batches."""
    if isinstance(data, BatchStream):
        return nullcontext(ChainedSource(data.parts, can_reread=data.can_reread))
    if isinstance(data, DataFiles):
        calls.warn(data.notices)
        return nullcontext(chain_files(data.parts))
    return calls.open_data(data)


def _in_parts(data: Any) -> DataInParts | None:
    if isinstance(data, str | os.PathLike):
        return find_files([Path(data)]) if os.path.isdir(data) else None  # noqa: PTH112
    if isinstance(data, list | tuple):
        return _parts_in_list(data) if data else None
    if isinstance(data, Iterator) and (stream := as_stream(data)) and not stream.can_reread:
        first = list(islice(data, 1))
        if first and isinstance(first[0], os.PathLike):  # as from `Path.glob`, in no fixed order
            return _in_parts(sorted([*first, *data], key=str))
        return as_stream(chain(first, data))
    return as_stream(data)


def _parts_in_list(items: Sequence[Any]) -> DataInParts | None:
    if all(isinstance(each, str | os.PathLike) for each in items):
        if any(isinstance(each, os.PathLike) for each in items):
            return find_files([Path(each) for each in items])
        if all(named_format(Path(each)) for each in items):
            raise InvalidData(
                "A list of texts is read as cells, but these look like the names of files. Pass "
                "files as pathlib paths, as in [Path(name) for name in names]."
            )
    are_tables = all(frame_library(each) and len(each.shape) == 2 for each in items)
    return BatchStream(lambda: items, True) if are_tables else None
