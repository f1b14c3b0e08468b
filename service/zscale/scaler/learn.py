"""Computes the centres, scales, knots and fill values that a recipe asks for from statistics."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidOption, listed
from zscale.options import Recipe
from zscale.options.recipe import FeatureRecipe
from zscale.stats.moments import Floats
from zscale.stats.sketch import SketchRow
from zscale.stats.statistics import Statistics
from zscale.stats.summary import Sketches, Summary
from zscale.steps import Curve, Knots
from zscale.steps.methods import METHODS, MethodInput
from zscale.steps.pre_transforms import PRE_TRANSFORMS


@dataclass(frozen=True, eq=False)
class Learned:
    """What a scaler has learned from its data. Each array is shaped as the statistics.

    A document stores these, so a version's results survive any change in how they are computed.
    """

    center: Floats  # NaN where there are no values yet
    scale: Floats
    fill: Floats | None = None  # pre-transformed; NaN where nothing is filled
    curves: NDArray[np.object_] | None = None  # a `Curve` for a quantile method, and else None

    def map_arrays(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> "Learned":
        arrays: list[Any] = [None if a is None else change(a) for a in vars(self).values()]
        return Learned(*arrays)

    def pooled_where(self, flags: NDArray[np.bool_] | None) -> "Learned":
        """Replace a group's values with those of all rows, where flagged."""
        if flags is None:
            return self
        return self.map_arrays(lambda array: np.where(flags, array[:1], array))

    def all_curves(self) -> list[Curve]:
        return [] if self.curves is None else [*filter(None, self.curves.ravel().tolist())]

    @property
    def nbytes(self) -> int:
        curves = self.all_curves()
        arrays = [array for array in vars(self).values() if array is not None]
        return sum(array.nbytes for array in arrays) + sum(2 * c.x.nbytes + 400 for c in curves)


def learn(recipe: Recipe, summary: Summary, statistics: Statistics) -> Learned:
    """What the recipe learns from a summary, whose statistics these are."""
    learned = learn_rows(recipe, summary.features, statistics, summary.sketches)
    return _with_pooled_fallbacks(learned, recipe, summary, statistics)


def learn_after_append(
    recipe: Recipe,
    summary: Summary,
    statistics: Statistics,
    earlier: Learned,
    untouched: Mapping[str, int],
) -> Learned:
    """As `learn`, but the groups in `untouched` keep their row of `earlier`."""
    # Earlier releases gave the scale 1 to what had no spread, so such a row is learned again.
    has_fallback = ((earlier.scale == 1) & _has_scale(recipe, summary.features)).any(axis=1)
    untouched = {label: row for label, row in untouched.items() if not has_fallback[row]}
    rows = [0, *(row for row, label in enumerate(summary.labels, 1) if label not in untouched)]
    sketches = summary.sketches and [summary.sketches[row] for row in rows]
    changed = learn_rows(recipe, summary.features, statistics.of_rows(rows), sketches)
    earlier_rows = [0, *(untouched.get(label, 0) for label in summary.labels)]
    learned = earlier.map_arrays(lambda array: array.take(earlier_rows, axis=0))
    for array, new in zip(vars(learned).values(), vars(changed).values(), strict=True):
        if array is not None and new is not None:
            array[rows] = new
    return _with_pooled_fallbacks(learned, recipe, summary, statistics)


@np.errstate(all="ignore")
def learn_rows(
    recipe: Recipe,
    features: Sequence[str],
    statistics: Statistics,
    sketches: Sequence[Sketches] | None = None,
) -> Learned:
    """Apply each feature's method to each row of the statistics, independently."""
    shape = statistics.mean.shape
    center, scale, curves = np.empty(shape), np.empty(shape), None
    for in_force, columns, inputs in _method_inputs(recipe, features, statistics, sketches):
        if in_force.encoding is not None:  # labels are not scaled, also in a group without any
            center[:, columns], scale[:, columns] = 0, 1
            continue
        step = METHODS[in_force.method].make_step(inputs)
        if isinstance(step, Knots):
            curves = np.full(shape, None) if curves is None else curves
            curves[:, columns] = step.curves
            center[:, columns] = inputs.statistics.mean * 0 + 0.0  # NaN where there are no values
            scale[:, columns] = center[:, columns] + 1
        else:
            center[:, columns], scale[:, columns] = step.center, step.scale
    return Learned(center, scale, fill_values(recipe, features, statistics, sketches), curves)


