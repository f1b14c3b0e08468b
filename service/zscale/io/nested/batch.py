"""A batch that shows nested numbers as plain columns, and puts their results back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zscale.io.answers import Answer, BuiltColumn, Layout, PythonColumn
from zscale.io.array_batch import ArrayBatch
from zscale.io.batch import Batch, ColumnType, Numbers, Result, unique_names
from zscale.io.nested import Nested, python
from zscale.io.notation import Notation

if TYPE_CHECKING:
    import pyarrow as pa

_SENT = -1  # in place of an index into `FlatColumns.parts`

OnMisfit = Callable[[Nested, int, Any], None]
"""Called with what was expected, and the row and cell of the first that has another shape."""


class _Restoration(NamedTuple):
    """How the columns of an answer to a flat batch become those of the request."""

    layout: Layout
    kept: Sequence[int]  # the columns of the values that stay plain columns
    moved: dict[int, int]  # the new position of each position that is not nested
    # By position, and then by part: the part's columns, and the columns of the values for them.
    nested: dict[int, dict[int, tuple[Sequence[int], Sequence[int]]]]
    copied: dict[int, int]  # by position, a flat column that is kept as a column of its own


class FlatColumns:
    """The columns of flat batches: each that was sent, followed by the numbers nested in it.

    Calls on any thread may share one.
    """

    def __init__(self, names: Sequence[str], parts: Sequence[tuple[Nested, int]]) -> None:
        """`parts` has what is nested, each with its column among `names`."""
        self.parts, by_column = parts, defaultdict(list)
        for index, (_, column) in enumerate(parts):
            by_column[column].append(index)
        flat, part_of, inner = list[str](), list[int](), list[int]()
        for column, name in enumerate(names):
            flat.append(name)
            part_of.append(_SENT)
            inner.append(column)
            for index in by_column.get(column, ()):
                nested = parts[index][0]
                flat += nested.columns
                part_of += [index] * nested.size
                inner += range(nested.size)
        self.names = unique_names(flat)
        # For each flat column: its part, and its column in that part or in the sent batch.
        self.part_of, self.inner = part_of, inner
        self.of_sent = [position for position, part in enumerate(part_of) if part == _SENT]
        self._runs: tuple[Sequence[int], list[tuple[int, Sequence[int]]]] | None = None
        self._restoration: tuple[Layout, bool, _Restoration] | None = None

    def runs(self, columns: Sequence[int]) -> list[tuple[int, Sequence[int]]]:
        """These flat columns, as runs that lie in one part: that part, and the columns in it."""
        if (last := self._runs) is not None and last[0] == columns:
            return last[1]
        runs: list[tuple[int, list[int]]] = []
        for column in columns:
            if not runs or runs[-1][0] != self.part_of[column]:
                runs.append((self.part_of[column], []))
            runs[-1][1].append(self.inner[column])
        self._runs = last = columns, [(part, _as_range(inner)) for part, inner in runs]
        return last[1]

    def restoration(self, layout: Layout, *, stays_flat: bool) -> _Restoration:
        last = self._restoration
        if last is None or last[1] != stays_flat or last[0] != layout:
            self._restoration = last = layout, stays_flat, self._restore(layout, stays_flat)
        return last[2]

    def _restore(self, layout: Layout, stays_flat: bool) -> _Restoration:
        value_of = {position: index for index, position in enumerate(layout.columns)}
        names, sources = list[str](), list[int | None]()
        moved, copied, at_column = dict[int, int](), dict[int, int](), dict[int, int]()
        pairs = defaultdict[int, list[tuple[int, int]]](list)
        for position, (name, source) in enumerate(zip(layout.names, layout.sources, strict=True)):
            part = _SENT if source is None else self.part_of[source]
            if source is not None and part != _SENT and not stays_flat:
                if position in value_of:
                    pairs[part].append((self.inner[source], value_of[position]))
                continue
            moved[position] = len(names)
            if source is not None and part == _SENT:
                at_column[self.inner[source]] = len(names)
            elif source is not None and position not in value_of:
                copied[len(names)] = source
            names.append(name)
            sources.append(None if source is None or part != _SENT else self.inner[source])
        nested = defaultdict[int, dict[int, tuple[Sequence[int], Sequence[int]]]](dict)
        for part, of_part in pairs.items():
            inner, indices = map(_as_range, map(list, zip(*of_part, strict=True)))
            nested[at_column[self.parts[part][1]]][part] = inner, indices
        kept = [index for index, position in enumerate(layout.columns) if position in moved]
        columns = [moved[layout.columns[index]] for index in kept]
        return _Restoration(Layout(tuple(names), sources, columns), kept, moved, nested, copied)


class FlatBatch(Batch):
    """A table with a further column for each nested number. Those are read when they are used."""

    names: tuple[str, ...]

    def __init__(self, sent: Batch, columns: FlatColumns, on_misfit: OnMisfit) -> None:
        self.sent, self._columns, self._on_misfit = sent, columns, on_misfit
        self.names, self.shape = columns.names, (sent.shape[0], len(columns.names))
        self.blank, self.origin = sent.blank, sent.origin
        self.index_columns = frozenset(columns.of_sent[column] for column in sent.index_columns)
        self._parts = {_SENT: sent}

    def part(self, index: int) -> Batch:
        """The columns of one vector or field, or those that were sent."""
        if index not in self._parts:
            (nested, column), sent = self._columns.parts[index], self.sent
            if isinstance(sent, ArrayBatch):
                self._parts[index], misfit = python.read(sent.exact()[:, column].tolist(), nested)
            else:
                from zscale.io.nested import arrow

                self._parts[index], misfit = arrow.read(sent.arrow(column), nested)
            if misfit is not None:
                self._on_misfit(nested, misfit, sent.cells_at(column, np.array([misfit]))[0])
        return self._parts[index]

    def numbers(self, columns: Sequence[int]) -> Numbers:
        read = [self.part(part).numbers(inner) for part, inner in self._columns.runs(columns)]
        if len(read) < 2:
            return read[0] if read else self.sent.numbers([])
        dtypes = {numbers.values.dtype for numbers in read}
        dtype = dtypes.pop() if len(dtypes) == 1 else np.float64
        values = np.concatenate([numbers.values for numbers in read], axis=1, dtype=dtype)
        if all(numbers.kinds is None for numbers in read):
            return Numbers(values)
        kinds = [np.zeros(n.values.shape, np.uint8) if n.kinds is None else n.kinds for n in read]
        return Numbers(values, np.concatenate(kinds, axis=1))

    def dtypes(self, columns: Sequence[int]) -> list[np.dtype[Any]]:
        dtypes: list[np.dtype[Any]] = []
        for part, inner in self._columns.runs(columns):
            dtypes += self.part(part).dtypes(inner)
        return dtypes

    def declared_types(self) -> Sequence[ColumnType | None]:
        """A vector's numbers count as floats, so that no rule takes them for identifiers."""
        types: list[ColumnType | None] = ["float"] * self.shape[1]
        of_sent = self._columns.of_sent
        for position, declared in zip(of_sent, self.sent.declared_types(), strict=True):
            types[position] = declared
        for nested, column in self._columns.parts:
            types[of_sent[column]] = "other" if len(nested.path) > 1 else "vector"
            if not nested.shape:
                types[self.names.index(nested.name, of_sent[column])] = None
        return types

    def _locate(self, column: int) -> tuple[Batch, int]:
        return self.part(self._columns.part_of[column]), self._columns.inner[column]

    def cells(self, column: int) -> list[Any]:
        batch, inner = self._locate(column)
        return batch.cells(inner)

    def cells_at(self, column: int, rows: NDArray[np.intp]) -> list[Any]:
        batch, inner = self._locate(column)
        return batch.cells_at(inner, rows)

    def notation(self, column: int) -> Notation | None:
        is_sent = self._columns.part_of[column] == _SENT
        return self.sent.notation(self._columns.inner[column]) if is_sent else None

    def labels(self, column: int) -> tuple[NDArray[np.intp], list[Any]]:
        batch, inner = self._locate(column)
        return batch.labels(inner)

    def arrow(self, column: int) -> pa.Array:
        batch, inner = self._locate(column)
        return batch.arrow(inner)

    def restore(self, answer: Answer, *, stays_flat: bool) -> Answer:
        """An answer to this batch as one to the batch that was sent.

        The results go back into their vectors and objects, unless the answer `stays_flat`.
        """
        plan, result = (
            self._columns.restoration(answer.layout, stays_flat=stays_flat),
            answer.result,
        )
        built = {plan.moved[position]: column for position, column in answer.built.items()}
        built |= {at: PythonColumn(self.cells(column)) for at, column in plan.copied.items()}
        for position, parts in plan.nested.items():
            column = plan.layout.sources[position]
            assert column is not None
            new = [
                (self._columns.parts[part][0], self.part(part), *at) for part, at in parts.items()
            ]
            built[position] = _NestedColumn(self.sent, column, new, result)
        kept = _as_index(_as_range(list(plan.kept)))
        padding = None if result.padding is None else result.padding[:, kept]
        dtypes = [result.dtypes[index] for index in plan.kept]
        plain = Result(
            self.sent, (), (), result.values[:, kept], dtypes, padding, result.is_complete
        )
        return Answer(plain, plan.layout, built)


