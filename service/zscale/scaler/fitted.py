"""A fitted scaler: a summary, the recipe that reads it, and the steps that result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from zscale.errors import Conflict, Notice
from zscale.options import GammaBetaOptions, Recipe
from zscale.scaler import gamma_beta, recipes
from zscale.scaler.checks import check_statistics, notices_about
from zscale.scaler.digest import digest_of
from zscale.scaler.learn import Earlier, Learned, learn, learn_changed_rows
from zscale.scaler.parameters import Parameters
from zscale.scaler.recipes import check_same_results, different_options
from zscale.schema.schema import Schema
from zscale.stats.moments import Floats
from zscale.stats.sketch import SketchRow
from zscale.stats.statistics import Statistics
from zscale.stats.summary import Summary
from zscale.steps import Chain

_BYTES_PER_NAME = 120  # a string, and its places in tuples and dictionaries


@dataclass(frozen=True, eq=False)
class FittedScaler:
    """Immutable. Its arrays are shaped as a summary's moments: row 0 pools all groups."""

    recipe: Recipe
    schema: Schema
    summary: Summary | None  # None for known statistics, which cannot be merged
    statistics: Statistics
    learned: Learned

    def __post_init__(self) -> None:
        moments = () if self.summary is None else (self.summary.moments.state,)
        _make_read_only(self.center, self.scale, *self.statistics, *moments)

    @classmethod
    def of_summary(
        cls, recipe: Recipe, schema: Schema, summary: Summary, earlier: Earlier | None = None
    ) -> Self:
        """The scaler that `recipe` makes of a summary of the layout's features."""
        summary = recipes.as_read_by(recipe, schema.features, summary, bool(summary.labels))
        statistics = Statistics.of(summary.moments, recipe.ddof)
        check_statistics(statistics, recipe.ddof, schema.features, summary.labels)
        if earlier is None:
            learned = learn(recipe, schema.features, statistics, summary.sketches)
        else:
            learned = learn_changed_rows(recipe, summary, statistics, earlier)
        if (small := _small_groups(recipe, summary)) is not None:
            learned = learned.pooled_where(small)
        return cls(recipe, schema, summary, statistics, learned)

    @property
    def center(self) -> Floats:
        """NaN where there are no values yet."""
        return self.learned.center

    @property
    def scale(self) -> Floats:
        return self.learned.scale

    @property
    def features(self) -> tuple[str, ...]:
        return self.schema.features

    @property
    def method(self) -> str:
        return self.recipe.method

    @property
    def n_samples(self) -> int | None:
        return None if self.summary is None else self.summary.n_samples

    @property
    def labels(self) -> tuple[str, ...]:
        """The groups that have statistics of their own."""
        return () if self.summary is None else self.summary.labels

    @cached_property
    def label_rows(self) -> Mapping[str, int]:
        """The row of each group that has its own statistics, or else its own gamma or beta."""
        with_own = {*(self.recipe.group_gamma or ()), *(self.recipe.group_beta or ())}
        return {label: row for row, label in enumerate(self.labels or sorted(with_own), 1)}

    @cached_property
    def parameters(self) -> Parameters:
        gamma, beta = (self.stored_table(name, self.label_rows) for name in gamma_beta.NEUTRAL)
        _make_read_only(gamma, beta)
        return Parameters.of(self.recipe, self.features, self.learned, gamma, beta)

    @cached_property
    def chains(self) -> list[Chain]:
        """The steps of a transform that has no options of its own."""
        return self.parameters.chains()

    def stored_table(self, parameter: gamma_beta.Parameter, rows: Mapping[str, int]) -> Floats:
        """The stored gamma or beta. If groups have their own, `rows` gives each one's row."""
        neutral = np.full((1, len(self.features)), gamma_beta.NEUTRAL[parameter])
        return gamma_beta.table(
            parameter, gamma_beta.for_labels(self.recipe, rows), neutral, self.features, rows
        )

    @cached_property
    def group_statistics(self) -> Statistics:
        """Those that scale each group: its own, or the pooled ones under `min_group_count`."""
        small = _small_groups(self.recipe, self.summary)
        return self.statistics if small is None else self.statistics.pooled_where(small)

    @cached_property
    def constant_groups(self) -> NDArray[np.bool_] | None:
        """Where a group's values are all equal. None if nowhere, or `min_group_count` is set."""
        flags = np.equal(self.statistics.var, 0)
        flags[0] = False
        return flags if flags.any() and self.recipe.min_group_count is None else None

    def group_sketches(self) -> Sequence[SketchRow] | None:
        """The sketches that go with `group_statistics`."""
        sketches = self.summary and self.summary.sketches
        small = _small_groups(self.recipe, self.summary)
        if not sketches or small is None:
            return sketches or None
        return [
            tuple(sketches[0 if is_small else row][i] for i, is_small in enumerate(flags))
            for row, flags in enumerate(small.tolist())
        ]

    @cached_property
    def has_empty_statistics(self) -> bool:
        """Whether some feature has no values yet, in some group or at all."""
        return bool(np.isnan(self.center).any())

    @cached_property
    def digest(self) -> str:
        return digest_of(self)

    @cached_property
    def nbytes(self) -> int:
        """About how much memory it takes, with what it works out on demand."""
        names = len(self.schema.columns) + len(self.label_rows)
        summary = 0 if self.summary is None else self.summary.nbytes
        return (
            summary + self.learned.nbytes + 6 * self.center.nbytes + _BYTES_PER_NAME * names + 4096
        )

    def notices(self) -> list[Notice]:
        return notices_about(self)

    def __add__(self, other: "FittedScaler") -> "FittedScaler":
        """The scaler of both one's data and the other's."""
        self.check_same_as(other)
        schema = replace(self.schema, masked=self.schema.masked or other.schema.masked)
        return self.extended(self.recipe, schema, other.whole_summary())

    def check_same_as(self, other: "FittedScaler") -> None:
        """Raise `Conflict` unless the two have the same features, and treat them the same way."""
        self.whole_summary().check_mergeable(other.whole_summary())
        reordered = gamma_beta.to_store(
            other.recipe, GammaBetaOptions(), self.features, other.features
        )
        check_same_results(self.recipe, other.recipe.model_copy(update=reordered), self.features)

    def extended(self, recipe: Recipe, schema: Schema, more: Summary) -> "FittedScaler":
        """The scaler with more data. `recipe` and `schema` are its own, but for added features."""
        own = recipes.as_read_by(recipe, schema.features, self.whole_summary(), bool(self.labels))
        earlier = None
        if own.sketches and schema.features == self.features:  # quantiles are slow to work out
            earlier = Earlier(self.learned, self.label_rows, set(more.labels))
        return FittedScaler.of_summary(recipe, schema, own + more, earlier)

    def check_mergeable(self) -> None:
        if self.summary is None:
            raise Conflict(
                "A scaler made from known statistics has no summary of its data, so nothing can "
                "be merged with it. Fit a new version from data."
            )

    def whole_summary(self) -> Summary:
        """The summary with its sketches. Raises `Conflict` for known statistics."""
        self.check_mergeable()
        assert self.summary is not None
        assert self.summary.sketches or not self.recipe.quantiles, "load it with its sketches"
        return self.summary

    def differences(self, other: "FittedScaler") -> list[str]:
        """The names of the options that differ, and "features" or "groups" if those do."""
        names = different_options(self.recipe, other.recipe, self.features)
        names += ["groups"] * (bool(self.labels) != bool(other.labels))
        return ["features"] * (self.features != other.features) + names


def _small_groups(recipe: Recipe, summary: Summary | None) -> NDArray[np.bool_] | None:
    """Where a group has fewer values than `min_group_count`, if that is set."""
    if summary is None or recipe.min_group_count is None:
        return None
    return summary.n_values < recipe.min_group_count


def _make_read_only(*arrays: Floats) -> None:
    """Every call on a scaler shares its arrays, and descriptions hand out views of them."""
    for array in arrays:
        array.flags.writeable = False
