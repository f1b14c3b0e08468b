"""The last stage of a transform, which gives features their outputs, and its inverse.

It encodes labels, adds missing indicators and applies `passthrough`. A scaler that has none of
those skips it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidOption, listed, quoted
from zscale.io.answers import Answer, BuiltColumn, Layout
from zscale.io.array_batch import FLOAT64, ArrayBatch
from zscale.io.batch import Result
from zscale.io.label_columns import RestoredLabels, TypedLabels
from zscale.limits import Limits
from zscale.ops.scaler_input import ScalerInput
from zscale.options import TransformOptions
from zscale.options.recipe import CategoryRecipe
from zscale.scaler.categories import Categories, check_no_collision
from zscale.scaler.fitted import FittedScaler
from zscale.schema.categories import LabelColumn
from zscale.schema.columns import FeatureColumns
from zscale.schema.names import find_names
from zscale.schema.samples import INFINITE, Samples

_LARGEST_FLOAT16_INDEX = 2048
_MISSING, _UNSEEN = -2, -1  # the codes of such labels, which index `_LabelEncoder._results`


class _Stage:
    """Where the outputs of the features in use lie. Calls on any thread may share one."""

    def __init__(self, fitted: FittedScaler, data: ScalerInput) -> None:
        self._columns, self._outputs = data.columns, data.outputs
        self._starts = [0, *accumulate(map(len, self._outputs))]
        self._encodings: dict[int, CategoryRecipe] = {}
        self._indicators: list[int] = []  # the features that have one; it is their last output
        for recipe, indices in fitted.recipe.feature_sets(data.features).items():
            self._indicators += indices if recipe.missing_indicator else ()
            if recipe.encoding is not None:
                self._encodings |= dict.fromkeys(indices, recipe.encoding)
        self._numeric = [i for i in range(len(data.features)) if i not in self._encodings]
        self._numeric_inputs = np.array(self._numeric, np.intp)
        self._numeric_outputs = np.array(self._starts, np.intp)[self._numeric_inputs]
        self._indicator_outputs = [self._starts[index + 1] - 1 for index in self._indicators]
        self._last: tuple[FeatureColumns, Sequence[int], Layout] | None = None


class _LabelEncoder:
    """Writes one categorical feature's outputs."""

    def __init__(self, categories: Categories, recipe: CategoryRecipe, unseen: str | None) -> None:
        self._categories, self._is_one_hot = categories, recipe.categorical == "one_hot"
        self._allows_unseen = (unseen or recipe.unseen_category) == "other"
        self.width = len(categories.names) if self._is_one_hot else 1
        # The result for each code, followed by those for a missing and for an unseen label.
        shares, indices = categories.shares, range(len(categories.names))
        self._results = np.array(
            [*indices, np.nan, -1] if shares is None else [*shares, np.nan, 0], FLOAT64
        )
        self._missing = _MISSING if categories.fill is None else categories.fill
        self._unseen = _UNSEEN if categories.other is None else categories.other

    def write(self, samples: Samples, feature: int, out: NDArray[Any], start: int) -> None:
        """Encode a feature's labels in `out`, which has zeros, from the column `start` on."""
        column, known = samples.labels[feature], self._categories.codes
        code_of = [self._missing if x is None else known.get(x) for x in column.labels]
        if None in code_of:
            self._check_unseen(samples, feature, column, [code is None for code in code_of])
            code_of = [self._unseen if code is None else code for code in code_of]
        codes: Any = code_of[0] if len(code_of) == 1 else np.array(code_of, np.intp)[column.codes]
        if not self._is_one_hot:
            out[:, start] = self._results[codes]
        elif len(code_of) == 1 and codes >= 0:
            out[:, start + codes] = 1
        elif _MISSING in code_of or _UNSEEN in code_of:
            codes = np.broadcast_to(codes, len(out))
            rows = np.flatnonzero(codes >= 0)
            out[rows, start + codes[rows]] = 1
            out[codes == _MISSING, start : start + self.width] = np.nan
        else:
            out[np.arange(len(out)), start + codes] = 1

    def _check_unseen(
        self, samples: Samples, feature: int, column: LabelColumn, is_unseen: list[bool]
    ) -> None:
        if not self._allows_unseen:
            flags = np.zeros(samples.values.shape, np.bool_)
            flags[..., feature] = np.take(is_unseen, column.codes).reshape(flags.shape[:-1])
            samples.refuse(
                flags,
                f", a label that the fit has not seen; it had {listed(self._categories.names)}. "
                "Append data that has it, or pass unseen_category='other'.",
            )


