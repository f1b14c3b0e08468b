"""What transform, inverse and drift share: holding a call's data against a fitted scaler."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from zscale.core.summary.moments import Floats
from zscale.engine.inputs.groups import Groups
from zscale.engine.inputs.names import find
from zscale.engine.inputs.reader import Reader
from zscale.engine.inputs.samples import Samples
from zscale.engine.options import ApplyOptions
from zscale.engine.scaler.fitted import FittedScaler
from zscale.errors import InvalidOption, Notice
from zscale.formats.source import Source
from zscale.limits import Limits


class Application:
    """The features that a call uses, and its data as checked samples of them."""

    def __init__(
        self,
        fitted: FittedScaler,
        options: ApplyOptions,
        label_rows: Mapping[str, int],
        *,
        apply_sentinels: bool = True,
    ) -> None:
        """`label_rows` gives the groups that matter to the call, and the row of each."""
        self._fitted, self._options = fitted, options
        self._places: Sequence[int] | None = None
        self.features, chosen = fitted.features, None
        if options.features is not None:
            if not options.features:
                raise InvalidOption("'features' is empty. Name some, or leave it out for all.")
            self._places = find("features", options.features, fitted.features, "fitted features")
            self.features = chosen = tuple(fitted.features[place] for place in self._places)
        self.pools_unseen = (options.unseen_group or fitted.recipe.unseen_group) == "pooled"
        self._reader = Reader(
            fitted.layout,
            fitted.recipe,
            options,
            chosen=chosen,
            groups=self._groups(label_rows),
            apply_sentinels=apply_sentinels,
        )
        # The features that have no values yet; None if there are none.
        self.unfilled = np.isnan(self.narrowed(fitted.center)[0]) if fitted.has_gaps else None

    @property
    def notices(self) -> list[Notice]:
        return self._reader.notices

    def narrowed(self, by_feature: Floats) -> Floats:
        """An array over the fitted features, cut to those in use."""
        return by_feature if self._places is None else by_feature[..., self._places]

    def samples(self, source: Source, limits: Limits) -> Iterator[Samples]:
        """Every real cell is a number or missing. The numbers may still be infinite."""
        allow_absent = self._options.absent == "missing"
        for samples in self._reader.read(self._reader.views(source, limits), limits):
            samples.refuse_non_numbers(allow_absent=allow_absent, exempt=self.unfilled)
            yield samples

    def _groups(self, rows: Mapping[str, int]) -> Groups | None:
        options = self._options
        has_labels = options.groups is not None or options.group_by is not None
        if not rows and has_labels and not self.pools_unseen:
            raise InvalidOption(
                "The call has groups, but the scaler was fitted without any, and no group has its "
                "own gamma or beta. Leave them out, or pass unseen_group='pooled'."
            )
        if not rows:
            return None
        # With shared statistics, a group without a gamma of its own simply has the shared one.
        is_strict = bool(self._fitted.labels) and not self.pools_unseen
        return Groups(
            rows, unknown="error" if is_strict else "pooled", allow_missing=self.pools_unseen
        )
