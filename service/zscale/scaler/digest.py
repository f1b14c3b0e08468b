"""The digest: a hash of what determines a scaler's results, however its options were spelled."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson

from zscale.options.recipe import FeatureRecipe
from zscale.scaler import format_1, format_2
from zscale.schema.missing_values import for_columns
from zscale.stats.moments import Floats

if TYPE_CHECKING:
    from zscale.scaler.fitted import FittedScaler


def digest_of(fitted: FittedScaler) -> str:
    recipe, schema, parameters = fitted.recipe, fitted.schema, fitted.parameters
    features = set(schema.features)
    facts = {
        **{name: getattr(recipe, name) for name in format_1.HASHED_OPTIONS},
        "missing_values": for_columns(recipe.missing_values, features),
        "columns": [name if name in features else None for name in schema.columns],
        "rank": None if recipe.feature_axis is None else schema.rank,
        "groups": list(fitted.label_rows),
    }
    arrays = [fitted.center, fitted.scale, parameters.gamma, parameters.beta]
    if format_2.is_needed(recipe):
        facts = _facts_of_format_2(fitted, facts)
        arrays += _arrays_of_format_2(fitted)
    digest = hashlib.sha256(orjson.dumps(facts, option=orjson.OPT_SORT_KEYS))
    for array in arrays:
        canonical = np.where(np.isnan(array), np.inf, array + 0.0)  # one NaN, and one zero
        digest.update(canonical.astype("<f8").tobytes())
    return f"sha256:{digest.hexdigest()}"


def _facts_of_format_2(fitted: FittedScaler, facts: dict[str, Any]) -> dict[str, Any]:
    """Each feature's own recipe takes the place of the shared options and `per_feature`."""
    facts = facts | format_2.added_options(fitted.recipe)
    for name in (*FeatureRecipe._fields, "per_feature"):
        facts.pop(name, None)
    sets = fitted.recipe.feature_sets(fitted.features)
    return facts | {"recipes": [(own._asdict(), list(indices)) for own, indices in sets.items()]}


def _arrays_of_format_2(fitted: FittedScaler) -> list[Floats]:
    arrays = [] if fitted.learned.fill is None else [fitted.learned.fill]
    for curve in fitted.learned.all_curves():
        arrays.append(np.concatenate([[len(curve.x)], curve.x, curve.y]))
    return arrays
