"""Drives the CSV source and writer as the engine does."""

import io
from typing import NamedTuple

import numpy as np

from zscale.io import csv
from zscale.io.batch import CellKind, Result
from zscale.io.notation import NumberStyle
from zscale.io.source import AnswerContext, ReadHints
from zscale.limits import Limits


class Table(NamedTuple):
    names: tuple | None
    rows: list  # a number, None if missing, or the name of the cell's kind
    source: dict
    warnings: list


def opened(content, limits=None):
    raw = content.encode() if isinstance(content, str) else content
    return csv.open_source(io.BytesIO(raw), limits or Limits())


def read(content, *, names=(), fitted=None, limits=None, formatted=False, **dialect):
    hints = ReadHints(dialect, names, fitted, number_style=NumberStyle(formatted))
    source, rows = opened(content, limits), []
    for batch in source.batches(hints):
        numbers = batch.numbers(range(batch.shape[1]))
        cells = np.where(np.isnan(numbers.values), None, numbers.values)
        for place in np.argwhere(numbers.kinds) if numbers.kinds is not None else ():
            cells[tuple(place)] = CellKind(numbers.kinds[tuple(place)]).name
        rows += cells.tolist()
    return Table(batch.names, rows, source.describe(), [notice.code for notice in source.notices])


def first_batch(content, **dialect):
    return next(opened(content).batches(ReadHints(dialect)))


def written(results, source=None, writer=csv.write_csv):
    writer(results, AnswerContext(source, dict), out := io.BytesIO())
    return out.getvalue().decode()


def result(batch, columns, values, dtype="f8", padding=None):
    names = batch.names or [f"x{i}" for i in range(batch.shape[-1])]
    dtypes = [np.dtype(dtype)] * len(columns)
    return Result(batch, names, columns, np.array(values, float), dtypes, padding)


def answer(content, columns, values, writer=csv.write_csv, **options):
    source = opened(content)
    [batch] = source.batches(ReadHints())
    return written([result(batch, columns, values, **options)], source, writer)
