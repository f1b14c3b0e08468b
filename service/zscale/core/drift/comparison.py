"""The comparison: all that a drift verdict needs of new data, as a value that merges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.drift.design_effect import Scatter
from zscale.core.summary.moments import Floats, Moments
from zscale.core.summary.sketch import SketchRow

Rows = NDArray[np.intp]


@dataclass(frozen=True, slots=True, eq=False)
class Comparison:
    """New data, measured against one baseline. It holds only the groups that had data.

    The last axis of every array is the features.
    """

    n_samples: int  # as they were sent
    real_samples: Floats  # for each feature, how many samples were not all padding
    rows: Rows  # the baseline's row of each group, ascending; 0 is for no group
    moments: Moments  # [groups, features]
    deviations: Floats  # [3, groups, features]: the sums that `deviations.py` describes
    scatter: Scatter | None = None  # of tensors only
    sketches: Sequence[SketchRow] | None = None  # a sum has none, and they are never stored

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays())

    @property
    def has_data(self) -> NDArray[np.bool_]:
        """The features of which some value came, even a missing one."""
        return self.real_samples > 0

    def __add__(self, other: "Comparison") -> "Comparison":
        """The comparison of both one's data and the other's."""
        rows = np.union1d(self.rows, other.rows)
        left, right = self._with_rows(rows), other._with_rows(rows)
        scatter = self.scatter or other.scatter
        if self.scatter and other.scatter:
            scatter = self.scatter + other.scatter
        return Comparison(
            self.n_samples + other.n_samples,
            self.real_samples + other.real_samples,
            rows,
            left[0] + right[0],
            left[1] + right[1],
            scatter,
        )

    def select(self, places: Sequence[int]) -> "Comparison":
        """The comparison of the features at these places, in this order."""
        header, rows, *by_feature = self._arrays()
        return self._of_arrays(header, rows, *(each.take(places, axis=-1) for each in by_feature))

    def widened(self, places: Sequence[int], width: int) -> "Comparison":
        """The opposite of `select`: among `width` features, of which the others had no data."""
        wide = self._empty(self.rows, width, self.scatter is not None)
        for target, own in zip(wide._arrays()[2:], self._arrays()[2:], strict=True):
            target[..., places] = own
        return replace(wide, n_samples=self.n_samples)

    def to_bytes(self) -> bytes:
        """What databases hold: three sizes, and then every array, as little-endian float64."""
        sizes = np.array([*self.moments.count.shape, self.scatter is not None])
        parts = [array.ravel() for array in (sizes, *self._arrays())]
        return np.concatenate(parts, dtype="<f8").tobytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Comparison":
        numbers = np.frombuffer(content, "<f8")
        (groups, width, has_scatter), start = map(int, numbers[:3]), 3
        arrays = cls._empty(np.zeros(groups, np.intp), width, bool(has_scatter))._arrays()
        for array in arrays:
            array[...] = numbers[start : start + array.size].reshape(array.shape)
            start += array.size
        return cls._of_arrays(*arrays)

    @classmethod
    def _empty(cls, rows: Rows, width: int, has_scatter: bool) -> "Comparison":
        moments, deviations = Moments.empty(len(rows), width), np.zeros((3, len(rows), width))
        scatter = Scatter.empty(width) if has_scatter else None
        return cls(0, np.zeros(width), rows, moments, deviations, scatter)

    def _arrays(self) -> list[NDArray[Any]]:
        arrays = [np.array(self.n_samples), self.rows]
        arrays += self.real_samples, self.moments.state, self.deviations
        if self.scatter:
            arrays += self.scatter.means.state, self.scatter.sums
        return arrays

    @classmethod
    def _of_arrays(cls, *arrays: NDArray[Any]) -> "Comparison":
        n_samples, rows, real_samples, moments, deviations, *rest = arrays
        scatter = Scatter(Moments(rest[0]), rest[1]) if rest else None
        return cls(int(n_samples), real_samples, rows, Moments(moments), deviations, scatter)

    def _with_rows(self, rows: Rows) -> tuple[Moments, Floats]:
        """The moments and deviations of these rows, which are empty for rows that are new."""
        if len(rows) == len(self.rows):
            return self.moments, self.deviations
        shape, places = (len(rows), len(self.real_samples)), rows.searchsorted(self.rows)
        moments, deviations = Moments.empty(*shape), np.zeros((3, *shape))
        moments.state[:, places], deviations[:, places] = self.moments.state, self.deviations
        return moments, deviations
