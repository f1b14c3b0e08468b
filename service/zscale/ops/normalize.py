"""Normalize and denormalize: layer, RMS, batch, instance and group norms, with no fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidData, InvalidOption, Notice, listed
from zscale.io.array_batch import ArrayBatch
from zscale.io.batch import Batch, Result
from zscale.io.notation import NumberStyle
from zscale.io.source import ReadHints, Source
from zscale.limits import Limits
from zscale.ops.output_types import fit_to_types, output_types, working_type
from zscale.options import DenormalizeOptions, NormalizeOptions, NormOptions
from zscale.scaler import gamma_beta
from zscale.schema.axes import (
    FEATURE_AXIS_HELP,
    arrange,
    check_table_axis,
    concatenate,
    counted_from_0,
    is_table,
)
from zscale.schema.columns import column_names
from zscale.schema.infer import SuggestiveNames, settle_columns
from zscale.schema.names import select_features
from zscale.schema.profile import ColumnProfile
from zscale.schema.reader import Reader
from zscale.schema.samples import INFINITE, Flags, Samples
from zscale.schema.schema import Column
from zscale.schema.text_cells import TextReader
from zscale.stats.moments import Floats
from zscale.stats.norms import NormAxes, NormStatistics
from zscale.stats.statistics import SMALLEST_NORMAL
from zscale.steps import CenterScale, Chain, GammaBeta
from zscale.steps.apply import Direction, apply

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

    def __getitem__(self, index: Any) -> Any:
        found = self._numbers[index]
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
            profile = ColumnProfile([names[column] for column in chosen], SuggestiveNames())
            profile.add_batch(self._read(chosen))
            columns = settle_columns([*map(Column, profile.names)], [profile], is_listed=False)
            chosen = [
                i for i, column in zip(chosen, columns, strict=True) if column.role == "feature"
            ]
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
            texts=TextReader(self._style, self._options),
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


Answer = tuple[Result, dict[str, Any]]  # the data, and the other fields

_EPS_SHARE = 0.01  # of a variance; more than that shrinks the result noticeably


def normalize(source: Source, options: NormalizeOptions, limits: Limits) -> Answer:
    data = NormInput(source, options, limits)
    samples, axes = data.samples, data.axes
    norm = NormStatistics.of(
        axes.columns(samples.values),
        None if samples.valid_mask is None else axes.columns(samples.valid_mask),
        centred=options.kind != "rms",
        ddof=options.ddof,
        eps=options.eps,
    )
    held = np.isfinite(norm.center) & (norm.scale >= SMALLEST_NORMAL) & (norm.scale < np.inf)
    if not held.all():
        samples.refuse(np.isinf(samples.values), INFINITE)
        raise InvalidData(
            "The spread of some values is beyond what float64 can hold, which is about 1e-308 to "
            "1e308. Change their unit."
        )
    center, scale = axes.to_statistics_shape(norm.center), axes.to_statistics_shape(norm.scale)
    result = _apply("forward", data, center, scale, options)
    fields = {
        **options.given("kind", options.axis_option, "num_groups", "mask", "columns", "index"),
        "eps": options.eps,
        "ddof": options.ddof,
        "center": data.as_sent(center),
        "scale": data.as_sent(scale),
        "warnings": [*data.notices, *_notices(norm, options)],
    }
    fields |= {name: data.parameter(name) for name in gamma_beta.NEUTRAL if options.given(name)}
    if data.is_named or options.given("features", "exclude"):
        fields["features"] = list(samples.features)
    return result, fields


def denormalize(source: Source, options: DenormalizeOptions, limits: Limits) -> Answer:
    data = NormInput(source, options, limits)
    if not (options.scale > 0).all():
        raise InvalidOption("'scale' must be positive. Send it as normalize answered it.")
    if not data.parameter("gamma").all():
        raise InvalidOption(
            "'gamma' has a 0, which maps every value to beta, so there is no inverse."
        )
    center, scale = data.statistic("center", options.center), data.statistic("scale", options.scale)
    result = _apply("backward", data, center, scale, options)
    return result, {**options.given("columns", "index"), "warnings": data.notices}


def _apply(
    direction: Direction,
    data: NormInput,
    center: Floats,
    scale: Floats,
    options: NormalizeOptions | DenormalizeOptions,
) -> Result:
    """Run the steps, for which each set of values is a group with statistics of its own."""
    samples, valid_mask = data.samples, data.samples.valid_mask
    batch, columns, shape = samples.batch, samples.columns, samples.values.shape
    values = samples.values if valid_mask is None else np.where(valid_mask, samples.values, np.nan)
    center, scale = (array.reshape(-1, array.shape[-1]) for array in (center, scale))
    last_axes = shape[-1:]
    if options.pools_last_axes:
        values, last_axes = values.reshape(len(center), -1), shape[-len(data.axes.pooled) :]
    gamma, beta = (
        np.broadcast_to(data.parameter(name), last_axes).reshape(1, -1)
        for name in gamma_beta.NEUTRAL
    )
    steps = [CenterScale(center, scale), *GammaBeta.unless_neutral(gamma, beta)]
    chain = Chain(range(values.shape[-1]), steps)
    dtypes = output_types(batch, columns, options.dtype)
    groups = np.arange(len(center)) if len(center) > 1 else None
    scaled = apply([chain], direction, values, groups, working_type(dtypes))
    if not scaled.finite:
        samples.refuse(np.isinf(samples.values), INFINITE)
    typed = fit_to_types(samples, scaled._replace(values=scaled.values.reshape(shape)), dtypes)
    padding = None if valid_mask is None else ~valid_mask
    return Result(batch, columns.names, columns.positions, typed, dtypes, padding)


def _notices(norm: NormStatistics, options: NormalizeOptions) -> list[Notice]:
    several = norm.count > 1
    found = {
        # Whole sets of padding are usual, unless there is nothing else.
        "no_values": (
            (norm.count == 0) & ((norm.missing > 0) | ~norm.count.any()),
            "have no values, and get the centre 0 and the scale 1",
        ),
        "single_value": (
            norm.count == 1,
            "rest on one value, so its size is lost. Check 'kind' and its axis, or send more data",
        ),
        "constant_values": (
            several & (norm.spread == 0) & (options.eps == 0),
            "are of constant values, and get the scale 1",
        ),
        "large_eps": (
            several & (norm.spread < (options.eps / _EPS_SHARE) ** 0.5),
            f"have a variance under 100 times 'eps', {options.eps:g}, which shrinks their results",
        ),
    }
    return [
        Notice(code, f"{flags.sum():,} of the {len(flags):,} statistics {complaint}.")
        for code, (flags, complaint) in found.items()
        if flags.any()
    ]
