"""Which group each sample belongs to."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData, listed, quoted
from zscale.io.array_batch import ArrayBatch
from zscale.io.batch import Batch
from zscale.io.labels import (
    LabelIndex,
    check_distinct_numbers,
    is_missing_label,
    is_typed_number,
    joined_label,
    label_text,
    split_label,
)
from zscale.schema.per_sample import PerSampleOption
from zscale.schema.samples import Samples
from zscale.schema.schema import Schema

POOLED = 0

_HASHED_TYPES = frozenset({str, int, type(None)})  # True would be taken for 1; a list has no hash
_POOLED_REMEDY = "or pass unseen_group='pooled' to use the statistics of all rows"


class GroupLabels:
    """A scaler's labels, with an index for each way in which a call can give them."""

    def __init__(self, labels: Iterable[str], schema: Schema) -> None:
        self._labels, self._schema = tuple(labels), schema
        self._indexes: dict[int, list[LabelIndex]] = {}

    def indexes(self, n_columns: int) -> list[LabelIndex]:
        """An index for each of the columns that a label is joined from."""
        if n_columns not in self._indexes:
            columns: list[Iterable[str]] = [self._labels]
            if n_columns > 1:
                parts = [part for part in map(split_label, self._labels) if len(part) == n_columns]
                columns = [[part[index] for part in parts] for index in range(n_columns)]
            by_value = self._schema.matches_by_value
            self._indexes[n_columns] = [LabelIndex(labels, by_value) for labels in columns]
        return self._indexes[n_columns]


