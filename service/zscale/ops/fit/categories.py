"""Decides which columns of a fit are categorical features, and counts their labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from zscale.io.batch import ColumnType
from zscale.io.labels import check_distinct_numbers
from zscale.io.nested import Nested
from zscale.limits import Limits
from zscale.options import Recipe
from zscale.schema.axes import ArrangedBatch
from zscale.schema.categories import check_label_count, label_type
from zscale.schema.infer import SuggestiveNames, label_columns
from zscale.schema.profile import ColumnProfile
from zscale.schema.reader import Reader
from zscale.schema.samples import Samples
from zscale.schema.schema import Schema
from zscale.stats.label_counts import LabelCounts, label_bytes


def categorical_in_first_rows(
    schema: Schema,
    recipe: Recipe,
    reader: Reader,
    first: ArrangedBatch,
    nested: Sequence[Nested],
    limits: Limits,
) -> list[str]:
    """The candidates that hold labels, as far as the first batch shows. `reader` reads them all."""
    profile = ColumnProfile(reader.features, SuggestiveNames())
    for samples in replace(reader, mask=None).read([first], limits):
        profile.add_batch(samples)
    return categorical_in_profiles(schema, recipe, [profile], nested)


def categorical_in_profiles(
    schema: Schema, recipe: Recipe, profiles: Sequence[ColumnProfile], nested: Sequence[Nested]
) -> list[str]:
    """The candidates that `categorical` takes when it is given for all, and has not taken yet."""
    entries, fields = recipe.per_feature or {}, {one.name for one in nested}
    return [
        name
        for name in label_columns(schema.columns, profiles, recipe.categorical_features)
        if entries.get(name, {}).get("categorical") is not False and name not in fields
    ]


class LabelCounter:
    """Counts the labels of a pass's categorical features, and notes the type of each."""

    def __init__(self, features: Iterable[str]) -> None:
        self._counts = {name: Counter[str]() for name in features}
        self.types: dict[str, ColumnType] = {}
        self._had_numbers: set[str] = set()
        self.nbytes = 0

    def add(self, samples: Samples) -> None:
        for index, column in samples.labels.items():
            weights: Any = None if samples.valid_mask is None else samples.valid_mask[..., index]
            if (by_cell := samples.cell_weights) is not None:
                of_feature = np.broadcast_to(by_cell, samples.stored.shape)[..., index]
                weights = of_feature if weights is None else of_feature * weights
            name = samples.features[index]
            counts = column.counts(None if weights is None else weights.ravel())
            total = self._counts[name]
            self.nbytes += label_bytes({name: dict.fromkeys(counts.keys() - total.keys(), 0)})
            total.update(counts)
            check_label_count(name, len(total))
            position = samples.columns.positions[index]
            if counts and samples.batch.declared_types()[position] in ("integer", "float"):
                self._had_numbers.add(name)
            if counts and name not in self.types:
                self.types[name] = label_type(samples.batch, position, counts) or "text"

    def result(self) -> LabelCounts:
        for name in self._had_numbers:
            check_distinct_numbers(self._counts[name])
        return self._counts
