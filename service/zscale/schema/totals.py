"""Leaves a row of totals out of a fit or a drift report: a first or last row that sums the rest."""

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
from zscale.io.source import PER_SAMPLE_OPTIONS
from zscale.kernels.arrays import as_array
from zscale.options import ReadOptions
from zscale.schema.cell_types import type_of_cells
from zscale.schema.infer import SuggestiveNames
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
_MOST_NOTICES = 3
_LARGEST_ROUNDING = 0.02  # of the sum of the magnitudes


class TotalsFilter:
    """Holds back each row that is labelled as a total until its file's sums are known."""

    def __init__(self, options: ReadOptions) -> None:
        # A caller who gives a list with an entry for each row has said what each row is.
        self._is_off = any(map(np.ndim, options.given(*PER_SAMPLE_OPTIONS).values()))
        self.notices: list[Notice] = []
        self._sums: Floats | float = 0.0  # of each column of the current part
        self._earlier = _Sums(0.0, 0)  # of the parts before it, which may be chunks of one file

    @np.errstate(all="ignore")
    def add_sums(self, sums: Floats) -> None:
        """Take the column sums of the samples that were yielded last, before asking for more.

        The fit reads every value anyway, so this saves the filter a pass of its own.
        """
        self._sums = self._sums + sums

    @np.errstate(all="ignore")
    def add(self, samples: Samples) -> None:
        """Sum the samples that were yielded last, for a caller that has no sums of its own."""
        if _may_have_labels(samples.batch) and samples.values.ndim == 2:
            is_valid = True if samples.valid_mask is None else samples.valid_mask
            self.add_sums(np.nansum(samples.values, 0, np.float64, where=is_valid))

    def __call__(self, stream: Iterable[Samples]) -> Iterator[Samples]:
        if self._is_off:
            yield from stream
            return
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
        in_part = _Sums(self._sums, n_rows)
        so_far = _Sums(self._earlier.by_column + self._sums, self._earlier.n_rows + n_rows)
        yield from self._release(held, (in_part, so_far), prefix)
        self._earlier = _Sums(self._earlier.by_column + self._sums, so_far.n_rows)

    def _release(
        self, held: dict[str, tuple[Samples, int]], sums: Iterable["_Sums"], prefix: str
    ) -> Iterator[Samples]:
        """Yield the held rows that turn out to be data. One of them may be part of the other."""
        values = {end: _values_at(samples, row) for end, (samples, row) in held.items()}
        for end, (samples, row) in held.items():
            extras = [None, *(other for other_end, other in values.items() if other_end != end)]
            if any(each.equals(values[end], extra) for each in sums for extra in extras):
                message = f"{prefix}The {end} row holds the totals of the others, and was left out."
                if len(self.notices) < _MOST_NOTICES:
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
        for decimals in (6, 5, 4, 3, 2, 1, 0, -2, -5, -8):  # the last three are for 6.7K, M and B
            last_digit[np.round(totals, decimals) == totals] = 10.0**-decimals
        rounding = np.minimum(last_digit * (n_rows + 1) / 2, _LARGEST_ROUNDING * np.abs(totals))
        return bool((np.abs(totals - sums) <= rounding + 1e-6 * np.abs(totals)).all())


def is_total_word(label: object) -> bool:
    return isinstance(label, str) and _IS_TOTAL_WORD(label) is not None


def _may_have_labels(batch: Batch) -> bool:
    if isinstance(batch, ArrayBatch):
        return len(batch.shape) == 2 and batch.array.dtype.kind not in "fiu"
    return not {"integer", "float", "vector"}.issuperset(batch.declared_types())


def _is_labelled(samples: Samples, row: int, rows: NDArray[np.intp]) -> bool:
    """Whether a row has a word such as `Total`, or lacks the label that every other row has."""
    batch, types = samples.batch, samples.batch.declared_types()
    has_number = np.zeros(len(samples.columns.names), np.bool_)
    has_number[samples.columns.positions] = ~np.isnan(_values_at(samples, row))
    categorical = [samples.columns.positions[index] for index in samples.labels]
    has_number[categorical] = False
    without_number = np.flatnonzero(~has_number[: len(types)]).tolist()
    columns = (column for column in without_number if types[column] not in ("integer", "float"))
    has_label = False
    for column in islice(columns, _LABEL_COLUMNS):
        [cell] = batch.cells_at(column, np.array([row]))
        if is_total_word(cell):
            return True
        # Where a missing label is ordinary data, a sum of two rows is often chance: 1 + 2 = 3.
        may_be_chance = len(rows) <= 3 and (column in categorical or not batch.notation(column))
        if not (has_label or _has_content(cell) or may_be_chance):  # only the first labels count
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
    if cell_type == "integer" and batch.names:
        return batch.names[column] in SuggestiveNames()
    return _has_content(cell) and cell_type in ("text", "date", "timestamp")


def _without_rows(samples: Samples, is_hidden: Flags) -> Samples:
    """The samples with these rows marked as blank, so that they count for nothing."""
    batch = copy(samples.batch)
    batch.blank = is_hidden if batch.blank is None else is_hidden | batch.blank
    valid_mask = np.broadcast_to(~batch.blank[:, None], samples.stored.shape)
    return replace(samples, arranged=samples.arranged._replace(batch=batch), valid_mask=valid_mask)


def _only_row(samples: Samples, row: int) -> Samples:
    return _without_rows(samples, np.arange(len(samples.stored)) != row)
