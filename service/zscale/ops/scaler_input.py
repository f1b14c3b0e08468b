"""What transform, inverse and drift share: reading a call's data for a fitted scaler."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData, InvalidInput, InvalidOption, listed
from zscale.io.batch import Batch
from zscale.io.source import Source
from zscale.kernels.arrays import Values
from zscale.limits import Limits
from zscale.options import ApplyOptions, ScaleOptions
from zscale.scaler.categories import output_names
from zscale.scaler.fitted import FittedScaler
from zscale.schema import align
from zscale.schema.categories import LabelReader
from zscale.schema.groups import GroupLabels, GroupReader
from zscale.schema.missing_codes import LATER_CODES_UP_TO, later_codes
from zscale.schema.missing_values import MissingValues, are_all_real
from zscale.schema.names import find_names
from zscale.schema.nested import Flattener, expand_options
from zscale.schema.reader import Reader
from zscale.schema.samples import Flags, Samples
from zscale.schema.totals import TotalsFilter
from zscale.stats.blocks import column_ranges

_BYTES_PER_LABEL = 200  # in a reader's index, and in an output's name


class FarCodes(NamedTuple):
    """One feature's codes for missing, as they are written, and the cells that hold them."""

    texts: list[str]
    flags: Flags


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
        self._schema = fitted.schema if in_data_units else fitted.answer_schema
        self._recipe, self._label_rows = fitted.recipe, label_rows
        # A cached plan holds this object, so a reference to the scaler would keep that alive.
        self._value_range, self._stored_missing = fitted.value_range, fitted.recipe.missing_values
        is_stored = label_rows is fitted.label_rows
        self._group_labels = (
            fitted.group_labels if is_stored else GroupLabels(label_rows, fitted.schema)
        )
        self._has_own_statistics, self._in_data_units = bool(fitted.labels), in_data_units
        # For each feature in use: its index among the fitted ones (None for all), the name of its
        # column, and its fitted name. Under `scale_as` those differ, and a feature may recur.
        self.indices, self.columns = features_in_use(fitted, options)
        self.features = fitted.features
        if self.indices is not None:
            self.features = tuple(fitted.features[index] for index in self.indices)
        self.expands = bool(fitted.expansions) and not fitted.expansions.keys().isdisjoint(
            self.features
        )
        self._adds_columns = self.expands or getattr(options, "passthrough", True) is not True
        self.outputs = _outputs(fitted, self.columns, self.features) if self._adds_columns else []
        self.read_names = self.columns  # an inverse reads the outputs
        if self.expands and not in_data_units:
            self.read_names = tuple(chain.from_iterable(self.outputs))
        self._fitted_columns, self._categories = fitted.schema.by_name, dict[str, LabelReader]()
        if self.columns != self.features:
            self._use_aliases()
        for column, name in zip(self.columns, self.features, strict=True) if self.expands else ():
            if in_data_units and name in fitted.categories:
                known, missing = fitted.categories[name].codes, fitted.recipe.missing_values
                self._categories[column] = LabelReader(name, known, fitted.schema, missing)
        self.pools_unseen = (options.unseen_group or fitted.recipe.unseen_group) == "pooled"
        reader = self._new_reader(options)
        labels = fitted.labels or tuple(label_rows)
        labels += tuple(label for one in fitted.categories.values() for label in one.codes)
        self._hints = align.read_hints(
            fitted.recipe if in_data_units else None, self._schema, labels, options
        )
        self._column_finder = reader.column_finder
        self._flattener = Flattener(fitted.schema.nested) if fitted.schema.nested else None
        self._shared_reader = reader if reader.is_reusable else None
        self.notices = align.mask_notices(fitted.schema, options)
        self.empty_features = None  # flags for those that have no values yet, if any may
        if fitted.has_empty_statistics:
            self.empty_features = np.isnan(self.in_use(fitted.center)[0])
        self._optional = self.empty_features  # flags for the columns that may be absent or text
        if self.read_names is not self.columns:  # an inverse needs no missing indicators
            is_empty = np.isnan(self.in_use(fitted.center)[0])
            has_indicator = [fitted.recipe.of_feature(n).missing_indicator for n in self.features]
            self._optional = np.array(
                [
                    is_empty[index] or (has_indicator[index] and name == names[-1])
                    for index, names in enumerate(self.outputs)
                    for name in names
                ],
                np.bool_,
            )

    def in_use(self, by_feature: NDArray[Any]) -> NDArray[Any]:
        """An array over the fitted features, cut to those in use."""
        return by_feature if self.indices is None else by_feature[..., self.indices]

    @property
    def nbytes(self) -> int:
        """About how much memory it may come to take, beside what the scaler has."""
        return 4096 + self._column_finder.nbytes + _BYTES_PER_LABEL * len(self._hints.fitted_labels)

    def far_codes(
        self, samples: Samples, values: Values, declared: MissingValues | None = None
    ) -> dict[int, FarCodes]:
        """By the index of a feature in use, its codes such as -999 that are far from the fit.

        `declared` is the call's `missing_values`, which may say that they are real.
        """
        if len(samples.arranged.sent_shape) > 2 or not values.size:
            return {}
        (low, high), found = self.in_use(self._value_range), {}
        options = declared, self._stored_missing
        lowest = column_ranges(values).low
        for index in np.flatnonzero((lowest <= LATER_CODES_UP_TO) & (lowest < low)).tolist():
            is_real = any(are_all_real(option, self.features[index]) for option in options)
            column = values[..., index]
            if not is_real and (texts := later_codes(column, low[index], high[index])):
                flags = np.isclose(column[..., None], np.array(texts, float), rtol=1e-7)
                found[index] = FarCodes(texts, flags.any(axis=-1))
        return found

    def samples(
        self,
        source: Source,
        options: ApplyOptions,
        limits: Limits,
        *,
        allow_other_units: bool = False,
        totals_filter: TotalsFilter | None = None,
    ) -> Iterator[Samples]:
        """Every real cell is a number or missing. The numbers may still be infinite."""
        if (reader := self._shared_reader) is None:
            reader = self._new_reader(options)
            reader.column_finder = self._column_finder
        schema, axis = self._schema, self._recipe.feature_axis
        n_rows = 0

        def counted(batch: Batch) -> Batch:
            nonlocal n_rows
            n_rows = batch.shape[0] if batch.shape else 1
            return batch

        try:
            as_sent: Iterator[Batch] = map(counted, source.batches(self._hints))
            if self._flattener is not None:
                as_sent = self._flattener.flatten(as_sent, limits)
            batches = align.arrange_like(as_sent, reader, schema, axis, options, limits)
            for samples in reader.read(batches, limits, totals_filter):
                if samples.kinds is not None:
                    samples.refuse_non_numbers(
                        allow_absent=options.absent == "missing",
                        allow_other_units=allow_other_units,
                        exempt=self._optional,
                    )
                yield samples
        except InvalidInput as refusal:
            if isinstance(refusal, InvalidData) and not refusal.faulty_values:
                # The batch as a whole does not fit, as when it has another width.
                refusal.faulty_values = dict.fromkeys(self.features, n_rows)
            source.explain(refusal)
            raise

    def _new_reader(self, options: ApplyOptions) -> Reader:
        recipe = self._recipe if self._in_data_units else None
        chosen = None if self.indices is None else self.read_names
        return align.reader_for(
            self._schema,
            options,
            recipe,
            self._groups(options),
            chosen,
            fitted=self._fitted_columns,
            categories=self._categories,
            adds_columns=self._adds_columns,
        )

    def _use_aliases(self) -> None:
        """Have each column of `scale_as` read with its feature's unit and missing values."""
        pairs = list(zip(self.columns, self.features, strict=True))
        self._fitted_columns = {column: self._fitted_columns[name] for column, name in pairs}
        if isinstance(by_name := self._recipe.missing_values, dict):
            by_column = {column: by_name[name] for column, name in pairs if name in by_name}
            self._recipe = self._recipe.model_copy(update={"missing_values": by_column})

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


