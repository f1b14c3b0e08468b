"""Reading data that is laid out as a scaler's was: for an append, a transform or a drift report."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from zscale.errors import InvalidData, Notice, listed, quoted
from zscale.io.array_batch import ArrayBatch
from zscale.io.batch import Batch
from zscale.io.notation import NumberStyle
from zscale.io.source import ReadHints
from zscale.limits import Limits
from zscale.options import CsvOptions, MethodOptions, ReadOptions
from zscale.schema.axes import ArrangedBatch, FeatureAxis, arrange_all, feature_axis
from zscale.schema.categories import LabelReader
from zscale.schema.groups import GroupReader
from zscale.schema.missing_values import missing_texts
from zscale.schema.reader import Reader
from zscale.schema.schema import Column, Schema
from zscale.schema.text_cells import TextReader

READING_OPTIONS = ("missing_values", "formatted_numbers", "strip")  # they decide what a cell means
_PER_ROW = ("columns", "groups", "weights")  # as lists, they tell how a flat list is meant


def reader_for(
    schema: Schema,
    options: ReadOptions,
    recipe: MethodOptions | None,
    groups: GroupReader | None,
    chosen: Sequence[str] | None = None,
    *,
    fitted: Mapping[str, Column],
    categories: Mapping[str, LabelReader],
    adds_columns: bool = False,
) -> Reader:
    """`chosen` narrows the features, and unnamed data must then have just those.

    `recipe` says which cells are missing or formatted. Standardized data needs none. `fitted` has
    the columns whose unit is settled. If the call `adds_columns`, unnamed data of another width is
    never taken for values of one feature.
    """
    decimal = (schema.source or {}).get("decimal")
    marks = CsvOptions.parse(options.given("decimal", "thousands"))
    table = schema.names if chosen is None else chosen
    return Reader(
        features=schema.features if chosen is None else chosen,
        table=table,
        known_columns=schema.names,
        given_names=options.columns,
        any_shape=len(table) == 1
        and options.feature_axis is None
        and not (adds_columns or categories),
        mask=options.mask if has_padding(options) else None,
        missing_values=None if recipe is None else recipe.missing_values,
        texts=TextReader(number_style(recipe), marks, decimal, fitted),
        categories=categories,
        groups=groups,
    )


def number_style(recipe: MethodOptions | None) -> NumberStyle:
    return NumberStyle() if recipe is None else NumberStyle(recipe.formatted_numbers, recipe.strip)


def read_hints(
    recipe: MethodOptions | None, schema: Schema | None, labels: Sequence[str], options: ReadOptions
) -> ReadHints:
    """What the CSV reader should know of the call's options and of the earlier fit, if any."""
    return ReadHints(
        options.dialect,
        () if schema is None else schema.names,
        None if schema is None else schema.source,
        missing_texts(None if recipe is None else recipe.missing_values),
        number_style(recipe),
        fitted_labels=labels,
        fitted_nested=() if schema is None else schema.nested,
        fitted_percentages=() if schema is None else schema.percentages,
    )


def inherited_axis(schema: Schema, fitted_axis: int | None, batch: Batch) -> FeatureAxis | None:
    """The fit's feature axis or axes, if they apply to data of this batch's rank."""
    rank, axis = len(batch.shape), schema.feature_axes or fitted_axis
    return axis if (rank > 2 if schema.rank is None else rank == schema.rank) else None


def arrange_like(
    batches: Iterator[Batch],
    reader: Reader,
    schema: Schema,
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
    axis = feature_axis(
        first,
        options.feature_axis,
        inherited_axis(schema, fitted_axis, first),
        one_feature=len(table if rank > 1 and options.columns is None else names) == 1,
    )
    if isinstance(axis, tuple):
        _check_feature_shape(first, axis, schema, is_whole=table is schema.names)
        return arrange_all(first, batches, axis, limits)
    if axis is None and first.shape[0] == len(table) > 1 and not _explains_flat_list(options):
        raise InvalidData(
            f"A flat list of {first.shape[0]} values can be one row of the fitted table, or as "
            f"many values of {quoted(names[0])}. Send a list of rows, or name it in 'features'."
        )
    is_unnamed = first.names is None and options.columns is None and table is schema.names
    if axis is not None and rank > 1 and reader.any_shape and table is not schema.names:
        _refuse_fitted_width(first, axis, schema, names, options)
    if is_unnamed and axis is not None and (width := first.shape[axis]) in schema.earlier_widths:
        raise InvalidData(
            f"The data has {width} columns without names, as it did before features were added, "
            f"so it may lack them. Name the columns, or send all of {listed(table)}."
        )
    return arrange_all(first, batches, axis, limits)


def _check_feature_shape(
    batch: Batch, axes: tuple[int, ...], schema: Schema, *, is_whole: bool
) -> None:
    """Refuse axes whose lengths are not the fit's, even if they give as many features."""
    shape, fitted = tuple(batch.shape[axis] for axis in axes), schema.feature_shape
    if fitted and is_whole and shape != fitted and 0 not in axes:
        raise InvalidData(
            f"The axes {list(axes)} of data of shape {list(batch.shape)} have the lengths "
            f"{list(shape)}, but the fitted features have the shape {list(fitted)}. Check "
            "'feature_axis'."
        )


def _refuse_fitted_width(
    batch: Batch, axis: int, schema: Schema, names: Sequence[str], options: ReadOptions
) -> None:
    """Refuse unnamed data that may be the whole fitted table, or all values of one feature."""
    width = batch.shape[axis]
    is_unnamed = batch.names is None and options.columns is None
    if is_unnamed and width > 1 and width in (len(schema.features), len(schema.names)):
        raise InvalidData(
            f"The data has {width} columns without names, as many as the fitted table, so not all "
            f"may be {quoted(names[0])}. Name them with 'columns'. If every value is that feature, "
            "add a last axis of length 1, or send a flat list."
        )


def _explains_flat_list(options: ReadOptions) -> bool:
    return any(not isinstance(each, str) for each in options.given(*_PER_ROW).values())


def has_padding(options: ReadOptions) -> bool:
    """Whether the call has a mask, other than `mask=1`, which says that nothing is padding."""
    return options.mask is not None and options.mask.ndim > 0


def mask_notices(schema: Schema, options: ReadOptions) -> list[Notice]:
    """A warning, if the call seems to have forgotten its mask."""
    if not schema.masked or options.mask is not None:
        return []
    message = "The fit had a mask and this call has none, so any padding counts as data."
    return [Notice("no_mask", message)]
