"""The one path from batches to samples, for fit, transform, drift and normalize alike."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from zscale.io.batch import Batch, CellKind, Numbers
from zscale.limits import Limits
from zscale.schema.axes import ArrangedBatch
from zscale.schema.columns import ColumnFinder, FeatureColumns, find_by_name
from zscale.schema.formatted_numbers import FormattedCellReader
from zscale.schema.groups import GroupReader
from zscale.schema.missing_values import MissingValues, with_missing_as_nan
from zscale.schema.per_sample import PerSampleOption, WeightReader, mask_of_batch
from zscale.schema.samples import Flags, Samples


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
    formatted: FormattedCellReader | None = None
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
        return self.mask is None and not (self.formatted or self.groups or self.weights)

    def read(self, batches: Iterable[ArrangedBatch], limits: Limits) -> Iterator[Samples]:
        mask = None if self.mask is None else PerSampleOption("mask", self.mask)
        first_row = 0
        for arranged in batches:
            if (origin := arranged.batch.origin) is not None:
                first_row = origin.first_row
            yield self._samples(arranged, first_row, mask, limits)
            first_row += arranged.batch.shape[0]
        for per_sample in (self.groups, mask, self.weights):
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
        numbers = self._numbers(batch, columns, features, valid_mask, limits)
        return replace(
            samples,
            columns=columns,
            features=features,
            values=numbers.values,
            kinds=numbers.kinds,
            valid_mask=valid_mask,
        )

    def _samples(
        self, arranged: ArrangedBatch, first_row: int, mask: PerSampleOption | None, limits: Limits
    ) -> Samples:
        batch, columns, valid_mask = arranged.batch, self.column_finder.find(arranged), None
        if mask is not None:
            valid_mask = mask_of_batch(mask, arranged, columns)
        if batch.blank is not None:
            valid_mask = (
                ~batch.blank[:, None] if valid_mask is None else valid_mask & ~batch.blank[:, None]
            )
        if valid_mask is not None:
            valid_mask = np.broadcast_to(valid_mask, (*batch.shape[:-1], len(columns.positions)))
        numbers = self._numbers(batch, columns, self.features, valid_mask, limits)
        values, kinds = numbers.values, numbers.kinds
        if columns.all_one_feature:
            values = values[..., None]
            kinds = None if kinds is None else kinds[..., None]
            valid_mask = None if valid_mask is None else valid_mask[..., None]
        samples = Samples(arranged, columns, self.features, first_row, values, kinds, valid_mask)
        if self.groups is not None:
            samples.groups = self.groups.read(samples)
        if self.weights is not None:
            samples.weights = self.weights.read(samples)
        return samples

    def _numbers(
        self,
        batch: Batch,
        columns: FeatureColumns,
        features: Sequence[str],
        valid_mask: Flags | None,
        limits: Limits,
    ) -> Numbers:
        """The features' values. Those of a feature that the batch lacks are marked absent."""
        positions, width = columns.positions, batch.shape[-1]
        features = [*features] * len(positions) if columns.all_one_feature else features
        if len(columns.names) == width:
            return self._present_numbers(batch, positions, features, valid_mask)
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
    ) -> Numbers:
        numbers = batch.numbers(positions)
        index = batch, positions, features, valid_mask
        if self.missing_values:
            numbers = with_missing_as_nan(numbers, self.missing_values, *index)
        if self.formatted is not None:
            numbers = self.formatted.read(numbers, *index)
            if self.missing_values:  # again, for a code such as $-999
                numbers = with_missing_as_nan(numbers, self.missing_values, *index)
        return numbers
