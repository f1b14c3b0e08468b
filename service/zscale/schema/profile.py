"""Counts the kinds of cell in each column of a fit, and keeps its first faulty cells.

Only the last row settles whether a column holds numbers, so nothing is refused while reading.
"""

import math
import re
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData, quoted
from zscale.io.batch import CellKind, ColumnType
from zscale.io.notation import CURRENCY
from zscale.kernels.arrays import Values
from zscale.schema.cell_types import type_of_cells
from zscale.schema.missing_codes import CodeFinder
from zscale.schema.names import match_names
from zscale.schema.samples import COMPLAINTS, EDGE_ROWS, HEADER_REMEDY, INFINITE, Flags, Samples
from zscale.schema.text_cells import ColumnText
from zscale.stats.blocks import Ranges, column_ranges, count_by_column

Counts = NDArray[np.int64]

_FIRST_ROWS = 16
_MOST_TEXTS = 512  # of a column, that are looked at
_FEWEST_TEXTS, _CELLS_PER_TEXT = 64, 2**14  # in one call, they grow with the number of cells
_LARGEST_EXACT = 2.0**53
_NUMBER = r"[+-]?[0-9][0-9.,]*"
_IS_QUALIFIED = re.compile(rf"[<>≤≥~≈]=?\s*{_NUMBER}").fullmatch
_IS_MONEY = re.compile(
    rf"(?:{CURRENCY})\s*{_NUMBER}\s*[a-zA-Z]*|{_NUMBER}\s*(?:{CURRENCY})"
).fullmatch
_IS_CODE = re.compile(r"[A-Z][A-Za-z0-9./ _-]*[0-9]\w*|[0-9]+[A-Z]{1,2}[0-9]*").fullmatch
_IS_INTEGER = re.compile(r"\s*[+-]?[0-9]{1,40}\s*").fullmatch
_IS_ZERO_PADDED = re.compile(r"\s*0[0-9]+\s*").fullmatch
_TOO_LARGE = (
    ", an integer that float64 cannot hold exactly. If it is an identifier, list it in 'exclude'; "
    "to scale it anyway, name it in 'features'."
)
_PADDED = f", with a leading zero, unlike the rows below.{HEADER_REMEDY} Or name it in 'features'."


@dataclass
class TextSample:
    """What some of a column's cells that are not numbers look like."""

    type: ColumnType = "text"
    size: int = 0
    shapes: set[str] = field(default_factory=set)  # the texts without their digits
    n_qualified: int = 0  # such as <0.5
    n_money: int = 0  # such as $300m
    n_codes: int = 0  # such as C536379

    def add(self, cells: Sequence[Any]) -> None:
        self.type = self.type if self.size else type_of_cells(cells, None) or "text"
        texts = [cell.strip() if isinstance(cell, str) else type(cell).__name__ for cell in cells]
        self.size += len(texts)
        self.shapes.update(re.sub("[0-9][0-9.,]*", "0", text[:40]).casefold() for text in texts)
        self.n_qualified += sum(bool(_IS_QUALIFIED(text)) for text in texts)
        self.n_money += sum(bool(_IS_MONEY(text)) for text in texts)
        self.n_codes += sum(bool(_IS_CODE(text[:40])) for text in texts)

    def __iadd__(self, later: Self) -> Self:
        self.size, self.shapes = self.size + later.size, self.shapes | later.shapes
        self.n_qualified += later.n_qualified
        self.n_money += later.n_money
        self.n_codes += later.n_codes
        return self


