"""Transform and inverse: a scaler's steps, applied to each batch of a call's data."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidOption, Notice, listed
from zscale.io.answers import Answer
from zscale.io.array_batch import FLOAT64
from zscale.io.batch import CellKind, Result
from zscale.io.nested.batch import FlatBatch
from zscale.io.source import Source
from zscale.kernels.arrays import Values, as_array
from zscale.limits import Limits
from zscale.ops.output_types import fit_to_types, output_types, working_type
from zscale.ops.transform_plan import Options, plan_for
from zscale.scaler import gamma_beta
from zscale.scaler.checks import check_group_parameters
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.pre_transform import (
    refuse_outside_ranges,
    values_outside_domains,
)
from zscale.schema.missing_codes import codes_error
from zscale.schema.samples import INFINITE, Observer, Samples
from zscale.steps import CenterScale
from zscale.steps.apply import FAR, apply

_ECHOED = (
    *("columns", "index", "features", "exclude", "scale_as", "absent", "feature_axis", "mask"),
    *("group_by", "groups", "unseen_group", *gamma_beta.OPTIONS),
)
_ANY_ECHOED = frozenset(_ECHOED)


class Transformation:
    """One call. The type of its options gives the direction."""

    def __init__(self, fitted: FittedScaler, options: Options) -> None:
        self._fitted, self._options = fitted, options
        self.notices: list[Notice] = []  # complete after the last result
        self._answer_names: Sequence[str] | None = None  # if they are not the request's

    def results(
        self, source: Source, limits: Limits, observer: Observer | None = None
    ) -> Iterator[Result]:
        """A result for each batch. `observer` sees each batch that has passed every check."""
        fitted, options = self._fitted, self._options
        if not options.model_fields_set.isdisjoint(gamma_beta.OPTIONS):
            check_group_parameters(len(fitted.features), limits, fitted.recipe, options)
        self._plan = plan = plan_for(fitted, options)
        for samples in plan.input.samples(source, options, limits):
            if plan.encoder or plan.decoder or type(samples.batch) is FlatBatch:
                result = self._answer(samples, limits).for_writers()
                self._answer_names = result.names
            else:
                result = self._in_place(samples)
            if observer is not None and not options.scale_as:  # those columns are not the features
                observer(samples, plan.input.indices)
            yield result
        if source.notices or plan.input.notices:
            self.notices[:0] = (*source.notices, *plan.input.notices)

    def echo(self) -> dict[str, Any]:
        """The options that the opposite call needs to undo this one."""
        options = self._options
        if options.model_fields_set.isdisjoint(_ANY_ECHOED):
            return {}
        echo = options.given(*_ECHOED)
        if "columns" in echo and self._answer_names is not None:
            echo["columns"] = list(self._answer_names)
        # Keys that are added come last, so a list would be out of order.
        if options.absent == "missing" and not options.features and gamma_beta.has_list(options):
            for name, value in options.given(*gamma_beta.OPTIONS).items():
                echo[name] = gamma_beta.by_name(
                    value, self._fitted.recipe.numeric(self._plan.input.features)
                )
        return echo

    def _in_place(self, samples: Samples) -> Result:
        """The result of a call in which each feature keeps its column."""
        result = self._result(samples, is_last_stage=True)
        if unchanged := self._unchanged_features(samples):
            result = _only(result, [i for i in range(len(result.columns)) if i not in unchanged])
        return _of_sent_width(result)

    def _answer(self, samples: Samples, limits: Limits) -> Answer:
        """The result of a call that adds or removes columns, or has nested ones."""
        encoder, decoder, batch = self._plan.encoder, self._plan.decoder, samples.batch
        if decoder is not None:
            answer = decoder.answer(samples, *self._by_feature(decoder.features(samples)))
        elif encoder is not None:
            answer = encoder.answer(samples, *self._by_feature(samples), limits)
        else:
            answer = Answer.of(self._in_place(samples))
        if not isinstance(batch, FlatBatch):
            return answer
        return batch.restore(
            answer, stays_flat=getattr(self._options, "passthrough", True) is not True
        )

    def _by_feature(self, samples: Samples) -> tuple[Result, list[int]]:
        """The input of the last stage: the result, and the batch's features that pass through."""
        result, width = self._result(samples, is_last_stage=False), samples.batch.shape[-1]
        unchanged = self._unchanged_features(samples)
        return result, [index for index in unchanged if samples.columns.positions[index] < width]

    def _result(self, samples: Samples, *, is_last_stage: bool) -> Result:
        """The scaled values, with a column for each feature."""
        plan, has_empty = self._plan, self._fitted.has_empty_statistics
        batch, columns, valid_mask = samples.arranged.batch, samples.columns, samples.valid_mask
        if plan.listed and columns.by_name:
            self._check_order(samples, plan.listed)
        dtypes = output_types(batch, columns, self._options.dtype, plan.needs_float64)
        inputs = (
            samples.stored if valid_mask is None else np.where(valid_mask, samples.values, np.nan)
        )
        dtype, buffer = working_type(dtypes), None
        is_final = dtypes.count(dtype) == len(dtypes)
        if is_final and is_last_stage and not (has_empty or columns.all_one_feature):
            buffer = batch.output_buffer(len(dtypes), dtype)
        scaled = plan.program.run(inputs, samples.groups, dtype, buffer)
        if scaled.low:
            self._refuse_missing_codes(samples, inputs)
        if not scaled.finite:
            self._refuse_undefined(samples, as_array(inputs))
        if has_empty:
            self._refuse_without_statistics(samples, as_array(inputs), scaled.values)
        if scaled.far and not self.notices:
            self._warn_of_distance(samples, as_array(inputs))
        values, padding = scaled.values, None if valid_mask is None else ~valid_mask
        if not (is_final and scaled.finite and valid_mask is None):
            values = fit_to_types(samples, scaled, dtypes)
        if columns.all_one_feature:
            values, padding = values[..., 0], None if padding is None else padding[..., 0]
        result = Result(batch, columns.names, columns.positions, values, dtypes, padding)
        result.is_complete, result.is_in_output_buffer = (
            scaled.complete and valid_mask is None,
            buffer is not None,
        )
        return result

    def _refuse_missing_codes(self, samples: Samples, values: Values) -> None:
        """Raise for a code such as -999 that is far from the fitted values."""
        data = self._plan.input
        if found := data.far_codes(samples, values, self._plan.missing_values):
            codes = {data.features[index]: each.texts for index, each in found.items()}
            error = codes_error(codes, self._fitted.recipe.missing_values, is_stored=True)
            error.faulty_values = {data.features[i]: int(c.flags.sum()) for i, c in found.items()}
            raise error

    def _refuse_undefined(self, samples: Samples, values: NDArray[Any]) -> None:
        """Raise for a value that is infinite, or that a pre-transform has no result for."""
        samples.refuse(np.isinf(values), INFINITE)
        if self._plan.direction == "backward":
            return refuse_outside_ranges(self._plan.chains, samples, values)
        for flags, complaint in values_outside_domains(self._plan.chains, values):
            samples.refuse(flags, complaint)
        return None

    def _refuse_without_statistics(
        self, samples: Samples, values: NDArray[Any], results: NDArray[Any]
    ) -> None:
        no_values = "the fit had no values for that feature, or for its group"
        samples.refuse(np.isnan(results) & ~np.isnan(values), f", but {no_values}. Append some.")
        if self._plan.direction == "forward":
            samples.refuse(
                np.isnan(results) & self._plan.parameters.is_filled[0],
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
        chains = [chain.up_to(CenterScale) for chain in self._plan.chains]
        far = np.abs(apply(chains, "forward", values, samples.groups, FLOAT64).values) > FAR
        far &= ~np.isnan(values) & ~self._plan.parameters.has_knots  # a far fill value is intended
        if not far.any():
            return
        feature = int(np.argmax(far)) % far.shape[-1]
        message = f", more than {FAR} scales from the centre. Check its unit."
        self.notices.append(
            Notice("far_from_center", samples.describe(far[..., feature], feature) + message)
        )

    def _unchanged_features(self, samples: Samples) -> list[int]:
        """The features that pass through, since they have no values yet and so may hold text.

        Such a feature is written only where `missing_values` may have to turn cells into nulls.
        """
        if (passes := self._plan.input.empty_features) is None:
            return []
        positions = samples.columns.positions
        passes = np.broadcast_to(passes, len(positions)).copy()
        if self._fitted.recipe.missing_values:
            kinds = np.zeros(1) if samples.kinds is None else samples.kinds
            is_text = (kinds == CellKind.NOT_A_NUMBER).any(axis=tuple(range(kinds.ndim - 1)))
            passes &= is_text | np.greater_equal(positions, samples.batch.shape[-1])
        return np.flatnonzero(passes).tolist()


def _of_sent_width(result: Result) -> Result:
    """Unnamed rows have no place for a feature that they lack, so they keep their width."""
    if result.batch.names is None and len(result.names) > (width := result.batch.shape[-1]):
        return _only(result, [i for i, column in enumerate(result.columns) if column < width])
    return result


def _only(result: Result, indices: Sequence[int]) -> Result:
    width = result.batch.shape[-1]
    names, columns = list(result.names[:width]), []
    for column in (result.columns[index] for index in indices):
        columns.append(column if column < width else len(names))
        if column >= width:
            names.append(result.names[column])
    padding = None if result.padding is None else result.padding[..., indices]
    dtypes = [result.dtypes[index] for index in indices]
    return Result(result.batch, names, columns, result.values[..., indices], dtypes, padding)
