"""One batch as the operations see it, and the messages that name its faulty cells."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData, listed, quoted
from zscale.io.batch import Batch, CellKind
from zscale.io.nested.batch import FlatBatch
from zscale.io.python import Orientation, TableBatch
from zscale.kernels.arrays import Values, as_array
from zscale.schema.advice import advice_for_cell
from zscale.schema.axes import ArrangedBatch
from zscale.schema.categories import LabelColumn
from zscale.schema.columns import FeatureColumns
from zscale.schema.names import flagged, match_names
from zscale.schema.schema import Schema
from zscale.schema.text_cells import TextState
from zscale.stats.label_counts import LabelCounts, total_label_counts
from zscale.stats.moments import Floats, in_whole_blocks

Flags = NDArray[np.bool_]

# How sentences that start with `Samples.describe` end.
INFINITE = ", which is infinite or beyond float64. Send null for a missing value."
COMPLAINTS = {
    CellKind.NOT_A_NUMBER: ", which is not a number. Mend it, or give the fit 'missing_values' if "
    "it means missing, 'strip' if it is a number with text beside it, or 'exclude' for the column.",
    CellKind.AMBIGUOUS: ", which can be read two ways. Say which with 'decimal': '.' or ','.",
    CellKind.OTHER_UNIT: ", whose unit differs from that of the fit or of an earlier cell. Convert "
    "the column to one unit, give the fit 'strip' for texts that mean the same, or 'exclude' the "
    "column.",
    CellKind.ABSENT: " is absent. Send null for a missing value, or pass absent='missing'.",
}
_BY_SAMPLE = ("stored", "kinds", "valid_mask", "groups", "weights")
EDGE_ROWS = 5
HEADER_REMEDY = " If a CSV header has more rows, count them in 'header', or set 'skip_rows'."
_FOOTER_REMEDY = " If it is in a total or a note below a CSV table, set 'skip_footer'."


@dataclass(slots=True)
class Samples:
    """One batch as numbers. Its arrays of cells are shaped `[samples, ..., features]`."""

    arranged: ArrangedBatch
    columns: FeatureColumns
    features: Sequence[str]
    first_row: int
    stored: Values  # the values as they lie: NaN where missing or not a number; never written to
    kinds: NDArray[np.uint8] | None
    valid_mask: Flags | None  # false for padding and blank rows; None if all is real
    text_state: TextState  # what the call has seen of formatted numbers
    # By index, the labels of each categorical feature in the whole batch. In `values`, a label
    # is 0, or NaN if it is missing.
    labels: Mapping[int, LabelColumn]
    groups: NDArray[np.intp] | None = None  # the summary's row for each sample
    weights: Floats | None = None  # of each sample or, with more axes, of its cells
    offset: int = 0  # of a slice, within the batch

    @property
    def values(self) -> NDArray[Any]:
        """The values in one array. Columns that lie apart are copied, once."""
        return as_array(self.stored)

    @property
    def batch(self) -> Batch:
        return self.arranged.batch

    @property
    def count(self) -> int:
        """How many samples were sent."""
        sent, blank = self.arranged.sent_shape, self.arranged.batch.blank
        if self.arranged.axis == 0:
            return sent[0] if len(sent) > 1 else 1
        return sent[0] - (0 if blank is None else int(blank.sum()))

    @property
    def is_of_records(self) -> bool:
        """Whether the batch is a list of records, which may omit the keys of null fields."""
        batch = self.batch.sent if isinstance(self.batch, FlatBatch) else self.batch
        return isinstance(batch, TableBatch) and batch.orientation is Orientation.RECORDS

    def slices(self, size: int) -> Iterator["Samples"]:
        """Runs of samples that hold about this many values."""
        values = self.stored
        if 0 < values.size <= size:
            yield self
            return
        step = in_whole_blocks(max(size * len(values) // max(values.size, 1), 1))
        for start in range(0, len(values) if values.size else 0, step):
            rows = slice(start, start + step)
            arrays = {name: getattr(self, name) for name in _BY_SAMPLE}
            sliced = {name: array[rows] for name, array in arrays.items() if array is not None}
            yield replace(self, offset=start, **sliced)

    @property
    def all_padding(self) -> Flags | None:
        """The samples that have no real value, and so need no group and no weight."""
        if self.valid_mask is None:
            return None
        return np.logical_not(self.valid_mask.any(axis=tuple(range(1, self.valid_mask.ndim))))

    @property
    def cell_weights(self) -> Floats | None:
        """The weights in the shape of the values, but with one column if all features share it."""
        if self.weights is None or self.weights.ndim > 1:
            return self.weights
        by_sample = self.weights.reshape(-1, *[1] * (self.stored.ndim - 1))
        return np.broadcast_to(by_sample, (*self.stored.shape[:-1], 1))

    def label_counts(self) -> LabelCounts:
        """How often each label occurs, whether or not the fit has seen it. Padding has none."""
        mask = self.valid_mask
        return {
            self.features[index]: column.counts(None if mask is None else mask[..., index].ravel())
            for index, column in self.labels.items()
        }

    @property
    def own_names(self) -> Sequence[str]:
        return self.columns.names[: self.batch.shape[-1]]

    def column_of(self, name: str, schema: Schema) -> int | None:
        """Where the batch has a column that is no feature, such as that of the groups."""
        if (
            name not in self.own_names
            and (fitted := match_names([name], schema.names)[0]) is not None
        ):
            name = schema.names[fitted]  # an option may spell it loosely
        (column,) = match_names([name], self.own_names, schema.names)
        return column

    def refuse(self, faulty: Flags, complaint: str) -> None:
        """Raise for the first real cell that is faulty, if there is one."""
        faulty = faulty if self.valid_mask is None else faulty & self.valid_mask
        if faulty.any():
            feature = int(np.argmax(faulty)) % faulty.shape[-1]
            counts = faulty.reshape(-1, faulty.shape[-1]).sum(axis=0).tolist()
            raise InvalidData(
                self.complain(faulty[..., feature], feature, complaint),
                faulty_values=dict(zip(self.features, counts, strict=False)),
            )

    def refuse_non_numbers(
        self, *, allow_absent: bool, allow_other_units: bool = False, exempt: Flags | None = None
    ) -> None:
        """Raise for a cell that is neither a number nor missing. `exempt` is by feature."""
        if self.kinds is None or not self.kinds.any():
            return
        checked = np.ones(len(self.features), np.bool_) if exempt is None else ~exempt
        if not allow_absent and not self.columns.all_one_feature:
            lacking = checked & np.greater_equal(self.columns.positions, self.batch.shape[-1])
            if lacking.any():
                raise InvalidData(
                    f"The data lacks the feature {flagged(self.features, lacking)}; its columns "
                    f"are {listed(self.own_names)}. Send every feature, or choose some with "
                    "'features'.",
                    faulty_values=dict.fromkeys(compress(self.features, lacking), self.count),
                )
        allowed = {CellKind.ABSENT: allow_absent, CellKind.OTHER_UNIT: allow_other_units}
        for kind, complaint in COMPLAINTS.items():
            if not allowed.get(kind):
                self.refuse(
                    (self.kinds == kind) & (checked | (kind == CellKind.AMBIGUOUS)), complaint
                )

    def complain(self, flags: Flags, feature: int, complaint: str) -> str:
        """A message on one feature's first flagged cell."""
        batch, message = self.batch, self.describe(flags, feature) + complaint
        if complaint != COMPLAINTS[CellKind.NOT_A_NUMBER]:
            return message
        column, cell = self._first_cell(flags, feature)
        message += advice_for_cell(cell)
        if batch.notation(column) is None:  # only CSV has a header and a footer
            return message
        row = self.offset + int(np.unravel_index(np.argmax(flags), flags.shape)[0])
        if self.first_row + row < EDGE_ROWS:
            message += HEADER_REMEDY
        return message + _FOOTER_REMEDY if row >= batch.shape[0] - EDGE_ROWS else message

    def describe(self, flags: Flags, feature: int) -> str:
        """The start of a sentence on one feature's first flagged cell: column, row and value."""
        index = [int(i) for i in np.unravel_index(np.argmax(flags), flags.shape)]
        is_absent = self.kinds is not None and self.kinds[(*index, feature)] == CellKind.ABSENT
        index[0] += self.offset
        unit = "row" if len(self.arranged.sent_shape) < 3 else "sample"
        where = f"Column {quoted(self.features[feature])} of {unit} {self.first_row + index[0] + 1}"
        if (origin := self.batch.origin) is not None:
            where = f"{origin.part}: {where}"
        return (
            where if is_absent else f"{where} holds {quoted(self._first_cell(flags, feature)[1])}"
        )

    def _first_cell(self, flags: Flags, feature: int) -> tuple[int, Any]:
        """The batch's column of one feature's first flagged cell, and that cell."""
        index = [int(i) for i in np.unravel_index(np.argmax(flags), flags.shape)]
        index[0] += self.offset
        column = index.pop() if self.columns.all_one_feature else self.columns.positions[feature]
        row = np.ravel_multi_index(index, self.batch.shape[:-1])
        return column, self.batch.cells_at(column, np.array([row]))[0]


