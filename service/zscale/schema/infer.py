"""Which columns hold numbers. Only the last row can settle that, so their cells are counted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData, Notice, listed, quoted
from zscale.io.batch import CellKind
from zscale.schema.advice import ColumnAdvice, advice_for_column
from zscale.schema.formatted_numbers import units_conflict
from zscale.schema.missing_codes import ExtremeValues
from zscale.schema.names import flagged
from zscale.schema.samples import COMPLAINTS, EDGE_ROWS, HEADER_REMEDY, INFINITE, Samples
from zscale.stats.blocks import count_by_column

Counts = NDArray[np.int64]

_NUMBERS_NEEDED = 0.9  # of a column's cells that are not missing
_TEXTS_SEEN = 16  # of a column, to tell what they look like
_SHOWN = 8
# A fit stores its warnings for every reader to see, so only a refusal quotes the cell.
MIXED_REMEDY = (
    "Name it in 'features' to see its first cell that is not a number. 'missing_values', "
    "'formatted_numbers' or 'strip' may read such cells, and in CSV 'header', 'skip_rows' or "
    "'skip_footer' may leave them out."
)


@dataclass
class ColumnTypes:
    """How many cells of each kind each column has held, and its first faulty cells."""

    names: Sequence[str]
    counts: Counts = field(init=False)  # [kind, column]
    seen: NDArray[np.bool_] = field(init=False)  # some batch had the column
    # By column: its first text, and its first other cell that no feature may hold.
    texts: dict[int, str] = field(default_factory=dict)
    faults: dict[int, str] = field(default_factory=dict)
    # By column: what its first texts look like, if an option or another layout would make numbers.
    advice: dict[int, ColumnAdvice] = field(default_factory=dict)
    units: dict[str, set[str]] = field(default_factory=dict)  # by name, with `formatted_numbers`
    categorical: set[int] = field(default_factory=set)
    padded_at_top: Counts = field(init=False)  # cells with leading zeros in the first few rows
    extremes: ExtremeValues = field(default_factory=ExtremeValues)

    def __post_init__(self) -> None:
        self.counts = np.zeros((len(CellKind), len(self.names)), np.int64)
        self.seen = np.zeros(len(self.names), np.bool_)
        self.padded_at_top = np.zeros(len(self.names), np.int64)

    def note_columns(self, samples: Samples) -> None:
        """Note which of the columns this batch has."""
        columns, width = samples.columns, samples.batch.shape[-1]
        self.seen |= len(columns.names) == width or np.less(columns.positions, width)
        if coded := samples.batch.categorical_columns:
            self.categorical |= {i for i, at in enumerate(columns.positions) if at in coded}

    def add(self, samples: Samples, *, all_finite: bool = False) -> None:
        """`all_finite` is True if that is already known."""
        self.extremes.add(samples)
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
                if advice := advice_for_column(cells, has_notation=bool(batch.notation(at))):
                    self.advice[column] = advice

    def note_faults(self, samples: Samples, flags: NDArray[np.bool_], complaint: str) -> None:
        """Keep each column's first flagged cell, to be refused if that column is a feature."""
        flags = flags if samples.valid_mask is None else flags & samples.valid_mask
        for column in np.flatnonzero(_by_column(flags)).tolist():
            if column not in self.faults:
                self.faults[column] = samples.complain(flags[..., column], column, complaint)

    def __iadd__(self, later: "ColumnTypes") -> "ColumnTypes":
        self.counts += later.counts
        self.seen |= later.seen
        self.texts, self.faults = later.texts | self.texts, later.faults | self.faults
        self.advice = later.advice | self.advice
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

    def numeric_columns(self) -> tuple[list[int], list[Notice]]:
        """The columns that hold numbers, and warnings about those that nearly do or should not."""
        spelled, foreign = self.counts[CellKind.NUMERIC_STRING], self.counts[CellKind.NOT_A_NUMBER]
        cells = self.counts.sum(axis=0)
        identifiers = self.counts[CellKind.ZERO_PADDED] > 0
        mostly_text = cells - foreign < _NUMBERS_NEEDED * cells * (1 - 1e-15)
        only_strings = (spelled > 0) & (spelled + foreign == cells)
        padded = self.counts[CellKind.ZERO_PADDED]
        padded_only_at_top = identifiers & (padded == self.padded_at_top) & (cells > 2 * padded)
        notices = []
        if (mixed := mostly_text & self.has_numbers).any():
            message = f"Ignored, as under 90% are numbers: {flagged(self.names, mixed)}."
            notices.append(Notice("mixed_column", f"{message} {MIXED_REMEDY}"))
        for code, flags, reason in (
            ("numbers_as_text", only_strings & ~mostly_text, "the numbers are all strings"),
            ("identifier_column", identifiers & ~mostly_text, "leading zeros mark an identifier"),
        ):
            if flags.any():
                message = f"Ignored, as {reason}: {flagged(self.names, flags)}."
                remedy = "Name it in 'features' to fit it."
                if (flags & padded_only_at_top).any():
                    remedy += f" But only its first rows have them.{HEADER_REMEDY}"
                notices.append(Notice(code, f"{message} {remedy}"))
        chosen = np.flatnonzero(~(identifiers | mostly_text | only_strings)).tolist()
        notices += self._advice_notices(mostly_text)
        return chosen, notices + self._categorical_notices(chosen)

    def _advice_notices(self, is_ignored: NDArray[np.bool_]) -> list[Notice]:
        """One warning for each kind of ignored column that has advice."""
        names: dict[ColumnAdvice, list[str]] = {}
        for column, advice in sorted(self.advice.items()):
            if is_ignored[column]:
                names.setdefault(advice, []).append(self.names[column])
        sentences: dict[str, list[str]] = {}
        for (code, reason, remedy), own in names.items():
            sentences.setdefault(code, []).append(f"Ignored, as {reason}: {listed(own)}. {remedy}")
        return [Notice(code, " ".join(own[:_SHOWN])) for code, own in sentences.items()]

    def _categorical_notices(self, chosen: Sequence[int]) -> list[Notice]:
        coded = sorted(self.categorical.intersection(chosen))
        if not (names := [self.names[column] for column in coded if self.has_numbers[column]]):
            return []
        message = (
            f"Fitted as amounts, though their type says that they are categories: {listed(names)}. "
            "List them in 'exclude' or, if they are amounts, in 'features'."
        )
        return [Notice("categorical_feature", message)]

    def refuse_faults(self, may_hold_text: Callable[[int], bool], features: Sequence[int]) -> None:
        for column in features:
            if column in self.faults:
                raise InvalidData(self.faults[column])
            if column in self.texts and not may_hold_text(column):
                raise InvalidData(self.texts[column])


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
