"""The two formulas, applied in float64 to blocks that fit the processor's cache.

    forward:   y = gamma * clip((x - center) / scale) + beta
    backward:  x = (y - beta) / gamma * scale + center

Every step is one IEEE operation on one value, so a result never depends on its neighbours.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.core.moments import Floats

_BLOCK_VALUES = 2**15


class Scaling(NamedTuple):
    """Each array is `[1, features]` if all groups share it, and else has a row for each group."""

    center: Floats
    scale: Floats
    gamma: Floats | None = None  # None is 1, and saves a pass
    beta: Floats | None = None  # None is 0


class Scaled(NamedTuple):
    values: NDArray[Any]
    finite: bool  # no value is infinite
    farthest: float = 0.0  # the most scales that a value lay from its centre


@np.errstate(all="ignore")
def forward(
    values: NDArray[Any],
    scaling: Scaling,
    groups: NDArray[np.intp] | None,
    dtype: np.dtype[Any],
    clip: tuple[float, float] | None = None,
) -> Scaled:
    """Scale `[samples, ..., features]`. `groups` gives each sample's row of the scaling."""
    result = np.empty_like(values, dtype)
    farthest, finite = 0.0, True
    for x, y, (center, scale, gamma, beta) in _blocks(values, result, scaling, groups):
        z = np.subtract(x, center, out=y if y.itemsize == 8 else None, dtype=np.float64)
        z /= scale
        farthest = max(farthest, _largest_magnitude(z))
        if clip is not None:
            z.clip(*clip, out=z)
        if gamma is not None:
            z *= gamma
        if beta is not None:
            z += beta
        if z is not y:
            y[...] = z
        if z is not y or gamma is not None or beta is not None:
            finite = finite and _largest_magnitude(y) < np.inf
    return Scaled(result, finite and farthest < np.inf, farthest)


@np.errstate(all="ignore")
def backward(
    values: NDArray[Any], scaling: Scaling, groups: NDArray[np.intp] | None, dtype: np.dtype[Any]
) -> Scaled:
    """Undo `forward`, all but its clip."""
    result = np.empty_like(values, dtype)
    finite = True
    for y, x, (center, scale, gamma, beta) in _blocks(values, result, scaling, groups):
        out = x if x.itemsize == 8 else None
        if beta is not None:
            y = out = np.subtract(y, beta, out=out, dtype=np.float64)
        if gamma is not None:
            y = out = np.divide(y, gamma, out=out, dtype=np.float64)
        out = np.multiply(y, scale, out=out, dtype=np.float64)
        out += center
        if out is not x:
            x[...] = out
        finite = finite and _largest_magnitude(x) < np.inf
    return Scaled(result, finite)


@np.errstate(all="ignore")
def misfits(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[np.bool_]:
    """Where a type cannot hold a value. Missing values fit, and infinity fits any float."""
    if dtype.kind == "f":
        return np.isinf(values.astype(dtype)) & np.isfinite(values)  # type: ignore[no-any-return]
    limits = np.iinfo(dtype)
    outside = (values < float(limits.min)) | (values >= float(limits.max + 1))
    return outside | (np.abs(values - np.rint(values)) > 0)  # type: ignore[no-any-return]


def _largest_magnitude(block: NDArray[Any]) -> float:
    """Of the values that are not missing."""
    return float(np.fmax.reduce(np.abs(block), None, initial=0.0))


def _blocks(
    values: NDArray[Any], result: NDArray[Any], scaling: Scaling, groups: NDArray[np.intp] | None
) -> Iterator[tuple[NDArray[Any], NDArray[Any], Scaling]]:
    """Matching blocks of the values and the result, with a scaling that broadcasts to them."""
    if groups is None and values.size <= _BLOCK_VALUES:
        yield values, result, scaling
        return
    step = max(_BLOCK_VALUES * len(values) // max(values.size, 1), 1)
    # NumPy pays for each row of a broadcast, so narrow rows get parameters of a whole block.
    filled = _filled(scaling, result[:step]) if groups is None and step > 1 else None
    for start in range(0, len(values), step):
        rows = slice(start, start + step)
        if groups is not None:
            yield values[rows], result[rows], _of_groups(scaling, groups[rows], values.ndim)
        else:
            is_whole = filled is not None and rows.stop <= len(values)
            yield values[rows], result[rows], filled if filled and is_whole else scaling


def _filled(scaling: Scaling, block: NDArray[Any]) -> Scaling:
    return Scaling._make(
        None if array is None else np.full_like(block, array, np.float64) for array in scaling
    )


def _of_groups(scaling: Scaling, groups: NDArray[np.intp], rank: int) -> Scaling:
    rows = groups.reshape(-1, *[1] * (rank - 2))
    return Scaling._make(
        array if array is None or len(array) == 1 else array.take(rows, axis=0) for array in scaling
    )
