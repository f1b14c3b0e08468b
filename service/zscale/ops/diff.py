"""The diff of two scalers: how far their results are apart, over the first one's typical values.

Both transforms are run on the values at which their distance can peak. So the diff needs no
knowledge of methods, and two recipes that give the same results have no difference.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.io.array_batch import FLOAT64
from zscale.io.labels import LabelIndex
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.pre_transform import pre_transform_chains
from zscale.schema.groups import POOLED
from zscale.schema.missing_values import numbers_among
from zscale.stats.moments import Floats
from zscale.stats.sketch import quantiles_of_each
from zscale.steps import Chain, Clip, Knots, Step
from zscale.steps.apply import Direction, apply
from zscale.steps.methods import MAX_QUANTILES

Rows = NDArray[np.intp]

_TYPICAL_FRACTIONS = (0.01, 0.99)
_TYPICAL_DEVIATIONS = 2
_GRID = np.linspace(0, 1, 33)[1:-1, None]  # finds the peak between two smooth curves to about 1%
_VALUES_AT_ONCE = 2**20
# A percentile of a sketch may be a fitted value, which the exact change would give away.
_DIGITS_WITH_SKETCH = 3


def diff(base: FittedScaler, other: FittedScaler) -> dict[str, Any]:
    """What changes when `other` replaces `base`. `base` should have its sketches loaded."""
    old, new = base.outputs, other.outputs
    groups = _match_groups(base, other)
    in_other = set(other.features)
    shared = [name for name in base.features if name in in_other]
    numeric = _numeric_changes(
        base, other, other.recipe.numeric(base.recipe.numeric(shared)), groups
    )
    features = {
        name: numeric.get(name) or {"max_change": _label_change(base, other, name), "group": None}
        for name in shared
    }
    for name in _no_longer_read(base, other, numeric):
        features[name] = {"max_change": None, "group": None}
    changes = [feature["max_change"] for feature in features.values()]
    added, removed = _not_in(new, old), _not_in(old, new)
    is_reshaped = base.schema.has_other_feature_shape(other.schema)
    is_comparable = old == new and not is_reshaped and None not in changes
    return {
        "max_change": max(changes, default=0.0) if is_comparable else None,
        "features": features,
        "added": added,
        "removed": removed,
        "reordered": is_reshaped or _not_in(old, removed) != _not_in(new, added),
        "options": changed_options(base.recipe.as_options(), other.recipe.as_options()),
        "groups": {"added": groups.added, "removed": groups.removed},
    }


def changed_options(base: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, Any]:
    """Both values of each option that differs."""
    return {
        name: {"base": base.get(name), "version": other.get(name)}
        for name in {**base, **other}
        if base.get(name) != other.get(name)
    }


def _not_in(names: Sequence[str], others: Sequence[str]) -> list[str]:
    excluded = set(others)
    return [name for name in names if name not in excluded]


def _no_longer_read(base: FittedScaler, other: FittedScaler, names: Iterable[str]) -> Iterator[str]:
    """The features whose typical values `other` refuses for their unit, or takes for missing."""
    has_other_codes = other.recipe.missing_values != base.recipe.missing_values
    ends = _typical_range(base)[0] if has_other_codes else None
    index_of = {name: index for index, name in enumerate(base.features)}
    for name in names:
        old, new = base.schema.by_name[name], other.schema.by_name[name]
        if old.unit and new.type and old.unit != new.unit:
            yield name
        elif ends is not None:
            low, high = ends[:, index_of[name]]
            before, after = (numbers_among(s.recipe.missing_values_of(name)) for s in (base, other))
            if any(low <= code <= high for code in after if code not in before):
                yield name


def _label_change(base: FittedScaler, other: FittedScaler, name: str) -> float | None:
    """The largest change over the base's labels. None if the results are of different kinds."""
    if name not in base.categories or name not in other.categories:
        return None
    labels = base.categories[name].codes
    index = LabelIndex(other.categories[name].codes, were_numbers=lambda _: False)
    change = 0.0
    for old, new in zip(
        _label_results(base, name, labels),
        _label_results(other, name, (index.resolve(label) or label for label in labels)),
        strict=True,
    ):
        if isinstance(old, float) and isinstance(new, float):
            change = max(change, abs(new - old))
        elif isinstance(old, str) and isinstance(new, str):
            change = max(change, float(old != new))
        else:
            return None
    return change


