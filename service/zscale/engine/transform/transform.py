"""Transform and inverse: a scaler's steps, applied to each batch of a call's data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.steps import CenterScale
from zscale.core.steps.apply import FAR, Direction, apply
from zscale.engine.inputs.checked import CheckedBatch, Observer
from zscale.engine.inputs.names import flagged
from zscale.engine.inputs.samples import INFINITE, Samples
from zscale.engine.options import InverseOptions, TransformOptions
from zscale.engine.scaler import gamma_beta
from zscale.engine.scaler.fitted import FittedScaler
from zscale.engine.scaler.inputs import ScalerInput
from zscale.engine.scaler.parameters import Parameters
from zscale.engine.scaler.pre_transform import refuse_outside_ranges, values_outside_domains
from zscale.engine.scaler.sizes import check_group_parameters
from zscale.engine.scaler.small_groups import small_group_notice
from zscale.engine.transform.output_types import fit_to_types, output_types, working_type
from zscale.engine.transform.shortcut import plain_result
from zscale.errors import InvalidOption, Notice, listed
from zscale.formats.batch import CellKind, Result
from zscale.formats.numpy.batch import FLOAT64
from zscale.formats.source import Source
from zscale.limits import Limits

_OWN_OPTIONS = frozenset({*TransformOptions.model_fields, *InverseOptions.model_fields})
_ECHOED = (
    *("columns", "index", "features", "absent", "feature_axis", "mask"),
    *("group_by", "groups", "unseen_group", *gamma_beta.OPTIONS),
)


class Transformation:
    """One call. The type of its options gives the direction."""

    def __init__(self, fitted: FittedScaler, options: TransformOptions | InverseOptions) -> None:
        self._fitted, self._options = fitted, options
        self.notices: list[Notice] = []  # complete after the last result
        self._is_forward = isinstance(options, TransformOptions)
        self._direction: Direction = "forward" if self._is_forward else "backward"
        self._may_be_plain = options.model_fields_set.isdisjoint(_OWN_OPTIONS)
        self._listed = (
            None if self._may_be_plain or options.features else gamma_beta.has_list(options)
        )

    def results(
        self, source: Source, limits: Limits, observer: Observer | None = None
    ) -> Iterator[Result]:
        """A result for each batch. `observer` sees each batch that has passed every check."""
        fitted = self._fitted
        if self._may_be_plain and (
            result := plain_result(fitted, source, self._direction, observer)
        ):
            yield result
            return
        self._prepare(limits)
        for samples in self._input.samples(source, limits):
            result = self._result(samples)
            if observer is not None:
                observer(CheckedBatch.of(samples, self._input.places))
            yield result
        self.notices[:0] = (*source.notices, *self._input.notices)

    def echo(self) -> dict[str, Any]:
        """The options that the opposite call needs to undo this one."""
        if self._may_be_plain:
            return {}
        echo = self._options.given(*_ECHOED)
        if self._listed and self._options.absent == "missing":  # keys that are added come last
            for name, given in self._options.given(*gamma_beta.OPTIONS).items():
                echo[name] = gamma_beta.by_name(given, self._fitted.features)
        return echo

    def _prepare(self, limits: Limits) -> None:
        """Check the options against the scaler, and work out the steps."""
        fitted, options = self._fitted, self._options
        has_gamma_or_beta = not options.model_fields_set.isdisjoint(gamma_beta.OPTIONS)
        if has_gamma_or_beta:
            check_group_parameters(len(fitted.features), limits, fitted.recipe, options)
        rows = self._label_rows() if has_gamma_or_beta else fitted.label_rows
        self._input = ScalerInput(fitted, options, rows, in_data_units=self._is_forward)
        self._parameters = self._own_parameters(rows)
        is_stored = self._parameters is fitted.parameters
        self._chains = fitted.chains if is_stored else self._parameters.chains()
        if not self._is_forward:
            self._check_invertible()

    def _label_rows(self) -> Mapping[str, int]:
        if self._fitted.labels:
            return self._fitted.label_rows
        options = self._options
        labels = {**self._fitted.label_rows, **(options.group_gamma or {})}
        return {label: row for row, label in enumerate(labels | (options.group_beta or {}), 1)}

    def _own_parameters(self, rows: Mapping[str, int]) -> Parameters:
        """The scaler's parameters, with what the call's options change."""
        fitted, data, options = self._fitted, self._input, self._options
        parameters = fitted.parameters
        if data.places is not None:
            parameters = parameters.select(data.places)
        if fitted.has_empty_statistics and data.pools_unseen:
            parameters = parameters.with_empty_groups_pooled()
        if isinstance(options, TransformOptions) and options.clip is not None:
            parameters = parameters.with_clip(options.clip or None)
        if options.given(*gamma_beta.OPTIONS):
            parameters = self._with_own_gamma_beta(parameters, rows)
        if isinstance(options, InverseOptions) and options.spread:
            if not parameters.is_linear.all():
                names = flagged(data.features, ~parameters.is_linear)
                raise InvalidOption(
                    f"'spread' needs a linear transform, and that of {names} is not. Invert the "
                    "two ends of an interval instead, or choose other 'features'."
                )
            parameters = parameters.for_spreads()
        return parameters

    def _with_own_gamma_beta(self, parameters: Parameters, rows: Mapping[str, int]) -> Parameters:
        fitted, data, options = self._fitted, self._input, self._options
        stored = {name: data.in_use(fitted.stored_table(name, rows)) for name in gamma_beta.NEUTRAL}
        gamma, beta = (
            gamma_beta.table(name, options, table, data.features, rows, fitted.features)
            for name, table in stored.items()
        )
        return replace(parameters, gamma=gamma, beta=beta)

    def _check_invertible(self) -> None:
        gamma = self._parameters.gamma
        if not gamma.all():
            names = flagged(self._input.features, ~gamma.all(axis=0))
            raise InvalidOption(
                f"gamma is 0 for {names}, which maps every value to beta, so there is no "
                "inverse. Leave the feature out with 'features'."
            )

    def _result(self, samples: Samples) -> Result:
        batch, columns, real = samples.batch, samples.columns, samples.real
        if self._listed and columns.by_name:
            self._check_order(samples, self._listed)
        dtypes = output_types(batch, columns.positions, self._options.dtype)
        given = samples.values if real is None else np.where(real, samples.values, np.nan)
        dtype, room = working_type(dtypes), None
        is_final = dtypes.count(dtype) == len(dtypes) and not self._fitted.has_empty_statistics
        if is_final and not columns.all_one_feature:
            room = batch.room_for_results(len(dtypes), dtype)
        scaled = apply(self._chains, self._direction, given, samples.groups, dtype, room)
        if not scaled.finite:
            self._refuse_undefined(samples, given)
        if self._fitted.has_empty_statistics:
            self._refuse_without_statistics(samples, given, scaled.values)
        warned = [notice.code for notice in self.notices]
        if scaled.far and "far_from_center" not in warned:
            self._warn_of_distance(samples, given)
        if self._is_forward and samples.groups is not None and "small_group" not in warned:
            notice = small_group_notice(self._fitted, self._input.places, samples)
            self.notices += [notice] if notice else []
        values = fit_to_types(samples, scaled, dtypes)
        padding = None if real is None else ~real
        if columns.all_one_feature:
            values, padding = values[..., 0], None if padding is None else padding[..., 0]
        result = Result(batch, columns.names, columns.positions, values, dtypes, padding)
        result.is_complete, result.is_in_room = scaled.complete and real is None, room is not None
        if self._fitted.has_empty_statistics:
            result = self._without_empty(result, samples)
        if batch.names is None and len(result.names) > (width := batch.shape[-1]):
            # Rows have no names for features that they lack, so they keep their width.
            return _only(result, [i for i, column in enumerate(result.columns) if column < width])
        return result

    def _refuse_undefined(self, samples: Samples, values: NDArray[Any]) -> None:
        """Raise for a value that is infinite, or that a pre-transform has no result for."""
        samples.refuse(np.isinf(values), INFINITE)
        if not self._is_forward:
            return refuse_outside_ranges(self._chains, samples, values)
        for flags, complaint in values_outside_domains(self._chains, values):
            samples.refuse(flags, complaint)
        return None

    def _refuse_without_statistics(
        self, samples: Samples, values: NDArray[Any], results: NDArray[Any]
    ) -> None:
        no_values = "the fit had no values for that feature, or for its group"
        samples.refuse(np.isnan(results) & ~np.isnan(values), f", but {no_values}. Append some.")
        if self._is_forward:
            samples.refuse(
                np.isnan(results) & self._parameters.is_filled[0],
                f", and cannot be filled, as {no_values}. Append some, exclude the feature, or "
                "turn its 'fill' off in 'per_feature'.",
            )

    def _check_order(self, samples: Samples, option: str) -> None:
        present = [c for c in samples.columns.positions if c < samples.batch.shape[-1]]
        if present != sorted(present):
            raise InvalidOption(
                f"{option!r} is a list, but the columns are not in the fitted order, "
                f"{listed(samples.features)}. Give it as an object by name, or send 'features'."
            )

    def _warn_of_distance(self, samples: Samples, values: NDArray[Any]) -> None:
        chains = [chain.up_to(CenterScale) for chain in self._chains]
        far = np.abs(apply(chains, "forward", values, samples.groups, FLOAT64).values) > FAR
        far &= ~np.isnan(values) & ~self._parameters.has_knots  # a far fill value is intended
        if not far.any():
            return
        feature = int(np.argmax(far)) % far.shape[-1]
        message = f", more than {FAR} scales from the centre. Check its unit."
        self.notices.append(
            Notice("far_from_center", samples.describe(far[..., feature], feature) + message)
        )

    def _without_empty(self, result: Result, samples: Samples) -> Result:
        """A feature with no values yet may hold text, so it passes through, if it is there.

        Only where `missing_values` may have to turn its cells into nulls is it written.
        """
        empty = self._input.empty_features
        assert empty is not None
        passes = np.broadcast_to(empty, len(result.columns)).copy()
        width = result.batch.shape[-1]
        if self._fitted.recipe.missing_values:
            kinds = np.zeros(1) if samples.kinds is None else samples.kinds
            is_text = (kinds == CellKind.NOT_A_NUMBER).any(axis=tuple(range(kinds.ndim - 1)))
            passes &= is_text | np.greater_equal(result.columns, width)
        return _only(result, np.flatnonzero(~passes).tolist()) if passes.any() else result


def _only(result: Result, places: Sequence[int]) -> Result:
    width = result.batch.shape[-1]
    names, columns = list(result.names[:width]), []
    for column in (result.columns[place] for place in places):
        columns.append(column if column < width else len(names))
        if column >= width:
            names.append(result.names[column])
    padding = None if result.padding is None else result.padding[..., places]
    dtypes = [result.dtypes[place] for place in places]
    return Result(result.batch, names, columns, result.values[..., places], dtypes, padding)
