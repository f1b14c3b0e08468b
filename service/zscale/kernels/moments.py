"""The calls to moments.c. A `state` holds the fields of `stats.moments.Moments` on axis 0."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.kernels import library
from zscale.kernels.arrays import Floats, View, address, checked_indices, contiguous
from zscale.kernels.threads import in_parts

BLOCK_ROWS = 512

_FIELDS = 9
_LANES = 4  # columns that are measured together
_SUMS = 12  # the vectors in the C struct `Sums`


def accumulate(
    state: Floats,
    values: View,
    weights: View | None,
    start: int,
    stop: int,
    ranges: Floats | None = None,
) -> None:
    """Merge the moments of these rows into `state`, in blocks of `BLOCK_ROWS` from `start` on.

    At no further cost, it updates `ranges` as `scan_columns` would, provided there are no weights.
    """
    _check_rows(values, start, stop)
    arrays = values.packed, _packed_weights(weights, values)
    targets = (
        address(state, (_FIELDS, values.width), written=True),
        None if ranges is None else address(ranges, (4, values.width), written=True),
    )
    in_parts(
        lambda first, last: library.kernel.accumulate(*arrays, start, stop, first, last, *targets),
        values.width,
        (stop - start) * values.width,
        _LANES,
    )


def empty_ranges(width: int) -> Floats:
    """Each column's number of values, minimum, maximum and rounded sum, before any value."""
    return np.repeat([[0], [np.inf], [-np.inf], [0]], width, axis=1)


def scan_columns(ranges: Floats, values: View) -> None:
    """Update `ranges`, which started as `empty_ranges`, with these values."""
    library.kernel.scan_columns(values.packed, address(ranges, (4, values.width), written=True))


def copy_rows(source: View, start: int, target: Floats) -> None:
    """Fill a float64 table, whose columns must be contiguous, with the rows from `start` on."""
    _check_rows(source, start, start + len(target))
    is_by_column = target.strides[0] == target.itemsize or len(target) < 2
    is_usable = is_by_column and target.dtype == np.float64 and target.flags.behaved
    if target.shape[1:] != (source.width,) or not is_usable:
        raise ValueError(f"The kernel needs {source.width} contiguous columns of float64.")
    library.kernel.copy_rows(source.packed, start, View(target).packed)


def empty_sums(groups: int, width: int) -> Floats:
    """The running sums for `accumulate_groups`. Axis 0 is the groups, and zeros are no data."""
    return np.zeros(_sums_shape(groups, width))


def accumulate_groups(
    sums: Floats, values: View, weights: View | None, groups: NDArray[Any]
) -> None:
    """Add each row to the sums of its group."""
    codes = checked_indices(groups, values.rows, len(sums))
    arrays = values.packed, _packed_weights(weights, values), codes.ctypes.data
    target = address(sums, _sums_shape(len(sums), values.width), written=True)
    in_parts(
        lambda first, last: library.kernel.accumulate_groups(*arrays, first, last, target),
        values.width,
        values.rows * values.width,
        _LANES,
    )


def finish_groups(sums: Floats, width: int) -> Floats:
    """The state of each group's moments, shaped `[fields, groups, width]`."""
    source = address(sums, _sums_shape(len(sums), width))
    state = np.empty((_FIELDS, len(sums), width))
    library.kernel.finish_groups(source, len(sums), width, state.ctypes.data)
    return state


def merge(one: Floats, other: Floats) -> Floats:
    """The state of the moments of both sides' data."""
    one, other, shape = contiguous(one), contiguous(other), (_FIELDS, *one.shape[1:])
    state = np.empty(shape)
    sides = address(one, shape), address(other, shape)
    library.kernel.merge(*sides, state.size // _FIELDS, state.ctypes.data)
    return state


def variance(state: Floats, ddof: float) -> Floats:
    """`m2 / (count - ddof)`, from both floats of each, and rounded once."""
    state, result = contiguous(state), np.empty(state.shape[1:])
    source = address(state, (_FIELDS, *result.shape))
    library.kernel.variance(source, result.size, ddof, result.ctypes.data)
    return result


def _sums_shape(groups: int, width: int) -> tuple[int, ...]:
    return groups, -(-width // _LANES), _SUMS, _LANES


def _check_rows(values: View, start: int, stop: int) -> None:
    if not 0 <= start <= stop <= values.rows:
        raise IndexError(f"The rows {start} to {stop} are not among {values.rows}.")


def _packed_weights(weights: View | None, values: View) -> bytes | None:
    if weights is not None and (weights.rows, weights.width) != (values.rows, values.width):
        raise ValueError("The kernel needs a weight for each value.")
    return None if weights is None else weights.packed
