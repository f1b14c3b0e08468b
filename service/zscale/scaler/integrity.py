"""Checks the structure of an imported scaler. Each check raises `ValueError` with the reason.

Nothing that the scaler learned is computed again, so a change of formula invalidates no document.
"""

import numpy as np
import orjson

from zscale.io.labels import label_text
from zscale.options import CsvOptions, Recipe
from zscale.scaler import derive, gamma_beta, recipes
from zscale.scaler.fitted import FittedScaler
from zscale.stats.moments import Moments
from zscale.stats.summary import Summary


@np.errstate(all="ignore")
def check_structure(fitted: FittedScaler) -> None:
    _check_schema(fitted)
    _check_recipe(fitted)
    _check_learned(fitted)
    _check_categories(fitted)
    if fitted.summary is not None:
        _check_summary(fitted.summary, fitted.sketched)
    elif fitted.has_empty_statistics or len(fitted.center) > 1 or (fitted.statistics.var < 0).any():
        raise ValueError("it has no moments, but groups, a null centre or a negative variance")


def _check_schema(fitted: FittedScaler) -> None:
    schema = fitted.schema
    if list(fitted.labels) != sorted(filter(None, map(label_text, fitted.labels))):
        raise ValueError("its groups are not sorted labels")
    if not (0 <= (fitted.n_samples or 0) < 2**62 and 0 <= (schema.rank or 0) <= 64):
        raise ValueError("its n_samples or rank is out of range")
    are_sound = all(nested.path and min(nested.shape, default=1) > 0 for nested in schema.nested)
    if not are_sound or sum(nested.size for nested in schema.nested) > len(schema.columns):
        raise ValueError("its nested columns are not among its columns")
    axes, shape = schema.feature_axes, schema.feature_shape
    if list(axes) != sorted({*axes} & {*range(schema.rank or 0)}) or len(axes) != len(shape):
        raise ValueError("its feature axes are not axes of its rank")
    CsvOptions.parse({name: v for name, v in (schema.source or {}).items() if name != "format"})
    orjson.dumps(schema.source)


def _check_recipe(fitted: FittedScaler) -> None:
    schema, recipe = fitted.schema, fitted.recipe
    options = recipe.model_copy(update={"estimated_powers": None})
    as_stored = recipes.with_options(Recipe(), options, schema)
    as_stored = recipes.with_categorical(as_stored, schema.features, recipe.categorical_features)
    as_stored = recipes.with_gamma_beta(as_stored, options, schema.features, None)
    if any(
        getattr(as_stored, name) != getattr(options, name) for name in as_stored.model_fields_set
    ):
        raise ValueError("its options are not as a fit stores them")
    recipes.check_applicable(options, schema.features)
    recipes.check_category_options(options, schema.features, Recipe())
    if recipe.features_without_power(schema.features):
        raise ValueError("it lacks a power")
    if recipe.max_value and fitted.summary is not None:
        raise ValueError("it mixes known statistics with those of data")
    gamma_beta.check_labels(recipe, fitted.labels)
    derive.check_fits_schema(recipe, schema)


def _check_learned(fitted: FittedScaler) -> None:
    center, scale, learned = fitted.center, fitted.scale, fitted.learned
    is_empty = np.isnan(center) & np.isnan(scale)
    if not (is_empty | np.isfinite(center) & np.isfinite(scale) & (scale > 0)).all():
        raise ValueError("a centre is not finite, or a scale is not positive")
    needs_knots, is_filled = np.zeros(center.shape, np.bool_), np.zeros(center.shape, np.bool_)
    for in_force, indices in fitted.recipe.feature_sets(fitted.features).items():
        needs_knots[:, indices], is_filled[:, indices] = (
            in_force.has_knots,
            in_force.fill is not None,
        )
    has_knots = np.False_ if learned.curves is None else learned.curves.astype(np.bool_)
    has_fill = np.False_ if learned.fill is None else ~np.isnan(learned.fill)
    if (has_knots != needs_knots & ~is_empty).any() or ((has_fill != is_filled) & ~is_empty).any():
        raise ValueError("its fill or its knots do not follow from its options")
    if learned.fill is not None and np.isinf(learned.fill).any():
        raise ValueError("its fill is not finite")
    for curve in learned.all_curves():
        points = np.array([curve.x, curve.y])
        if not np.isfinite(points).all() or (np.diff(points) < 0).any():
            raise ValueError("its knots are not finite and rising")


def _check_categories(fitted: FittedScaler) -> None:
    if fitted.label_counts.keys() != fitted.categories.keys():
        raise ValueError("its label counts are not those of its categorical features")
    for name, categories in fitted.categories.items():
        encoding, counts = fitted.recipe.of_feature(name).encoding, fitted.label_counts[name]
        labels, n_codes = [*categories.labels, *categories.rare], len(categories.names)
        if len(categories.codes) < len(labels) or list(map(label_text, labels)) != labels:
            raise ValueError("its categories are not distinct labels")
        if not all(count > 0 and label in categories.codes for label, count in counts.items()):
            raise ValueError("its label counts do not match its categories")
        has_shares = encoding is not None and encoding.categorical == "frequency"
        n_shares = None if categories.shares is None else len(categories.shares)
        is_fill_valid = categories.fill is None or 0 <= categories.fill < n_codes
        if n_shares != (n_codes if has_shares else None) or not is_fill_valid:
            raise ValueError("its shares or its fill do not match its categories")
    fitted.validated()


def _check_summary(summary: Summary, sketched: tuple[bool, ...]) -> None:
    moments = summary.moments
    sizes = np.stack([moments.count, moments.m2, moments.missing])
    in_range = (moments.min <= moments.mean) & (moments.mean <= moments.max)
    is_empty = (moments.state[:-1] == Moments.empty(1, 1).state[:-1]).all(axis=0)
    is_finite = np.isfinite(moments.state).all(axis=0)
    if not (
        (sizes >= 0).all() and np.where(moments.count > 0, in_range & is_finite, is_empty).all()
    ):
        raise ValueError("its moments are impossible")
    if summary.sketches is not None:
        counts = [[sketch and sketch.count for sketch in row] for row in summary.sketches]
        if counts != np.where(sketched, moments.count, np.array(None)).tolist():
            raise ValueError("its sketches do not match its moments")
