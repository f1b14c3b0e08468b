"""What a scaler is, as the service and the Python API describe it.

Statistics are arrays by feature, in which NaN stands for null.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.io.json.pieces import dump_in_pieces, merged_in_pieces, object_in_pieces
from zscale.scaler.fitted import FittedScaler
from zscale.stats.moments import Floats

ByName = dict[str, NDArray[Any]]

_FEATURES_AT_ONCE = 200  # summed over the groups in one piece of text


def describe(fitted: FittedScaler, *, brief: bool = False) -> dict[str, Any]:
    """For `object_in_pieces`. With `brief`, the number of groups stands in for their statistics."""
    pooled = {name: dump_in_pieces(row) for name, row in pooled_statistics(fitted).items()}
    description: dict[str, Any] = {
        "digest": fitted.digest,
        "options": fitted.recipe.as_options(),
        "n_samples": fitted.n_samples,
        "features": list(fitted.features),
        "ignored": fitted.schema.ignored,
        "statistics": object_in_pieces(pooled),
    }
    if brief:
        description["n_groups"] = len(fitted.labels)
    elif fitted.labels:
        description["groups"] = merged_in_pieces(_a_few_groups_at_a_time(fitted))
    if fitted.schema.source is not None:
        description["source"] = fitted.schema.source
    return description


def pooled_statistics(fitted: FittedScaler) -> ByName:
    """Those of all rows together. All groups share `power`, so it is only here."""
    pooled = {name: array[0] for name, array in _arrays(fitted).items()}
    return pooled | {"power": fitted.parameters.power[0]}


def statistics_by_group(fitted: FittedScaler) -> Iterator[tuple[str, ByName]]:
    arrays = _arrays(fitted)
    for row, label in enumerate(fitted.labels, 1):
        yield label, {name: array[row] for name, array in arrays.items()}


def _a_few_groups_at_a_time(fitted: FittedScaler) -> Iterator[dict[str, ByName]]:
    """As Python objects, all groups at once would take ten times the memory of their text."""
    groups, at_once = statistics_by_group(fitted), max(_FEATURES_AT_ONCE // len(fitted.features), 1)
    while some := dict(islice(groups, at_once)):
        yield some


def _arrays(fitted: FittedScaler) -> ByName:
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
    return {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def _whole_if_possible(counts: Floats) -> NDArray[Any]:
    is_whole = (counts == np.rint(counts)) & (counts < 2**53)
    return counts.astype(np.int64) if is_whole.all() else counts
