"""A deterministic, mergeable quantile sketch of one feature.

Level h holds values that each stand for 2**h of the stream. A full level is sorted, and every
second value moves up (Manku, Rajagopalan and Lindsay 1998). Levels keep their values in order of
arrival and are halved in blocks of one size, so how the stream was cut changes nothing.
"""

import math
import struct
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zscale.stats.moments import Floats

EXACT_VALUES = 4096

_BLOCK = EXACT_VALUES
_MAX_LEVELS = 48  # the count then fits a 64-bit integer
_VALUES_AT_ONCE = 2**18
_HEADER = struct.Struct("<Bdd")  # the number of levels, and the extremes
_LEVEL = struct.Struct("<Hq")  # its number of values, and its bias
_VALUE = np.dtype("<f8")


class _Level(NamedTuple):
    values: Floats
    bias: int = 0  # halvings that kept the upper value of each pair, less those that kept the lower


_EMPTY_LEVEL = _Level(np.empty(0))


@dataclass(frozen=True, slots=True, eq=False)
class Sketch:
    """An immutable summary of a stream, which answers rank queries to within 0.1% of its length."""

    _levels: tuple[_Level, ...] = ()
    # The extremes of all blocks that were halved, which halving may have dropped.
    _low: float = math.inf
    _high: float = -math.inf

    def extended(self, values: Floats) -> "Sketch":
        """A new sketch with `values` appended. They must be one-dimensional, without NaN."""
        first, *upper = self._levels or (_EMPTY_LEVEL,)
        joined = np.empty(len(first.values) + len(values))
        joined[: len(first.values)] = first.values
        # Adding zero makes -0.0 into 0.0: processors sort the two differently.
        np.add(values, 0.0, out=joined[len(first.values) :], dtype=np.float64)
        return _compacted([_Level(joined, first.bias), *upper], self._low, self._high)

    def __add__(self, other: "Sketch") -> "Sketch":
        for kept, rest in ((self, other), (other, self)):
            if len(rest._levels) <= len(kept._levels) and not rest.count:
                return kept
        levels = [
            _Level(np.concatenate([ours.values, theirs.values]), ours.bias + theirs.bias)
            for ours, theirs in zip_longest(self._levels, other._levels, fillvalue=_EMPTY_LEVEL)
        ]
        return _compacted(levels, min(self._low, other._low), max(self._high, other._high))

    @property
    def count(self) -> int:
        if len(self._levels) == 1:  # as for most groups, of which there may be very many
            return len(self._levels[0].values)
        return sum(len(level.values) << height for height, level in enumerate(self._levels))

    @property
    def exact(self) -> bool:
        """Whether every value is still held."""
        return len(self._levels) <= 1

    @property
    def nbytes(self) -> int:
        """The length of `to_bytes()`."""
        size = _HEADER.size
        for level in self._levels:
            size += _LEVEL.size + level.values.nbytes
        return size

    def points(self) -> tuple[Floats, NDArray[np.int64]]:
        """The retained values, sorted, and how many values of the stream each represents."""
        levels = self._levels or (_EMPTY_LEVEL,)
        values = np.concatenate([level.values for level in levels])
        weights = np.repeat(1 << np.arange(len(levels)), [len(level.values) for level in levels])
        order = values.argsort(kind="stable")
        return values[order], weights[order]

    def quantiles(self, fractions: ArrayLike) -> Floats:
        """The values at these fractions of the stream; while exact, as `numpy.quantile` gives."""
        wanted = np.asarray(fractions, np.float64)
        if not self.count:
            return np.full(wanted.shape, np.nan)
        if self.exact:
            with np.errstate(all="ignore"):  # an overflow shows in the result
                return np.asarray(np.quantile(self._levels[0].values, wanted))
        values, weights = self.points()
        quantiles = values[np.searchsorted(weights.cumsum()[:-1], wanted * self.count)]
        quantiles = np.where(wanted <= 0, min(self._low, values[0]), quantiles)
        return np.where(wanted >= 1, max(self._high, values[-1]), quantiles)

    def histogram(self, edges: ArrayLike) -> NDArray[np.int64]:
        """How many values lie between neighbouring edges, as `numpy.histogram` counts them."""
        values, weights = self.points()
        return np.histogram(values, np.asarray(edges), weights=weights)[0]

    def to_bytes(self) -> bytes:
        return b"".join(
            [
                _HEADER.pack(len(self._levels), self._low, self._high),
                *(_LEVEL.pack(len(level.values), level.bias) for level in self._levels),
                *(level.values.astype(_VALUE).tobytes() for level in self._levels),
            ]
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> "Sketch":
        """Parse the output of `to_bytes`. Raises `ValueError` for invalid bytes."""
        if not data or len(data) < (start := _HEADER.size + data[0] * _LEVEL.size):
            raise ValueError("the sketch is cut off")
        depth, low, high = _HEADER.unpack_from(data)
        shapes = list(_LEVEL.iter_unpack(data[_HEADER.size : start]))
        if len(data) != start + _VALUE.itemsize * sum(size for size, _ in shapes):
            raise ValueError("the sketch's length is not the one that it declares")
        if not _are_valid_levels(shapes):
            raise ValueError("the sketch's levels have impossible sizes")
        values = np.frombuffer(data, _VALUE, offset=start) + 0.0
        if not np.isfinite(values).all():
            raise ValueError("the sketch holds a value that is not finite")
        parts = np.split(values, np.cumsum([size for size, _ in shapes]))
        if depth > 1:
            promoted = values[len(parts[0]) :]
            is_consistent = -math.inf < low <= promoted.min() and promoted.max() <= high < math.inf
        else:
            is_consistent = (low, high) == (math.inf, -math.inf)
        if not is_consistent:
            raise ValueError("the sketch's extremes contradict its values")
        levels = (_Level(part, bias) for part, (_, bias) in zip(parts, shapes, strict=False))
        return cls(tuple(levels), low, high)


SketchRow = tuple[Sketch, ...]  # one for each feature


def quantiles_of_each(sketches: Sequence[Sketch], fractions: Sequence[float]) -> Floats:
    """`Sketch.quantiles`, as `[fractions, sketches]`. Small sketches of one size share a call."""
    quantiles = np.empty((len(fractions), len(sketches)))
    by_count = defaultdict(list)
    for index, sketch in enumerate(sketches):
        if sketch.exact and (count := sketch.count):
            by_count[count].append(index)
        else:
            quantiles[:, index] = sketch.quantiles(fractions)
    for count, same_size in by_count.items():
        step = _VALUES_AT_ONCE // count
        for indices in (
            same_size[start : start + step] for start in range(0, len(same_size), step)
        ):
            values = np.array([sketches[index]._levels[0].values for index in indices])
            values.sort()
            with np.errstate(all="ignore"):  # an overflow shows in the result
                quantiles[:, indices] = np.quantile(
                    values, np.asarray(fractions, np.float64), axis=1
                )
    return quantiles


def _compacted(levels: list[_Level], low: float, high: float) -> Sketch:
    """The sketch with each full level halved. Those levels' values are sorted in place."""
    height = 0
    while height < len(levels):
        values, bias = levels[height]
        if len(values) > _capacity(height, len(levels)):
            full = (len(values) - 1) // _BLOCK * _BLOCK
            blocks = values[:full].reshape(-1, _BLOCK)
            blocks.sort()
            low, high = min(low, *blocks[:, 0].tolist()), max(high, *blocks[:, -1].tolist())
            halves, bias = _halve(blocks, bias)
            levels[height] = _Level(values[full:].copy(), bias)
            if height + 1 == len(levels):
                levels.append(_EMPTY_LEVEL)
            above = levels[height + 1]
            levels[height + 1] = _Level(np.concatenate([above.values, *halves]), above.bias)
        height += 1
    return Sketch(tuple(levels), low, high)


def _capacity(height: int, depth: int) -> int:
    """How many values a level holds before it is halved."""
    # The heaviest values cause most of the error, so the top level waits for a second block.
    return 2 * _BLOCK if 0 < height == depth - 1 else _BLOCK


def _halve(blocks: Floats, bias: int) -> tuple[list[Floats], int]:
    """Every second value of each sorted block, on alternating sides so that errors cancel.

    A checksum breaks the tie. With a fixed first side, all the sketches in a tree of merges
    would be biased the same way, and their errors would add up.
    """
    halves = []
    for block in blocks:
        upper = bias < 0 if bias else zlib.crc32(block[::64].astype(_VALUE).tobytes()) % 2 == 1
        halves.append(block[int(upper) :: 2])
        bias += 1 if upper else -1
    return halves, bias


def _are_valid_levels(shapes: Sequence[tuple[int, int]]) -> bool:
    """Whether a stream can produce levels of these sizes and biases."""
    depth = len(shapes)
    halvings = 0  # of the current level: each sent half a block to the one above
    for height, (size, bias) in reversed(list(enumerate(shapes))):
        if not (depth > 1) <= size <= _capacity(height, depth) or abs(bias) > halvings:
            return False
        halvings = 2 * halvings + size // (_BLOCK // 2)
    return depth <= _MAX_LEVELS
