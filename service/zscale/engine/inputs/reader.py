"""Reading a call's data against a layout: its values, its mask, and its samples' groups."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from zscale.engine.inputs import missing_values
from zscale.engine.inputs.groups import Groups
from zscale.engine.inputs.layout import (
    Arranged,
    Binding,
    TableLayout,
    arranged,
    bind_by_name,
    bind_by_position,
    feature_axis,
    own_names,
)
from zscale.engine.inputs.per_sample import PerSample, mask_of
from zscale.engine.inputs.samples import Flags, Samples
from zscale.engine.options import ReadOptions, Recipe
from zscale.errors import InvalidData, Notice, quoted
from zscale.formats.batch import Batch, CellKind, Numbers
from zscale.formats.numpy.batch import ArrayBatch
from zscale.formats.source import ReadHints, Source
from zscale.limits import Limits

_PER_ROW = ("columns", "groups", "weights")  # each tells how a flat list is meant


class Reader:
    """Reads each batch of one call."""

    def __init__(
        self,
        layout: TableLayout,
        recipe: Recipe,
        options: ReadOptions,
        *,
        chosen: Sequence[str] | None = None,
        groups: Groups | None = None,
        apply_sentinels: bool = True,
    ) -> None:
        """`chosen` narrows the features, and unnamed data must then have just those."""
        self._layout, self._recipe, self._options, self._groups = layout, recipe, options, groups
        self._features = layout.features if chosen is None else chosen
        self._table = layout.columns if chosen is None else chosen
        self._sentinels = recipe.missing_values if apply_sentinels else None
        self._labels = None if options.groups is None else PerSample("groups", options.groups)
        self._mask = None if options.mask is None else PerSample("mask", options.mask)
        self._binding: tuple[Sequence[str], Binding] | None = None
        self.notices: list[Notice] = []

    def views(self, source: Source, limits: Limits) -> Iterator[Arranged]:
        """The batches of data that is laid out as the fitted data was, or says how it differs."""
        layout, options = self._layout, self._options
        missing_texts = missing_values.texts(self._sentinels) if self._sentinels else frozenset()
        batches = source.batches(
            ReadHints(options.dialect, layout.columns, layout.source, missing_texts)
        )
        first = next(batches)
        names = self._features if options.columns is None else options.columns
        if first.shape == (0,):
            first = ArrayBatch(np.empty((0, len(names))))
        rank = len(first.shape)
        inherits = rank > 2 if layout.rank is None else rank == layout.rank
        axis = feature_axis(
            first,
            options,
            self._recipe.feature_axis if inherits else None,
            one_feature=len(self._table if rank > 1 and options.columns is None else names) == 1,
        )
        if axis is None and first.shape[0] == len(self._table) > 1 and not options.given(*_PER_ROW):
            raise InvalidData(
                f"A flat list of {first.shape[0]} values can be one row of the fitted table, or as "
                f"many values of {quoted(names[0])}. Send a list of rows, or name it in 'features'."
            )
        return arranged(first, batches, axis, limits)

    def read(self, views: Iterator[Arranged], limits: Limits) -> Iterator[Samples]:
        first_row = 0
        for view in views:
            samples = self._read(view, first_row, limits)
            first_row += view.batch.shape[0]
            yield samples
        for option in (self._labels, self._mask):
            if option is not None:
                option.check_all_taken()
        if self._layout.masked and self._mask is None:
            message = "The fit had a mask and this call has none, so any padding counts as data."
            self.notices.append(Notice("no_mask", message))

    def _read(self, view: Arranged, first_row: int, limits: Limits) -> Samples:
        batch, binding = view.batch, self._bind(view)
        shape, real = (*batch.shape[:-1], len(binding.columns)), None
        if self._mask is not None:
            real = np.broadcast_to(mask_of(self._mask, view, binding), shape)
        if batch.blank is not None:
            filled = ~batch.blank[:, None]
            real = np.broadcast_to(filled, shape) if real is None else real & filled
        numbers = self._numbers(batch, binding, real, limits)
        values, kinds = numbers.values, numbers.kinds
        if binding.all_one_feature:
            values, kinds, real = (a if a is None else a[..., None] for a in (values, kinds, real))  # type: ignore[assignment]
        samples = Samples(view, binding, self._features, first_row, values, kinds, real)
        if self._groups is not None:
            samples.groups = self._group_rows(self._groups, samples)
        return samples

    def _bind(self, view: Arranged) -> Binding:
        names = own_names(view.batch, self._options)
        if names is None:
            any_shape = len(self._table) == 1 and self._options.feature_axis is None
            return bind_by_position(view, self._features, self._table, any_shape=any_shape)
        if self._binding is None or self._binding[0] != names:
            self._binding = names, bind_by_name(names, self._features, self._layout)
        return self._binding[1]

    def _numbers(
        self, batch: Batch, binding: Binding, real: Flags | None, limits: Limits
    ) -> Numbers:
        columns, width = binding.columns, batch.shape[-1]
        features = [*self._features] * len(columns) if binding.all_one_feature else self._features
        if len(binding.names) == width:
            return self._present_numbers(batch, columns, features, real)
        places = [place for place, column in enumerate(columns) if column < width]
        shape = (*batch.shape[:-1], len(columns))
        subject = "The size in bytes of a batch, with the features that it lacks,"
        limits.check("max_batch_bytes", 8 * math.prod(shape), subject)
        values, kinds = np.full(shape, np.nan), np.full(shape, CellKind.ABSENT, np.uint8)
        if places:
            present = self._present_numbers(
                batch,
                [columns[place] for place in places],
                [features[place] for place in places],
                None if real is None else real[..., places],
            )
            values[..., places] = present.values
            kinds[..., places] = CellKind.PLAIN if present.kinds is None else present.kinds
        return Numbers(values, kinds)

    def _present_numbers(
        self, batch: Batch, columns: Sequence[int], features: Sequence[str], real: Flags | None
    ) -> Numbers:
        numbers = batch.numbers(columns)
        if not self._sentinels:
            return numbers
        return missing_values.without_sentinels(
            numbers, self._sentinels, batch, columns, features, real
        )

    def _group_rows(self, groups: Groups, samples: Samples) -> NDArray[np.intp]:
        batch, count = samples.view.batch, len(samples.values)
        exempt = samples.all_padding
        if self._labels is not None:
            labels = ArrayBatch(self._labels.take(samples.view)[:, None])
            return groups.rows(labels, 0, samples.first_row, exempt)
        name = self._options.group_by or self._recipe.group_by
        column = None if name is None else samples.column_of(name, self._layout)
        if column is not None and (len(batch.shape) > 2 or column in samples.binding.columns):
            raise InvalidData(
                f"'group_by' must name a table's column that is no feature, unlike {quoted(name)}. "
                "Give the labels as 'groups'."
            )
        if column is not None:
            return groups.rows(batch, column, samples.first_row, exempt)
        if count:
            groups.absent(name)
        return np.zeros(count, np.intp)
