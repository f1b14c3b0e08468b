"""The data of normalize and denormalize, and the options whose shape depends on it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.norms import NormAxes
from zscale.core.summary.moments import Floats
from zscale.engine.inputs.axes import (
    FEATURE_AXIS_HELP,
    arrange,
    check_table_axis,
    counted_from_0,
    is_table,
)
from zscale.engine.inputs.column_types import ColumnTypes
from zscale.engine.inputs.columns import column_names
from zscale.engine.inputs.concatenate import concatenate
from zscale.engine.inputs.feature_selection import select_features
from zscale.engine.inputs.formatted_cells import FormattedCellReader
from zscale.engine.inputs.reader import Reader
from zscale.engine.inputs.samples import Flags, Samples
from zscale.engine.options import NormOptions
from zscale.engine.scaler import gamma_beta
from zscale.errors import InvalidData, InvalidOption, Notice, listed
from zscale.formats.batch import Batch
from zscale.formats.number_style import NumberStyle
from zscale.formats.numpy.batch import ArrayBatch
from zscale.formats.source import ReadHints, Source
from zscale.limits import Limits

_AXIS_EXAMPLES = {
    "feature_axis": FEATURE_AXIS_HELP,
    "from_axis": "the first of the axes that are pooled: 1 for C, H and W, -1 for each token",
}


class _Numbered(Sequence[str]):
    """The names x0, x1 and so on, made on demand: layer norm may pool millions of columns."""

    def __init__(self, count: int) -> None:
        self._numbers = range(count)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, place: Any) -> Any:
        found = self._numbers[place]
        return f"x{found}" if isinstance(found, int) else [f"x{number}" for number in found]


class NormInput:
    """All of a call's data, with its features last and in the table's order."""

    def __init__(self, source: Source, options: NormOptions, limits: Limits) -> None:
        remedy = "Send fewer samples, or use fit and transform"
        self._style = NumberStyle(options.formatted_numbers, options.strip)
        hints = ReadHints(options.dialect, number_style=self._style)
        batch = concatenate(source.batches(hints), limits, remedy)
        limits.check("max_rank", len(batch.shape), "The rank of the data")
        if 0 in batch.shape:
            raise InvalidData(f"The data has the shape {list(batch.shape)}, so it has no values.")
        self._options, self._shape, self._axis = options, batch.shape, _axis(batch, options)
        self.notices: list[Notice] = list(source.notices)
        self._limits, last = limits, len(batch.shape) - 1
        self._arranged = arrange(batch, last if options.pools_last_axes else self._axis)
        if not options.pools_last_axes or options.given("features", "exclude"):
            limits.check("max_features", self._arranged.batch.shape[-1], "The number of columns")
        self._names, self.is_named = self._column_names()
        self._mask = self._full_mask()
        self._listed = self._choose()  # the features' columns, in the order of the call's lists
        self.samples = self._read(
            self._listed if options.features is None else sorted(self._listed)
        )
        self.samples.refuse_non_numbers(allow_absent=True)
        self.axes = self._norm_axes()

    def as_sent(self, array: Floats) -> Floats:
        """An array of the samples' rank, with its axes as the caller had them."""
        batch = self._arranged.batch
        return batch.restored(array) if isinstance(batch, ArrayBatch) else array

    def statistic(self, option: str, given: Floats) -> Floats:
        """A centre or scale that the call gives, to broadcast against the samples."""
        expected = self.as_sent(np.broadcast_to(0.0, self.axes.statistics_shape)).shape
        try:
            return self._in_table_order(self._like_samples(np.broadcast_to(given, expected)))
        except ValueError:
            raise InvalidOption(
                f"{option!r} has the shape {list(given.shape)}; expected {list(expected)}, as "
                "normalize answers for this kind and data."
            ) from None

    def parameter(self, option: gamma_beta.Parameter) -> Floats:
        """Gamma or beta: a number, or an array that broadcasts against the samples' last axes."""
        given = getattr(self._options, option)
        if given is None or (not isinstance(given, dict) and not given.ndim):
            return np.array(gamma_beta.NEUTRAL[option] if given is None else given)
        rank = len(self.axes.pooled) if self._options.pools_last_axes else 1
        expected = self.samples.values.shape[-rank:]
        if isinstance(given, dict) and rank == 1:
            names = self.samples.features
            return gamma_beta.overlay(
                option, given, np.full(expected, gamma_beta.NEUTRAL[option]), names
            )
        shape = np.shape(given)
        if shape == expected or (rank > 1 and _broadcasts_to(shape, expected)):
            return self._in_table_order(given)
        found = "is an object" if isinstance(given, dict) else f"has the shape {list(shape)}"
        meaning = "that of the pooled axes" if self._options.pools_last_axes else "one per feature"
        raise InvalidOption(
            f"{option!r} {found}; expected one number, or the shape {list(expected)}: {meaning}."
        )

    def _like_samples(self, array: NDArray[Any]) -> NDArray[Any]:
        return ArrayBatch(array).arranged(self._arranged.axis).array

    def _in_table_order(self, array: Floats) -> Floats:
        in_order = self._options.features is None or array.shape[-1] == 1
        return array if in_order else array[..., np.argsort(self._listed)]

    def _column_names(self) -> tuple[Sequence[str], bool]:
        """The names, and whether they are the data's own."""
        batch, features = self._arranged.batch, self._options.features or ()
        if names := column_names(batch, self._options.columns):
            return names, True
        names = _Numbered(batch.shape[-1])
        # A table that was answered as an array has lost its names, but `features` has them.
        is_answer = len(features) == len(names) and set(features) != set(names)
        return features if is_answer else names, False

    def _full_mask(self) -> Flags | None:
        """The mask in the data's own shape."""
        mask = self._options.mask
        return (
            None if mask is None else np.broadcast_to(self._mask_with_all_axes(mask), self._shape)
        )

    def _mask_with_all_axes(self, mask: Flags) -> Flags:
        """The mask, with an axis for each of the data's."""
        shape, given = self._shape, mask.shape
        readings = set()
        if given == shape[: mask.ndim] or _broadcasts_to(given, shape):
            readings.add(given + (1,) * (len(shape) - mask.ndim))
        expected = f"the data's shape {list(shape)}, or that without its last axes"
        if not self._options.pools_last_axes and (axis := self._axis) is not None:
            expected += " or its feature axis"
            if given == shape[:axis] + shape[axis + 1 :]:
                readings.add((*given[:axis], 1, *given[axis:]))
        if not readings:
            raise InvalidOption(f"'mask' has the shape {list(given)}; expected {expected}.")
        if len(readings) > 1:
            one, other = map(list, sorted(readings))
            raise InvalidOption(
                f"'mask' has the shape {list(given)}, which may lack the last axis or the feature "
                f"axis of {list(shape)}. Give it the shape {one} or {other}."
            )
        return mask.reshape(readings.pop())

    def _choose(self) -> Sequence[int]:
        options, names, batch = self._options, self._names, self._arranged.batch
        if not (self.is_named or batch.index_columns or options.given("features", "exclude")):
            return range(len(names))
        chosen = select_features(
            names, options.features, options.exclude, index_columns=batch.index_columns
        )
        if options.features is None and self.is_named and chosen:
            types = ColumnTypes([names[column] for column in chosen])
            types.add(self._read(chosen))
            numeric, notices = types.numeric_columns()
            chosen = [chosen[place] for place in numeric]
            self.notices += notices
        if not chosen:
            raise InvalidData(f"No column of numbers is left to work on among {listed(names)}.")
        return chosen

    def _read(self, columns: Sequence[int]) -> Samples:
        names = self._names
        reader = Reader(
            features=names if len(columns) == len(names) else [names[i] for i in columns],
            table=names,
            given_names=self._options.columns,
            mask=self._mask,
            formatted=FormattedCellReader(self._style, self._options, None)
            if self._style
            else None,
        )
        [samples] = reader.read([self._arranged], self._limits)
        return samples

    def _norm_axes(self) -> NormAxes:
        options, shape = self._options, self.samples.values.shape
        if options.pools_last_axes:
            return NormAxes.of(options.kind, shape, (self._axis or 0) - len(self._shape))
        if shape[-1] % (options.num_groups or 1):
            raise InvalidOption(
                f"'num_groups' is {options.num_groups}; expected a divisor of the number of "
                f"features, {shape[-1]}."
            )
        return NormAxes.of(options.kind, shape, num_groups=options.num_groups or 1)


def _axis(batch: Batch, options: NormOptions) -> int | None:
    """The kind's axis, counted from 0. None is for a flat list of one feature."""
    name, shape, rank = options.axis_option, list(batch.shape), len(batch.shape)
    given: int | None = getattr(options, name)
    if given is None and rank > 2:
        raise InvalidOption(f"Data of shape {shape} needs {name!r}, {_AXIS_EXAMPLES[name]}.")
    axis = rank - 1 if given is None else counted_from_0(name, given, shape)
    if axis == 0 and options.kind in ("instance", "group"):
        raise InvalidOption(
            f"The kind {options.kind!r} needs samples on axis 0 and features on another axis, but "
            f"data of shape {shape} has its features on axis 0. Add an axis for the samples."
        )
    if options.kind == "batch" and is_table(batch):
        check_table_axis(axis)
    is_flat = rank == 1 and given is None and len(options.columns or ()) < 2
    return None if is_flat and options.kind == "batch" else axis


def _broadcasts_to(shape: tuple[int, ...], target: tuple[int, ...]) -> bool:
    """Whether the shape is the target, but for axes of length 1."""
    sizes = zip(shape, target, strict=False)
    return len(shape) == len(target) and all(size in (1, wanted) for size, wanted in sizes)