class GroupReader:
    """Finds each sample's label, in an option or in columns, and gives that group's row."""

    def __init__(
        self,
        labels: NDArray[Any] | str | None,
        columns: Sequence[str],
        schema: Schema,
        fitted: GroupLabels,
        *,
        known: Mapping[str, int],
        unknown: Literal["error", "pooled", "new"],
        allow_missing: bool,
        missing_values: Sequence[Iterable[object]] = (),
    ) -> None:
        """`known` has the row of each label, and `unknown` says what any other label gets.

        A cell is spelled as one of the `fitted` labels if it means that one. `missing_values` has,
        for each of the columns, the cells that are no label.
        """
        self._label_of_all = labels if isinstance(labels, str) else None
        self._labels = PerSampleOption("groups", labels) if isinstance(labels, np.ndarray) else None
        self._columns, self._schema, self._fitted = columns, schema, fitted
        self._missing = [set(map(label_text, values)) for values in missing_values]
        self._known, self._unknown, self._allow_missing = known, unknown, allow_missing
        self.new: dict[str, int] = {}  # the rows that unknown labels were given
        self.label_bytes = 0  # of those labels
        self.saw_numbers = False  # some label was a typed number, and not text
        self._saw_text = False
        self._rows_of_cells: dict[Any, int] = {}

    def read(self, samples: Samples) -> NDArray[np.intp]:
        """The summary's row for each sample. Padding needs no label."""
        count = len(samples.stored)
        if self._label_of_all is not None:
            return self._rows(np.zeros(count, np.intp), [[self._label_of_all]], False, samples)
        if self._labels is not None:
            codes, cells = ArrayBatch(self._labels.take(samples.arranged)[:, None]).labels(0)
            return self._rows(codes, [cells], False, samples)
        batch, columns = samples.batch, self._find_columns(samples)
        if not columns:
            return np.full(count, POOLED, np.intp)
        return self._rows(*_distinct_rows(batch, columns), batch.notation(0) is not None, samples)

    def check_all_taken(self) -> None:
        if self._labels is not None:
            self._labels.check_all_taken()

    def check_new_labels(self) -> None:
        """After the last row, refuse a number that has become a second group beside its text."""
        if self.saw_numbers and self._saw_text:
            check_distinct_numbers(self.new)

    def _find_columns(self, samples: Samples) -> list[int]:
        """Where the labels are. The list is empty if the data may lack them, and does."""
        positions = {name: samples.column_of(name, self._schema) for name in self._columns}
        for name, column in positions.items():
            is_tensor = len(samples.batch.shape) > 2
            if column is not None and (is_tensor or column in samples.columns.positions):
                raise InvalidData(
                    "'group_by' must name a table's column that is no feature, unlike "
                    f"{quoted(name)}. Give the labels as 'groups'."
                )
        lacking = [name for name, column in positions.items() if column is None]
        if (lacking or not positions) and len(samples.stored) and not self._allow_missing:
            wanted = f"the column {listed(lacking)}" if lacking else "'groups' or 'group_by'"
            raise InvalidData(
                f"Each sample needs a group, but the data has no labels. Send {wanted}, "
                f"{_POOLED_REMEDY}."
            )
        return [] if lacking else [column for column in positions.values() if column is not None]

    def _rows(
        self, codes: NDArray[np.intp], cells: Sequence[list[Any]], is_csv: bool, samples: Samples
    ) -> NDArray[np.intp]:
        """The row of each sample, whose cells are `cells[column][code]`."""
        can_remember = all(_HASHED_TYPES.issuperset(map(type, column)) for column in cells)
        remembered = self._rows_of_cells if can_remember else {}
        keys = cells[0] if len(cells) == 1 else list(zip(*cells, strict=True))
        rows: list[int | None] = [*map(remembered.get, keys)] if remembered else [None] * len(keys)
        new = [code for code, row in enumerate(rows) if row is None]
        if (padding := samples.all_padding) is not None:
            is_used = np.bincount(codes[~padding], minlength=len(keys)) > 0
            new = [code for code in new if is_used[code]]
        faults: dict[int, ValueError] = {}
        for code, label in self._labels_of(cells, new, is_csv, faults).items():
            try:
                rows[code] = row = self._look_up(label)
                if can_remember:
                    remembered[keys[code]] = row
            except ValueError as fault:
                faults[code] = fault
        if faults:
            faulty = np.isin(codes, list(faults))
            faulty_rows = np.flatnonzero(faulty if padding is None else faulty & ~padding)
            for row in faulty_rows[:1]:
                raise InvalidData(
                    f"The group of row {samples.first_row + row + 1}: {faults[codes[row]]}.",
                    faulty_values=dict.fromkeys(samples.features, len(faulty_rows)),
                )
        return np.array([row or POOLED for row in rows], np.intp).take(codes)

    def _labels_of(
        self,
        cells: Sequence[list[Any]],
        codes: Sequence[int],
        is_csv: bool,
        faults: dict[int, ValueError],
    ) -> dict[int, str | None]:
        """The label of each of these codes, or None if it is missing. The others go to `faults`.

        It works column by column, since a batch may bring many thousands of new labels.
        """
        if not codes:
            return {}
        parts: list[dict[int, str | None]] = [{} for _ in cells]
        missing: set[int] = set()
        for column, index in enumerate(self._fitted.indexes(len(cells))):
            texts = parts[column]
            for code in codes:
                try:
                    texts[code] = index.resolve(cells[column][code])
                except ValueError as fault:
                    faults.setdefault(code, fault)
            if len(self._missing) == len(cells) and (listed_texts := self._missing[column]):
                missing.update(code for code, text in texts.items() if text in listed_texts)
        labels = parts[0]
        if len(parts) > 1:
            labels = {c: joined_label([p[c] for p in parts]) for c in codes if c not in faults}
        for code, label in labels.items() if is_csv else ():
            if label not in self._known and any(is_missing_label(p[code]) for p in parts):
                missing.add(code)
        self.saw_numbers = self.saw_numbers or any(
            is_typed_number(column[code])
            for column in cells
            for code in labels
            if code not in missing
        )
        self._saw_text = self._saw_text or any(str in map(type, column) for column in cells)
        return labels | dict.fromkeys(missing.difference(faults))

    def _look_up(self, label: str | None) -> int:
        if label is None:
            if self._allow_missing:
                return POOLED
            raise ValueError(f"its label is missing. Give it one, {_POOLED_REMEDY}")
        if label in self._known:
            return self._known[label]
        if self._unknown == "new":
            if label not in self.new:
                self.label_bytes += len(label.encode())
                self.new[label] = 1 + len(self.new)
            return self.new[label]
        if self._unknown == "pooled":
            return POOLED
        raise ValueError(
            f"{quoted(label)} is unknown; the fitted groups are {listed(list(self._known))}. "
            f"Fit this group, {_POOLED_REMEDY}"
        )


def _distinct_rows(
    batch: Batch, columns: Sequence[int]
) -> tuple[NDArray[np.intp], list[list[Any]]]:
    """A code for each row of these columns, and by column the cell that each code stands for."""
    encoded = [batch.labels(column) for column in columns]
    if len(encoded) == 1:
        return encoded[0][0], [encoded[0][1]]
    codes = np.zeros(batch.shape[0], np.intp)
    for column_codes, cells in encoded:  # renumbered each time, so the product cannot overflow
        _, firsts, codes = np.unique(codes * len(cells) + column_codes, True, True)
    return codes, [
        [cells[code] for code in of_column[firsts].tolist()] for of_column, cells in encoded
    ]
