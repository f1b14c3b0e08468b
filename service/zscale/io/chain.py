"""Several sources, read one after the other as one table or tensor."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from zscale.errors import InvalidData, InvalidInput, Notice
from zscale.io.array_batch import ArrayBatch
from zscale.io.batch import Batch, Origin
from zscale.io.hive import FolderValue, with_folder_columns
from zscale.io.source import ReadHints, Source
from zscale.limits import UNLIMITED, Limits

_MAX_NOTICES_PER_CODE = 3  # a folder may have the same flaw in thousands of files


@dataclass(frozen=True)
class Part:
    """One file or batch. Only one part is open at a time."""

    name: str  # for messages: a path, or "Batch 3"
    open: Callable[[], AbstractContextManager[Source]]
    folder_columns: Mapping[str, FolderValue] = field(default_factory=dict)


class ChainedSource(Source):
    """The batches of each part in turn, each marked with its `origin`.

    `parts` starts from the first part at each call, unless `can_reread` is false.
    """

    def __init__(
        self,
        parts: Callable[[], Iterable[Part]],
        *,
        can_reread: bool = True,
        limits: Limits = UNLIMITED,
    ) -> None:
        self._parts, self.can_reread, self._limits = parts, can_reread, limits
        self._rows: int | None = None  # counted by the last complete pass
        self._description: dict[str, Any] | None = None
        self._reading: str | None = None  # the name of the open part

    def batches(self, hints: ReadHints) -> Iterator[Batch]:
        first: Batch | None = None
        empty: Batch = ArrayBatch(np.empty(0))
        rows, name_bytes, notices = 0, 0, dict[str, list[Notice]]()
        columns_of_parts: dict[tuple[str, ...], str] = {}
        for part in self._parts():
            self._reading, is_first, part_rows = part.name, first is None, 0
            names: dict[str, None] = {}
            with part.open() as source:
                for batch in _batches_of(part, source, _with_first_names(hints, first)):
                    if not batch.shape[0]:
                        empty = batch
                        continue
                    first = first or batch
                    _check_rank(batch, first)
                    names |= dict.fromkeys(batch.names or ())
                    batch.origin = Origin(part.name, is_first, part_rows)
                    part_rows += batch.shape[0]
                    yield batch
                self._description = source.describe() if is_first else self._description
                for code, message in source.notices:
                    if len(kept := notices.setdefault(code, [])) < _MAX_NOTICES_PER_CODE:
                        kept.append(Notice(code, f"{part.name}: {message}"))
            if names and tuple(names) not in columns_of_parts:
                columns_of_parts[tuple(names)] = part.name
                name_bytes += sum(map(sys.getsizeof, (part.name, *names)))
                self._limits.check(
                    "max_whole_bytes", name_bytes, "The size in bytes of the column names"
                )
            rows, self._reading = rows + part_rows, None
        self._check_unchanged(rows)
        self.columns_of_parts = columns_of_parts
        self.notices = [notice for kept in notices.values() for notice in kept]
        if first is None:
            yield empty

    def describe(self) -> dict[str, Any] | None:
        return self._description

    def explain(self, refusal: InvalidInput) -> None:
        """Prefix the error with the name of the current part."""
        if self._reading is not None and not str(refusal).startswith(f"{self._reading}: "):
            refusal.args = (f"{self._reading}: {refusal}",)

    def _check_unchanged(self, rows: int) -> None:
        """Raise if this pass read another number of rows than the previous one."""
        if self._rows not in (None, rows):
            raise InvalidData(
                f"The data had {self._rows:,} rows when it was first read, and {rows:,} the "
                "second time. Pass data that stays the same, or give 'power' to need one pass."
            )
        self._rows = rows


def _batches_of(part: Part, source: Source, hints: ReadHints) -> Iterator[Batch]:
    """A part's batches, with its column names and folder columns applied."""
    # A JSON or npz file may name its columns in an option, and each may have its own order.
    names = source.options.get("columns")
    for batch in source.batches(hints):
        if names is not None and isinstance(batch, ArrayBatch) and batch.names is None:
            batch = _named(batch, [names] if isinstance(names, str) else list(map(str, names)))
        yield with_folder_columns(batch, part.folder_columns)


def _named(batch: ArrayBatch, names: Sequence[str]) -> Batch:
    """Give a batch the names from its file's `columns` option."""
    if batch.shape[0] and (batch.shape[1:] != (len(names),) or len(set(names)) < len(names)):
        raise InvalidData(
            f"Its 'columns' do not name each column of a table of shape {list(batch.shape)} once. "
            "Mend them, or give 'columns' once, in the call."
        )
    return batch.with_names(tuple(names)) if batch.shape[0] else batch


def _with_first_names(hints: ReadHints, first: Batch | None) -> ReadHints:
    """In a new fit, the first part's names help to tell the header of a later CSV file."""
    if hints.fitted_names or first is None or first.names is None:
        return hints
    return replace(hints, fitted_names=first.names)


def _check_rank(batch: Batch, first: Batch) -> None:
    if len(batch.shape) != len(first.shape):
        raise InvalidData(
            f"It has the shape {list(batch.shape)}, where the data before it has "
            f"{list(first.shape)}. Give all of it the same number of axes."
        )