class Encoder(_Stage):
    """Turns a transform's result, which has a column for each feature, into the outputs."""

    def __init__(self, fitted: FittedScaler, data: ScalerInput, options: TransformOptions) -> None:
        super().__init__(fitted, data)
        self._passthrough, self._labels = options.passthrough, dict[int, _LabelEncoder]()
        for index, recipe in self._encodings.items():
            categories = fitted.categories[data.features[index]]
            self._labels[index] = _LabelEncoder(categories, recipe, options.unseen_category)
            is_long = len(categories.names) > _LARGEST_FLOAT16_INDEX
            if is_long and recipe.categorical == "ordinal" and options.dtype == "float16":
                raise InvalidOption(
                    f"float16 cannot hold every index of {quoted(data.features[index])}. Ask for "
                    "a wider 'dtype'."
                )
        self._owners = [i for i, names in enumerate(self._outputs) for _ in names]

    def answer(
        self, samples: Samples, result: Result, unchanged: Sequence[int], limits: Limits
    ) -> Answer:
        """The answer to one batch. `unchanged` lists the features that may pass through."""
        unchanged = unchanged if self._passthrough is True else []
        layout = self._layout(samples, unchanged)
        dtypes = [result.dtypes[owner] for owner in self._owners]
        values, is_buffer = self._allocate(samples, result, dtypes, limits, may_share=not unchanged)
        rows = values.reshape(math.prod(values.shape[:-1]), values.shape[-1])
        values[..., self._numeric_outputs] = result.values[..., self._numeric_inputs]
        for index, encoder in self._labels.items():
            encoder.write(samples, index, rows, self._starts[index])
        if self._indicators:
            values[..., self._indicator_outputs] = np.isnan(samples.values[..., self._indicators])
        padding = None
        if result.padding is not None:  # numbers keep their padding, and new columns have none
            padding = np.zeros(values.shape, np.bool_)
            padding[..., self._numeric_outputs] = result.padding[..., self._numeric]
            values[result.padding[..., self._owners] & ~padding] = np.nan
        if len(layout.columns) < len(dtypes):
            kept = np.delete(range(len(dtypes)), [self._starts[index] for index in unchanged])
            values, dtypes = values[..., kept], [dtypes[index] for index in kept]
            padding = None if padding is None else padding[..., kept]
        encoded = Result(result.batch, (), (), values, dtypes, padding)
        encoded.is_complete, encoded.is_in_output_buffer = result.is_complete, is_buffer
        return Answer(encoded, layout)

    def _allocate(
        self,
        samples: Samples,
        result: Result,
        dtypes: list[np.dtype[Any]],
        limits: Limits,
        *,
        may_share: bool,
    ) -> tuple[NDArray[Any], bool]:
        """An array of zeros for the outputs, and whether it is the batch's `output_buffer`."""
        batch, dtype = samples.batch, result.values.dtype
        shape = (*batch.shape[:-1], len(dtypes))
        subject = "The size in bytes of a batch's outputs"
        remedy = "Send fewer rows at once, or use fewer one-hot categories"
        limits.check("max_batch_bytes", dtype.itemsize * math.prod(shape), subject, remedy)
        if isinstance(batch, ArrayBatch):
            return np.zeros(shape, dtype), False
        is_final = may_share and dtypes.count(dtype) == len(dtypes)
        buffer = batch.output_buffer(len(dtypes), dtype) if is_final else None
        if buffer is None:
            return np.zeros(shape, dtype, "F"), False
        buffer[...] = 0
        return buffer, True

    def _layout(self, samples: Samples, unchanged: Sequence[int]) -> Layout:
        last, columns_in_batch = self._last, samples.columns
        if last is None or last[0] is not columns_in_batch or last[1] != unchanged:
            in_place = self._passthrough is True
            layout = self._in_place(samples, unchanged) if in_place else self._at_end(samples)
            self._last = last = columns_in_batch, unchanged, layout
        return last[2]

    def _sources(self, samples: Samples, feature: int) -> list[int | None]:
        """For each output of a feature: the batch's column that it replaces, if any."""
        sources: list[int | None] = [None] * len(self._outputs[feature])
        position = samples.columns.positions[feature]
        if feature not in self._encodings and position < samples.batch.shape[-1]:
            sources[0] = position
        return sources

    def _in_place(self, samples: Samples, unchanged: Sequence[int]) -> Layout:
        """Every column of the batch, with each feature's outputs where that feature was."""
        columns_in_batch = samples.columns
        feature_at = {position: index for index, position in enumerate(columns_in_batch.positions)}
        others = (name for at, name in enumerate(columns_in_batch.names) if at not in feature_at)
        check_no_collision(dict(zip(self._columns, self._outputs, strict=True)), others)
        names, sources, starts = list[str](), list[int | None](), dict[int, int]()
        for position, name in enumerate(columns_in_batch.names):
            if (feature := feature_at.get(position)) is None:
                names.append(name)
                sources.append(position)
                continue
            starts[feature] = len(names)
            names += [name if n == self._columns[feature] else n for n in self._outputs[feature]]
            sources += self._sources(samples, feature)
        skipped = {starts[index] for index in unchanged}
        columns = (starts[i] + k for i, of in enumerate(self._outputs) for k in range(len(of)))
        return Layout(tuple(names), sources, [at for at in columns if at not in skipped])

    def _at_end(self, samples: Samples) -> Layout:
        """The columns that `passthrough` lists, and then the outputs."""
        wanted = [] if isinstance(self._passthrough, bool) else self._passthrough
        kept = find_names("passthrough", wanted, samples.own_names, "columns")
        names = [samples.own_names[position] for position in kept]
        outputs = [name for of_feature in self._outputs for name in of_feature]
        if both := [name for name in names if name in outputs or name in self._columns]:
            raise InvalidOption(
                f"'passthrough' names {listed(both)}, which is a feature or one of the outputs. "
                "List other columns only, or name it in 'exclude' too."
            )
        sources = [s for index in range(len(self._outputs)) for s in self._sources(samples, index)]
        columns = range(len(kept), len(kept) + len(outputs))
        return Layout((*names, *outputs), [*kept, *sources], columns)


