"""What a scaler is, as the service and the Python API describe it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.summary.moments import Floats
from zscale.engine.scaler.fitted import FittedScaler


def describe(fitted: FittedScaler) -> dict[str, Any]:
    """Statistics are arrays by feature, in which NaN stands for null."""
    known = fitted.statistics
    arrays = {
        "count": _whole_if_possible(known.count),
        "missing": _whole_if_possible(known.missing),
        "mean": known.mean,
        "var": known.var,
        "std": known.std,
        "min": known.min,
        "max": known.max,
        "center": fitted.center,
        "scale": fitted.scale,
    }
    pooled, *groups = (
        dict(zip(arrays, row, strict=True))
        for row in zip(*map(np.ascontiguousarray, arrays.values()), strict=True)
    )
    pooled["power"] = fitted.parameters.power[0]  # all groups share it
    description: dict[str, Any] = {
        "digest": fitted.digest,
        "options": fitted.recipe.as_options(),
        "n_samples": fitted.n_samples,
        "features": list(fitted.features),
        "ignored": fitted.layout.ignored,
        "statistics": pooled,
    }
    if groups:
        description["groups"] = dict(zip(fitted.labels, groups, strict=True))
    if fitted.layout.source is not None:
        description["source"] = fitted.layout.source
    return description


def _whole_if_possible(counts: Floats) -> NDArray[Any]:
    is_whole = (counts == np.rint(counts)) & (counts < 2**53)
    return counts.astype(np.int64) if is_whole.all() else counts