def _label_results(
    fitted: FittedScaler, name: str, labels: Iterable[str]
) -> Iterator[float | str | None]:
    """For each label: its number, the name of its one-hot category, or None if it is refused."""
    categories, encoding = fitted.categories[name], fitted.recipe.of_feature(name).encoding
    assert encoding is not None
    results: Sequence[float | str]  # by code, and last for an unseen label that has no category
    if encoding.categorical == "one_hot":
        results = [*categories.names, ""]
    elif categories.shares is None:
        results = [*map(float, range(len(categories.names))), -1.0]
    else:
        results = [*map(float, categories.shares), 0.0]
    unseen = None
    if encoding.unseen_category == "other":
        unseen = results[-1 if categories.other is None else categories.other]
    for label in labels:
        yield results[categories.codes[label]] if label in categories.codes else unseen


class _Groups(NamedTuple):
    """The groups that both scalers can transform, and the labels that only one of them has."""

    labels: list[str | None]  # None stands for any label that neither has
    base_rows: Rows
    other_rows: Rows
    added: list[str]
    removed: list[str]


def _match_groups(base: FittedScaler, other: FittedScaler) -> _Groups:
    """Pair the scalers' rows. A scaler that takes unknown labels uses its pooled row for them."""
    base_fallback, other_fallback = (
        POOLED if not fitted.labels or fitted.recipe.unseen_group == "pooled" else None
        for fitted in (base, other)
    )
    index = LabelIndex(other.label_rows, were_numbers=lambda _: False)
    unmatched = dict[str | None, int](other.label_rows.items())
    pairs: list[tuple[str | None, int | None, int | None]] = [(None, base_fallback, other_fallback)]
    removed = []
    for label, row in base.label_rows.items():
        spelling = index.resolve(label) or label
        unmatched.pop(spelling, None)
        pairs.append((label, row, other.label_rows.get(spelling, other_fallback)))
        if spelling not in other.label_rows:
            removed.append(label)
    pairs += [(label, base_fallback, row) for label, row in unmatched.items()]
    shared = [pair for pair in pairs if None not in pair[1:]]
    base_rows, other_rows = np.array([pair[1:] for pair in shared], np.intp).reshape(-1, 2).T.copy()
    added = [*filter(None, unmatched)]
    return _Groups([pair[0] for pair in shared], base_rows, other_rows, added, removed)


def _numeric_changes(
    base: FittedScaler, other: FittedScaler, names: Sequence[str], groups: _Groups
) -> dict[str, dict[str, Any]]:
    """For each of these features, its largest change and the group that has it."""
    if not groups.labels:
        return {name: {"max_change": None, "group": None} for name in names}
    # Features of one kind are compared together, so that straight lines take only two values.
    kinds = defaultdict(list)
    for name in names:
        one, two = base.recipe.of_feature(name), other.recipe.of_feature(name)
        is_curved = (one.pre_transform, one.power) != (two.pre_transform, two.power)
        kinds[is_curved, one.has_knots or two.has_knots].append(name)
    ends, found = _typical_range(base), {}
    has_sketch = base.summary.sketched if base.summary else [False] * len(base.features)
    for (is_curved, _), of_kind in kinds.items():
        sides = (
            _Side.of(base, of_kind, groups.base_rows),
            _Side.of(other, of_kind, groups.other_rows),
        )
        rows = groups.base_rows if base.labels else np.zeros_like(groups.base_rows)
        changes = _largest_changes(sides, ends[..., sides[0].indices][rows], is_curved=is_curved)
        for name, index, by_group in zip(of_kind, sides[0].indices, changes.T, strict=True):
            change = float(by_group.max())
            found[name] = {
                "max_change": _reported(change, has_sketch=has_sketch[index]),
                "group": groups.labels[by_group.argmax()] if change else None,
            }
    return found


def _reported(change: float, *, has_sketch: bool) -> float | None:
    if change == np.inf:
        return None
    return float(f"{change:.{_DIGITS_WITH_SKETCH}g}") if has_sketch else change


@np.errstate(all="ignore")
def _typical_range(fitted: FittedScaler) -> Floats:
    """The lowest and highest typical value in the data's units, as `[rows, 2, features]`."""
    known = fitted.statistics
    reach = _TYPICAL_DEVIATIONS * known.std
    ends = np.array(
        [np.fmax(known.mean - reach, known.min), np.fmin(known.mean + reach, known.max)]
    )
    # A scaler that was imported from another library may have nothing but a centre and a scale.
    reach = _TYPICAL_DEVIATIONS * fitted.scale
    ends = np.where(np.isnan(ends), [fitted.center - reach, fitted.center + reach], ends)
    if fitted.summary and fitted.summary.sketches:
        sketches = [sketch for row in fitted.summary.sketches for sketch in filter(None, row)]
        percentiles = quantiles_of_each(sketches, _TYPICAL_FRACTIONS)
        ends[..., np.array(fitted.summary.sketched)] = percentiles.reshape(*ends.shape[:2], -1)
    ends = np.ascontiguousarray(ends.swapaxes(0, 1))
    return _run(pre_transform_chains(fitted.recipe, fitted.features), "backward", ends)


