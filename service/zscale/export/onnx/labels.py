"""Labels in an ONNX model: looks up groups, encodes categories, and restores their labels."""

from collections.abc import Iterable

import numpy as np

from zscale.export.categories import Encoding
from zscale.export.labels import Grouping, LabelColumn
from zscale.export.onnx.graph import NOT_FOUND, Graph

_UNSEEN, _MISSING = NOT_FOUND, -2  # in place of a label's index


def look_up_groups(graph: Graph, grouping: Grouping) -> str | None:
    """Set `graph.group_rows`. Returns which samples have no result, or None if all have one."""
    node, indices = graph.node, [_label_index(graph, column) for column in grouping.columns]
    # A combination of labels is numbered one column at a time, so that no product overflows.
    row, numbers = indices[0], {key: key[0] for key in grouping.rows}
    for position, column in enumerate(grouping.columns[1:], 1):
        base = len(column.labels) - _MISSING  # keeps negative indices off the valid codes
        codes = {key: number * base + key[position] for key, number in numbers.items()}
        renumbered = {code: number for number, code in enumerate(dict.fromkeys(codes.values()))}
        code = node("Add", node("Mul", row, graph.integer(base)), indices[position])
        row, numbers = graph.look_up(code, renumbered), {k: renumbered[c] for k, c in codes.items()}
    row = graph.look_up(row, {numbers[key]: each for key, each in grouping.rows.items()})
    graph.group_rows = node("Max", row, graph.integer(0))
    if grouping.accepts_missing:
        return None
    if grouping.accepts_unseen:
        return graph.along_samples(node("Equal", node("Min", *indices), graph.integer(_MISSING)))
    return graph.along_samples(node("Equal", row, graph.integer(_UNSEEN)))


def encode(graph: Graph, encoding: Encoding) -> tuple[str, str]:
    """Each sample's number, which is a code or a share, and whether its label is missing."""
    index = _label_index(graph, encoding.column, encoding.missing.by_spelling())
    index = graph.along_samples(index)
    # `_MISSING` and `_UNSEEN` count from the end.
    table = np.array([*encoding.numbers, encoding.if_missing, encoding.if_unseen], np.float64)
    number = graph.node("Gather", graph.constant(table), index)
    return number, graph.node("Equal", index, graph.integer(_MISSING))


def one_hot(graph: Graph, code: str, width: int) -> str:
    flags = graph.as_double(graph.node("Equal", code, np.arange(width)))
    return graph.where(graph.is_finite(code), flags, np.nan)


def decode(graph: Graph, encoding: Encoding, outputs: str) -> str:
    """Each sample's index into the encoding's `labels`, or `NOT_FOUND`. The shape is [N]."""
    node, axis = graph.node, graph.constant(np.array([1], np.int64))
    if encoding.is_one_hot:
        is_set = graph.as_double(node("Greater", node("Abs", outputs), 0))
        count = node("ReduceSum", graph.where(graph.is_finite(outputs), is_set, np.nan), axis)
        largest = graph.as_double(node("ArgMax", outputs, axis=1))
        code = graph.where(node("Greater", count, 0), largest, np.nan)
    else:
        code = node("Round", outputs)
    has_label = node("And", node("Greater", code, -1), node("Less", code, len(encoding.labels)))
    return node("Squeeze", graph.as_integer(graph.where(has_label, code, NOT_FOUND)), axis)


def _label_index(graph: Graph, column: LabelColumn, missing: Iterable[str] = ()) -> str:
    """Add a string input, and give each label's index, or else `_UNSEEN` or `_MISSING`."""
    table = dict.fromkeys(("", *missing), _MISSING) | column.by_spelling()
    return graph.look_up(graph.add_label_input(column.name), table)
