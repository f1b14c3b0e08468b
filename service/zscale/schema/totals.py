"""Leaves a row of totals out of a fit: a file's first or last row that sums the others."""

import re
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.errors import Notice
from zscale.io.array_batch import ArrayBatch
from zscale.io.batch import Batch
from zscale.kernels.arrays import as_array
from zscale.schema.cell_types import type_of_cells
from zscale.schema.samples import Flags, Samples
from zscale.stats.moments import Floats

_IS_TOTAL_WORD = re.compile(
    r"\W*(?:(?:grand|overall|all)\W+)?(?:totals?|totale[sn]?|totaal|totalt|sum|summe|summa|suma|"
    r"somme|soma|all|overall|gesamt\w*|insgesamt|razem|celkem|yhteensä|toplam|итого|всего|"
    r"合[计計]|[总總]計|总计|総計|計|합계|총계)(?:\W.{0,30})?",
    re.IGNORECASE,
).fullmatch
_LABEL_COLUMNS = 8  # a wide table's further columns are not searched for a label
_SAMPLED_ROWS = 64
_LARGEST_ROUNDING = 0.02  # of the sum of the magnitudes


class TotalsFilter:
    """Holds back each row that is labelled as a total until its file's sums are known."""

    def __init__(self) -> None:
        self.notices: list[Notice] = []
        self._sums: Floats | float = 0.0  # of each column of the current part

    @np.errstate(all="ignore")
    def add_sums(self, sums: Floats) -> None:
        """Take the column sums of the samples that were yielded last, before asking for more.

        The fit reads every value anyway, so this saves the filter a pass of its own.
        """
        self._sums = self._sums + sums

    def __call__(self, stream: Iterable[Samples]) -> Iterator[Samples]:
        for part, samples in groupby(stream, lambda s: s.batch.origin and s.batch.origin.part):
            yield from self._filter_part(samples, f"{part}: " if part else "")

    def _filter_part(self, stream: Iterable[Samples], prefix: str) -> Iterator[Samples]:
        self._sums, held, n_rows = 0.0, dict[str, tuple[Samples, int]](), 0
        for samples in stream:
            if _may_have_labels(samples.batch):
                blank = samples.batch.blank
                rows = np.arange(len(samples.stored)) if blank is None else np.flatnonzero(~blank)
                if len(rows) and "last" in held:  # more rows follow, so it was not the last
                    yield _only_row(*held.pop("last"))
                    n_rows += 1
                ends = {"last": rows[-1]} if len(rows) else {}
                if len(rows) and not n_rows and not held:
                    ends = {"first": rows[0], **ends} if len(rows) > 1 else {"first": rows[0]}
                if hidden := {
                    e: row for e, row in ends.items() if _is_labelled(samples, row, rows)
                }:
                    held |= {end: (samples, row) for end, row in hidden.items()}
                    is_hidden = np.isin(np.arange(len(samples.stored)), [*hidden.values()])
                    samples = _without_rows(samples, is_hidden)
            n_rows += samples.count
            yield samples
        yield from self._release(held, _Sums(self._sums, n_rows), prefix)

    def _release(
        self, held: dict[str, tuple[Samples, int]], sums: "_Sums", prefix: str
    ) -> Iterator[Samples]:
        """Yield the held rows that turn out to be data. One of them may be part of the other."""
        values = {end: _values_at(samples, row) for end, (samples, row) in held.items()}
        for end, (samples, row) in held.items():
            others = [other for other_end, other in values.items() if other_end != end]
            if sums.equals(values[end]) or any(sums.equals(values[end], one) for one in others):
                message = f"{prefix}The {end} row holds the totals of the others, and was left out."
                self.notices.append(Notice("total_row", message))
            else:
                yield _only_row(samples, row)


class _Sums(NamedTuple):
    """The sum of each column of a part's rows, apart from those that are held back."""

    by_column: Floats | float
    n_rows: int

    @np.errstate(all="ignore")
    def equals(self, row: NDArray[Any], extra: NDArray[Any] | None = None) -> bool:
        """Whether the row's numbers are the sums, within rounding. `extra` is one more row."""
        n_rows = self.n_rows + (extra is not None)
        has_number = ~np.isnan(totals := row.astype(np.float64))
        sums = np.broadcast_to(
            self.by_column + (0 if extra is None else np.nan_to_num(extra)), row.shape
        )
        totals, sums = totals[has_number], sums[has_number]
        if n_rows < 2 or not totals.any():
            return False
        last_digit = np.zeros(len(totals))
        for decimals in range(6, -1, -1):
            last_digit[np.round(totals, decimals) == totals] = 10.0**-decimals
        rounding = np.minimum(last_digit * (n_rows + 1) / 2, _LARGEST_ROUNDING * np.abs(totals))
        return bool((np.abs(totals - sums) <= rounding + 1e-6 * np.abs(totals)).all())


def _may_have_labels(batch: Batch) -> bool:
    if isinstance(batch, ArrayBatch):
        return len(batch.shape) == 2 and batch.array.dtype.kind not in "fiu"
    return not {"integer", "float", "vector"}.issuperset(batch.declared_types())


def _is_labelled(samples: Samples, row: int, rows: NDArray[np.intp]) -> bool:
    """Whether a row has a word such as `Total`, or lacks the label that every other row has."""
    batch, types = samples.batch, samples.batch.declared_types()
    has_number = np.zeros(len(samples.columns.names), np.bool_)
    has_number[samples.columns.positions] = ~np.isnan(_values_at(samples, row))
    has_number[[samples.columns.positions[index] for index in samples.labels]] = False
    without_number = np.flatnonzero(~has_number[: len(types)]).tolist()
    columns = (column for column in without_number if types[column] not in ("integer", "float"))
    has_label = False
    for column in islice(columns, _LABEL_COLUMNS):
        [cell] = batch.cells_at(column, np.array([row]))
        if isinstance(cell, str) and _IS_TOTAL_WORD(cell):
            return True
        if not (has_label or _has_content(cell)):  # only the first column of labels counts
            others = rows[1:-1] if len(rows) > 3 else rows[rows != row]
            cells = batch.cells_at(column, others[:: len(others) // _SAMPLED_ROWS + 1])
            if cells and all(_is_label(other, batch, column) for other in cells):
                return True
        has_label = has_label or _is_label(cell, batch, column)
    return False


def _values_at(samples: Samples, row: int) -> NDArray[Any]:
    values: NDArray[Any] = as_array(samples.stored[row : row + 1])[0]
    return values


def _has_content(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None and cell == cell


def _is_label(cell: Any, batch: Batch, column: int) -> bool:
    cell_type = type_of_cells([cell], batch.notation(column))
    return _has_content(cell) and cell_type in ("text", "date", "timestamp")


def _without_rows(samples: Samples, is_hidden: Flags) -> Samples:
    """The samples with these rows marked as blank, so that they count for nothing."""
    batch = copy(samples.batch)
    batch.blank = is_hidden if batch.blank is None else is_hidden | batch.blank
    valid_mask = np.broadcast_to(~batch.blank[:, None], samples.stored.shape)
    return replace(samples, arranged=samples.arranged._replace(batch=batch), valid_mask=valid_mask)


def _only_row(samples: Samples, row: int) -> Samples:
    return _without_rows(samples, np.arange(len(samples.stored)) != row)
