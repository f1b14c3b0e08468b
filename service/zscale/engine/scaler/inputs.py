"""What transform, inverse and drift share: reading a call's data for a fitted scaler."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from zscale.core.summary.moments import Floats
from zscale.engine.inputs import like_fitted
from zscale.engine.inputs.groups import GroupReader
from zscale.engine.inputs.names import find_names
from zscale.engine.inputs.samples import Samples
from zscale.engine.options import ApplyOptions
from zscale.engine.scaler.fitted import FittedScaler
from zscale.errors import InvalidOption
from zscale.formats.source import Source
from zscale.limits import Limits


class ScalerInput:
    """The features that a call uses, and its data as checked samples of them."""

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
        self._fitted, self._options = fitted, options
        self.places: Sequence[int] | None = None  # among the fitted features; None for all
        self.features, chosen = fitted.features, None
        if options.features is not None:
            if not options.features:
                raise InvalidOption("'features' is empty. Name some, or leave it out for all.")
            self.places = find_names("features", options.features, self.features, "fitted features")
            self.features = chosen = tuple(fitted.features[place] for place in self.places)
        self.pools_unseen = (options.unseen_group or fitted.recipe.unseen_group) == "pooled"
        recipe = fitted.recipe if in_data_units else None
        self._reader = like_fitted.reader_for(
            fitted.layout, options, recipe, self._groups(label_rows), chosen
        )
        self.notices = like_fitted.mask_notices(fitted.layout, options)
        self.empty_features = None  # flags for those that have no values yet, if any may
        if fitted.has_empty_statistics:
            self.empty_features = np.isnan(self.in_use(fitted.center)[0])

    def in_use(self, by_feature: Floats) -> Floats:
        """An array over the fitted features, cut to those in use."""
        return by_feature if self.places is None else by_feature[..., self.places]

    def samples(self, source: Source, limits: Limits) -> Iterator[Samples]:
        """Every real cell is a number or missing. The numbers may still be infinite."""
        fitted, options, reader = self._fitted, self._options, self._reader
        axis, allow_absent = fitted.recipe.feature_axis, options.absent == "missing"
        with source.explaining_refusals():
            batches = like_fitted.open_batches(source, reader, fitted.layout, axis, options, limits)
            for samples in reader.read(batches, limits):
                samples.refuse_non_numbers(allow_absent=allow_absent, exempt=self.empty_features)
                yield samples

    def _groups(self, rows: Mapping[str, int]) -> GroupReader | None:
        fitted, options = self._fitted, self._options
        if not rows and options.has_groups and not self.pools_unseen:
            raise InvalidOption(
                "The call has groups, but the scaler was fitted without any, and no group has its "
                "own gamma or beta. Leave them out, or pass unseen_group='pooled'."
            )
        if not rows:
            return None
        # With shared statistics, a group without a gamma of its own simply has the shared one.
        is_strict = bool(fitted.labels) and not self.pools_unseen
        return GroupReader(
            options.groups,
            options.group_columns or fitted.recipe.group_columns,
            fitted.layout,
            known=rows,
            unknown="error" if is_strict else "pooled",
            allow_missing=self.pools_unseen,
        )
