"""Counts the kinds of cell in each column of a fit, and keeps its first faulty cells.

Only the last row settles whether a column holds numbers, so nothing is refused while reading.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData, quoted
from zscale.io.batch import CellKind, ColumnType
from zscale.io.source import Source
from zscale.schema.advice import ColumnAdvice, advice_for_column
from zscale.schema.cell_types import type_of_cells
from zscale.schema.formatted_numbers import units_conflict
from zscale.schema.missing_codes import ExtremeValues
from zscale.schema.names import match_names
from zscale.schema.reader import Reader
from zscale.schema.samples import COMPLAINTS, EDGE_ROWS, INFINITE, Samples
from zscale.stats.blocks import count_by_column

Counts = NDArray[np.int64]

_FIRST_ROWS = 16
_TEXTS_SEEN = 16  # of a column, to tell what they look like


@dataclass
class ColumnProfile:
    """How many cells of each kind each column has held, and its first faulty cells."""

    names: Sequence[str]
    counts: Counts = field(init=False)  # [kind, column]
    seen: NDArray[np.bool_] = field(init=False)  # some batch had the column
    # By column: its first text, and its first other cell that no feature may hold.
    texts: dict[int, str] = field(default_factory=dict)
    faults: dict[int, str] = field(default_factory=dict)
    # By column: what its first texts look like, if an option or another layout would make numbers.
    advice: dict[int, ColumnAdvice] = field(default_factory=dict)
    text_types: dict[int, ColumnType] = field(default_factory=dict)  # by column, of its texts
    all_whole: NDArray[np.bool_] = field(init=False)  # no fraction has been seen in the column
    units: dict[str, set[str]] = field(default_factory=dict)  # by name, with `formatted_numbers`
    categorical: set[int] = field(default_factory=set)
    padded_at_top: Counts = field(init=False)  # cells with leading zeros in the first few rows
    extremes: ExtremeValues = field(default_factory=ExtremeValues)

    def __post_init__(self) -> None:
        self.counts = np.zeros((len(CellKind), len(self.names)), np.int64)
        self.seen = np.zeros(len(self.names), np.bool_)
        self.all_whole = np.ones(len(self.names), np.bool_)
        self.padded_at_top = np.zeros(len(self.names), np.int64)

    def note_columns(self, samples: Samples) -> None:
        """Note which of the columns this batch has."""
        columns, width = samples.columns, samples.batch.shape[-1]
        self.seen |= len(columns.names) == width or np.less(columns.positions, width)
        types = samples.batch.declared_types()
        positions = columns.positions[: len(self.names)]
        self._is_undeclared = np.array(
            [at < width and types[at] not in ("integer", "float") for at in positions]
        )
        if coded := samples.batch.categorical_columns:
            self.categorical |= {i for i, at in enumerate(columns.positions) if at in coded}

    def add_batch(self, samples: Samples) -> None:
        self.note_columns(samples)
        if samples.values.size:
            self.add(samples)

    def add(self, samples: Samples, *, all_finite: bool = False) -> None:
        """Count the cells of some samples. `all_finite` is True if that is already known."""
        self.extremes.add(samples)
        self._note_fractions(samples)
        plain_counts, is_irregular = _count_plain(samples, all_finite)
        self.counts[CellKind.PLAIN] += plain_counts * ~is_irregular
        if not len(irregular := np.flatnonzero(is_irregular)):
            return
        chosen = slice(None) if len(irregular) == len(self.names) else irregular
        values = samples.values[..., chosen]
        valid_mask = True if samples.valid_mask is None else samples.valid_mask[..., chosen]

        def note(notes: dict[int, str], flags: NDArray[np.bool_], complaint: str) -> Counts:
            """Describe each column's first flagged cell, and count them all."""
            counts = _by_column(flags := flags & valid_mask)
            for index in np.flatnonzero(counts).tolist():
                if (column := int(irregular[index])) not in notes:
                    notes[column] = samples.complain(flags[..., index], column, complaint)
            return counts

        note(self.faults, np.isinf(values), INFINITE)
        is_number = ~np.isnan(values) & valid_mask
        if samples.kinds is None:
            self.counts[CellKind.PLAIN, irregular] += _by_column(is_number)
            return
        kinds = samples.kinds[..., chosen]
        for kind in (CellKind.PLAIN, CellKind.NUMERIC_STRING, CellKind.ZERO_PADDED):
            self.counts[kind, irregular] += _by_column(is_number & (kinds == kind.value))
        self._note_advice(samples, irregular, (kinds == CellKind.NOT_A_NUMBER.value) & valid_mask)
        for kind in (CellKind.NOT_A_NUMBER, CellKind.AMBIGUOUS, CellKind.OTHER_UNIT):
            notes = self.texts if kind == CellKind.NOT_A_NUMBER else self.faults
            self.counts[kind, irregular] += note(notes, kinds == kind.value, COMPLAINTS[kind])
        top = kinds[: max(EDGE_ROWS - samples.first_row - samples.offset, 0)]
        self.padded_at_top[irregular] += _by_column(top == CellKind.ZERO_PADDED.value)

    def _note_fractions(self, samples: Samples) -> None:
        """Look for a fraction in each column that has had none, and has no declared type."""
        values = samples.values
        if values.dtype.kind != "f" or not self._is_undeclared.any():
            return
        for rows in (values[:_FIRST_ROWS], values):  # most columns show one in their first rows
            if len(open_ := np.flatnonzero(self.all_whole & self._is_undeclared)):
                cells = rows[..., open_]
                self.all_whole[open_] = _by_column(np.floor(cells) < cells) == 0

    def _note_advice(
        self, samples: Samples, columns: NDArray[np.intp], is_text: NDArray[np.bool_]
    ) -> None:
        """Look at some texts of each of these columns that has had none before."""
        if is_text.ndim != 2 or samples.columns.all_one_feature:
            return
        batch = samples.batch
        for index in np.flatnonzero(is_text.any(axis=0)).tolist():
            if (column := int(columns[index])) not in self.texts:
                rows, at = np.flatnonzero(is_text[:, index]), samples.columns.positions[column]
                cells = batch.cells_at(at, samples.offset + rows[:: len(rows) // _TEXTS_SEEN + 1])
                self.text_types[column] = type_of_cells(cells, None) or "text"
                if advice := advice_for_column(cells, has_notation=bool(batch.notation(at))):
                    self.advice[column] = advice

    def note_faults(self, samples: Samples, flags: NDArray[np.bool_], complaint: str) -> None:
        """Keep each column's first flagged cell, to be refused if that column is a feature."""
        flags = flags if samples.valid_mask is None else flags & samples.valid_mask
        for column in np.flatnonzero(_by_column(flags)).tolist():
            if column not in self.faults:
                self.faults[column] = samples.complain(flags[..., column], column, complaint)

    def __iadd__(self, later: "ColumnProfile") -> "ColumnProfile":
        self.counts += later.counts
        self.seen |= later.seen
        self.texts, self.faults = later.texts | self.texts, later.faults | self.faults
        self.advice = later.advice | self.advice
        self.text_types = later.text_types | self.text_types
        self.all_whole &= later.all_whole
        self.categorical |= later.categorical
        self.padded_at_top += later.padded_at_top
        self.extremes += later.extremes
        for name, units in later.units.items():
            self.units[name] = both = units | self.units.get(name, set())
            if units_conflict(both):
                message = f"Column {quoted(name)} holds a cell{COMPLAINTS[CellKind.OTHER_UNIT]}"
                self.faults.setdefault(self.names.index(name), message)
        return self

    def reword_notes(self, reword: Callable[[str], str]) -> None:
        """Have each note say which part of a larger table it counts rows in."""
        for notes in (self.texts, self.faults):
            notes.update({column: reword(note) for column, note in notes.items()})

    @property
    def has_numbers(self) -> NDArray[np.bool_]:
        return np.greater(self.counts.sum(axis=0), self.counts[CellKind.NOT_A_NUMBER])  # type: ignore[no-any-return]

    def names_with_numbers(self) -> set[str]:
        return {self.names[index] for index in np.flatnonzero(self.has_numbers).tolist()}

    def unseen_names(self) -> list[str]:
        """The columns that no batch had."""
        return [self.names[index] for index in np.flatnonzero(~self.seen).tolist()]

    def finish(self, source: Source, reader: Reader, known_columns: Sequence[str]) -> None:
        """After the last row, record the units and each numeric column that some file lacks."""
        if reader.formatted is not None:
            self.units = {name: reader.formatted.units[name] for name in self.names}
        has_numbers = self.has_numbers
        for names, part in source.columns_of_parts.items():
            for column, index in enumerate(match_names(self.names, names, known_columns)):
                if index is None and has_numbers[column]:
                    lacks = f"{part}: It lacks the feature {quoted(self.names[column])}."
                    self.faults.setdefault(column, f"{lacks} Give every file every feature.")

    def refuse_faults(self, features: Container[str], may_hold_text: Container[str] = ()) -> None:
        """Raise for the first faulty cell of a column that has become a feature."""
        for column in sorted({*self.faults, *self.texts}):
            if (name := self.names[column]) not in features:
                continue
            if column in self.faults or name not in may_hold_text:
                raise InvalidData(self.faults.get(column) or self.texts[column])


def _count_plain(samples: Samples, all_finite: bool) -> tuple[Counts, NDArray[np.bool_]]:
    """Each column's number of finite values, and whether it may hold more than those and gaps."""
    values, width = samples.values, samples.values.shape[-1]
    counts, is_irregular = np.full(width, values.size // width), np.zeros(width, np.bool_)
    if samples.valid_mask is not None:
        return counts, ~is_irregular
    if not all_finite:
        finite = _by_column(np.isfinite(values))
        lacking, counts = np.flatnonzero(finite < counts), finite
        chosen = slice(None) if len(lacking) > width // 8 else lacking
        is_irregular[chosen] = _by_column(np.isinf(values[..., chosen])) > 0
    if samples.kinds is not None:
        is_irregular |= samples.kinds.reshape(-1, width).max(axis=0, initial=0) > 0
    return counts, is_irregular


def _by_column(flags: NDArray[np.bool_]) -> Counts:
    if not flags.any():
        return np.zeros(flags.shape[-1], np.int64)
    return count_by_column(flags.reshape(-1, flags.shape[-1]))