def features_in_use(
    fitted: FittedScaler, options: ApplyOptions
) -> tuple[Sequence[int] | None, tuple[str, ...]]:
    """The indices of the features that a call chooses (None for all), and their columns' names."""
    features, schema = fitted.features, fitted.schema
    options = expand_options(options, schema.nested, fitted.features)
    exclude, aliases = None, dict[str, str]()
    if isinstance(options, ScaleOptions):
        exclude, aliases = options.exclude, options.scale_as or {}
    if options.features is None and not exclude and not aliases:
        return None, features
    if options.features == []:
        raise InvalidOption("'features' is empty. Name some, or leave it out for all.")
    indices = [] if aliases else list(range(len(features)))
    if options.features is not None:
        indices = find_names("features", options.features, features, "fitted features")
    if exclude:
        excluded = {
            schema.names[i] for i in find_names("exclude", exclude, schema.names, "columns")
        }
        indices = [index for index in indices if features[index] not in excluded]
    columns = [features[index] for index in indices]
    if both := [name for name in aliases if name in columns or name in (exclude or ())]:
        raise InvalidOption(
            f"'scale_as' names {listed(both)}, and so does 'features' or 'exclude'. Choose one."
        )
    for column, feature in aliases.items():
        indices += find_names("scale_as", [feature], features, "fitted features")
        columns.append(column)
    if not indices:
        raise InvalidOption("'features' and 'exclude' leave no feature.")
    return indices, tuple(columns)


def _outputs(
    fitted: FittedScaler, columns: Sequence[str], features: Sequence[str]
) -> list[tuple[str, ...]]:
    """The names of the outputs of each of these columns, which hold these features."""
    return [
        output_names(name, fitted.recipe, fitted.categories, column)
        if name in fitted.expansions
        else (column,)
        for column, name in zip(columns, features, strict=True)
    ]
