"""Data that is handed over a batch at a time: iterators, DataLoaders and Arrow streams."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from zscale.errors import InvalidData, InvalidInput, listed
from zscale.io.array_batch import tensor_as_array
from zscale.io.batch import Batch
from zscale.io.chain import Part
from zscale.io.formats import import_for
from zscale.io.source import ReadHints
from zscale.local.calls import open_data
from zscale.local.data import InMemoryData, is_array, wrap_data


@dataclass(frozen=True)
class BatchStream:
    """`start` gives the batches from the first on; only once, unless `can_reread`."""

    start: Callable[[], Iterable[Any]]
    can_reread: bool
    is_batched: bool = False  # each item is known to be a batch, even if it is flat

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
                _check_alike(batch, first := first or batch)
            except InvalidInput as refusal:
                raise type(refusal)(f"{name}: {refusal}") from None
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
            item = item[:, None] if self.is_batched and item.ndim == 1 else item
        if isinstance(data := wrap_data(item), Path):
            raise InvalidData("It is text or a path. Pass files as a list of pathlib paths.")
        return data


def as_stream(data: Any) -> BatchStream | None:
    """The data as a stream of batches, or None if it is of another kind."""
    if hasattr(type(data), "__array__"):  # all in memory, even if it can be streamed
        return None
    if _is_instance(data, "torch.utils.data", "DataLoader"):
        return BatchStream(lambda: data, True, is_batched=data.batch_sampler is not None)
    if _is_instance(data, "polars", "LazyFrame"):
        return BatchStream(data.collect_batches, True)
    if _is_instance(data, "pyarrow.dataset", "Dataset"):
        return BatchStream(partial(data.to_batches, batch_readahead=1, fragment_readahead=1), True)
    if hasattr(type(data), "__arrow_c_stream__"):
        pa = import_for("An Arrow stream", "pyarrow")
        is_used_up = isinstance(data, Iterator | pa.RecordBatchReader)
        return BatchStream(partial(pa.RecordBatchReader.from_stream, data), not is_used_up)
    return BatchStream(lambda: data, False) if isinstance(data, Iterator) else None


def _is_instance(data: Any, module_name: str, class_name: str) -> bool:
    module = sys.modules.get(module_name)  # no instance can exist before its library is loaded
    return module is not None and isinstance(data, getattr(module, class_name))


def _check_alike(batch: Batch, first: Batch) -> None:
    if len(batch.shape) == 1:
        raise InvalidData(
            "It is flat, so it can be one row, or many values of one feature. Yield batches of "
            "rows, with the shape [rows, features]."
        )
    own, expected = set(batch.names or ()), set(first.names or ())
    if own != expected:
        raise InvalidData(
            f"It differs from the first batch in the columns {listed(sorted(own ^ expected))}. "
            "Give every batch the same columns, with null where one has no value."
        )
    if len(first.shape) == 2 and batch.shape[1:] != first.shape[1:]:
        raise InvalidData(
            f"It has the shape {list(batch.shape)}, where the first batch has "
            f"{list(first.shape)}. Give every batch the same columns."
        )
