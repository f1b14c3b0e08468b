"""The step that interpolates linearly between knots, for the quantile methods."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from zscale.stats.grouped import rows_by_group
from zscale.stats.moments import Floats
from zscale.steps.base import Step

_MIN_VALUES_TO_SORT = 2**12  # values


@dataclass(frozen=True, eq=False)
class Curve:
    """The knots of one feature in one group. Both arrays are ascending."""

    x: Floats
    y: Floats


@dataclass(frozen=True, eq=False)
class Knots(Step):
    """Linear interpolation. Beyond the first or last knot, both directions give that knot."""

    curves: NDArray[np.object_]  # a `Curve`, or None where the fit had no values
    groups: NDArray[np.intp] | None = None  # each sample's row of `curves`

    hides_infinity = True

    def forward(self, values: NDArray[Any], out: Floats) -> Floats:
        for cells, curve in self._cells_and_curves():
            out[cells] = np.nan if curve is None else _interpolate(values[cells], curve.x, curve.y)
        return out

    def backward(self, values: NDArray[Any], out: Floats) -> Floats:
        for cells, curve in self._cells_and_curves():
            out[cells] = np.nan if curve is None else _interpolate(values[cells], curve.y, curve.x)
        return out

    def for_samples(self, groups: NDArray[np.intp]) -> Self:
        return self if len(self.curves) == 1 else replace(self, groups=groups.ravel())

    def _cells_and_curves(self) -> Iterator[tuple[Any, Curve | None]]:
        """An index for the values of each group and feature, with their curve."""
        for group, rows in (
            [(0, slice(None))] if self.groups is None else rows_by_group(self.groups)
        ):
            for feature, curve in enumerate(self.curves[group]):
                yield (rows, ..., feature), curve


def _interpolate(values: NDArray[Any], x: Floats, y: Floats) -> Floats:
    """Interpolate `values` on the curve through `x` and `y`. NaN stays NaN."""
    if len(x) == 1:  # NumPy would give the one knot for NaN too
        return np.where(np.isnan(values), np.nan, y[0])
    if values.size < _MIN_VALUES_TO_SORT:
        return np.asarray(np.interp(values, x, y))
    # `np.interp` starts each search where the last one ended, so it is quickest on sorted values.
    flat, results = values.ravel(), np.empty(values.size)
    order = np.fmax(flat, x[0]).argsort()  # NaN would slow the sort
    results[order] = np.interp(flat.take(order), x, y)
    return results.reshape(values.shape)
