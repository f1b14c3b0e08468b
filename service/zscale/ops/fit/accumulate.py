"""One pass over a fit's data, which summarizes the candidate features and profiles their cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidOption, Notice
from zscale.io.array_batch import FLOAT64
from zscale.io.batch import ColumnType
from zscale.io.nested import Nested
from zscale.io.source import Source
from zscale.kernels.arrays import Floats, Values, is_read_in_place
from zscale.limits import Limits
from zscale.ops.fit.categories import LabelCounter, categorical_in_profiles
from zscale.ops.fit.plan import FitPlan
from zscale.options import Recipe
from zscale.scaler.checks import check_summary_size
from zscale.scaler.pre_transform import pre_transform_chains, values_outside_domains
from zscale.schema.axes import ArrangedBatch
from zscale.schema.infer import SuggestiveNames, describe_columns
from zscale.schema.nested import expand_names
from zscale.schema.profile import ColumnProfile
from zscale.schema.reader import Reader
from zscale.schema.samples import Samples
from zscale.schema.totals import TotalsFilter
from zscale.stats.blocks import Ranges
from zscale.stats.summarizer import Summarizer
from zscale.stats.summary import MOMENT_BYTES, Summary
from zscale.steps.apply import apply

_COPIED_VALUES = 2**20  # a slice that is copied, or read more than once, stays in the cache
_VALUES_IN_PLACE = 2**24  # one that is read once, where it lies, is large enough for threads


@dataclass
class Accumulated:
    """What a pass has gathered. The results of a table's parts add up, as on Spark.

    If the plan lacks a power, the summary only holds sketches of those features' raw values.
    """

    plan: FitPlan  # with the columns that appeared after the first rows
    summary: Summary
    profiles: list[ColumnProfile]  # together, they cover the plan's features
    ignored: list[ColumnProfile]  # of the new columns that an append ignores
    notices: list[Notice]
    label_types: dict[str, ColumnType]  # of the categorical features that had a label
    unfit: set[Nested]  # the vectors that have turned out to be ragged, or to hold only integers

    @property
    def needs_second_pass(self) -> bool:
        lacks_power = self.plan.recipe.features_without_power(self.plan.schema.features)
        return bool(lacks_power and self.summary.n_samples)

    @property
    def late_categorical(self) -> list[str]:
        """The columns that have turned out to hold labels, though their first rows had none."""
        plan = self.plan
        if plan.base is not None or not plan.recipe.categorical:
            return []
        return categorical_in_profiles(plan.schema, plan.recipe, self.profiles, plan.finder.nested)

    def __iadd__(self, later: Self) -> Self:
        self.summary += later.summary
        self.unfit |= later.unfit
        self.label_types = later.label_types | self.label_types
        for profile, more in zip(self.profiles, later.profiles, strict=True):
            profile += more
        self.notices += [notice for notice in later.notices if notice not in self.notices]
        return self


def accumulate(
    source: Source, plan: FitPlan, limits: Limits, batches: Iterable[ArrangedBatch] | None = None
) -> Accumulated:
    """Read the source once. `batches` are its batches, if they have been opened already."""
    reader = _reader(source, plan)
    measured = [_Accumulator(reader.features, plan.recipe)]
    late = _LateColumns(plan, limits)
    counter = LabelCounter(plan.recipe.categorical_features)
    groups = reader.groups
    labels = {} if groups is None else groups.new
    totals_filter, of_records = TotalsFilter(plan.options), set[str]()
    for samples in reader.read(batches or plan.batches(source, limits), limits, totals_filter):
        if samples.batch.origin is not None and samples.is_of_records:
            of_records.add(samples.batch.origin.part)
        measured += late.discover(samples, source)
        size = (1 + len(labels)) * MOMENT_BYTES * sum(len(one.features) for one in measured)
        counter.add(samples)
        size += counter.nbytes + (0 if groups is None else groups.label_bytes)
        for accumulator in measured:
            others = size + sum(one.sketch_bytes for one in measured if one is not accumulator)
            if accumulator is measured[0]:
                totals_filter.add_sums(accumulator.add(samples, others, limits))
            else:
                columns = reader.reread(samples, accumulator.features, limits)
                accumulator.add(columns, others, limits)
        for profile in late.ignored:
            profile.add_batch(reader.reread(samples, profile.names, limits))
    # Records may omit a null field, as Spark's JSON does, so a file of them lacks no column.
    tables = {
        (*names, *expand_names(names, plan.finder.nested)) if plan.finder.nested else names: part
        for names, part in source.columns_of_parts.items()
        if part not in of_records
    }
    plan, profiles = late.plan, [accumulator.profile for accumulator in measured]
    for profile in profiles:
        profile.note_lacking_parts(tables, plan.schema.names)
    if groups is not None:
        groups.check_new_labels()
    numeric_labels = groups is not None and groups.saw_numbers
    schema = replace(plan.schema, source=source.describe(), numeric_labels=numeric_labels)
    notices = [*source.notices, *totals_filter.notices]
    summary = reduce(Summary.join, (accumulator.summary(list(labels)) for accumulator in measured))
    plan, summary = replace(plan, schema=schema), replace(summary, label_counts=counter.result())
    return Accumulated(
        plan, summary, profiles, late.ignored, notices, counter.types, plan.finder.unfit
    )


def _reader(source: Source, plan: FitPlan) -> Reader:
    """The plan's reader, or one of just the features whose power must be estimated first."""
    reader = plan.reader()
    if lacking := plan.recipe.features_without_power(plan.schema.features):
        _check_can_estimate(source, plan)
        return replace(reader, features=lacking, groups=None)
    return reader


