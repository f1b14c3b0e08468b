"""Feeding samples to a summarizer, as rows with weights."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.io.array_batch import FLOAT64
from zscale.options import Recipe
from zscale.scaler.pre_transform import pre_transform_chains, values_outside_domains
from zscale.schema.infer import ColumnTypes
from zscale.schema.samples import Samples
from zscale.stats.summarizer import Summarizer
from zscale.stats.summary import Summary
from zscale.steps.apply import apply

_SLICE_VALUES = 2**20  # stays in the cache between passes, and bounds what must be copied


class SampleAccumulator:
    """Summarizes the samples' values, and counts the kinds of cell in each column."""

    def __init__(self, features: Sequence[str], recipe: Recipe) -> None:
        sketched, self._pre_transforms = recipe.quantiles, pre_transform_chains(recipe, features)
        self.types = ColumnTypes(features)
        self._summarizer = Summarizer(features, sketched=sketched)
        self._sketched, self._n_samples = sketched, 0

    @property
    def sketch_bytes(self) -> int:
        return self._summarizer.sketch_bytes

    def slices(self, samples: Samples) -> Iterator[Samples]:
        """Count a batch, and cut it into the pieces to `add`."""
        self.types.note_columns(samples)
        self._n_samples += samples.count
        # Sorting into groups pays the more, the more rows it sees, if they need no copy.
        is_table = samples.values.ndim == 2 and samples.valid_mask is None
        in_one_piece = samples.groups is not None and is_table and not self._sketched
        return samples.slices(samples.values.size if in_one_piece else _SLICE_VALUES)

    def add(self, samples: Samples) -> None:
        """Pool every axis but the features', so that each sample becomes some rows."""
        values, no_infinity = self._pre_transformed(samples)
        values = _as_rows(values)
        repeats = len(values) // len(samples.values)
        weights = None if samples.weights is None else np.repeat(samples.weights, repeats)[:, None]
        if samples.valid_mask is not None:
            valid_mask = samples.valid_mask.reshape(values.shape)
            weights = np.where(valid_mask, 1.0 if weights is None else weights, 0)
        groups = None if samples.groups is None else np.repeat(samples.groups, repeats)
        all_finite = self._summarizer.add(values, weights, groups)
        self.types.add(samples, all_finite=all_finite and no_infinity)

    def result(self, labels: Sequence[str]) -> Summary:
        """The summary, in which group `1 + i` gets the name `labels[i]`."""
        return self._summarizer.result(self._n_samples, labels)

    def _pre_transformed(self, samples: Samples) -> tuple[NDArray[Any], bool]:
        """The values to summarize, and False if a pre-transform met or made infinity."""
        if not self._pre_transforms:
            return samples.values, True
        scaled = apply(self._pre_transforms, "forward", samples.values, None, FLOAT64)
        if not scaled.finite:
            for flags, complaint in values_outside_domains(self._pre_transforms, samples.values):
                self.types.note_faults(samples, flags, complaint)
        return scaled.values, scaled.finite


def _as_rows(values: NDArray[Any]) -> NDArray[Any]:
    width = values.shape[-1]
    if values.ndim > 2 and values.strides[-2] == values.itemsize:  # as NCHW: copy plane by plane
        return np.moveaxis(values, -1, 0).reshape(width, -1).T
    return values.reshape(-1, width)