def learn_known(recipe: Recipe, features: Sequence[str], known: Statistics) -> Learned:
    """What the recipe learns from known statistics of the data divided by its `max_value`."""
    for in_force in recipe.feature_sets(features):
        if in_force.method != "standard" or in_force.fill == "median":
            method = in_force.method
            option = "'fill' 'median'" if method == "standard" else f"method {method!r}"
            raise InvalidOption(
                f"Known statistics are too few for the {option}. Leave it out, or fit the data."
            )
    if np.isnan(known.var).any():
        raise InvalidOption(
            "That version's known statistics are too few for these options. Leave them out, or "
            "fit the data."
        )
    check_known_pre_transforms(recipe, features)
    learned, unit = learn_rows(recipe, features, known), recipe.max_value or 1.0
    with np.errstate(over="ignore"):
        center, scale = learned.center * unit, learned.scale * unit
    if np.isinf(scale).any():
        raise InvalidOption("The scale times 'max_value' is beyond float64.")
    fill = fill_values(recipe, features, replace(known, mean=known.mean * unit))
    return Learned(center, scale, fill)


def check_known_pre_transforms(recipe: Recipe, features: Sequence[str]) -> None:
    for in_force in recipe.feature_sets(features):
        if in_force.lacks_power or (in_force.pre_transform and recipe.max_value):
            raise InvalidOption(
                "Known statistics with a 'pre_transform' describe its results, so they need its "
                "'power' if it has one, and cannot have 'max_value'."
            )


def fill_values(
    recipe: Recipe,
    features: Sequence[str],
    statistics: Statistics,
    sketches: Sequence[Sketches] | None = None,
) -> Floats | None:
    """What a missing value becomes in each row and feature. None if no feature is filled."""
    if all(in_force.fill is None for in_force in recipe.feature_sets(features)):
        return None
    fill = np.full(statistics.mean.shape, np.nan)
    for in_force, columns, inputs in _method_inputs(recipe, features, statistics, sketches):
        if in_force.fill == "mean":
            fill[:, columns] = inputs.statistics.mean
        elif in_force.fill == "median":
            fill[:, columns] = inputs.quantiles([0.5])[0]
        elif in_force.fill is not None:
            fill[:, columns] = _pre_transformed_fill(in_force, [features[i] for i in columns])
    return fill


def small_groups(recipe: Recipe, summary: Summary | None) -> NDArray[np.bool_] | None:
    """Where a group has fewer values than `min_group_count`, if that is set."""
    if summary is None or recipe.min_group_count is None:
        return None
    return summary.n_values < recipe.min_group_count


def _with_pooled_fallbacks(
    learned: Learned, recipe: Recipe, summary: Summary, statistics: Statistics
) -> Learned:
    """A group without spread takes the scale of all rows, and a small group all their values."""
    if summary.labels and (is_constant := statistics.var == 0).any():
        has_no_spread = is_constant & _has_scale(recipe, summary.features)
        for in_force, indices in recipe.feature_sets(summary.features).items():
            low, high = statistics.min[:, indices], statistics.max[:, indices]
            if in_force.method == "maxabs":  # any constant but 0 has a magnitude to divide by
                has_no_spread[:, indices] &= (low == 0) & (high == 0)
            elif in_force.method == "minmax":  # decay can take the variance and leave the range
                has_no_spread[:, indices] &= learned.scale[:, indices] != high - low
        learned = replace(learned, scale=np.where(has_no_spread, learned.scale[:1], learned.scale))
    return learned.pooled_where(small_groups(recipe, summary))


def _has_scale(recipe: Recipe, features: Sequence[str]) -> NDArray[np.bool_]:
    """Whether each feature is divided by a scale that is learned."""
    flags = np.zeros(len(features), np.bool_)
    for in_force, indices in recipe.feature_sets(features).items():
        flags[indices] = in_force.with_std and not in_force.has_knots
    return flags


def _method_inputs(
    recipe: Recipe,
    features: Sequence[str],
    statistics: Statistics,
    sketches: Sequence[Sketches] | None,
) -> Iterator[tuple[FeatureRecipe, Sequence[int], MethodInput]]:
    """For each set of features that share a recipe: that recipe, their indices and statistics."""
    for in_force, indices in recipe.feature_sets(features).items():
        selected, rows = statistics, sketches if in_force.needs_sketch else None
        if len(indices) < len(features):
            selected = statistics.select(indices)
            rows = rows and [tuple(row[index] for index in indices) for row in rows]
        options = recipe.eps, in_force.quantile_range, in_force.with_mean, in_force.with_std
        yield in_force, indices, MethodInput(selected, cast(Sequence[SketchRow], rows), *options)


@np.errstate(all="ignore")
def _pre_transformed_fill(recipe: FeatureRecipe, features: Sequence[str]) -> Floats:
    value = np.array([recipe.fill], np.float64)
    if recipe.pre_transform is not None:
        step = PRE_TRANSFORMS[recipe.pre_transform](np.array(recipe.power, np.float64), np.zeros(1))
        if np.isinf(step.forward(value, value)).any():
            raise InvalidOption(
                f"The 'fill' of {listed(features)} is {recipe.fill}, of which the 'pre_transform' "
                f"{step.name!r} has no finite result; it takes {step.domain}. Give a number in "
                "the data's own units, or 'mean' or 'median'."
            )
    return value