class _NestedColumn(BuiltColumn):
    """A column of the request, with new values for some of the numbers nested in it."""

    def __init__(
        self,
        sent: Batch,
        column: int,
        parts: Sequence[tuple[Nested, Batch, Sequence[int], Sequence[int]]],
        result: Result,
    ) -> None:
        """Each of `parts` has its old values, and which of them get which columns of `result`."""
        self._sent, self._column, self._parts, self._result = sent, column, parts, result

    def cells(self) -> list[Any]:
        cells = self._sent.cells(self._column)
        for nested, values, missing in self._new_values():
            new = values.astype(object)
            if missing is not None:
                new[missing] = None
            cells = python.replace(cells, nested, new)
        return cells

    def arrow(self) -> pa.Array:
        from zscale.io.nested import arrow

        array = self._sent.arrow(self._column)
        for nested, values, missing in self._new_values():
            array = arrow.replace(array, nested, values, missing)
        return array

    def _new_values(self) -> Iterator[tuple[Nested, NDArray[Any], NDArray[np.bool_] | None]]:
        """All the values of each part in their output type, and where they are missing."""
        result = self._result
        for nested, old, inner, indices in self._parts:
            values = result.values[:, _as_index(indices)]
            dtype = np.result_type(*set(map(result.dtypes.__getitem__, indices)))
            if inner != range(nested.size):
                merged = old.numbers(range(nested.size)).values.astype(np.float64)
                merged[:, inner] = values
                values = merged
                if len(inner) < nested.size:  # the others must come back as they went
                    dtype = np.result_type(dtype, *old.dtypes([0]))
            missing = None if result.is_complete and len(inner) == nested.size else np.isnan(values)
            if missing is not None and dtype.kind != "f":
                values = np.where(missing, 0, values)
            yield nested, values.astype(dtype, copy=False), missing


def _as_range(indices: list[int]) -> Sequence[int]:
    """Consecutive indices as a range, which selects columns without a copy."""
    span = range(indices[0], indices[0] + len(indices)) if indices else range(0)
    return span if indices == list(span) else indices


def _as_index(indices: Sequence[int]) -> Any:
    return slice(indices.start, indices.stop) if isinstance(indices, range) else indices
