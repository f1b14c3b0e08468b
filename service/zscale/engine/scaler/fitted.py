"""A fitted scaler: a summary, the options that read it, and the centre and scale that result."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from zscale.core.steps.apply import Scaling
from zscale.core.summary.moments import Floats
from zscale.core.summary.statistics import Statistics, center_and_spread, quantiles
from zscale.core.summary.summary import Summary
from zscale.engine.inputs import missing_values
from zscale.engine.inputs.layout import TableLayout
from zscale.engine.inputs.names import flagged
from zscale.engine.options import GammaBetaOptions, MethodOptions, Recipe
from zscale.engine.scaler import format_1, gamma_beta
from zscale.errors import Conflict, InvalidData, Notice, listed, quoted

_BYTES_PER_NAME = 120  # a string, and its places in tuples and dictionaries
# Shares seldom total exactly 1, least of all in float32, and ddof 1 would divide by the excess.
_WEIGHT_SLACK = 1e-6


@dataclass(frozen=True, eq=False)
class FittedScaler:
    """Immutable. Its arrays are shaped as a summary's moments: row 0 pools all groups."""

    recipe: Recipe
    layout: TableLayout
    n_samples: int | None
    summary: Summary | None  # None for known statistics, which cannot be merged
    statistics: Statistics
    center: Floats  # NaN where there are no values yet
    scale: Floats

    def __post_init__(self) -> None:
        moments = () if self.summary is None else (self.summary.moments.state,)
        _freeze(self.center, self.scale, *self.statistics, *moments)

    @classmethod
    def of_summary(
        cls, recipe: Recipe, layout: TableLayout, n_samples: int, summary: Summary
    ) -> Self:
        statistics = Statistics.of(summary.moments, recipe.ddof)
        _check_statistics(statistics, recipe, layout.features, summary.labels)
        low_median_high = None
        if recipe.method == "robust":
            low, high = recipe.quantile_range
            low_median_high = quantiles(summary, [low / 100, 0.5, high / 100])
        found = center_and_spread(recipe.method, statistics, recipe.eps, low_median_high)
        return cls(recipe, layout, n_samples, summary, statistics, *settled(recipe, *found))

    @property
    def features(self) -> tuple[str, ...]:
        return self.layout.features

    @property
    def method(self) -> str:
        return self.recipe.method

    @property
    def labels(self) -> tuple[str, ...]:
        """The groups that have statistics of their own."""
        return () if self.summary is None else self.summary.labels

    @cached_property
    def label_rows(self) -> Mapping[str, int]:
        """The row of each group that has its own statistics, or else its own gamma or beta."""
        with_affine = {*(self.recipe.group_gamma or ()), *(self.recipe.group_beta or ())}
        return {label: row for row, label in enumerate(self.labels or sorted(with_affine), 1)}

    @cached_property
    def scaling(self) -> Scaling:
        """With the stored gamma and beta."""
        gamma, beta = map(self.affine_table, gamma_beta.NEUTRAL)
        _freeze(gamma, beta)
        return Scaling(
            self.center,
            self.scale,
            gamma_beta.unless_neutral("gamma", gamma),
            gamma_beta.unless_neutral("beta", beta),
        )

    def affine_table(
        self, parameter: gamma_beta.Parameter, rows: Mapping[str, int] | None = None
    ) -> Floats:
        neutral = np.full((1, len(self.features)), gamma_beta.NEUTRAL[parameter])
        return gamma_beta.table(
            parameter, self.recipe, neutral, self.features, rows or self.label_rows
        )

    def check_groups(self) -> None:
        """Refuse a stored gamma or beta for a group that was not fitted."""
        for parameter in gamma_beta.NEUTRAL:
            self.affine_table(parameter)

    @cached_property
    def has_gaps(self) -> bool:
        """Whether some feature has no values yet, in some group or at all."""
        return bool(np.isnan(self.center).any())

    @cached_property
    def is_plain(self) -> bool:
        """Whether rows need only the formula: no groups, gaps, missing values, mask or axis."""
        recipe = self.recipe
        extras = self.label_rows or self.has_gaps or recipe.missing_values or self.layout.masked
        return not extras and recipe.feature_axis is None

    @cached_property
    def digest(self) -> str:
        """Covers what determines the results, and not how the same values were spelled."""
        recipe, layout = self.recipe, self.layout
        features = set(layout.features)
        facts = {
            **{name: getattr(recipe, name) for name in format_1.HASHED_OPTIONS},
            "missing_values": missing_values.within(recipe.missing_values, features),
            "columns": [name if name in features else None for name in layout.columns],
            "rank": None if recipe.feature_axis is None else layout.rank,
            "groups": list(self.label_rows),
        }
        digest = hashlib.sha256(orjson.dumps(facts, option=orjson.OPT_SORT_KEYS))
        for array in (self.center, self.scale, *map(self.affine_table, gamma_beta.NEUTRAL)):
            canonical = np.where(np.isnan(array), np.inf, array + 0.0)  # one NaN, and one zero
            digest.update(canonical.astype("<f8").tobytes())
        return f"sha256:{digest.hexdigest()}"

    @cached_property
    def nbytes(self) -> int:
        """About how much memory it takes, with what it works out on demand."""
        names = len(self.layout.columns) + len(self.label_rows)
        summary = 0 if self.summary is None else self.summary.nbytes
        return summary + 8 * self.center.nbytes + _BYTES_PER_NAME * names + 4096

    def __add__(self, other: "FittedScaler") -> "FittedScaler":
        """The scaler of both one's data and the other's."""
        if set(other.features) != set(self.features):
            raise Conflict(
                f"Only scalers with the same features merge: one has {listed(self.features)}, "
                f"the other {listed(other.features)}."
            )
        without_groups = other if self.labels else self
        if bool(self.labels) != bool(other.labels) and without_groups.statistics.count.any():
            raise Conflict("A scaler with groups cannot merge with one that has none.")
        stored = gamma_beta.to_store(
            other.recipe, GammaBetaOptions(), self.features, other.features
        )
        self.check_same_options(other.recipe.model_copy(update=stored).__dict__)
        places = {name: place for place, name in enumerate(other.features)}
        summary = other.whole_summary().select([places[name] for name in self.features])
        return self.extended(summary, other.n_samples or 0, masked=other.layout.masked)

    def extended(self, summary: Summary, n_samples: int, *, masked: bool) -> "FittedScaler":
        """With more data, which was summarized for the same features and options."""
        layout = replace(self.layout, masked=self.layout.masked or masked)
        total = (self.n_samples or 0) + n_samples
        return FittedScaler.of_summary(self.recipe, layout, total, self.whole_summary() + summary)

    def check_mergeable(self) -> None:
        if self.summary is None:
            raise Conflict(
                "A scaler made from known statistics has no summary of its data, so nothing can "
                "be merged with it. Fit a new version from data."
            )

    def whole_summary(self) -> Summary:
        self.check_mergeable()
        assert self.summary is not None
        assert self.summary.sketches or not self.recipe.quantiles, "load it with its sketches"
        return self.summary

    def check_same_options(self, options: Mapping[str, Any]) -> None:
        """Refuse any of these options that would change the results."""
        for name in filter(options.__contains__, MethodOptions.__pydantic_fields__):
            own, given = getattr(self.recipe, name), options[name]
            if _comparable(own) != _comparable(given):
                raise Conflict(
                    f"The option {name!r} is {quoted(given)}, but the scaler to merge with has "
                    f"{quoted(own)}. Use the same, or start afresh with mode 'new'."
                )

    def differences(self, other: "FittedScaler") -> list[str]:
        """The names of the options that differ, and "features" or "groups" if those do."""
        pairs = {
            name: (getattr(self.recipe, name), getattr(other.recipe, name))
            for name in Recipe.__pydantic_fields__
        }
        names = [name for name, (a, b) in pairs.items() if _comparable(a) != _comparable(b)]
        names += ["groups"] * (bool(self.labels) != bool(other.labels))
        return ["features"] * (self.features != other.features) + names

    def notices(self) -> list[Notice]:
        """What a user should know about the statistics."""
        empty = np.isnan(self.center)
        found = {
            "empty_feature": (
                empty,
                "No values yet, so no statistics: {}. An append can add them.",
            ),
            "constant_feature": (self.statistics.var == 0, "Constant, so the std is 0: {}."),
        }
        notices = [
            Notice(code, message.format(_places(flags, self.features, self.labels)))
            for code, (flags, message) in found.items()
            if flags.any()
        ]
        sketches = self.summary and self.summary.sketches
        if self.method == "robust" and sketches and not all(s.exact for s in sketches[0]):
            message = "Past 4,096 values, quantiles come from a sketch, within 0.1% of their rank."
            notices.append(Notice("approximate_quantiles", message))
        return notices