class Decoder(_Stage):
    """Turns the outputs that an inverse is sent back into a column for each feature."""

    def __init__(self, fitted: FittedScaler, data: ScalerInput) -> None:
        super().__init__(fitted, data)
        lossy = [i for i, recipe in self._encodings.items() if recipe.categorical == "frequency"]
        if lossy:
            raise InvalidOption(
                f"{listed([data.features[i] for i in lossy])} is encoded by 'frequency', which "
                "labels can share, so there is no inverse. Leave it out with 'exclude'."
            )
        schema, self._labels = fitted.schema, dict[int, TypedLabels]()
        self._widths: dict[int, int] = {}  # of the one-hot features
        for index, recipe in self._encodings.items():
            name = data.features[index]
            if not self._outputs[index]:
                raise InvalidOption(
                    f"The fit had no labels for {quoted(name)}, so it has no outputs to invert. "
                    "Leave it out with 'exclude'."
                )
            categories = fitted.categories[name]
            is_category = schema.by_name[name].type == "category"
            labels = TypedLabels(
                categories.labels, schema.label_type(name), is_category=is_category
            )
            self._labels[index] = labels
            if recipe.categorical == "one_hot":
                self._widths[index] = len(categories.names)

    def features(self, outputs: Samples) -> Samples:
        """The samples with one column for each feature, which for labels is all missing."""
        outputs.refuse(np.isinf(outputs.values), INFINITE)
        firsts, columns_in_batch = self._starts[:-1], outputs.columns
        values = outputs.values[..., firsts]
        values = values if values.dtype.kind == "f" else values.astype(FLOAT64)
        was_missing = outputs.values[..., self._indicator_outputs] >= 0.5
        values[..., self._indicators] = np.where(was_missing, np.nan, values[..., self._indicators])
        values[..., list(self._labels)] = np.nan
        return replace(
            outputs,
            columns=columns_in_batch._replace(
                positions=[columns_in_batch.positions[first] for first in firsts]
            ),
            features=self._columns,
            stored=values,
            kinds=None if outputs.kinds is None else outputs.kinds[..., firsts],
            valid_mask=None if outputs.valid_mask is None else outputs.valid_mask[..., firsts],
        )

    def answer(self, outputs: Samples, result: Result, unchanged: Sequence[int]) -> Answer:
        """The answer to one batch. `result` is that of `features`."""
        last = self._last
        if last is None or last[0] is not outputs.columns:
            self._last = last = outputs.columns, (), self._layout(outputs)
        layout, numeric = last[2], [i for i in self._numeric if i not in unchanged]
        built: Mapping[int, BuiltColumn] = {
            layout.columns[index]: RestoredLabels(labels, self._codes(outputs, index))
            for index, labels in self._labels.items()
        }
        padding = None if result.padding is None else result.padding[..., numeric]
        dtypes = [result.dtypes[index] for index in numeric]
        decoded = Result(result.batch, (), (), result.values[..., numeric], dtypes, padding)
        return Answer(decoded, layout._replace(columns=[layout.columns[i] for i in numeric]), built)

    def _codes(self, outputs: Samples, feature: int) -> NDArray[np.intp]:
        """The code of each cell's label, or -1 where it has none."""
        rows = outputs.values.reshape(-1, len(outputs.features))
        start, n_labels = self._starts[feature], len(self._labels[feature].values)
        if (width := self._widths.get(feature)) is None:
            codes = np.rint(rows[:, start].astype(FLOAT64))
        elif width:
            block = rows[:, start : start + width]
            has_label = block.any(axis=1) & ~np.isnan(block).any(axis=1)
            codes = np.where(has_label, block.argmax(axis=1), -1)
        else:
            codes = np.full(len(rows), -1)
        is_valid = (codes >= 0) & (codes < n_labels)
        if feature in self._indicators:
            is_valid &= ~(rows[:, self._starts[feature + 1] - 1] >= 0.5)
        if outputs.valid_mask is not None:
            is_valid &= outputs.valid_mask[..., start].ravel()
        return np.where(is_valid, codes, -1).astype(np.intp)

    def _layout(self, outputs: Samples) -> Layout:
        """Each feature takes the position of its first output. `columns` has them all."""
        columns_in_batch, width = outputs.columns, outputs.batch.shape[-1]
        feature_at = {
            columns_in_batch.positions[start]: i for i, start in enumerate(self._starts[:-1])
        }
        dropped = set(columns_in_batch.positions).difference(feature_at)
        names, sources, columns = list[str](), list[int | None](), [0] * len(feature_at)
        for position, name in enumerate(columns_in_batch.names):
            if (feature := feature_at.get(position)) is not None:
                columns[feature] = len(names)
                name = self._columns[feature] if feature in self._widths else name
            if position not in dropped:
                names.append(name)
                sources.append(position if position < width else None)
        for feature in self._widths:
            if names.count(name := self._columns[feature]) > 1:
                raise InvalidOption(
                    f"The data has a column {quoted(name)} beside that feature's one-hot outputs. "
                    "Leave the column out, or name the feature in 'exclude'."
                )
        return Layout(tuple(names), sources, columns)
