"""The one path from batches to samples, for fit, transform, drift and normalize alike."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from zscale.io.batch import Batch, CellKind, Numbers
from zscale.limits import Limits
from zscale.schema.axes import ArrangedBatch
from zscale.schema.columns import ColumnFinder, FeatureColumns, find_by_name
from zscale.schema.groups import GroupReader
from zscale.schema.missing_values import MissingValues, with_missing_as_nan
from zscale.schema.per_sample import PerSampleOption, WeightReader, mask_of_batch
from zscale.schema.samples import Flags, Samples
from zscale.schema.text_cells import TextReader, TextState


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
        numbers = self._numbers(batch, columns, features, valid_mask, samples.text_state, limits)
        return replace(
            samples,
            columns=columns,
            features=features,
            values=numbers.values,
            kinds=numbers.kinds,
            valid_mask=valid_mask,
        )

    def _values(self, batches: Iterable[ArrangedBatch], limits: Limits) -> Iterator[Samples]:
        mask = None if self.mask is None else PerSampleOption("mask", self.mask)
        first_row, state = 0, TextState()
        for arranged in batches:
            batch, columns = arranged.batch, self.column_finder.find(arranged)
            if batch.origin is not None:
                first_row = batch.origin.first_row
            valid = None if mask is None else mask_of_batch(mask, arranged, columns)
            if batch.blank is not None:
                valid = ~batch.blank[:, None] if valid is None else valid & ~batch.blank[:, None]
            if valid is not None:
                valid = np.broadcast_to(valid, (*batch.shape[:-1], len(columns.positions)))
            numbers = self._numbers(batch, columns, self.features, valid, state, limits)
            values, kinds = numbers.values, numbers.kinds
            if columns.all_one_feature:
                values = values[..., None]
                kinds = None if kinds is None else kinds[..., None]
                valid = None if valid is None else valid[..., None]
            yield Samples(arranged, columns, self.features, first_row, values, kinds, valid, state)
            first_row += batch.shape[0]
        if mask is not None:
            mask.check_all_taken()

    def _numbers(
        self,
        batch: Batch,
        columns: FeatureColumns,
        features: Sequence[str],
        valid_mask: Flags | None,
        state: TextState,
        limits: Limits,
    ) -> Numbers:
        """The features' values. Those of a feature that the batch lacks are marked absent."""
        positions, width = columns.positions, batch.shape[-1]
        features = [*features] * len(positions) if columns.all_one_feature else features
        if len(columns.names) == width:
            return self._present_numbers(batch, positions, features, valid_mask, state)
        indices = [index for index, position in enumerate(positions) if position < width]
        shape = (*batch.shape[:-1], len(positions))
        subject = "The size in bytes of a batch, with the features that it lacks,"
        limits.check("max_batch_bytes", 8 * math.prod(shape), subject)
        values, kinds = np.full(shape, np.nan), np.full(shape, CellKind.ABSENT, np.uint8)
        if indices:
            present = self._present_numbers(
                batch,
                [positions[index] for index in indices],
                [features[index] for index in indices],
                None if valid_mask is None else valid_mask[..., indices],
                state,
            )
            values[..., indices] = present.values
            kinds[..., indices] = CellKind.PLAIN if present.kinds is None else present.kinds
        return Numbers(values, kinds)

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
