"""The fitted scaler: a schema, a recipe and a summary, and the steps that follow from them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from zscale.errors import Conflict
from zscale.options import Recipe
from zscale.scaler import gamma_beta
from zscale.scaler.categories import (
    Categories,
    answer_schema,
    check_no_collision,
    learn_categories,
    output_names,
)
from zscale.scaler.checks import check_statistics
from zscale.scaler.digest import digest_of
from zscale.scaler.learn import Learned, learn, learn_after_append, small_groups
from zscale.scaler.parameters import Parameters
from zscale.scaler.pre_transform import pre_transform_chains
from zscale.schema.groups import GroupLabels
from zscale.schema.schema import Schema
from zscale.stats.label_counts import LabelCounts
from zscale.stats.moments import Floats
from zscale.stats.statistics import Statistics
from zscale.stats.summary import Sketches, Summary
from zscale.steps import Chain
from zscale.steps.apply import apply

_BYTES_PER_NAME = 200  # a string, and its entries in tuples and dictionaries


class FittedScaler:
    """An immutable scaler. Its arrays are shaped as a summary's moments: row 0 pools all groups.

    What it learns from its summary is computed on first use. So the scaler of one append or
    partition costs nothing beyond its summary, and need not be usable by itself.
    """

    def __init__(
        self,
        schema: Schema,
        recipe: Recipe,
        data: Summary | Statistics,
        learned: Learned | None = None,
        categories: Mapping[str, Categories] | None = None,
    ) -> None:
        """`data` is a summary, or else known statistics, which cannot be merged.

        `learned` is given for known statistics, and for a stored scaler, which keeps its results.
        So are the `categories` of some or all of its features.
        """
        self.schema, self.recipe, self._data, self._learned = schema, recipe, data, learned
        self._kept_categories = categories or {}
        self.summary = data if isinstance(data, Summary) else None
        if self.summary is not None:
            assert self.summary.features == schema.features
            _make_read_only(self.summary.moments.state)

    @property
    def features(self) -> tuple[str, ...]:
        return self.schema.features

    @property
    def options(self) -> dict[str, Any]:
        """The stored options by name. Several feature axes are a part of the schema."""
        axes = self.schema.feature_axes
        return self.recipe.as_options() | ({"feature_axis": list(axes)} if axes else {})

    @property
    def n_samples(self) -> int | None:
        return None if self.summary is None else self.summary.n_samples

    @property
    def labels(self) -> tuple[str, ...]:
        """The groups that have statistics of their own."""
        return () if self.summary is None else self.summary.labels

    @cached_property
    def statistics(self) -> Statistics:
        data = self._data
        statistics = (
            Statistics.of(data.moments, self.recipe.ddof) if isinstance(data, Summary) else data
        )
        _make_read_only(*statistics)
        return statistics

    @property
    def learned(self) -> Learned:
        """The centres, scales, knots and fill values. Raises if the statistics allow none."""
        # Not a `cached_property`: in Python 3.11 that would block other scalers while it computes.
        if self._learned is None:
            self._check_statistics()
            assert self.summary is not None
            if any(recipe.needs_sketch for recipe in self.recipe.feature_sets(self.features)):
                self.complete_summary()
            self._learned = learn(self.recipe, self.summary, self.statistics)
        return self._learned

    @cached_property
    def categories(self) -> Mapping[str, Categories]:
        """What was learned about each categorical feature."""
        categories = {}
        for name in self.recipe.categorical_features:
            encoding = self.recipe.of_feature(name).encoding
            assert encoding is not None
            categories[name] = self._kept_categories.get(name) or learn_categories(
                name, encoding, self.label_counts.get(name, {})
            )
        return categories

    @property
    def label_counts(self) -> LabelCounts:
        return {} if self.summary is None else self.summary.label_counts

    @cached_property
    def expansions(self) -> Mapping[str, tuple[str, ...]]:
        """The outputs of each feature that is categorical or has a missing indicator."""
        sets = self.recipe.feature_sets(self.features).items()
        indices = (
            i for one, of_set in sets if one.encoding or one.missing_indicator for i in of_set
        )
        names = (self.features[index] for index in sorted(indices))
        expansions = {name: output_names(name, self.recipe, self.categories) for name in names}
        if expansions:
            check_no_collision(expansions, self.schema.names)
        return expansions

    @cached_property
    def answer_schema(self) -> Schema:
        """The layout of a transform's answer, which an inverse reads."""
        return answer_schema(self.schema, self.expansions) if self.expansions else self.schema

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the result columns that the features produce."""
        return self.answer_schema.features

    @property
    def center(self) -> Floats:
        """NaN where there are no values yet."""
        return self.learned.center

    @property
    def scale(self) -> Floats:
        return self.learned.scale

    def validated(self) -> Self:
        """This scaler, after learning from its summary. Raises now what first use would raise."""
        _ = self.learned, self.expansions
        return self

    @cached_property
    def label_rows(self) -> Mapping[str, int]:
        """The row of each group that has its own statistics, or else its own gamma or beta."""
        with_gamma_beta = {*(self.recipe.group_gamma or ()), *(self.recipe.group_beta or ())}
        return {label: row for row, label in enumerate(self.labels or sorted(with_gamma_beta), 1)}

    @cached_property
    def parameters(self) -> Parameters:
        gamma, beta = (self.stored_table(name, self.label_rows) for name in gamma_beta.NEUTRAL)
        _make_read_only(gamma, beta, self.center, self.scale)
        return Parameters.of(self.recipe, self.features, self.learned, gamma, beta)

    @cached_property
    def chains(self) -> list[Chain]:
        """The steps of a transform that has no options of its own."""
        return self.parameters.chains()

    def stored_table(self, parameter: gamma_beta.Parameter, rows: Mapping[str, int]) -> Floats:
        """The stored gamma or beta. If groups have their own, `rows` gives each one's row."""
        neutral = np.full((1, len(self.features)), gamma_beta.NEUTRAL[parameter])
        recipe, numeric = (
            gamma_beta.for_labels(self.recipe, rows),
            self.recipe.numeric(self.features),
        )
        return gamma_beta.table(parameter, recipe, neutral, self.features, numeric, rows)

    @cached_property
    def group_statistics(self) -> Statistics:
        """The statistics that scale each group: its own, or the pooled under `min_group_count`."""
        small = small_groups(self.recipe, self.summary)
        return self.statistics if small is None else self.statistics.pooled_where(small)

    def group_sketches(self) -> Sequence[Sketches] | None:
        """The sketches that go with `group_statistics`, if any are loaded."""
        sketches = self.summary and self.summary.sketches
        small = small_groups(self.recipe, self.summary)
        if not sketches or small is None:
            return sketches or None
        return [
            tuple(sketches[0 if is_small else row][i] for i, is_small in enumerate(flags))
            for row, flags in enumerate(small.tolist())
        ]

    @cached_property
    def group_labels(self) -> GroupLabels:
        return GroupLabels(self.label_rows, self.schema)

    @cached_property
    @np.errstate(all="ignore")
    def value_range(self) -> Floats:
        """Each feature's lowest and highest fitted value in the data's own units, as two rows.

        For known statistics without extremes, it is three standard deviations around the mean.
        """
        known = self.statistics
        ends = np.array([known.min[0], known.max[0]])
        ends = np.where(np.isnan(ends), known.mean[0] + [[-3], [3]] * known.std[0], ends)
        if chains := pre_transform_chains(self.recipe, self.features):
            return apply(chains, "backward", ends, None, ends.dtype).values
        return ends

    @cached_property
    def has_empty_statistics(self) -> bool:
        """Whether some feature has no values yet, in some group or at all."""
        return bool(np.isnan(self.center).any())

    @cached_property
    def sketched(self) -> tuple[bool, ...]:
        """Whether the recipe keeps a sketch of each feature. The sketches may not be loaded."""
        return self.recipe.sketched(self.features)

    @cached_property
    def digest(self) -> str:
        labels = list(self.label_rows)
        return digest_of(self.schema, self.recipe, self.parameters, labels, self.categories)

    @cached_property
    def nbytes(self) -> int:
        """About how much memory it takes, with what it computes on demand."""
        names = len(self.schema.columns) + len(self.label_rows)
        names += 2 * sum(len(categories.codes) for categories in self.categories.values())
        summary = 0 if self.summary is None else self.summary.nbytes
        return (
            summary + self.learned.nbytes + 6 * self.center.nbytes + _BYTES_PER_NAME * names + 4096
        )

    def check_has_summary(self) -> None:
        if self.summary is None:
            raise Conflict(
                "A scaler made from known statistics has no summary of its data, so nothing can "
                "be merged with it. Fit a new version from data."
            )

    def complete_summary(self) -> Summary:
        """The summary, with every sketch that the recipe keeps. Raises `Conflict` without them."""
        self.check_has_summary()
        assert self.summary is not None
        if self.summary.sketches is None and any(self.sketched):
            raise Conflict(
                "This needs the scaler's quantile sketches, and it was exported without them. "
                "Export it with 'sketches', using a key that may write, or fit the data again."
            )
        return self.summary

    def with_recipe(self, recipe: Recipe) -> "FittedScaler":
        """The scaler with a recipe that differs in nothing that it has learned."""
        return FittedScaler(self.schema, recipe, self._data, self.learned, self.categories)

    def without_sketches(self) -> "FittedScaler":
        """A scaler with the same results that holds none of the fitted values."""
        if self.summary is None or self.summary.sketches is None:
            return self
        summary = replace(self.summary, sketches=None)
        return FittedScaler(self.schema, self.recipe, summary, self.learned, self.categories)

    def extended(self, addition: "FittedScaler") -> "FittedScaler":
        """This scaler with more data. `addition` has its schema and recipe, or adds features."""
        earlier = self.complete_summary().select(addition.features, addition.sketched)
        summary = earlier + addition.complete_summary()
        extended = FittedScaler(addition.schema, addition.recipe, summary)
        if earlier.sketches and addition.features == self.features:  # quantiles are slow to compute
            extended._check_statistics()
            touched = set(addition.labels)
            untouched = {
                label: row for label, row in self.label_rows.items() if label not in touched
            }
            extended._learned = learn_after_append(
                extended.recipe, summary, extended.statistics, self.learned, untouched
            )
        return extended.validated()

    def _check_statistics(self) -> None:
        check_statistics(self.statistics, self.recipe.ddof, self.features, self.labels)


def _make_read_only(*arrays: Floats) -> None:
    """Every call on a scaler shares its arrays, and descriptions hand out views of them."""
    for array in arrays:
        array.flags.writeable = False
