"""Builds a data frame from an answer whose columns differ from those of the caller's frame."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from itertools import groupby
from typing import Any, NamedTuple

import pyarrow as pa

from zscale.io.answers import AnswerBatch
from zscale.io.arrow.batch import ArrowBatch
from zscale.io.arrow.results import answer_schema
from zscale.io.batch import Result
from zscale.io.frames.source import _AS_SENT, ColumnBlock, FrameSource, NewColumns, _split_table


class FrameAnswer(NamedTuple):
    """The answer's columns. Each one is in a block, or built, or else kept from the frame."""

    names: Sequence[str]
    sources: Sequence[int | None]  # the frame's column that each one keeps or replaces, if any
    blocks: Sequence[ColumnBlock]
    built: Mapping[int, pa.ChunkedArray]

    @classmethod
    def of(cls, results: Iterable[Result], n_rows: int) -> "FrameAnswer":
        """Collect the results of a frame's batches, each of which has an `AnswerBatch`."""
        chunks, layouts = defaultdict[int, list[pa.Array]](list), []

        def noting_built_columns() -> Iterator[Result]:
            for result in results:
                assert isinstance(result.batch, AnswerBatch)
                layouts.append(result.batch.layout)
                for position, column in result.batch.built.items():
                    chunks[position].append(column.arrow())
                yield result

        blocks = NewColumns.of(noting_built_columns(), n_rows).blocks
        built = {position: pa.chunked_array(arrays) for position, arrays in chunks.items()}
        return cls(layouts[0].names, layouts[0].sources, blocks, built)

    @classmethod
    def of_table(cls, table: pa.Table, frame: FrameSource) -> "FrameAnswer":
        """Take apart a service's answer to a frame."""
        schema, position_of = table.schema, {name: at for at, name in enumerate(frame.names)}
        new = [at for at, field in enumerate(schema) if _AS_SENT not in (field.metadata or ())]
        floats = [at for at in new if pa.types.is_floating(schema.field(at).type)]
        results = (
            Result(batch, batch.names, floats, batch.numbers(floats).values, batch.dtypes(floats))
            for batch in map(ArrowBatch, _split_table(table))
        )
        built = {position: table.column(position) for position in set(new).difference(floats)}
        sources = list(map(position_of.get, schema.names))
        return cls(schema.names, sources, NewColumns.of(results, len(table)).blocks, built)

    @property
    def in_blocks(self) -> dict[int, tuple[ColumnBlock, int]]:
        """By position, the block that holds a column of numbers, and its index there."""
        return {at: (block, i) for block in self.blocks for i, at in enumerate(block.positions)}

    @property
    def rewritten(self) -> list[str]:
        return [self.names[position] for position in sorted({*self.in_blocks, *self.built})]

    def to_frame(self, frame: Any, library: str) -> Any:
        """A frame of the same library. Index levels that were read as columns are left out."""
        is_series = len(frame.shape) == 1
        table = frame.to_frame() if is_series else frame
        width = table.shape[1]
        positions = [at for at, source in enumerate(self.sources) if (source or 0) < width]
        answer = _BUILDERS[library](self, positions, table)
        if not is_series or len(positions) > 1:
            return answer
        return answer.iloc[:, 0] if library == "pandas" else answer.to_series()


def keeps_layout(table: pa.Table, frame: FrameSource, *, has_integers: bool) -> bool:
    """Whether a service's answer has the frame's columns in order, and only numbers are new."""
    new = (field.type for field in table.schema if _AS_SENT not in (field.metadata or ()))
    return tuple(table.column_names[: len(frame.names)]) == frame.names and all(
        pa.types.is_floating(kind) or (has_integers and pa.types.is_integer(kind)) for kind in new
    )