class ColumnProfile:
    """What a fit has seen of some columns. Its dictionaries are keyed by a column's index."""

    def __init__(self, names: Sequence[str], watched: Container[str] = ()) -> None:
        """`watched` are the columns whose numbers are searched for fractions even if typed."""
        width, self.names = len(names), names
        self.counts: Counts = np.zeros((len(CellKind), width), np.int64)  # [kind, column]
        self.seen = np.zeros(width, np.bool_)  # some batch had the column
        self.all_whole = np.ones(width, np.bool_)  # no fraction has been seen
        self.all_dates = np.array([name in watched for name in names], np.bool_)  # as yyyymmdd
        self.is_csv = False
        self.codes = CodeFinder(width)
        self.formatted: dict[int, ColumnText] = {}
        self.text_samples: dict[int, TextSample] = {}
        # The messages about a column's first text, its first other cell that no feature may hold,
        # and its first cell that only a feature which the caller has named may hold.
        self.texts: dict[int, str] = {}
        self.faults: dict[int, str] = {}
        self.doubts: dict[int, str] = {}
        self.padded_at_top: dict[int, tuple[float, str]] = {}  # its value, and the message
        self.padded_below = np.zeros(width, np.bool_)
        self.is_watched, self._is_searched = self.all_dates.copy(), np.ones(width, np.bool_)

    @property
    def n_numbers(self) -> Counts:
        """How many cells of each column are numbers, whether or not they could be read."""
        return self.counts.sum(axis=0) - self.counts[CellKind.NOT_A_NUMBER]  # type: ignore[no-any-return]

    def names_with_numbers(self) -> set[str]:
        return {self.names[index] for index in np.flatnonzero(self.n_numbers).tolist()}

    def unseen_names(self) -> list[str]:
        """The columns that no batch had."""
        return [self.names[index] for index in np.flatnonzero(~self.seen).tolist()]

    def note_columns(self, samples: Samples) -> None:
        """Note which of the columns a batch has, and what its format says about them."""
        batch, columns = samples.batch, samples.columns
        positions, types = columns.positions[: len(self.names)], batch.declared_types()
        self.seen |= len(columns.names) == len(types) or np.less(positions, len(types))
        self._is_searched = self.is_watched | [
            at >= len(types) or types[at] not in ("integer", "float") for at in positions
        ]
        self.is_csv = self.is_csv or (bool(types) and batch.notation(0) is not None)
        if samples.text_state:
            state, names = samples.text_state, self.names
            self.formatted = {i: state[name] for i, name in enumerate(names) if name in state}

    def add_batch(self, samples: Samples) -> None:
        self.note_columns(samples)
        if samples.stored.size:
            self.add(samples)

    def add(self, samples: Samples, ranges: Ranges | None = None) -> Ranges:
        """Count the cells of some samples. Returns the ranges of those that are no padding.

        A caller that has read the values already gives their `ranges`, which saves a pass.
        """
        values = samples.stored
        if samples.valid_mask is not None:
            values = np.where(samples.valid_mask, samples.values, np.nan)
        ranges = column_ranges(values) if ranges is None else ranges
        self.counts[CellKind.PLAIN] += ranges.counts
        if samples.stored.dtype.itemsize > 1:  # a byte holds no code, fraction or large integer
            self._note_values(samples, values, ranges)
        for column in np.flatnonzero(ranges.has_infinity).tolist():
            if column not in self.faults:
                flags = np.isinf(values[..., column])
                self.faults[column] = samples.complain(flags, column, INFINITE)
        if samples.kinds is not None:
            self._count_kinds(samples, samples.kinds)
        return ranges

    def note_faults(self, samples: Samples, flags: Flags, complaint: str) -> None:
        """Keep each column's first flagged cell, to be refused if that column is a feature."""
        flags = flags if samples.valid_mask is None else flags & samples.valid_mask
        for column in np.flatnonzero(_by_column(flags)).tolist():
            if column not in self.faults:
                self.faults[column] = samples.complain(flags[..., column], column, complaint)

    def note_lacking_parts(
        self, parts: Mapping[tuple[str, ...], str], known_columns: Sequence[str]
    ) -> None:
        """After the last row, note each numeric column that one of these files lacks."""
        has_numbers = self.n_numbers > 0
        for names, part in parts.items():
            indices = match_names(self.names, names, known_columns)
            for column, index in enumerate(indices):
                if index is None and has_numbers[column]:
                    lacks = f"{part}: It lacks the feature {quoted(self.names[column])}."
                    remedy = "Give every file every feature, or list it in 'exclude'."
                    self.faults.setdefault(column, f"{lacks} {remedy}")

    def __iadd__(self, later: Self) -> Self:
        """Take in the profile of a later part of the same table."""
        self.counts += later.counts
        self.seen |= later.seen
        self.all_whole &= later.all_whole
        self.all_dates &= later.all_dates
        self.codes += later.codes
        self.texts, self.faults = later.texts | self.texts, later.faults | self.faults
        self.doubts = later.doubts | self.doubts
        for column, sample in later.text_samples.items():
            self.text_samples[column] = self.text_samples.get(column, TextSample(sample.type))
            self.text_samples[column] += sample
        for column, text in later.formatted.items():
            merged = self.formatted.setdefault(column, ColumnText())
            merged += text
            if len(merged.units) > 1:
                message = f"Column {quoted(self.names[column])} holds a cell"
                self.faults.setdefault(column, message + COMPLAINTS[CellKind.OTHER_UNIT])
        return self

    def reword_notes(self, reword: Callable[[str], str]) -> None:
        """Have each message say which part of a larger table it counts rows in."""
        for notes in (self.texts, self.faults, self.doubts):
            notes.update({column: reword(note) for column, note in notes.items()})

    def refuse_faults(self, features: Container[str], may_hold_text: Container[str] = ()) -> None:
        """Raise for the first faulty cell of a column that has become a feature."""
        for column in sorted({*self.faults, *self.texts}):
            if (name := self.names[column]) not in features:
                continue
            if column in self.faults or name not in may_hold_text:
                raise InvalidData(self.faults.get(column) or self.texts[column])

    def _note_values(self, samples: Samples, values: Values, ranges: Ranges) -> None:
        """Look at the numbers: for missing codes, fractions, dates and very large integers."""
        low, high = ranges.low, ranges.high
        self.codes.add(values, low, high)
        if values.dtype.kind == "f":
            for rows in (slice(_FIRST_ROWS), slice(None)):  # most columns show a fraction at once
                is_searched = self.all_whole & self._is_searched & (low <= high)
                if len(searched := np.flatnonzero(is_searched)):
                    cells = values[rows][..., searched]
                    self.all_whole[searched] = _by_column(np.floor(cells) < cells) == 0
        for column in np.flatnonzero(self.all_dates).tolist():
            self.all_dates[column] = _are_dates(values[..., column])
        if not samples.columns.all_one_feature:
            for column in np.flatnonzero(np.fmax(high, -low) >= _LARGEST_EXACT).tolist():
                if column not in self.doubts and self.all_whole[column]:
                    self._note_large_integers(samples, values, column)

    def _note_large_integers(self, samples: Samples, values: Values, column: int) -> None:
        numbers = values[..., column]
        rows = np.flatnonzero(np.abs(numbers.astype(np.float64)) >= _LARGEST_EXACT)[:_MOST_TEXTS]
        first = samples.offset * math.prod(numbers.shape[1:])
        cells = samples.batch.cells_at(samples.columns.positions[column], first + rows)
        for row, cell in zip(rows.tolist(), cells, strict=True):
            number = int(cell) if isinstance(cell, str) and _IS_INTEGER(cell) else cell
            if isinstance(number, int | Decimal) and float(Decimal(number)) != number:
                flags = np.arange(numbers.size).reshape(numbers.shape) == row
                self.doubts[column] = samples.complain(flags, column, _TOO_LARGE)
                return

    def _count_kinds(self, samples: Samples, kinds: NDArray[np.uint8]) -> None:
        """Count the cells that are not plain, and describe each column's first faulty one."""
        irregular = np.flatnonzero(kinds.reshape(-1, len(self.names)).max(axis=0, initial=0))
        chosen = slice(None) if len(irregular) == len(self.names) else irregular
        kinds = kinds[..., chosen]
        if samples.valid_mask is not None:
            kinds = kinds * samples.valid_mask[..., chosen]  # padding becomes plain
        for kind in map(CellKind, range(1, 1 + int(kinds.max(initial=0)))):
            if kind == CellKind.ABSENT or not (flags := kinds == kind.value).any():
                continue
            if kind in COMPLAINTS:
                notes = self.texts if kind == CellKind.NOT_A_NUMBER else self.faults
                counts = _by_column(flags)
                for index in np.flatnonzero(counts).tolist():
                    if (column := int(irregular[index])) not in notes:
                        complaint = COMPLAINTS[kind]
                        notes[column] = samples.complain(flags[..., index], column, complaint)
            else:  # these have values, so they were counted as plain
                counts = _by_column(flags & ~np.isnan(samples.stored[..., chosen]))
                self.counts[CellKind.PLAIN, irregular] -= counts
            self.counts[kind, irregular] += counts
        if kinds.ndim == 2 and not samples.columns.all_one_feature:
            for index in np.flatnonzero(kinds.max(axis=0, initial=0)).tolist():
                self._sample_cells(samples, int(irregular[index]), kinds[:, index])

    def _sample_cells(self, samples: Samples, column: int, kinds: NDArray[np.uint8]) -> None:
        """Look at some of a column's cells that are text, numeric strings or zero-padded."""
        values = samples.stored[:, column]
        n_texts = min(max(samples.stored.size // _CELLS_PER_TEXT, _FEWEST_TEXTS), _MOST_TEXTS)

        def cells_at(rows: NDArray[np.intp]) -> list[Any]:
            return samples.batch.cells_at(samples.columns.positions[column], samples.offset + rows)

        sample = self.text_samples.get(column) or TextSample()
        if sample.size < _MOST_TEXTS and len(
            rows := np.flatnonzero(kinds == CellKind.NOT_A_NUMBER.value)
        ):
            self.text_samples[column] = sample
            sample.add(cells_at(rows[:: len(rows) // n_texts + 1]))
        rows = np.flatnonzero(kinds == CellKind.NUMERIC_STRING.value)
        if self.all_whole[column] and len(rows := rows[~np.isnan(values[rows])]):
            # If any number has leading zeros, the smallest does.
            smallest = rows[np.argmin(np.abs(values[rows]))]
            texts = cells_at(np.append(rows[:: len(rows) // n_texts + 1], smallest))
            self.all_whole[column] = all(_IS_INTEGER(str(text)) for text in texts)
            self.padded_below[column] |= any(_IS_ZERO_PADDED(str(text)) for text in texts)
        if (is_padded := kinds == CellKind.ZERO_PADDED.value).any():
            n_top = max(EDGE_ROWS - samples.first_row - samples.offset, 0)
            self.padded_below[column] |= is_padded[n_top:].any()
            if is_padded[:n_top].any():
                value = float(values[np.argmax(is_padded)])
                self.padded_at_top[column] = value, samples.complain(is_padded, column, _PADDED)


def _are_dates(values: NDArray[Any]) -> bool:
    """Whether every value that is not missing reads as yyyymmdd."""
    numbers = values[~np.isnan(values)].astype(np.float64)
    if not ((numbers >= 1000_00_00) & (numbers < 10000_00_00)).all():
        return False
    month, day = numbers // 100 % 100, numbers % 100
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def _by_column(flags: Flags) -> Counts:
    return count_by_column(flags.reshape(-1, flags.shape[-1]))
