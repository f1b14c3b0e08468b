"""From statistics to the centres, scales, knots and fill values that a recipe asks for."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidOption, listed
from zscale.options import Recipe
from zscale.options.recipe import FeatureRecipe
from zscale.stats.moments import Floats
from zscale.stats.sketch import SketchRow
from zscale.stats.statistics import Statistics
from zscale.stats.summary import Summary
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
        arrays: list[Any] = [None if each is None else change(each) for each in vars(self).values()]
        return Learned(*arrays)

    def pooled_where(self, flags: NDArray[np.bool_]) -> "Learned":
        """Where flagged, what was learned from all rows stands in for a group's own."""
        return self.map_arrays(lambda array: np.where(flags, array[:1], array))

    def all_curves(self) -> list[Curve]:
        return [] if self.curves is None else [*filter(None, self.curves.ravel().tolist())]

    @property
    def nbytes(self) -> int:
        curves = self.all_curves()
        arrays = [array for array in vars(self).values() if array is not None]
        return sum(array.nbytes for array in arrays) + sum(2 * c.x.nbytes + 400 for c in curves)


class Earlier(NamedTuple):
    """What a scaler had learned before an append."""

    learned: Learned
    label_rows: Mapping[str, int]
    changed_labels: Collection[str]


def learn_changed_rows(
    recipe: Recipe, summary: Summary, statistics: Statistics, earlier: Earlier
) -> Learned:
    """As `learn`, but the groups that an append did not touch keep what they had."""
    labels = summary.labels
    rows = [0, *(row for row, label in enumerate(labels, 1) if label in earlier.changed_labels)]
    sketches = summary.sketches and [summary.sketches[row] for row in rows]
    changed = learn(recipe, summary.features, statistics.of_rows(rows), sketches)
    earlier_rows = [0, *(earlier.label_rows.get(label, 0) for label in labels)]
    learned = earlier.learned.map_arrays(lambda array: array.take(earlier_rows, axis=0))
    for array, new in zip(vars(learned).values(), vars(changed).values(), strict=True):
        if array is not None:
            array[rows] = new
    return learned


@np.errstate(all="ignore")
def learn(
    recipe: Recipe,
    features: Sequence[str],
    statistics: Statistics,
    sketches: Sequence[SketchRow] | None = None,
) -> Learned:
    shape = statistics.mean.shape
    center, scale, curves = np.empty(shape), np.empty(shape), None
    for own, columns, given in _method_inputs(recipe, features, statistics, sketches):
        step = METHODS[own.method].make_step(given)
        if isinstance(step, Knots):
            curves = np.full(shape, None) if curves is None else curves
            curves[:, columns] = step.curves
            center[:, columns] = given.statistics.mean * 0 + 0.0  # NaN where there are no values
            scale[:, columns] = center[:, columns] + 1
        else:
            center[:, columns], scale[:, columns] = step.center, step.scale
    return Learned(center, scale, fill_values(recipe, features, statistics, sketches), curves)


def fill_values(
    recipe: Recipe,
    features: Sequence[str],
    statistics: Statistics,
    sketches: Sequence[SketchRow] | None = None,
) -> Floats | None:
    """None if no feature is filled."""
    if all(own.fill is None for own in recipe.feature_sets(features)):
        return None
    fill = np.full(statistics.mean.shape, np.nan)
    for own, columns, given in _method_inputs(recipe, features, statistics, sketches):
        if own.fill == "mean":
            fill[:, columns] = given.statistics.mean
        elif own.fill == "median":
            fill[:, columns] = given.quantiles([0.5])[0]
        elif own.fill is not None:
            fill[:, columns] = _pre_transformed_fill(own, [features[index] for index in columns])
    return fill


def _method_inputs(
    recipe: Recipe,
    features: Sequence[str],
    statistics: Statistics,
    sketches: Sequence[SketchRow] | None,
) -> Iterator[tuple[FeatureRecipe, Sequence[int], MethodInput]]:
    """For each set of features that share a recipe: that, their positions, and their statistics."""
    for own, indices in recipe.feature_sets(features).items():
        selected, rows = statistics, sketches
        if len(indices) < len(features):
            selected = statistics.select(indices)
            rows = sketches and [tuple(row[index] for index in indices) for row in sketches]
        options = recipe.eps, own.quantile_range, own.with_mean, own.with_std
        yield own, indices, MethodInput(selected, rows, *options)


@np.errstate(all="ignore")
def _pre_transformed_fill(own: FeatureRecipe, features: Sequence[str]) -> Floats:
    value = np.array([own.fill], np.float64)
    if own.pre_transform is not None:
        step = PRE_TRANSFORMS[own.pre_transform](np.array(own.power, np.float64), np.zeros(1))
        if np.isinf(step.forward(value, value)).any():
            raise InvalidOption(
                f"The 'fill' of {listed(features)} is {own.fill}, of which the 'pre_transform' "
                f"{step.name!r} has no finite result; it takes {step.domain}. Give a number in "
                "the data's own units, or 'mean' or 'median'."
            )
    return value