class _Side(NamedTuple):
    """One scaler's transform of the features that are compared, and its row for each group."""

    indices: list[int]  # of those features, among the scaler's
    chains: list[Chain]
    pre_transforms: list[Chain]
    rows: Rows
    has_knots: bool

    @classmethod
    def of(cls, fitted: FittedScaler, names: Sequence[str], rows: Rows) -> "_Side":
        index_of = {name: index for index, name in enumerate(fitted.features)}
        indices = [index_of[name] for name in names]
        parameters = fitted.parameters.select(indices)
        if fitted.has_empty_statistics and fitted.recipe.unseen_group == "pooled":
            parameters = parameters.with_empty_groups_pooled()
        pre_transforms = pre_transform_chains(fitted.recipe, names)
        has_knots = bool(parameters.has_knots.any())
        return cls(indices, parameters.chains(), pre_transforms, rows, has_knots)

    def grid(self, ends: Floats) -> Floats:
        """Values between the ends that are evenly spaced after the pre-transform."""
        low, high = np.split(_run(self.pre_transforms, "forward", ends), 2, axis=1)
        return _run(self.pre_transforms, "backward", low + (high - low) * _GRID)

    def corners(self, rows: Rows) -> Iterator[Floats]:
        """The values, in the data's units, at which the transform bends. NaN pads them."""
        for chain in self.chains:
            for position, step in enumerate(chain.steps):
                if (inputs := _corners_of(step, rows)) is not None:
                    earlier = Chain(range(len(chain.features)), chain.steps[:position])
                    corners = np.full((*inputs.shape[:2], len(self.indices)), np.nan)
                    corners[..., chain.features] = _run([earlier], "backward", inputs, rows)
                    yield corners


def _corners_of(step: Step, rows: Rows) -> Floats | None:
    """The inputs at which a step is not smooth, as `[rows, corners, features]`."""
    if isinstance(step, Clip):
        return np.tile(np.concatenate([step.low, step.high]), (len(rows), 1, 1))
    if not isinstance(step, Knots):
        return None
    curves = step.curves.take(rows, axis=0, mode="clip")  # one row may serve all groups
    knots = [curve.x if curve else () for curve in curves.ravel().tolist()]
    lengths = np.array([*map(len, knots)])
    corners = np.full((len(knots), max(lengths.max(), 1)), np.nan)
    corners[np.arange(corners.shape[1]) < lengths[:, None]] = np.concatenate(knots)
    return np.ascontiguousarray(corners.reshape(*curves.shape, -1).swapaxes(1, 2))


@np.errstate(all="ignore")
def _largest_changes(sides: tuple[_Side, _Side], ends: Floats, *, is_curved: bool) -> Floats:
    """The largest distance of the results, by group and feature.

    It is infinite where only the base has a result, and 0 where the base has none. Unless
    `is_curved`, both have the same pre-transform, so the distance peaks at an end or a corner.
    """
    n_values = 2 * len(_GRID) + MAX_QUANTILES * sum(side.has_knots for side in sides)
    step = max(_VALUES_AT_ONCE // (n_values * ends.shape[-1]), 1)
    changes = []
    for start in range(0, len(ends), step):
        block = slice(start, start + step)
        candidates = [ends[block]]
        for side in sides:
            candidates += side.corners(side.rows[block])
            if is_curved:
                candidates.append(side.grid(ends[block]))
        values = np.concatenate(candidates, axis=1).clip(ends[block, :1], ends[block, 1:])
        old, new = (_run(side.chains, "forward", values, side.rows[block]) for side in sides)
        distance = np.where(np.isfinite(new), np.abs(new - old), np.inf)
        is_compared = np.isfinite(old) & ~np.isnan(values)
        changes.append(distance.max(axis=1, where=is_compared, initial=0))
    return np.concatenate(changes)


def _run(
    chains: Sequence[Chain], direction: Direction, values: Floats, rows: Rows | None = None
) -> Floats:
    return apply(chains, direction, values, rows, FLOAT64).values if chains else values
