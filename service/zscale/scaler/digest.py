"""The digest: a hash of what determines a scaler's results, however its options were spelled.

A stored version keeps its digest in every later release. So the lists here are spelled out and
never change, and an option that was added later is hashed only if it is turned on.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
import orjson

from zscale.options import Recipe
from zscale.options.recipe import NOT_OPTIONS, FeatureOptions
from zscale.scaler.categories import Categories
from zscale.scaler.parameters import Parameters
from zscale.schema.missing_values import for_columns
from zscale.schema.schema import Schema

_FIRST_METHODS = ("standard", "robust", "minmax", "maxabs")
_HASHED_AS_GIVEN = (
    *("method", "ddof", "eps", "with_mean", "with_std", "quantile_range"),
    *("feature_axis", "group_by", "unseen_group", "max_value"),
)
FIRST_OPTIONS = (
    *_HASHED_AS_GIVEN,
    *("gamma", "beta", "group_gamma", "group_beta", "quantiles", "missing_values", "weight_column"),
)
_LATER_OPTIONS = tuple(
    name for name in Recipe.model_fields if name not in FIRST_OPTIONS + NOT_OPTIONS
)


def later_options(recipe: Recipe) -> dict[str, Any]:
    """The options beyond `FIRST_OPTIONS` that are turned on."""
    values = {name: getattr(recipe, name) for name in _LATER_OPTIONS}
    return {name: value for name, value in values.items() if _is_on(value)}


def _is_on(option: Any) -> bool:
    return option is not None and option is not False and option not in ((), "error")


def digest_of(
    schema: Schema,
    recipe: Recipe,
    parameters: Parameters,
    labels: Sequence[str],
    categories: Mapping[str, Categories],
) -> str:
    features, learned = set(schema.features), parameters.learned
    facts = {
        **{name: getattr(recipe, name) for name in _HASHED_AS_GIVEN},
        "quantiles": any(recipe.sketched(schema.features)),
        "missing_values": for_columns(recipe.missing_values, features),
        "columns": [name if name in features else None for name in schema.names],
        "rank": None if recipe.feature_axis is None else schema.rank,
        "groups": labels,
    }
    arrays = [learned.center, learned.scale, parameters.gamma, parameters.beta]
    later = later_options(recipe)
    if later or recipe.method not in _FIRST_METHODS or len(recipe.group_columns) > 1:
        # Each feature's own recipe replaces the shared options and `per_feature`.
        replaced = (*FeatureOptions.model_fields, "per_feature")
        facts = {name: value for name, value in (facts | later).items() if name not in replaced}
        sets = recipe.feature_sets(schema.features).items()
        facts["recipes"] = [(in_force.as_options(), list(indices)) for in_force, indices in sets]
        arrays += [] if learned.fill is None else [learned.fill]
        arrays += [np.concatenate([[len(c.x)], c.x, c.y]) for c in learned.all_curves()]
    if schema.nested:
        facts["nested"] = list(map(tuple, schema.nested))
    if schema.feature_axes:
        facts["axes"] = schema.rank, schema.feature_axes, schema.feature_shape
    if categories:
        facts["categories"] = {name: astuple(learned) for name, learned in categories.items()}
    digest = hashlib.sha256(orjson.dumps(facts, option=orjson.OPT_SORT_KEYS))
    for array in arrays:
        digest.update(canonical_bytes(array))
    return f"sha256:{digest.hexdigest()}"


def canonical_bytes(numbers: Any) -> bytes:
    """Numbers as little-endian float64, with one representation of NaN and one of zero."""
    array = np.asarray(numbers, np.float64)
    return np.where(np.isnan(array), np.inf, array + 0.0).astype("<f8").tobytes()