def settled(recipe: Recipe, center: Floats, spread: Floats) -> tuple[Floats, Floats]:
    """The centre and scale, once `with_mean`, `with_std` and a spread of 0 have had their say."""
    gaps = center * 0 + 0.0  # NaN where there are no values, and else 0
    scale = np.where(spread == 0, 1, spread) if recipe.with_std else gaps + 1
    if np.isinf(scale).any():
        raise InvalidData("The variance plus 'eps' is more than float64 can hold. Lower 'eps'.")
    return center if recipe.with_mean else gaps, scale


def _freeze(*arrays: Floats) -> None:
    """Every call on a scaler shares its arrays, and descriptions hand out views of them."""
    for array in arrays:
        array.flags.writeable = False


def _check_statistics(
    statistics: Statistics, recipe: Recipe, features: Sequence[str], labels: Sequence[str]
) -> None:
    count = statistics.count
    one_value = (count == 1) & (statistics.min == statistics.max)
    if (too_light := (count > 0) & (count <= recipe.ddof * (1 + _WEIGHT_SLACK)) & ~one_value).any():
        raise InvalidData(
            f"With ddof 1 the weights must total more than 1, as they count as repeats, but for "
            f"{_places(too_light, features, labels)} they do not. Scale them up, or use ddof 0."
        )
    if (lost := (count != 0) & np.isnan(statistics.var) | ~np.isfinite(statistics.missing)).any():
        raise InvalidData(
            f"The variance of {_places(lost, features, labels)} is beyond what float64 can hold, "
            "which is about 1e-308 to 1e308. Change the unit of the values or the weights."
        )


def _places(flags: NDArray[np.bool_], features: Sequence[str], labels: Sequence[str]) -> str:
    """The flagged features; and if only some of their groups are, those groups."""
    in_groups = flags[1:] & ~flags[0]
    parts = [flagged(features, flags[0])] if flags[0].any() else []
    if in_groups.any():
        names = flagged(features, in_groups.any(axis=0))
        groups = flagged(labels, in_groups.any(axis=1))
        parts.append(f"{names} in the groups {groups}")
    return "; ".join(parts)


def _comparable(option: Any) -> Any:
    """An option, with lists of one repeated number as that number."""
    if isinstance(option, dict):
        return {key: _comparable(value) for key, value in option.items()}
    return option[0] if isinstance(option, list) and len(set(option)) == 1 else option
