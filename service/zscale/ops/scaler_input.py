"""What transform, inverse and drift share: reading a call's data for a fitted scaler."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidInput, InvalidOption
from zscale.io.source import Source
from zscale.limits import Limits
from zscale.options import ApplyOptions
from zscale.scaler.fitted import FittedScaler
from zscale.schema import align
from zscale.schema.groups import GroupLabels, GroupReader
from zscale.schema.names import find_names
from zscale.schema.reader import Reader
from zscale.schema.samples import Samples


class ScalerInput:
    """The features that a call uses, and its data as checked samples of them.

    Calls may share one if they differ only in their data, mask and groups.
    """

    def __init__(
        self,
        fitted: FittedScaler,
        options: ApplyOptions,
        label_rows: Mapping[str, int],
        *,
        in_data_units: bool = True,
    ) -> None:
        """`label_rows` gives the groups that matter to the call, and the row of each.

        `missing_values` and the like apply only to data `in_data_units`, not to standardized data.
        """
        self._schema, self._recipe, self._label_rows = fitted.schema, fitted.recipe, label_rows
        is_stored = label_rows is fitted.label_rows
        self._group_labels = (
            fitted.group_labels if is_stored else GroupLabels(label_rows, fitted.schema)
        )
        self._has_own_statistics, self._in_data_units = bool(fitted.labels), in_data_units
        self.indices: Sequence[int] | None = None  # among the fitted features; None for all
        self.features = fitted.features
        if options.features is not None:
            if not options.features:
                raise InvalidOption("'features' is empty. Name some, or leave it out for all.")
            self.indices = find_names(
                "features", options.features, self.features, "fitted features"
            )
            self.features = tuple(fitted.features[index] for index in self.indices)
        self.pools_unseen = (options.unseen_group or fitted.recipe.unseen_group) == "pooled"
        reader = self._new_reader(options)
        labels = fitted.labels or tuple(label_rows)
        self._hints = align.read_hints(
            fitted.recipe if in_data_units else None, fitted.schema, labels, options
        )
        self._columns = reader.column_finder
        self._shared_reader = reader if reader.is_reusable else None
        self.notices = align.mask_notices(fitted.schema, options)
        self.empty_features = None  # flags for those that have no values yet, if any may
        if fitted.has_empty_statistics:
            self.empty_features = np.isnan(self.in_use(fitted.center)[0])

    def in_use(self, by_feature: NDArray[Any]) -> NDArray[Any]:
        """An array over the fitted features, cut to those in use."""
        return by_feature if self.indices is None else by_feature[..., self.indices]

    @property
    def nbytes(self) -> int:
        """About how much memory it may come to take, beside what the scaler has."""
        return 4096 + self._columns.nbytes

    def samples(self, source: Source, options: ApplyOptions, limits: Limits) -> Iterator[Samples]:
        """Every real cell is a number or missing. The numbers may still be infinite."""
        if (reader := self._shared_reader) is None:
            reader = self._new_reader(options)
            reader.column_finder = self._columns
        schema, axis = self._schema, self._recipe.feature_axis
        try:
            as_sent = source.batches(self._hints)
            batches = align.arrange_like(as_sent, reader, schema, axis, options, limits)
            for samples in reader.read(batches, limits):
                if samples.kinds is not None:
                    allow_absent = options.absent == "missing"
                    samples.refuse_non_numbers(
                        allow_absent=allow_absent, exempt=self.empty_features
                    )
                yield samples
        except InvalidInput as refusal:
            source.explain(refusal)
            raise

    def _new_reader(self, options: ApplyOptions) -> Reader:
        recipe = self._recipe if self._in_data_units else None
        chosen = None if self.indices is None else self.features
        return align.reader_for(
            self._schema,
            options,
            recipe,
            self._groups(options),
            chosen,
            fitted=self._schema.by_name,
        )

    def _groups(self, options: ApplyOptions) -> GroupReader | None:
        rows = self._label_rows
        if not rows and options.has_groups and not self.pools_unseen:
            raise InvalidOption(
                "The call has groups, but the scaler was fitted without any, and no group has its "
                "own gamma or beta. Leave them out, or pass unseen_group='pooled'."
            )
        if not rows:
            return None
        # With shared statistics, a group without a gamma of its own simply has the shared one.
        is_strict = self._has_own_statistics and not self.pools_unseen
        return GroupReader(
            options.groups,
            options.group_columns or self._recipe.group_columns,
            self._schema,
            self._group_labels,
            known=rows,
            unknown="error" if is_strict else "pooled",
            allow_missing=self.pools_unseen,
        )
