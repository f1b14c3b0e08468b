"""Which group each sample belongs to."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from zscale.engine.inputs.labels import label_text
from zscale.engine.inputs.layout import TableLayout
from zscale.engine.inputs.per_sample import PerSampleOption
from zscale.engine.inputs.samples import Samples
from zscale.errors import InvalidData, listed, quoted
from zscale.formats.batch import Batch, CellKind
from zscale.formats.numpy.batch import ArrayBatch

POOLED = 0

_PLAIN_TYPES = frozenset({str, int, type(None)})
_POOLED_REMEDY = "or pass unseen_group='pooled' to use the statistics of all rows"


class GroupReader:
    """Finds each sample's label, in a list or in a column, and gives that group's row."""

    def __init__(
        self,
        labels: NDArray[Any] | None,
        column: str | None,
        layout: TableLayout,
        *,
        known: Mapping[str, int],
        unknown: Literal["error", "pooled", "new"],
        allow_missing: bool,
        missing_values: Iterable[object] = (),
    ) -> None:
        """`known` has the row of each label, and `unknown` says what any other label gets."""
        self._labels = None if labels is None else PerSampleOption("groups", labels)
        self._column, self._layout = column, layout
        self._missing = set(map(label_text, missing_values))
        self._known, self._unknown, self._allow_missing = known, unknown, allow_missing
        self.new: dict[str, int] = {}  # the rows that unknown labels were given
        self._seen: dict[str | int | None, int] = {}

    def read(self, samples: Samples) -> NDArray[np.intp]:
        batch, first_row, exempt = samples.batch, samples.first_row, samples.all_padding
        if self._labels is not None:
            labels = ArrayBatch(self._labels.take(samples.arranged)[:, None])
            return self._rows(labels, 0, first_row, exempt)
        name = self._column
        column = None if name is None else samples.column_of(name, self._layout)
        if column is not None and (len(batch.shape) > 2 or column in samples.columns.positions):
            raise InvalidData(
                f"'group_by' must name a table's column that is no feature, unlike {quoted(name)}. "
                "Give the labels as 'groups'."
            )
        if column is not None:
            return self._rows(batch, column, first_row, exempt)
        if len(samples.values) and not self._allow_missing:
            wanted = "'groups' or 'group_by'" if name is None else f"the column {quoted(name)}"
            raise InvalidData(
                f"Each sample needs a group, but the data has no labels. Send {wanted}, "
                f"{_POOLED_REMEDY}."
            )
        return np.full(len(samples.values), POOLED, np.intp)

    def check_all_taken(self) -> None:
        if self._labels is not None:
            self._labels.check_all_taken()

    def _rows(
        self, labels: Batch, column: int, first_row: int, exempt: NDArray[np.bool_] | None
    ) -> NDArray[np.intp]:
        """The row of each label in a column. Exempt samples need no label."""
        codes, cells = labels.labels(column)
        # Other cells are not remembered: True would be taken for 1, and a list has no hash.
        seen = self._seen if _PLAIN_TYPES.issuperset(map(type, cells)) else None
        rows: list[int | None] = [*map(seen.get, cells)] if seen else [None for _ in cells]
        unseen = [code for code, row in enumerate(rows) if row is None]
        blanks = _spelled_as_missing(labels, column, codes, cells) if unseen else ()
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
            faulty = np.isin(codes, list(faults))
            for row in np.flatnonzero(faulty if exempt is None else faulty & ~exempt)[:1]:
                raise InvalidData(f"The group of row {first_row + row + 1}: {faults[codes[row]]}.")
        return np.array(rows, np.intp).take(codes)

    def _look_up(self, label: str | None) -> int:
        if label is None or label in self._missing:
            if self._allow_missing:
                return POOLED
            raise ValueError(f"its label is missing. Give it one, {_POOLED_REMEDY}")
        if label in self._known:
            return self._known[label]
        if self._unknown == "new":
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
