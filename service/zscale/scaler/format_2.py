"""What scaler document 2 holds beyond document 1. It is written only if a scaler needs it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.options import Recipe
from zscale.scaler import format_1
from zscale.steps import Curve

_METHODS_OF_FORMAT_1 = ("standard", "robust", "minmax", "maxabs")

# An option is written only if it is set, so that a later one changes no document without it.
ADDED_OPTIONS = tuple(
    name
    for name in Recipe.model_fields
    if name not in (*format_1.STORED_OPTIONS, "estimated_powers")
)


def is_needed(recipe: Recipe) -> bool:
    has_new_value = recipe.method not in _METHODS_OF_FORMAT_1 or len(recipe.group_columns) > 1
    return has_new_value or bool(added_options(recipe))


def added_options(recipe: Recipe) -> dict[str, Any]:
    """Those that are set."""
    values = {name: getattr(recipe, name) for name in ADDED_OPTIONS}
    return {n: value for n, value in values.items() if value is not Recipe.model_fields[n].default}


def knot_rows(curves: NDArray[np.object_]) -> Iterator[list[Any]]:
    for row in curves:
        yield [curve and {"x": curve.x, "y": curve.y} for curve in row]


def read_knots(rows: Sequence[Sequence[Any]], shape: tuple[int, int]) -> NDArray[np.object_]:
    curves = np.array([[None if k is None else _curve(**k) for k in row] for row in rows], object)
    if curves.shape != shape:
        raise ValueError(f"its knots have the shape {list(curves.shape)}, not {list(shape)}")
    return curves


def _curve(x: Sequence[float], y: Sequence[float]) -> Curve:
    curve = Curve(np.array(x, np.float64), np.array(y, np.float64))
    if curve.x.ndim != 1 or curve.x.shape != curve.y.shape or not len(curve.x):
        raise ValueError("its knots are not pairs of numbers")
    return curve
