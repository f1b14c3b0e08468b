"""Whether an imported scaler agrees with itself. Each check raises `ValueError` with the reason."""

from dataclasses import replace

import numpy as np
import orjson

from zscale.io.labels import label_text
from zscale.options import CsvOptions, Recipe
from zscale.scaler import derive, gamma_beta, recipes
from zscale.scaler.derive import relearn_known
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.learn import Learned
from zscale.stats.moments import Moments


def check_layout(fitted: FittedScaler, n_samples: int | None) -> None:
    schema, recipe, features = fitted.schema, fitted.recipe, set(fitted.features)
    if not features or [name for name in schema.columns if name in features] != [*schema.features]:
        raise ValueError("its features are not among its columns, in their order")
    if list(fitted.labels) != sorted(filter(None, map(label_text, fitted.labels))):
        raise ValueError("its groups are not sorted labels")
    if not (0 <= (fitted.n_samples or 0) < 2**62 and 0 <= (schema.rank or 0) <= 64):
        raise ValueError("its n_samples or rank is out of range")
    CsvOptions.parse({name: v for name, v in (schema.source or {}).items() if name != "format"})
    orjson.dumps(schema.source)
    given = recipe.model_copy(update={"estimated_powers": None})
    as_stored = recipes.revised(given, recipes.changes(given, Recipe(), schema), schema.features)
    if vars(as_stored) != vars(given):
        raise ValueError("its options are not as a fit stores them")
    if any(own.has_power and own.power is None for own in recipe.feature_sets(schema.features)):
        raise ValueError("it lacks a power")
    is_known = fitted.summary is None
    if is_known != (n_samples is None) or (recipe.max_value and not is_known):
        raise ValueError("it mixes known statistics with those of data")
    gamma_beta.check_labels(recipe, fitted.labels)
    derive.checked(fitted)


@np.errstate(all="ignore")
def check_numbers(fitted: FittedScaler) -> None:
    center, scale, summary = fitted.center, fitted.scale, fitted.summary
    is_gap = np.isnan(center) & np.isnan(scale)
    if not (is_gap | np.isfinite(center) & np.isfinite(scale) & (scale > 0)).all():
        raise ValueError("a centre is not finite, or a scale is not positive")
    if summary is None:
        known = fitted.statistics
        if len(center) > 1 or is_gap.any() or (known.var < 0).any():
            raise ValueError("it has no moments, but groups, a null centre or a negative variance")
        _check_learned(fitted, replace(relearn_known(fitted, fitted.recipe), curves=None))
        return
    moments, filled = summary.moments, summary.moments.count > 0
    sizes = np.stack([moments.count, moments.m2, moments.missing])
    in_range = (moments.min <= moments.mean) & (moments.mean <= moments.max)
    is_empty = (moments.state[:-1] == Moments.empty(1, 1).state[:-1]).all(axis=0)
    is_sound = np.where(filled, in_range & np.isfinite(moments.state).all(axis=0), is_empty)
    if not ((sizes >= 0).all() and is_sound.all()):
        raise ValueError("its moments are impossible")
    counts = summary.sketches and [[sketch.count for sketch in row] for row in summary.sketches]
    if counts != (moments.count.tolist() if fitted.recipe.quantiles else None):
        raise ValueError("its sketches do not match its moments")
    _check_learned(fitted, FittedScaler.of_summary(fitted.recipe, fitted.schema, summary).learned)


def _check_learned(fitted: FittedScaler, due: Learned) -> None:
    """The tolerance allows for another processor's logarithms."""
    stated = fitted.learned
    # Release 0.1.0 gave `minmax` the scale 1 wherever the variance is 0, whatever the range.
    is_constant = (fitted.group_statistics.var == 0) & (fitted.method == "minmax")
    due_scale = np.where(is_constant & (stated.scale == 1), 1, due.scale)
    pairs = [(stated.center, due.center), (stated.scale, due_scale)]
    if (stated.fill is None, stated.curves is None) != (due.fill is None, due.curves is None):
        raise ValueError("its fill or its knots do not follow from its options")
    if stated.fill is not None and due.fill is not None:
        pairs.append((stated.fill, due.fill))
    if stated.curves is not None and due.curves is not None:
        if (stated.curves.astype(bool) != due.curves.astype(bool)).any():
            raise ValueError("it has knots for other features than its options say")
        for ours, theirs in zip(stated.all_curves(), due.all_curves(), strict=True):
            pairs += [(ours.x, theirs.x), (ours.y, theirs.y)]
    for one, other in pairs:
        if one.shape != other.shape or not np.allclose(one, other, 1e-12, 0, equal_nan=True):
            raise ValueError("its center, scale, fill or knots do not follow from its summary")
