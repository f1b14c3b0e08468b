"""Finds, reads and replaces numbers in cells that are Python lists and dictionaries."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.io.answers import object_array
from zscale.io.array_batch import ABSENT, ArrayBatch, plain_floats
from zscale.io.batch import Batch
from zscale.io.nested import MAX_DEPTH, Nested, Sighting

LISTS = (list, tuple, np.ndarray)
CONTAINERS = (dict, *LISTS)

_FLOATS = (float, np.floating, Decimal)
_NUMBERS = (int, np.integer, *_FLOATS)


def inspect(cells: Sequence[Any], path: tuple[str, ...]) -> Iterator[Sighting]:
    """Everything in a column's cells that holds a value."""
    present = [cell for cell in cells if not _is_null(cell)]
    if objects := [cell for cell in present if isinstance(cell, dict)]:
        by_key = defaultdict(list)
        for key, value in chain.from_iterable(map(dict.items, objects)):
            by_key[key].append(value)
        for key, values in by_key.items():
            if isinstance(key, str) and len(path) < MAX_DEPTH:
                yield from inspect(values, (*path, key))
    elif present and _is_list(present[0]):
        shape = _shape_of(present[0])
        misfits = [] if 0 in shape else [c for c in present if _elements(c, shape) is None]
        if 0 in shape or misfits:
            yield Sighting(Nested(path, shape), is_numeric=False, is_ragged=True)
        elif types := set().union(*(_types_in(cell, shape) for cell in present)) - {type(None)}:
            has_floats = any(issubclass(kind, _FLOATS) for kind in types)
            yield Sighting(Nested(path, shape), all(map(_is_number_type, types)), has_floats)
    elif present and len(path) > 1:
        yield Sighting(Nested(path), any(map(_is_number_type, set(map(type, present)))))


def read(cells: Sequence[Any], nested: Nested) -> tuple[Batch, int | None]:
    """A column for each of the nested numbers, and the first row that has another shape, if any.

    Such a row reads as missing.
    """
    misfit, shape, flat = None, nested.shape, list[Any]()
    for key in nested.path[1:]:
        cells = [
            cell.get(key, ABSENT) if isinstance(cell, dict) else _inner(cell) for cell in cells
        ]
    if shape and len(cells) and all(_is_number_array(cell, shape) for cell in cells):
        return ArrayBatch(np.stack(cells).reshape(len(cells), nested.size)), None
    for row, cell in enumerate(cells):
        elements = [ABSENT] * nested.size if cell is ABSENT else _elements(cell, shape)
        if elements is None or cell is _MISFIT:
            misfit, elements = row if misfit is None else misfit, [None] * nested.size
        flat += elements
    grid = (len(cells), nested.size)
    if (floats := plain_floats(flat)) is None:
        return ArrayBatch(object_array(flat).reshape(grid)), misfit
    return ArrayBatch(floats.reshape(grid), None, lambda: object_array(flat).reshape(grid)), misfit


def replace(cells: Sequence[Any], nested: Nested, new: NDArray[np.object_]) -> list[Any]:
    """Copies of the cells with these Python values, shaped `[rows, size]`, at the nested place."""
    values = new.reshape(len(new), *nested.shape).tolist()
    is_null = np.equal(new, np.array(None)).all(axis=1).tolist()
    return [
        _with_value(cell, nested.path[1:], value, is_null=null)
        for cell, value, null in zip(cells, values, is_null, strict=True)
    ]


def _with_value(cell: Any, keys: Sequence[str], value: Any, *, is_null: bool) -> Any:
    if is_null and _is_null(cell):  # a null stays one null, unless it was filled
        return None
    if not keys:
        return value
    parent = cell if isinstance(cell, dict) else {}
    return {**parent, keys[0]: _with_value(parent.get(keys[0]), keys[1:], value, is_null=is_null)}


_MISFIT = object()  # stands for a field of a cell that is no object


def _inner(cell: Any) -> Any:
    return cell if cell is ABSENT else None if _is_null(cell) else _MISFIT


def _is_null(cell: Any) -> bool:
    return cell is None or cell is ABSENT or (isinstance(cell, float) and cell != cell)


def _is_list(cell: Any) -> bool:
    return isinstance(cell, LISTS) and getattr(cell, "ndim", 1) > 0


def _is_number_type(kind: type) -> bool:
    return issubclass(kind, _NUMBERS) and kind is not bool


def _is_number_array(cell: Any, shape: tuple[int, ...]) -> bool:
    return isinstance(cell, np.ndarray) and cell.shape == shape and cell.dtype.kind in "fiu"


def _shape_of(cell: Any) -> tuple[int, ...]:
    shape: list[int] = []
    while _is_list(cell) and len(shape) < MAX_DEPTH:
        shape.append(len(cell))
        cell = next((item for item in cell if item is not None), None)
    return tuple(shape)


def _elements(cell: Any, shape: tuple[int, ...]) -> Sequence[Any] | None:
    """The items of nested lists, in C order. None if the lists have another shape."""
    items: Any = [cell]
    for length in shape:
        lists = [[None] * length if _is_null(item) else item for item in items]
        if not all(_is_list(item) and len(item) == length for item in lists):
            return None
        items = lists[0] if len(lists) == 1 else list(chain.from_iterable(lists))
    return items if isinstance(items, list) else list(items)


def _types_in(cell: Any, shape: tuple[int, ...]) -> set[type]:
    if _is_number_array(cell, shape):
        return {cell.dtype.type}
    return set(map(type, _elements(cell, shape) or ()))
