"""The description of a scaler that the service and the Python API give, and its warnings.

Statistics are arrays by feature, in which NaN stands for null.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from zscale.errors import Notice
from zscale.io.json.text import dump_fields
from zscale.scaler.checks import flagged_in_groups
from zscale.scaler.fitted import FittedScaler
from zscale.schema.schema import Column
from zscale.stats.moments import Floats

ByName = dict[str, NDArray[Any]]


def describe(fitted: FittedScaler, *, brief: bool = False) -> dict[str, Any]:
    """The fields of the description. With `brief`, groups are only counted."""
    description: dict[str, Any] = {
        "digest": fitted.digest,
        "options": fitted.options,
        "n_samples": fitted.n_samples,
        "features": list(fitted.features),
        "ignored": fitted.schema.ignored,
        "schema": describe_schema(fitted),
        "outputs": fitted.outputs,
        "statistics": pooled_statistics(fitted),
    }
    if fitted.categories:
        description["categories"] = describe_categories(fitted)
    if fitted.schema.feature_shape:
        description["feature_shape"] = fitted.schema.feature_shape
    if brief:
        description["n_groups"] = len(fitted.labels)
    elif fitted.labels:
        # As Python objects, the groups' statistics would take ten times the memory of their text.
        # The text is copied because orjson leaves even a short one in a buffer of 4 KB.
        description["groups"] = {
            label: orjson.Fragment(bytes(memoryview(dump_fields(statistics))))
            for label, statistics in statistics_by_group(fitted)
        }
    if fitted.schema.source is not None:
        description["source"] = fitted.schema.source
    return description


def describe_schema(fitted: FittedScaler) -> list[dict[str, Any]]:
    """Each column by its fields. A vector is one entry, with the role of its numbers."""
    schema, entries = fitted.schema, dict[str, Column]()
    for column in schema.columns:
        nested = schema.nested_columns.get(column.name)
        if nested is None or not nested.shape:
            entries[column.name] = column
        elif column.role == "feature" or nested.name not in entries:
            entries[nested.name] = column._replace(name=nested.name, type="vector")
    return [column._asdict() for column in entries.values()]


def describe_categories(fitted: FittedScaler) -> dict[str, dict[str, float]]:
    """By feature, each label's count, in the order of the categories. Rare labels come last."""
    described = {}
    for name, categories in fitted.categories.items():
        counts = fitted.label_counts.get(name, {})
        totals = np.array([counts.get(label, 0) for label in categories.codes], np.float64)
        described[name] = dict(
            zip(categories.codes, _whole_if_possible(totals).tolist(), strict=True)
        )
    return described


def pooled_statistics(fitted: FittedScaler) -> ByName:
    """The statistics of all rows together, with `power`, which all groups share."""
    pooled = {name: array[0] for name, array in _arrays(fitted).items()}
    return pooled | {"power": fitted.parameters.power[0]}


def statistics_by_group(fitted: FittedScaler) -> Iterator[tuple[str, ByName]]:
    arrays = _arrays(fitted)
    for row, label in enumerate(fitted.labels, 1):
        yield label, {name: array[row] for name, array in arrays.items()}


def scaler_notices(fitted: FittedScaler) -> list[Notice]:
    """The warnings about a scaler's statistics."""
    is_categorical, is_empty = _is_categorical(fitted), np.isnan(fitted.center)
    is_empty[0] |= is_categorical & (fitted.statistics.count[0] == 0)
    is_constant = (fitted.group_statistics.var == 0) & ~is_categorical
    checks = {
        "empty_feature": (
            is_empty,
            "No values yet, so no statistics: {}. An append can add them.",
        ),
        "constant_feature": (is_constant, "Constant, so the std is 0: {}."),
    }
    notices = [
        Notice(code, message.format(flagged_in_groups(flags, fitted.features, fitted.labels)))
        for code, (flags, message) in checks.items()
        if flags.any()
    ]
    if fitted.summary is not None and (sketches := fitted.summary.sketches):
        sets = fitted.recipe.feature_sets(fitted.features).items()
        used = (sketches[0][i] for recipe, indices in sets if recipe.needs_sketch for i in indices)
        if not all(sketch.exact for sketch in filter(None, used)):
            message = "Past 4,096 values, quantiles come from a sketch, within 0.1% of their rank."
            notices.append(Notice("approximate_quantiles", message))
    return notices


def _arrays(fitted: FittedScaler) -> ByName:
    known = fitted.statistics
    arrays = {
        "mean": known.mean,
        "var": known.var,
        "std": known.std,
        "min": known.min,
        "max": known.max,
        "center": fitted.center,
        "scale": fitted.scale,
    }
    if fitted.categories:
        is_categorical = _is_categorical(fitted)
        arrays = {name: np.where(is_categorical, np.nan, array) for name, array in arrays.items()}
    counts = {
        "count": _whole_if_possible(known.count),
        "missing": _whole_if_possible(known.missing),
    }
    return {name: np.ascontiguousarray(array) for name, array in (counts | arrays).items()}


def _is_categorical(fitted: FittedScaler) -> NDArray[np.bool_]:
    categories = fitted.categories
    return np.array([name in categories for name in fitted.features])


def _whole_if_possible(counts: Floats) -> NDArray[Any]:
    is_whole = (counts == np.rint(counts)) & (counts < 2**53)
    return counts.astype(np.int64) if is_whole.all() else counts
