"""Which group each sample belongs to."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData, listed, quoted
from zscale.io.array_batch import ArrayBatch
from zscale.io.batch import Batch, CellKind
from zscale.io.labels import joined_label, label_text
from zscale.schema.per_sample import PerSampleOption
from zscale.schema.samples import Samples
from zscale.schema.schema import Schema

POOLED = 0

_PLAIN_TYPES = frozenset({str, int, type(None)})
_POOLED_REMEDY = "or pass unseen_group='pooled' to use the statistics of all rows"


class GroupReader:
    """Finds each sample's label, in an option or in columns, and gives that group's row."""

    def __init__(
        self,
        labels: NDArray[Any] | str | None,
        columns: Sequence[str],
        schema: Schema,
        *,
        known: Mapping[str, int],
        unknown: Literal["error", "pooled", "new"],
        allow_missing: bool,
        missing_values: Sequence[Iterable[object]] = (),
    ) -> None:
        """`known` has the row of each label, and `unknown` says what any other label gets.

        `missing_values` has, for each of the columns, the cells that are no label.
        """
        self._label_of_all = labels if isinstance(labels, str) else None
        self._labels = PerSampleOption("groups", labels) if isinstance(labels, np.ndarray) else None
        self._columns, self._schema = columns, schema
        self._missing = [set(map(label_text, values)) for values in missing_values]
        self._known, self._unknown, self._allow_missing = known, unknown, allow_missing
        self.new: dict[str, int] = {}  # the rows that unknown labels were given
        self.label_bytes = 0  # of those labels
        self._seen: dict[str | int | None, int] = {}

    def read(self, samples: Samples) -> NDArray[np.intp]:
        count = len(samples.values)
        if self._label_of_all is not None:
            return self._rows(np.zeros(count, np.intp), [self._label_of_all], set, samples)
        if self._labels is not None:
            labels = ArrayBatch(self._labels.take(samples.arranged)[:, None])
            return self._rows(*labels.labels(0), set, samples)
        batch, columns = samples.batch, self._find_columns(samples)
        if not columns:
            return np.full(count, POOLED, np.intp)
        if len(columns) > 1:
            return self._rows(*self._joined(batch, columns), set, samples)
        codes, cells = batch.labels(columns[0])
        blanks = partial(_spelled_as_missing, batch, columns[0], codes, cells)
        return self._rows(codes, cells, blanks, samples)

    def check_all_taken(self) -> None:
        if self._labels is not None:
            self._labels.check_all_taken()

    def _find_columns(self, samples: Samples) -> list[int]:
        """Where the labels are. The list is empty if the data may lack them, and does."""
        found = {name: samples.column_of(name, self._schema) for name in self._columns}
        for name, column in found.items():
            is_tensor = len(samples.batch.shape) > 2
            if column is not None and (is_tensor or column in samples.columns.positions):
                raise InvalidData(
                    "'group_by' must name a table's column that is no feature, unlike "
                    f"{quoted(name)}. Give the labels as 'groups'."
                )
        lacking = [name for name, column in found.items() if column is None]
        if (lacking or not found) and len(samples.values) and not self._allow_missing:
            wanted = f"the column {listed(lacking)}" if lacking else "'groups' or 'group_by'"
            raise InvalidData(
                f"Each sample needs a group, but the data has no labels. Send {wanted}, "
                f"{_POOLED_REMEDY}."
            )
        return [] if lacking else [column for column in found.values() if column is not None]

    def _joined(self, batch: Batch, columns: Sequence[int]) -> tuple[NDArray[np.intp], list[Any]]:
        """A code for each row, and the joined label of each code."""
        parts = [batch.labels(column) for column in columns]
        codes = np.zeros(batch.shape[0], np.intp)
        for own_codes, cells in parts:  # renumbered each time, so that the product cannot overflow
            _, firsts, codes = np.unique(codes * len(cells) + own_codes, True, True)
        blanks = [
            _spelled_as_missing(batch, c, *part) for c, part in zip(columns, parts, strict=True)
        ]
        labels: list[Any] = []
        for row in firsts.tolist():
            cells = [own_cells[own_codes[row]] for own_codes, own_cells in parts]
            try:
                texts = [label_text(cell) for cell in cells]
            except ValueError:
                labels.append(cells)  # `_rows` refuses a list, by its row
                continue
            is_blank = any(part[0][row] in own for part, own in zip(parts, blanks, strict=True))
            is_missing = any(map(set.__contains__, self._missing, texts))
            label = joined_label(texts)
            labels.append(None if is_missing or (is_blank and label not in self._known) else label)
        return codes, labels

    def _rows(
        self,
        codes: NDArray[np.intp],
        cells: list[Any],
        find_blanks: Callable[[], Collection[int]],
        samples: Samples,
    ) -> NDArray[np.intp]:
        """The row of each sample, whose label is `cells[code]`. Padding needs no label."""
        # Other cells are not remembered: True would be taken for 1, and a list has no hash.
        seen = self._seen if _PLAIN_TYPES.issuperset(map(type, cells)) else None
        rows: list[int | None] = [*map(seen.get, cells)] if seen else [None for _ in cells]
        unseen = [code for code, row in enumerate(rows) if row is None]
        blanks = find_blanks() if unseen else ()
        faults = {}
        for code in unseen:
            is_blank = code in blanks and cells[code] not in self._known
            try:
                rows[code] = row = self._look_up(None if is_blank else label_text(cells[code]))
                if seen is not None and not is_blank:
                    seen[cells[code]] = row
            except ValueError as fault:
                rows[code], faults[code] = POOLED, fault
        if faults:
            faulty, exempt = np.isin(codes, list(faults)), samples.all_padding
            for row in np.flatnonzero(faulty if exempt is None else faulty & ~exempt)[:1]:
                number = samples.first_row + row + 1
                raise InvalidData(f"The group of row {number}: {faults[codes[row]]}.")
        return np.array(rows, np.intp).take(codes)

    def _look_up(self, label: str | None) -> int:
        if label is None or (len(self._missing) == 1 and label in self._missing[0]):
            if self._allow_missing:
                return POOLED
            raise ValueError(f"its label is missing. Give it one, {_POOLED_REMEDY}")
        if label in self._known:
            return self._known[label]
        if self._unknown == "new":
            self.label_bytes += 0 if label in self.new else len(label.encode())
            return self.new.setdefault(label, 1 + len(self.new))
        if self._unknown == "pooled":
            return POOLED
        raise ValueError(
            f"{quoted(label)} is unknown; the fitted groups are {listed(list(self._known))}. "
            f"Fit this group, {_POOLED_REMEDY}"
        )


def _spelled_as_missing(
    labels: Batch, column: int, codes: NDArray[np.intp], cells: list[Any]
) -> set[int]:
    """The codes of texts that the format reads as missing, such as `NA` in CSV."""
    if isinstance(labels, ArrayBatch) or str not in map(type, cells):
        return set()
    numbers = labels.numbers([column])
    missing = np.isnan(numbers.values[:, 0])
    if numbers.kinds is not None:
        missing &= numbers.kinds[:, 0] == CellKind.PLAIN
    return set(np.unique(codes[missing]).tolist())
