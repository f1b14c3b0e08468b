"""The call to steps.c, which runs the arithmetic steps of a transform in one pass."""

import operator
import struct
from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from zscale.kernels import library
from zscale.kernels.arrays import Floats, View, checked_indices, contiguous, pointer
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
_GROUPS = struct.Struct("Pq")
_PROGRAM = struct.Struct("2P2q2d")


class Parameter:
    """An array shaped `[groups, features]`. Along an axis of length 1, its value is shared."""

    __slots__ = ("_array", "features", "groups", "packed")

    def __init__(self, values: Floats) -> None:
        self._array = contiguous(values)
        self.groups, self.features = self._array.shape
        steps = self.features * (self.groups > 1), self.features > 1
        self.packed = _PARAMETER.pack(pointer(self._array), *steps)

    def __reduce__(self) -> tuple[Any, ...]:
        return Parameter, (self._array,)  # a copy must not keep the original's address


class Pass:
    """The steps of one call to the kernel, checked and packed once. Threads may share one."""

    __slots__ = ("_columns", "_features", "_groups", "_packed", "_parameters", "_widths")

    def __init__(
        self,
        parameters: Mapping[str, Parameter],
        width: int,
        *,
        backward: bool = False,
        value_columns: Sequence[int] | None = None,
        result_columns: Sequence[int] | None = None,
    ) -> None:
        """Plan to transform some or all columns of a table.

        Args:
            parameters: Some of `PARAMETERS`.
            width: The table's number of columns.
            backward: Whether to undo the steps.
            value_columns: The column of each feature in the input, which is then the whole table.
                By default the input has only the features.
            result_columns: The same for the result.
        """
        chosen = value_columns, result_columns
        features = next((len(columns) for columns in chosen if columns is not None), width)
        self._features, self._groups = features, _check_parameters(parameters, features)
        self._widths = tuple(features if columns is None else width for columns in chosen)
        # The packed form holds only the addresses of these, so they must live as long.
        self._parameters = [parameters.get(name) for name in PARAMETERS]
        self._columns = [None if c is None else checked_indices(c, features, width) for c in chosen]
        addresses = (0 if columns is None else pointer(columns) for columns in self._columns)
        self._packed = _PROGRAM.pack(*addresses, features, backward, FAR, LOW) + b"".join(
            _ABSENT if parameter is None else parameter.packed for parameter in self._parameters
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError("A pass holds addresses, so it cannot be copied.")

    def run(self, values: View, result: View, groups: NDArray[Any] | None = None) -> int:
        """Write the transformed values to the result's array, and return the `HAS_` bits.

        Args:
            values: The input. It may be the result itself, but must not overlap it otherwise.
            result: Float32 or float64.
            groups: Each sample's row of the parameters. By default it is the first.
        """
        rows, samples = values.rows, len(values.array)
        if values.width != self._widths[0]:
            raise ValueError(f"The kernel needs values in {self._widths[0]} columns.")
        _check_result(result, rows, self._widths[1])
        if not (size := rows * self._features):
            return 0
        codes = None
        if groups is not None and self._groups:
            codes = checked_indices(groups, samples, self._groups)
        by_group = _GROUPS.pack(0 if codes is None else pointer(codes), rows // samples)
        work = partial(
            library.kernel.transform, values.packed + result.packed + by_group + self._packed
        )
        # The system takes half of the time to clear the result's pages, which cores can share.
        flags: list[int] = in_parts(work, rows, size)
        return reduce(operator.or_, flags)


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