def _to_pyarrow(answer: FrameAnswer, positions: Sequence[int], frame: Any) -> Any:
    in_blocks, arrays = answer.in_blocks, []
    for position in positions:
        if position in in_blocks:
            block, index = in_blocks[position]
            arrays.append(block.arrow(index))
        elif position in answer.built:
            chunked = answer.built[position]
            arrays.append(chunked if isinstance(frame, pa.Table) else chunked.combine_chunks())
        else:
            arrays.append(frame.column(answer.sources[position]))
    numbers = {position: block.values.dtype for position, (block, _) in in_blocks.items()}
    types = [array.type for array in arrays]
    schema = answer_schema(frame.schema, answer.names, answer.sources, types, numbers, answer.built)
    return type(frame).from_arrays(arrays, schema=schema)


def _to_polars(answer: FrameAnswer, positions: Sequence[int], frame: Any) -> Any:
    import polars as pl

    from zscale.io.frames.polars import _to_series

    series: dict[int, Any] = {}
    for block in answer.blocks:
        names = [answer.names[position] for position in block.positions]
        series.update(zip(block.positions, _to_series(names, block), strict=True))
    for position, chunked in answer.built.items():
        if pa.types.is_dictionary(chunked.type) and chunked.type.value_type != pa.string():
            chunked = chunked.cast(chunked.type.value_type)  # its categories can only be text
        series[position] = pl.from_arrow(chunked, rechunk=False).alias(answer.names[position])  # type: ignore[union-attr]
    kept = frame.get_columns()
    return pl.DataFrame(
        [series[at] if at in series else kept[answer.sources[at]] for at in positions]
    )


def _to_pandas(answer: FrameAnswer, positions: Sequence[int], frame: Any) -> Any:
    import pandas as pd

    from zscale.io.frames.pandas import PandasSource

    source, in_blocks, rows = PandasSource(frame), answer.in_blocks, pd.RangeIndex(len(frame))

    def run_key(position: int) -> object:
        """Equal for neighbours that can be taken together, and so stay one block of memory."""
        if position in in_blocks:
            block, index = in_blocks[position]
            return id(block), position - index
        return position if position in answer.built else None

    parts = []
    for key, group in groupby(positions, run_key):
        run = list(group)
        sources = [answer.sources[position] for position in run]
        if key is None:
            parts.append(frame.take(sources, axis=1).copy())
        elif run[0] in answer.built:
            old = None if sources[0] is None else frame.dtypes.iloc[sources[0]]
            parts.append(_pandas_series(answer.built[run[0]], old).to_frame())
        else:
            block, start = in_blocks[run[0]]
            replaced = [frame.shape[1] if one is None else one for one in sources]
            parts.append(source._to_frame(_part(block, start, replaced), pd.RangeIndex(len(run))))
        parts[-1].index, parts[-1].columns = rows, range(parts[-1].shape[1])
    result = pd.concat(parts, axis=1, ignore_index=True) if parts else pd.DataFrame(index=rows)
    label_of = dict(zip(source.names, frame.columns, strict=True))  # they need not be text
    labels = [label_of.get(answer.names[at], answer.names[at]) for at in positions]
    result.columns, result.index = pd.Index(labels, tupleize_cols=False), frame.index.copy()
    return result.__finalize__(frame)


def _part(block: ColumnBlock, start: int, positions: list[int]) -> ColumnBlock:
    """Some neighbouring columns of a block, without a copy, at these positions."""
    part, columns = copy(block), slice(start, start + len(positions))
    part.positions, part.values = positions, block.values[columns]
    part._missing = None if block._missing is None else block._missing[columns]
    return part


def _pandas_series(chunked: pa.ChunkedArray, old_dtype: object) -> Any:
    """Labels, vectors or structs, in Arrow's memory if the column that they replace was."""
    import pandas as pd

    if isinstance(old_dtype, pd.ArrowDtype) and not pa.types.is_dictionary(chunked.type):
        return pd.Series(pd.arrays.ArrowExtensionArray(chunked))
    if pa.types.is_struct(chunked.type):  # pyarrow would turn integers beside a null into floats
        return pd.Series(chunked.to_pylist(), dtype=object)
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return chunked.to_pandas(types_mapper=nullable.get if chunked.null_count else None)


_BUILDERS: Mapping[str, Callable[[FrameAnswer, Sequence[int], Any], Any]] = {
    "pandas": _to_pandas,
    "polars": _to_polars,
    "pyarrow": _to_pyarrow,
}
