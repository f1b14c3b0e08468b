"""Reading data that is laid out as a scaler's was: for an append, a transform or a drift report."""

from collections.abc import Iterator, Sequence

import numpy as np

from zscale.engine.inputs.axes import ArrangedBatch, arrange_all, feature_axis
from zscale.engine.inputs.formatted_cells import FormattedCellReader, number_style
from zscale.engine.inputs.groups import GroupReader
from zscale.engine.inputs.layout import TableLayout
from zscale.engine.inputs.missing_values import missing_texts
from zscale.engine.inputs.reader import Reader
from zscale.engine.options import MethodOptions, ReadOptions
from zscale.errors import InvalidData, Notice, listed, quoted
from zscale.formats.batch import Batch
from zscale.formats.number_style import NumberStyle
from zscale.formats.numpy.batch import ArrayBatch
from zscale.formats.source import ReadHints, Source
from zscale.limits import Limits

_PER_ROW = ("columns", "groups", "weights")  # as lists, they tell how a flat list is meant


def reader_for(
    layout: TableLayout,
    options: ReadOptions,
    recipe: MethodOptions | None,
    groups: GroupReader | None,
    chosen: Sequence[str] | None = None,
) -> Reader:
    """`chosen` narrows the features, and unnamed data must then have just those.

    `recipe` says which cells are missing or formatted. Standardized data needs none.
    """
    formatted = None
    if recipe is not None and (style := number_style(recipe)):
        formatted = FormattedCellReader(style, options, (layout.source or {}).get("decimal"))
    table = layout.columns if chosen is None else chosen
    return Reader(
        features=layout.features if chosen is None else chosen,
        table=table,
        known_columns=layout.columns,
        given_names=options.columns,
        any_shape=len(table) == 1 and options.feature_axis is None,
        mask=options.mask,
        missing_values=None if recipe is None else recipe.missing_values,
        formatted=formatted,
        groups=groups,
    )


def open_batches(
    source: Source,
    reader: Reader,
    layout: TableLayout,
    labels: Sequence[str],
    fitted_axis: int | None,
    options: ReadOptions,
    limits: Limits,
) -> Iterator[ArrangedBatch]:
    """The source's batches. What the call does not say about them is taken from the fit."""
    batches = source.batches(read_hints(reader, layout, labels, options))
    return arrange_like(batches, reader, layout, fitted_axis, options, limits)


def read_hints(
    reader: Reader, layout: TableLayout, labels: Sequence[str], options: ReadOptions
) -> ReadHints:
    texts = missing_texts(reader.missing_values) if reader.missing_values else frozenset()
    style = reader.formatted.style if reader.formatted else NumberStyle()
    return ReadHints(
        options.dialect, layout.columns, layout.source, texts, style, fitted_labels=labels
    )


def arrange_like(
    batches: Iterator[Batch],
    reader: Reader,
    layout: TableLayout,
    fitted_axis: int | None,
    options: ReadOptions,
    limits: Limits,
) -> Iterator[ArrangedBatch]:
    """The batches with their features on the last axis, which by default is the fit's."""
    first, table = next(batches), reader.table
    if first.names is not None and options.feature_axis is None:
        return arrange_all(first, batches, 1, limits)
    names = reader.features if options.columns is None else options.columns
    if first.shape == (0,):
        first = ArrayBatch(np.empty((0, len(names))))
    rank = len(first.shape)
    inherits_axis = rank > 2 if layout.rank is None else rank == layout.rank
    axis = feature_axis(
        first,
        options.feature_axis,
        fitted_axis if inherits_axis else None,
        one_feature=len(table if rank > 1 and options.columns is None else names) == 1,
    )
    if axis is None and first.shape[0] == len(table) > 1 and not _explains_flat_list(options):
        raise InvalidData(
            f"A flat list of {first.shape[0]} values can be one row of the fitted table, or as "
            f"many values of {quoted(names[0])}. Send a list of rows, or name it in 'features'."
        )
    is_unnamed = first.names is None and options.columns is None and table is layout.columns
    if is_unnamed and axis is not None and (width := first.shape[axis]) in layout.earlier_widths:
        raise InvalidData(
            f"The data has {width} columns without names, as it did before features were added, "
            f"so it may lack them. Name the columns, or send all of {listed(table)}."
        )
    return arrange_all(first, batches, axis, limits)


def _explains_flat_list(options: ReadOptions) -> bool:
    return any(not isinstance(each, str) for each in options.given(*_PER_ROW).values())


def mask_notices(layout: TableLayout, options: ReadOptions) -> list[Notice]:
    """A warning, if the call seems to have forgotten its mask."""
    if not layout.masked or options.mask is not None:
        return []
    message = "The fit had a mask and this call has none, so any padding counts as data."
    return [Notice("no_mask", message)]
