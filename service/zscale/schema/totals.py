"""Leaves a row of totals out of a fit: a file's first or last row that sums the others."""

import re
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from itertools import groupby, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.errors import Notice
from zscale.io.array_batch import ArrayBatch
from zscale.io.batch import Batch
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

    def __call__(self, stream: Iterable[Samples]) -> Iterator[Samples]:
        for part, samples in groupby(stream, lambda s: s.batch.origin and s.batch.origin.part):
            yield from self._filter_part(samples, f"{part}: " if part else "")

    def _filter_part(self, stream: Iterable[Samples], prefix: str) -> Iterator[Samples]:
        sums, held = _Sums(), dict[str, tuple[Samples, int]]()
        for samples in stream:
            if not _may_have_labels(samples.batch):
                yield samples
                continue
            blank = samples.batch.blank
            rows = np.arange(len(samples.values)) if blank is None else np.flatnonzero(~blank)
            if len(rows) and "last" in held:  # more rows follow, so it was not the last
                yield sums.add(_only_row(*held.pop("last")))
            ends = {"last": rows[-1]} if len(rows) else {}
            if len(rows) and not sums.n_rows and not held:
                ends = {"first": rows[0], **ends} if len(rows) > 1 else {"first": rows[0]}
            hidden = {end: row for end, row in ends.items() if _is_labelled(samples, row, rows)}
            held |= {end: (samples, row) for end, row in hidden.items()}
            is_hidden = (
                np.isin(np.arange(len(samples.values)), [*hidden.values()]) if hidden else None
            )
            yield sums.add(samples if is_hidden is None else _without_rows(samples, is_hidden))
        yield from self._release(held, sums, prefix)

    def _release(
        self, held: dict[str, tuple[Samples, int]], sums: "_Sums", prefix: str
    ) -> Iterator[Samples]:
        """Yield the held rows that turn out to be data. One of them may be part of the other."""
        values = {end: samples.values[row] for end, (samples, row) in held.items()}
        for end, (samples, row) in held.items():
            others = [other for other_end, other in values.items() if other_end != end]
            if sums.equals(values[end]) or any(sums.equals(values[end], one) for one in others):
                message = f"{prefix}The {end} row holds the totals of the others, and was left out."
                self.notices.append(Notice("total_row", message))
            else:
                yield _only_row(samples, row)


class _Sums:
    """The sum of each column of the rows so far."""

    def __init__(self) -> None:
        self.n_rows = 0
        self._sums: Floats | float = 0.0

    @np.errstate(all="ignore")
    def add(self, samples: Samples) -> Samples:
        values, valid_mask = samples.values, samples.valid_mask
        sums = values.sum(
            axis=0, dtype=np.float64, where=True if valid_mask is None else valid_mask
        )
        if len(gaps := np.flatnonzero(np.isnan(sums))):
            counted = ~np.isnan(with_gaps := values[:, gaps])
            counted &= True if valid_mask is None else valid_mask[:, gaps]
            sums[gaps] = with_gaps.sum(axis=0, dtype=np.float64, where=counted)
        self._sums, self.n_rows = self._sums + sums, self.n_rows + samples.count
        return samples

    @np.errstate(all="ignore")
    def equals(self, row: NDArray[Any], extra: NDArray[Any] | None = None) -> bool:
        """Whether the row's numbers are the sums, within rounding. `extra` is one more row."""
        n_rows = self.n_rows + (extra is not None)
        has_number = ~np.isnan(totals := row.astype(np.float64))
        sums = np.broadcast_to(
            self._sums + (0 if extra is None else np.nan_to_num(extra)), row.shape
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
    has_number[samples.columns.positions] = ~np.isnan(samples.values[row])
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


def _has_content(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None and cell == cell


def _is_label(cell: Any, batch: Batch, column: int) -> bool:
    cell_type = type_of_cells([cell], batch.notation(column))
    return _has_content(cell) and cell_type in ("text", "date", "timestamp")


def _without_rows(samples: Samples, is_hidden: Flags) -> Samples:
    """The samples with these rows marked as blank, so that they count for nothing."""
    batch = copy(samples.batch)
    batch.blank = is_hidden if batch.blank is None else is_hidden | batch.blank
    valid_mask = np.broadcast_to(~batch.blank[:, None], samples.values.shape)
    return replace(samples, arranged=samples.arranged._replace(batch=batch), valid_mask=valid_mask)


def _only_row(samples: Samples, row: int) -> Samples:
    return _without_rows(samples, np.arange(len(samples.values)) != row)