def _check_can_estimate(source: Source, plan: FitPlan) -> None:
    options = plan.options
    if options.weights is not None or options.weight_column or plan.recipe.weight_column:
        raise InvalidOption(
            "A power is estimated from a quantile sketch, which cannot take weights. Give 'power'."
        )
    if not source.can_reread:
        raise InvalidOption(
            "Estimating a power takes two passes, and this data can be read only once. Give "
            "'power', or pass data that can be read again, such as a folder or a LazyFrame."
        )


class _Accumulator:
    """Summarizes and profiles a fixed set of columns."""

    def __init__(self, features: Sequence[str], recipe: Recipe) -> None:
        if recipe.features_without_power(features):  # sketch the raw values, to estimate it
            recipe = Recipe(quantiles=True)
        sketched = recipe.sketched(features)
        self.features, self.profile = features, ColumnProfile(features, SuggestiveNames())
        self._pre_transforms = pre_transform_chains(recipe, features)
        self._summarizer = Summarizer(features, sketched=sketched)
        self._has_sketches, self._n_samples = any(sketched), 0

    @property
    def sketch_bytes(self) -> int:
        return self._summarizer.sketch_bytes

    @np.errstate(over="ignore", invalid="ignore")  # in the sums
    def add(self, samples: Samples, other_bytes: int, limits: Limits) -> Floats:
        """Take a batch, and return the sum of each column.

        `other_bytes` is the summary's size apart from these columns' sketches.
        """
        self.profile.note_columns(samples)
        self._n_samples += samples.count
        sums = np.zeros(len(self.features))
        for piece in samples.slices(self._slice_size(samples)):
            check_summary_size(other_bytes + self.sketch_bytes, limits)
            sums += self._add_slice(piece).sums
        return sums

    def summary(self, labels: Sequence[str]) -> Summary:
        """The summary, in which group `1 + i` gets the name `labels[i]`."""
        return self._summarizer.result(self._n_samples, labels)

    def _slice_size(self, samples: Samples) -> int:
        by_sample = samples.valid_mask, samples.weights, samples.groups
        is_plain = all(array is None for array in by_sample) and is_read_in_place(samples.stored)
        is_read_once = is_plain and not (self._has_sketches or self._pre_transforms)
        return _VALUES_IN_PLACE if is_read_once else _COPIED_VALUES

    def _add_slice(self, samples: Samples) -> Ranges:
        """Returns the ranges of the values as they were sent."""
        weights: NDArray[Any] | None = samples.cell_weights
        if (valid_mask := samples.valid_mask) is not None:
            weights = valid_mask if weights is None else np.where(valid_mask, weights, 0)
        ranges = self._summarizer.add(self._pre_transformed(samples), weights, samples.groups)
        return self.profile.add(samples, None if self._pre_transforms else ranges)

    def _pre_transformed(self, samples: Samples) -> Values:
        """The values to summarize. Those outside a pre-transform's domain are noted as faults."""
        if not self._pre_transforms:
            return samples.stored
        scaled = apply(self._pre_transforms, "forward", samples.stored, None, FLOAT64)
        if not scaled.finite:
            for flags, complaint in values_outside_domains(self._pre_transforms, samples.values):
                self.profile.note_faults(samples, flags, complaint)
        return scaled.values


class _LateColumns:
    """The columns that a plan lacks: later keys of records, or those of a later file or append."""

    def __init__(self, plan: FitPlan, limits: Limits) -> None:
        self.plan, self._limits = plan, limits
        self.ignored: list[ColumnProfile] = []
        self._seen = plan  # also has the ignored columns
        self._last_names: Sequence[str] | None = None

    def discover(self, samples: Samples, source: Source) -> list[_Accumulator]:
        """Register the batch's new columns. Returns an accumulator if they may become features."""
        batch, plan = samples.batch, self.plan
        if not samples.columns.by_name or samples.columns.names == self._last_names:
            return []
        self._last_names = samples.columns.names
        if not (names := self._seen.new_names(batch)):
            return []
        columns = describe_columns(names, batch, plan.options.columns)
        self._seen = self._seen.with_columns(columns)
        self._limits.check("max_features", len(self._seen.schema.columns), "The number of columns")
        if plan.base is None and plan.options.features is not None:
            self.plan = plan.with_columns([column.passed_through("excluded") for column in columns])
            return []
        # A new fit's first file decides its columns, except for records, which may omit nulls.
        is_later_table = batch.origin and not (batch.origin.is_first or samples.is_of_records)
        if is_later_table if plan.base is None else plan.options.new_features == "ignore":
            self.ignored.append(ColumnProfile(names, SuggestiveNames()))
            return []
        self.plan = plan.with_columns(columns)
        if self.plan.recipe.features_without_power(names):
            _check_can_estimate(source, plan)
        return [_Accumulator(names, self.plan.recipe)]
