"""The call to steps.c, which runs the arithmetic steps of a transform in one pass."""

import operator
import struct
from array import array
from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.kernels import library
from zscale.kernels.arrays import Floats, View, checked_indices, contiguous
from zscale.kernels.threads import in_parts

# In the order in which they apply going forward. Going backward, fill and the bounds are skipped.
PARAMETERS = ("fill", "center", "scale", "low", "high", "gamma", "beta")
FAR = 100  # a value this many scales from its centre is reported
LOW = -999  # so is an input at or below this, which may be a code for a missing value

# What `transform` has seen, as bits.
HAS_INFINITY = 1  # among the results, or going forward before the bounds
HAS_FAR = 2
HAS_NAN = 4  # among the results
HAS_LOW = 8  # going forward

_PARAMETER = struct.Struct("P2q")
_ABSENT = _PARAMETER.pack(0, 0, 0)
_CALL = struct.Struct("3P3q2d")


class Parameter:
    """An array shaped `[groups, features]`. Along an axis of length 1, its value is shared."""

    __slots__ = ("_array", "features", "groups", "packed")

    def __init__(self, values: Floats) -> None:
        self._array = contiguous(values)
        self.groups, self.features = self._array.shape
        steps = self.features * (self.groups > 1), self.features > 1
        self.packed = _PARAMETER.pack(self._array.ctypes.data, *steps)

    def __reduce__(self) -> tuple[Any, ...]:
        return Parameter, (self._array,)  # a copy must not keep the original's address


def transform(
    parameters: Mapping[str, Parameter],
    values: View,
    result: View,
    *,
    backward: bool = False,
    groups: NDArray[Any] | None = None,
    value_columns: Sequence[int] | None = None,
    result_columns: Sequence[int] | None = None,
) -> int:
    """Write the transformed values to the result's array, and return the `HAS_` bits.

    Args:
        parameters: Some of `PARAMETERS`.
        values: The input. It may be the result itself, but must not overlap it otherwise.
        result: Float32 or float64.
        backward: Whether to undo the steps.
        groups: Each sample's row of the parameters. By default it is the first.
        value_columns: The column of each feature in `values`. By default all are features.
        result_columns: The same for `result`.
    """
    features = values.width if value_columns is None else len(value_columns)
    _check_result(result, values.rows, features if result_columns is None else result.width)
    group_count = _check_parameters(parameters, features)
    if not values.rows * features:
        return 0
    samples = len(values.array)
    # The call holds only the addresses of these, so they must live until it returns.
    sources = _checked_columns(value_columns, features, values.width)
    targets = _checked_columns(result_columns, features, result.width)
    codes = None
    if groups is not None and group_count:
        codes = checked_indices(groups, samples, group_count)
    addresses = (
        0 if sources is None else sources.buffer_info()[0],
        0 if targets is None else targets.buffer_info()[0],
        0 if codes is None else codes.ctypes.data,
    )
    call = b"".join(
        [
            values.packed,
            result.packed,
            _CALL.pack(*addresses, values.rows // samples, features, backward, FAR, LOW),
            *[parameters[name].packed if name in parameters else _ABSENT for name in PARAMETERS],
        ]
    )
    # Half of the time goes to the system's clearing of the result's pages, which cores can share.
    flags: list[int] = in_parts(
        partial(library.kernel.transform, call), values.rows, values.rows * features
    )
    return reduce(operator.or_, flags)


def _checked_columns(columns: Sequence[int] | None, count: int, width: int) -> "array[int] | None":
    """As `checked_indices`, but without NumPy's fixed costs, which a single row would feel."""
    if columns is None:
        return None
    if len(columns) != count or min(columns) < 0 or max(columns) >= width:
        raise IndexError(f"The kernel needs {count} columns from 0 to {width - 1}.")
    return array("q", columns)


def _check_result(result: View, rows: int, width: int) -> None:
    if (result.rows, result.width) != (rows, width) or result.array.dtype.char not in "fd":
        raise ValueError(f"The kernel needs a result of {rows} x {width} floats.")
    if not (isinstance(result.array, np.ndarray) and result.array.flags.writeable):
        raise ValueError("The kernel cannot write to a read-only array.")


def _check_parameters(parameters: Mapping[str, Parameter], features: int) -> int:
    """Returns the number of groups that all parameters cover, or 0 if they share every value."""
    for one, other in (("center", "scale"), ("low", "high")):
        if (one in parameters) != (other in parameters):
            raise ValueError(f"The kernel needs both {one!r} and {other!r}, or neither.")
    groups = 0
    for parameter in parameters.values():
        if parameter.features not in (1, features) or not parameter.groups:
            raise ValueError(f"The kernel needs parameters for {features} features.")
        if parameter.groups > 1:
            groups = min(parameter.groups, groups or parameter.groups)
    return groups