Arrays = tuple[NDArray[Any], Flags | None, NDArray[np.intp] | None]


class CheckedBatch(NamedTuple):
    """Values in the data's own units: not yet filled or pre-transformed, and NaN where missing."""

    values: NDArray[Any]  # [samples, ..., features]
    n_samples: int  # as a report counts them
    indices: Sequence[int] | None = None  # of its features among the fitted ones; None for all
    valid_mask: Flags | None = None  # false for padding
    groups: NDArray[np.intp] | None = None  # the summary's row for each sample
    label_counts: LabelCounts | None = None  # of its categorical features, with unseen labels

    @classmethod
    def of(
        cls, samples: Samples, indices: Sequence[int] | None, *, copy: bool = False
    ) -> "CheckedBatch":
        """Without `copy`, the arrays may be the caller's, or part of a larger buffer."""
        values, valid_mask, groups = samples.values, samples.valid_mask, samples.groups
        if copy:
            values = values.copy()
            valid_mask = None if valid_mask is None else valid_mask.copy()
            groups = None if groups is None else groups.copy()
        # With features on axis 0 all is read as one sample, but its next axis has observations.
        if samples.arranged.axis == 0 and values.ndim > 2:
            values = values[0]
            valid_mask = None if valid_mask is None else valid_mask[0]
            groups = None if groups is None else groups.repeat(len(values))
        counts = samples.label_counts() if samples.labels else None
        return cls(values, samples.count, indices, valid_mask, groups, counts)

    @classmethod
    def joined(cls, batches: Sequence["CheckedBatch"]) -> "CheckedBatch":
        """One or more batches of the same `kind`, as one."""
        values, n_samples, indices, valid_mask, groups, counts = zip(*batches, strict=True)
        return cls(
            np.concatenate(values, dtype=np.float64),
            sum(n_samples),
            indices[0],
            None if valid_mask[0] is None else np.concatenate(valid_mask),
            None if groups[0] is None else np.concatenate(groups),
            total_label_counts(counts) if counts[0] else None,
        )

    @property
    def kind(self) -> Hashable:
        """Equal for batches that can be joined."""
        values, _, indices, valid_mask, groups, _ = self
        return indices and tuple(indices), values.shape[1:], valid_mask is None, groups is None

    def slices(self, size: int) -> Iterator[Arrays]:
        """The values, mask and groups of runs of samples that hold about this many values."""
        values, valid_mask, groups = self.values, self.valid_mask, self.groups
        step = max(size * len(values) // max(values.size, 1), 1)
        for start in range(0, len(values) if values.size else 0, step):
            rows = slice(start, start + step)
            yield (
                values[rows],
                None if valid_mask is None else valid_mask[rows],
                None if groups is None else groups[rows],
            )


Observer = Callable[[Samples, Sequence[int] | None], None]
"""Sees each batch of a transform, and its features' indices. The arrays are only borrowed."""
