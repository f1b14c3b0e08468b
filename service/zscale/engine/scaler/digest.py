"""The digest: a hash of what determines a scaler's results, however its options were spelled."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING

import numpy as np
import orjson

from zscale.engine.inputs.missing_values import for_columns
from zscale.engine.scaler import format_1

if TYPE_CHECKING:
    from zscale.engine.scaler.fitted import FittedScaler


def digest_of(fitted: FittedScaler) -> str:
    recipe, layout, parameters = fitted.recipe, fitted.layout, fitted.parameters
    features = set(layout.features)
    facts = {
        **{name: getattr(recipe, name) for name in format_1.HASHED_OPTIONS},
        "missing_values": for_columns(recipe.missing_values, features),
        "columns": [name if name in features else None for name in layout.columns],
        "rank": None if recipe.feature_axis is None else layout.rank,
        "groups": list(fitted.label_rows),
    }
    digest = hashlib.sha256(orjson.dumps(facts, option=orjson.OPT_SORT_KEYS))
    for array in (fitted.center, fitted.scale, parameters.gamma, parameters.beta):
        canonical = np.where(np.isnan(array), np.inf, array + 0.0)  # one NaN, and one zero
        digest.update(canonical.astype("<f8").tobytes())
    return f"sha256:{digest.hexdigest()}"
