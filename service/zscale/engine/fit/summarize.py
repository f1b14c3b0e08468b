"""The pass over a fit's data. It summarizes every column that may turn out to be a feature."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.core.summary.moments import Floats
from zscale.core.summary.summary import MOMENT_BYTES, Summarizer, Summary
from zscale.engine.inputs import missing_values
from zscale.engine.inputs.feature_selection import Tally
from zscale.engine.inputs.groups import Groups
from zscale.engine.inputs.layout import Arranged, TableLayout, arranged, feature_axis, own_names
from zscale.engine.inputs.names import find, match
from zscale.engine.inputs.reader import Reader
from zscale.engine.inputs.samples import Samples
from zscale.engine.inputs.weights import Weights
from zscale.engine.options import FitOptions, Recipe
from zscale.engine.scaler import recipes
from zscale.engine.scaler.fitted import FittedScaler
from zscale.errors import Conflict, InvalidData, InvalidInput, InvalidOption, Notice, listed
from zscale.formats.source import ReadHints, Source
from zscale.limits import Limits

NO_ROWS = "The data has no rows, so there is nothing to fit."

_SLICE_VALUES = 2**20  # stays in the cache between passes, and bounds what must be copied
_FEW_FEATURES = 8


@dataclass
class SummarizedData:
    """What the data held. In a new fit, the features of `layout` are only candidates."""

    recipe: Recipe
    layout: TableLayout
    tally: Tally
    summary: Summary
    n_samples: int
    notices: list[Notice]

    def __iadd__(self, later: "SummarizedData") -> "SummarizedData":
        """Take in another part of the same table."""
        self.tally += later.tally
        self.summary += later.summary
        self.n_samples += later.n_samples
        return self


class _MoreNames(Exception):
    """Records can bring new keys at any row, and the first batch did not have them all."""


def summarize(
    source: Source, options: FitOptions, limits: Limits, base: FittedScaler | None = None
) -> SummarizedData:
    """Read data for a new scaler, or for an append to `base`."""
    if base is not None:
        _check_append(options, base)
        fit = _Pass(base.layout, base.recipe, options, grouped=bool(base.labels))
        return fit.run(source, fit.reader.views(source, limits), limits)
    hints = ReadHints(options.dialect, missing_texts=missing_values.texts(options.missing_values))
    try:
        return _survey_new(source, hints, options, limits, all_names=None)
    except _MoreNames:
        names: dict[str, None] = {}
        for batch in source.batches(hints):
            names |= dict.fromkeys(batch.names or ())
            limits.check("max_features", len(names), "The number of columns")
        return _survey_new(source, hints, options, limits, tuple(names))


def _survey_new(
    source: Source,
    hints: ReadHints,
    options: FitOptions,
    limits: Limits,
    all_names: Sequence[str] | None,
) -> SummarizedData:
    batches = source.batches(hints)
    first = next(batches)
    if first.shape == (0,):
        raise InvalidData(NO_ROWS)
    is_flat = len(first.shape) == 1 and len(options.columns or ()) < 2
    axis = feature_axis(first, options, None, one_feature=is_flat)
    views = arranged(first, batches, axis, limits)
    view = next(views)
    width = view.batch.shape[-1]
    limits.check("max_features", width, "The number of columns")
    names = all_names or own_names(view.batch, options) or [f"x{i}" for i in range(width)]
    if all_names is None and first.names is not None:
        views = _within(views, set(names))
    try:
        layout, recipe = _plan(names, view, options)
    except InvalidInput:
        for _ in views if first.names is not None else ():
            pass  # a name that an option gives may be still to come
        raise
    grouped = options.groups is not None or options.group_by is not None
    return _Pass(layout, recipe, options, grouped=grouped).run(source, chain([view], views), limits)


def _within(views: Iterator[Arranged], names: set[str]) -> Iterator[Arranged]:
    for view in views:
        if not names.issuperset(view.batch.names or ()):
            raise _MoreNames
        yield view


def _plan(names: Sequence[str], view: Arranged, options: FitOptions) -> tuple[TableLayout, Recipe]:
    """The candidates, and as much of the recipe as reading needs."""

    def named(option: str, wanted: Sequence[str]) -> list[int]:
        return find(option, wanted, names, "columns")

    special = {
        option: named(option, [name])[0]
        for option, name in options.given("group_by", "weight_column").items()
    }
    barred = {*named("exclude", options.exclude or []), *special.values()}
    index_columns = view.batch.index_columns
    if options.features is None:
        chosen = set(range(len(names))) - barred - index_columns
    elif both := barred & (chosen := set(named("features", options.features))):
        raise InvalidOption(
            f"'features' names {listed([names[i] for i in both])}, which 'exclude', 'group_by' "
            "or 'weight_column' names too. Choose one role for it."
        )
    if not chosen:
        raise InvalidData(f"No column is left to be a feature; the data has {listed(names)}.")
    kept = sorted({*range(len(names))} - index_columns | chosen | {*special.values()})
    layout = TableLayout(
        features=tuple(names[i] for i in sorted(chosen)),
        columns=tuple(names[i] for i in (kept if view.batch.names else range(len(names)))),
        rank=len(view.sent_shape),
        masked=options.mask is not None,
    )
    reading = options.given("feature_axis", "unseen_group", "quantiles")
    reading |= {option: names[column] for option, column in special.items()}
    reading["missing_values"] = recipes.by_exact_name(options.missing_values, layout)
    if options.method == "robust":
        reading["quantiles"] = True
    return layout, Recipe().model_copy(update=reading)


def _check_append(options: FitOptions, base: FittedScaler) -> None:
    base.check_mergeable()
    features, order = base.features, None
    if options.features is not None:
        places = match(options.features, features, base.layout.columns)
        order = [features[place] for place in places if place is not None]
    excluded = match(options.exclude or [], features, base.layout.columns)
    if any(place is not None for place in excluded) or (
        order is not None and not len(order) == len(features) == len(options.features or ())
    ):
        raise Conflict(
            f"An append keeps the features {listed(features)}, but 'features' or 'exclude' asks "
            "for others. Leave them out, or start afresh with mode 'new'."
        )
    if not base.labels and (options.groups is not None or options.group_by is not None):
        raise Conflict(
            "The scaler was fitted without groups, so an append cannot have 'groups' or "
            "'group_by'. Start afresh with mode 'new'."
        )
    changed = recipes.changes(options, base.recipe, base.layout, order)
    base.check_same_options({name: changed[name] for name in options.given(*changed)})


class _Pass:
    def __init__(
        self, layout: TableLayout, recipe: Recipe, options: FitOptions, *, grouped: bool
    ) -> None:
        allow_missing = (options.unseen_group or recipe.unseen_group) == "pooled"
        # A plain list is meant for measurements: 0 or -1 is as good a label as any.
        by_column = recipe.missing_values if isinstance(recipe.missing_values, dict) else {}
        no_labels = () if recipe.group_by is None else by_column.get(recipe.group_by, ())
        self._groups = Groups(
            {}, unknown="new", allow_missing=allow_missing, missing_values=no_labels
        )
        self.reader = Reader(layout, recipe, options, groups=self._groups if grouped else None)
        self._layout, self._recipe = layout, recipe
        self._weights = Weights(options, recipe, layout)
        self._tally = Tally(layout.features)
        self._summarizer = Summarizer(len(layout.features), sketched=recipe.quantiles)

    def run(self, source: Source, views: Iterator[Arranged], limits: Limits) -> SummarizedData:
        n_samples, row_bytes = 0, MOMENT_BYTES * len(self._layout.features)
        for samples in self.reader.read(views, limits):
            weights = self._weights.of(samples)
            self._tally.note_columns(samples)
            for rows, part in samples.slices(self._slice_size(samples)):
                size = (1 + len(self._groups.new)) * row_bytes + self._summarizer.sketch_bytes
                check_summary_size(size, limits)
                self._add(part, None if weights is None else weights[rows])
            n_samples += samples.count
        self._weights.check_all_taken()
        layout = replace(self._layout, source=source.describe())
        summary = self._summarizer.result(list(self._groups.new))
        notices = [*source.notices, *self.reader.notices]
        return SummarizedData(self._recipe, layout, self._tally, summary, n_samples, notices)

    def _slice_size(self, samples: Samples) -> int:
        """Sorting into groups pays the more, the more rows it sees, if they need no copy."""
        is_table = samples.values.ndim == 2 and samples.real is None
        if samples.groups is not None and is_table and not self._recipe.quantiles:
            return samples.values.size
        return _SLICE_VALUES

    def _add(self, samples: Samples, weights: Floats | None) -> None:
        """Pool every axis but the features', so that each sample becomes some rows."""
        values = _as_rows(samples.values)
        repeats = len(values) // len(samples.values)
        shares = None if weights is None else np.repeat(weights, repeats)[:, None]
        if samples.real is not None:
            shares = np.where(
                samples.real.reshape(values.shape), 1.0 if shares is None else shares, 0
            )
        groups = None if samples.groups is None else np.repeat(samples.groups, repeats)
        self._tally.add(samples, all_finite=self._summarizer.add(values, shares, groups))


def _as_rows(values: NDArray[Any]) -> NDArray[Any]:
    width = values.shape[-1]
    if width <= _FEW_FEATURES and not values.flags.c_contiguous:  # NumPy copies short rows slowly
        values = np.stack(list(np.moveaxis(values, -1, 0)), axis=-1)
    return values.reshape(-1, width)


def check_summary_size(size: int, limits: Limits) -> None:
    remedy = "Use fewer groups or features, or no sketch"
    limits.check("max_summary_bytes", size, "The summary's size in bytes", remedy)
