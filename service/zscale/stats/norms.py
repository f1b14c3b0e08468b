"""Batch, layer, RMS, instance and group norm: one reduction, over different axes."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from zscale.stats.moments import Floats, Moments
from zscale.stats.statistics import ROUNDING

NormKind = Literal["batch", "layer", "rms", "instance", "group"]

_SAFE_EXPONENT = 400  # squares of values within 2**±400 can be summed without leaving float64
_SETS_AT_ONCE = 2**14  # bounds the size of temporary arrays


@dataclass(frozen=True, slots=True)
class NormAxes:
    """How a norm cuts data into the sets of values that share a centre and a scale."""

    shape: tuple[int, ...]  # the data's; for group norm, its last axis is split in two
    pooled: tuple[int, ...]  # the axes of `shape` that a set extends along
    statistics_shape: tuple[int, ...]  # broadcasts against the data

    @classmethod
    def of(
        cls, kind: NormKind, shape: tuple[int, ...], from_axis: int = -1, num_groups: int = 1
    ) -> Self:
        """The axes of a kind of norm, for data shaped `[samples, ..., features]`."""
        axes = tuple(range(len(shape)))
        pooled = {
            "batch": axes[:-1],
            "layer": axes[from_axis:],
            "rms": axes[from_axis:],
            "instance": axes[1:-1],
            "group": axes[1:-1],
        }[kind]
        kept = tuple(1 if axis in pooled else size for axis, size in enumerate(shape))
        if kind != "group":
            return cls(shape, pooled, kept)
        return cls((*shape[:-1], num_groups, shape[-1] // num_groups), (*pooled, len(shape)), kept)

    def columns(self, array: NDArray[Any]) -> NDArray[Any]:
        """Reshape an array of the data's shape so that its last axis has the sets."""
        if self.pooled == tuple(range(len(self.shape) - 1)) and array.ndim > 1:
            return array  # as a table, a tensor with its channels first would be a copy
        moved = np.moveaxis(array.reshape(self.shape), self.pooled, range(len(self.pooled)))
        return moved.reshape(math.prod(self.shape[axis] for axis in self.pooled), -1)

    def to_statistics_shape(self, by_set: Floats) -> Floats:
        """Reshape one number per set to `statistics_shape`, repeating it within a group."""
        repeats = math.prod(self.statistics_shape) // len(by_set)
        return by_set.repeat(repeats).reshape(self.statistics_shape)


@dataclass(frozen=True, slots=True)
class NormStatistics:
    """The statistics of each set. One without values has centre 0 and scale 1."""

    center: Floats
    scale: Floats
    spread: Floats  # the scale without eps
    count: Floats
    missing: Floats

    @classmethod
    @np.errstate(all="ignore")  # an overflow shows in the result
    def of(
        cls,
        sets: NDArray[Any],
        valid_mask: NDArray[np.bool_] | None,
        *,
        centred: bool,
        ddof: float,
        eps: float,
    ) -> Self:
        """Measure each column of `sets`, skipping NaNs and cells where `valid_mask` is false."""
        step = _SETS_AT_ONCE
        parts = [
            _measure(
                sets[..., start : start + step],
                None if valid_mask is None else valid_mask[..., start : start + step],
            )
            for start in range(0, sets.shape[-1], step)
        ]
        count, missing, mean, std = np.concatenate(parts, axis=1)
        if centred:
            constant = (count <= 1) | (std <= ROUNDING * np.abs(mean))
            center, spread = mean, np.where(constant, 0, std * np.sqrt(count / (count - ddof)))
        else:
            center, spread = np.zeros_like(mean), np.hypot(mean, std)
        scale = np.hypot(spread, math.sqrt(eps))
        return cls(center, np.where((count == 0) | (scale == 0), 1, scale), spread, count, missing)


def _measure(sets: NDArray[Any], valid_mask: NDArray[np.bool_] | None) -> Floats:
    """Each column's count, missing count, mean and standard deviation, at any magnitude."""
    moments = Moments.of(sets, valid_mask)
    _, exponent = np.frexp(np.maximum(moments.max, -moments.min).clip(0))
    exponent[np.abs(exponent) < _SAFE_EXPONENT] = 0
    if exponent.any():  # scaling by a power of two is exact
        moments = Moments.of(np.ldexp(sets, -exponent), valid_mask)
    std = np.sqrt(moments.m2 / np.maximum(moments.count, 1))
    return np.stack([moments.count, moments.missing, *np.ldexp([moments.mean, std], exponent)])
