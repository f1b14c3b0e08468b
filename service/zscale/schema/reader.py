"""The one path from batches to samples, for fit, transform, drift and normalize alike."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from zscale.io.array_batch import ABSENT, ArrayBatch
from zscale.io.batch import Batch, CellKind, Numbers
from zscale.limits import Limits
from zscale.schema.axes import ArrangedBatch
from zscale.schema.categories import LabelColumn, LabelReader
from zscale.schema.columns import ColumnFinder, FeatureColumns, find_by_name
from zscale.schema.groups import GroupReader
from zscale.schema.missing_values import MissingValues, with_missing_as_nan
from zscale.schema.per_sample import PerSampleOption, WeightReader, by_cell
from zscale.schema.samples import Flags, Samples
from zscale.schema.text_cells import TextReader, TextState
from zscale.stats.moments import Floats


@dataclass(slots=True, kw_only=True)
class Reader:
    """Finds the features in each batch of one call, and reads their values, mask and groups."""

    features: Sequence[str]
    table: Sequence[str]  # every column that unnamed data may have, in order
    known_columns: Sequence[str] = ()  # names that are never taken for a loosely spelled feature
    given_names: list[str] | None = None  # the option `columns`
    any_shape: bool = False  # there is one feature, and unnamed data of any shape belongs to it
    mask: Flags | None = None
    missing_values: MissingValues | None = None
    texts: TextReader | None = None
    categories: Mapping[str, LabelReader] = field(default_factory=dict)  # by feature
    groups: GroupReader | None = None
    weights: WeightReader | None = None
    column_finder: ColumnFinder = field(init=False)

    def __post_init__(self) -> None:
        self.column_finder = ColumnFinder(
            self.features, self.table, self.known_columns, self.given_names, self.any_shape
        )

    @property
    def is_reusable(self) -> bool:
        """Whether it holds nothing of one call's data, so that calls on any thread may share it."""
        return self.mask is None and not (self.groups or self.weights)

    def read(
        self,
        batches: Iterable[ArrangedBatch],
        limits: Limits,
        row_filter: Callable[[Iterable[Samples]], Iterable[Samples]] | None = None,
    ) -> Iterator[Samples]:
        """Each batch as samples. `row_filter` may hide rows before they need a group or weight."""
        stream = self._values(batches, limits)
        for samples in stream if row_filter is None else row_filter(stream):
            if self.groups is not None:
                samples.groups = self.groups.read(samples)
            if self.weights is not None:
                samples.weights = self.weights.read(samples)
            yield samples
        for per_sample in (self.groups, self.weights):
            if per_sample is not None:
                per_sample.check_all_taken()

    def reread(self, samples: Samples, features: Sequence[str], limits: Limits) -> Samples:
        """Other columns of the same named rows, with those rows' groups, weights and padding."""
        batch, padding = samples.batch, samples.all_padding
        columns = find_by_name(samples.own_names, features, self.known_columns)
        shape = (*batch.shape[:-1], len(features))
        valid_mask = (
            None
            if padding is None
            else np.broadcast_to(~padding.reshape(-1, *[1] * (len(shape) - 1)), shape)
        )
        state = samples.text_state
        numbers, labels = self._cells(batch, columns, features, valid_mask, state, limits)
        return replace(
            samples,
            columns=columns,
            features=features,
            stored=numbers.stored,
            kinds=numbers.kinds,
            valid_mask=valid_mask,
            labels=labels,
        )

    def _values(self, batches: Iterable[ArrangedBatch], limits: Limits) -> Iterator[Samples]:
        mask = None if self.mask is None else PerSampleOption("mask", self.mask)
        first_row, state = 0, TextState()
        for arranged in batches:
            batch, columns = arranged.batch, self.column_finder.find(arranged)
            if batch.origin is not None:
                first_row = batch.origin.first_row
            valid = None if mask is None else by_cell(mask, arranged, columns)
            if batch.blank is not None:
                valid = ~batch.blank[:, None] if valid is None else valid & ~batch.blank[:, None]
            if valid is not None:
                valid = np.broadcast_to(valid, (*batch.shape[:-1], len(columns.positions)))
            numbers, labels = self._cells(batch, columns, self.features, valid, state, limits)
            values, kinds = numbers.stored, numbers.kinds
            if columns.all_one_feature:
                values = numbers.values[..., None]
                kinds = None if kinds is None else kinds[..., None]
                valid = None if valid is None else valid[..., None]
            yield Samples(
                arranged, columns, self.features, first_row, values, kinds, valid, state, labels
            )
            first_row += batch.shape[0]
        if mask is not None:
            mask.check_all_taken()

    def _cells(
        self,
        batch: Batch,
        columns: FeatureColumns,
        features: Sequence[str],
        valid_mask: Flags | None,
        state: TextState,
        limits: Limits,
    ) -> tuple[Numbers, dict[int, LabelColumn]]:
        """The features' values and labels. A feature that the batch lacks is marked absent."""
        positions, width, categories = columns.positions, batch.shape[-1], self.categories
        features = [*features] * len(positions) if columns.all_one_feature else features
        is_complete = len(columns.names) == width
        if is_complete and not categories:
            return self._present_numbers(batch, positions, features, valid_mask, state), {}
        shape = (*batch.shape[:-1], len(positions))
        subject = "The size in bytes of a batch, with the features that it lacks,"
        limits.check("max_batch_bytes", 8 * math.prod(shape), subject)
        order: Literal["C", "F"] = "C" if isinstance(batch, ArrayBatch) else "F"
        values, kinds = np.zeros(shape, order=order), np.zeros(shape, np.uint8, order)
        numeric, labels = [], {}
        for index, (name, position) in enumerate(zip(features, positions, strict=True)):
            if position >= width:
                values[..., index], kinds[..., index] = np.nan, CellKind.ABSENT
                if name in categories:
                    labels[index] = LabelColumn(np.zeros(math.prod(shape[:-1]), np.intp), [None])
            elif name in categories:
                is_valid = None if valid_mask is None else valid_mask[..., index]
                labels[index] = column = categories[name].read(batch, position, is_valid)
                if None in column.labels:
                    _mark_missing(column, batch, position, values[..., index], kinds[..., index])
            else:
                numeric.append(index)
        if numeric:
            present = self._present_numbers(
                batch,
                [positions[index] for index in numeric],
                [features[index] for index in numeric],
                None if valid_mask is None else valid_mask[..., numeric],
                state,
            )
            values[..., numeric] = present.values
            if present.kinds is not None:
                kinds[..., numeric] = present.kinds
        return Numbers(values, kinds if np.count_nonzero(kinds) else None), labels

    def _present_numbers(
        self,
        batch: Batch,
        positions: Sequence[int],
        features: Sequence[str],
        valid_mask: Flags | None,
        state: TextState,
    ) -> Numbers:
        numbers, cells = batch.numbers(positions), (batch, positions, features, valid_mask)
        if self.missing_values:
            numbers = with_missing_as_nan(numbers, self.missing_values, *cells)
        if self.texts is not None and numbers.kinds is not None:
            numbers = self.texts.read(numbers, *cells, state)
            if self.missing_values:  # again, for a code such as $-999
                numbers = with_missing_as_nan(numbers, self.missing_values, *cells)
        return numbers


def _mark_missing(
    column: LabelColumn, batch: Batch, position: int, values: Floats, kinds: NDArray[np.uint8]
) -> None:
    """Write NaN for each missing label, and mark those whose record lacks the key as absent."""
    is_missing = np.take([label is None for label in column.labels], column.codes)
    is_missing = is_missing.reshape(values.shape)
    values[is_missing] = np.nan
    if isinstance(batch, ArrayBatch) and batch.array.dtype == object:
        cells = batch.array[..., position][is_missing].tolist()
        kinds[is_missing] = [
            CellKind.ABSENT if cell is ABSENT else CellKind.PLAIN for cell in cells
        ]
