"""Reads the columns of categorical features as labels, by the same rules as groups."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData, quoted
from zscale.io.batch import Batch, ColumnType
from zscale.io.labels import LabelIndex, is_missing_label, label_text
from zscale.io.notation import POINT
from zscale.schema.cell_types import type_of_cells
from zscale.schema.missing_values import MissingValues
from zscale.schema.schema import Schema

MOST_LABELS = 100_000  # of one feature


class LabelColumn(NamedTuple):
    """One batch's labels of a categorical feature."""

    codes: NDArray[np.intp]  # for each cell, flattened: an index into `labels`
    labels: list[str | None]  # None is missing. A label may come twice, or have no cell.

    def counts(self, weights: NDArray[Any] | None = None) -> dict[str, float]:
        """The total weight of each label that has any. `weights` is shaped as `codes`."""
        totals = np.bincount(self.codes, weights, len(self.labels)).tolist()
        counts: dict[str, float] = {}
        for label, total in zip(self.labels, totals, strict=True):
            if total and label is not None:
                counts[label] = counts.get(label, 0.0) + total
        return counts


class LabelReader:
    """The rules for one categorical feature's cells. It has no state, so calls may share one."""

    def __init__(
        self, name: str, known: Iterable[str], schema: Schema, missing_values: MissingValues | None
    ) -> None:
        """A cell is spelled as one of the `known` labels if it means that one."""
        listed = missing_values.get(name) if isinstance(missing_values, dict) else missing_values
        self._missing = frozenset(map(label_text, listed or ()))
        self._takes_words = isinstance(missing_values, dict) and listed == []  # such as NA
        self._known = frozenset(known) - self._missing
        were_numbers = schema.has_typed_labels(name)
        self._index = LabelIndex(filter(None, self._known), lambda _: were_numbers)

    def read(self, batch: Batch, column: int, valid_mask: NDArray[np.bool_] | None) -> LabelColumn:
        """Raises for a cell that cannot be a label, unless `valid_mask` marks it as padding."""
        codes, cells = batch.labels(column)
        known = self._known
        labels: list[str | None] = []
        for cell in cells:
            try:
                is_known = type(cell) is str and cell in known
                labels.append(cell if is_known else self._label(cell, batch, column))
            except ValueError as fault:
                if valid_mask is None or valid_mask.ravel()[codes == len(labels)].any():
                    name = batch.names[column] if batch.names else column
                    raise InvalidData(f"Column {quoted(name)} is categorical: {fault}.") from None
                labels.append(None)
        return LabelColumn(codes, labels)

    def _label(self, cell: object, batch: Batch, column: int) -> str | None:
        label = self._index.resolve(cell)
        if label in self._known or self._takes_words:
            return label
        is_missing_word = batch.notation(column) is not None and is_missing_label(label)
        return None if is_missing_word or label in self._missing else label


def label_readers(
    known: Mapping[str, Collection[str]], schema: Schema, missing_values: MissingValues | None
) -> dict[str, LabelReader]:
    """A reader for each categorical feature. `known` has the labels of each, if any."""
    return {n: LabelReader(n, labels, schema, missing_values) for n, labels in known.items()}


def label_type(batch: Batch, column: int, labels: Iterable[str]) -> ColumnType | None:
    """The type of a categorical column's values, whose labels these are."""
    if (declared := batch.declared_types()[column]) not in (None, "category"):
        return declared
    if batch.notation(column) is not None:
        return type_of_cells(labels, POINT)
    cells = batch.labels(column)[1]
    # This format has other types, so text is the writer's choice, whatever it spells.
    return "text" if any(isinstance(cell, str) for cell in cells) else type_of_cells(cells, None)


def check_label_count(name: str, n_labels: int) -> None:
    if n_labels > MOST_LABELS:
        raise InvalidData(
            f"Column {quoted(name)} has more than {MOST_LABELS:,} labels, which is the most that a "
            "categorical feature can have. If it holds identifiers or prose, list it in 'exclude'."
        )
