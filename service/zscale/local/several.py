"""Data in several parts, for `fit` and `drift`: files, iterators, DataLoaders and Arrow streams."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from zscale.errors import InvalidData, InvalidInput, InvalidOption, listed
from zscale.io.array_batch import tensor_as_array
from zscale.io.batch import Batch
from zscale.io.chain import ChainedSource, Part
from zscale.io.files import chain_files
from zscale.io.format_table import named_format
from zscale.io.formats import import_for
from zscale.io.source import PER_SAMPLE_OPTIONS, ReadHints, Source
from zscale.local import calls
from zscale.local.calls import open_data
from zscale.local.data import InMemoryData, frame_library, is_array, wrap_data
from zscale.local.files import DataFiles, find_files


@dataclass(frozen=True)
class BatchStream:
    """A stream of batches. `start` begins reading it; only once, unless `can_reread`."""

    start: Callable[[], Iterable[Any]]
    can_reread: bool
    is_batched: bool = False  # each item is known to be a batch, even if it is flat
    may_be_samples: bool = False  # an array among the items may as well be one sample

    def batches(self) -> Iterator[tuple[str, InMemoryData]]:
        """The name and the data of each batch that has rows."""
        first: Batch | None = None
        for number, item in enumerate(self.start(), 1):
            name = f"Batch {number:,}"
            try:
                data = self._wrap(item)
                batch = next(data.source.batches(ReadHints()))
                if not batch.shape[0]:
                    continue
                _check_same_columns(batch, first := first or batch)
            except InvalidInput as error:
                raise type(error)(f"{name}: {error}") from None
            yield name, data

    def parts(self) -> Iterator[Part]:
        for name, data in self.batches():
            yield Part(name, partial(open_data, data))

    def _wrap(self, item: Any) -> InMemoryData:
        if isinstance(item, list | tuple) and item and is_array(item[0]):
            if len(item) > 1:
                raise InvalidData(
                    f"It is a sequence of {len(item)} arrays, such as inputs and targets. Pass "
                    "the one to use, as in (x for x, y in loader), or stack them if they are rows."
                )
            (item,) = item
        if isinstance(item, Mapping):
            item = {name: tensor_as_array(column) for name, column in item.items()}
        elif isinstance(item := tensor_as_array(item), np.ndarray):
            if self.may_be_samples:
                raise InvalidData(
                    "The DataLoader has batch_size=None, so this array may be one sample or a "
                    "batch. Give it a batch_size, or pass iter(loader) if it yields batches."
                )
            item = item[:, None] if self.is_batched and item.ndim == 1 else item
        if isinstance(data := wrap_data(item), Path):
            raise InvalidData("It is text or a path. Pass files as a list of pathlib paths.")
        return data


def as_stream(data: Any) -> BatchStream | None:
    """The data as a stream of batches, or None if it is of another kind."""
    if hasattr(type(data), "__array__"):  # all in memory, even if it can be streamed
        return None
    if _is_instance(data, "torch.utils.data", "DataLoader"):
        is_batched = data.batch_sampler is not None
        return BatchStream(lambda: data, True, is_batched, may_be_samples=not is_batched)
    if _is_instance(data, "polars", "LazyFrame"):
        return BatchStream(data.collect_batches, True)
    if _is_instance(data, "pyarrow.dataset", "Dataset"):
        return BatchStream(partial(data.to_batches, batch_readahead=1, fragment_readahead=1), True)
    if hasattr(type(data), "__arrow_c_stream__"):
        pa = import_for("An Arrow stream", "pyarrow")
        is_single_use = isinstance(data, Iterator | pa.RecordBatchReader)
        return BatchStream(partial(pa.RecordBatchReader.from_stream, data), not is_single_use)
    return BatchStream(lambda: data, False) if isinstance(data, Iterator) else None


def _is_instance(data: Any, module_name: str, class_name: str) -> bool:
    module = sys.modules.get(module_name)  # no instance can exist before its library is loaded
    return module is not None and isinstance(data, getattr(module, class_name))


def _check_same_columns(batch: Batch, first: Batch) -> None:
    """Refuse a batch that is flat, or whose columns differ from those of the first."""
    if len(batch.shape) == 1:
        raise InvalidData(
            "It is flat, so it can be one row, or many values of one feature. Yield batches of "
            "rows, with the shape [rows, features]."
        )
    names, expected = set(batch.names or ()), set(first.names or ())
    if names != expected:
        raise InvalidData(
            f"It differs from the first batch in the columns {listed(sorted(names ^ expected))}. "
            "Give every batch the same columns, with null where one has no value."
        )
    if len(first.shape) == 2 and batch.shape[1:] != first.shape[1:]:
        raise InvalidData(
            f"It has the shape {list(batch.shape)}, where the first batch has "
            f"{list(first.shape)}. Give every batch the same columns."
        )


DataInParts = DataFiles | BatchStream


def as_parts(data: Any, options: Mapping[str, Any]) -> DataInParts | None:
    """The data as files or batches, or None if it is of a kind that `wrap_data` takes."""
    in_parts = _detect_parts(data)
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
    """Open in-memory data, one file, several files or a stream as a source of batches."""
    if isinstance(data, BatchStream):
        return nullcontext(ChainedSource(data.parts, can_reread=data.can_reread))
    if isinstance(data, DataFiles):
        calls.warn(data.notices)
        return nullcontext(chain_files(data.parts))
    return calls.open_data(data)


def _detect_parts(data: Any) -> DataInParts | None:
    """Recognize a folder, a list of paths or tables, or a stream; otherwise return None."""
    if isinstance(data, str | os.PathLike):
        return find_files([Path(data)]) if os.path.isdir(data) else None  # noqa: PTH112
    if isinstance(data, list | tuple):
        return _parts_in_list(data) if data else None
    if isinstance(data, Iterator) and (stream := as_stream(data)) and not stream.can_reread:
        first = list(islice(data, 1))
        if first and isinstance(first[0], os.PathLike):  # as from `Path.glob`, in no fixed order
            return _detect_parts(sorted([*first, *data], key=str))
        return as_stream(chain(first, data))
    return as_stream(data)


def _parts_in_list(items: Sequence[Any]) -> DataInParts | None:
    if all(isinstance(item, str | os.PathLike) for item in items):
        if any(isinstance(item, os.PathLike) for item in items):
            return find_files([Path(item) for item in items])
        if all(named_format(Path(item)) for item in items):
            raise InvalidData(
                "A list of texts is read as cells, but these look like the names of files. Pass "
                "files as pathlib paths, as in [Path(name) for name in names]."
            )
    are_tables = all(frame_library(item) and len(item.shape) == 2 for item in items)
    return BatchStream(lambda: items, True) if are_tables else None
