"""Lists and dictionaries over JSON. Cells that pass through come back as the objects they were."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.io.array_batch import ABSENT, FLOAT64, ArrayBatch
from zscale.io.batch import Result
from zscale.io.json.text import portable
from zscale.local.data import ListData

_JSON_TYPES = frozenset({float, int, str, bool, type(None), type(ABSENT)})


class JsonCells:
    """The cells of lists or dicts as they are sent, kept to tell which an answer changed."""

    def __init__(self, values: ListData) -> None:
        batch = values.source.batch
        assert isinstance(batch, ArrayBatch)
        self._values, self._batch = values, batch
        cells = batch.exact().ravel().tolist()
        self._cells = _objects(
            [c if type(c) in _JSON_TYPES else portable(c) for c in cells], batch.shape
        )

    def encode(self) -> Any:
        """The request's `data`: rows, or records if there are names."""
        names, rows = self._batch.names, self._cells.tolist()
        if names is None:
            return rows
        if not rows:
            return {"columns": names, "data": []}
        return [{n: c for n, c in zip(names, row, strict=True) if c is not ABSENT} for row in rows]

    def decode(self, answer: Any, dtype: str | None) -> Any:
        """The answer's `data`, in the caller's own layout."""
        names, cells = self._names_and_cells(answer)
        sent = np.full(cells.shape, ABSENT, object)
        sent[..., : self._cells.shape[-1]] = self._cells
        same = np.frompyfunc(_is_unchanged, 2, 1)(sent, cells).astype(np.bool_)
        is_new = ~same.all(axis=tuple(range(same.ndim - 1)))
        is_new[self._cells.shape[-1] :] = True
        columns = np.flatnonzero(is_new).tolist()
        # Beside new cells, an unchanged one is padding. NaN is not: it comes back as None.
        cells, sent = cells[..., columns], sent[..., columns]
        kept = same[..., columns] & (sent == sent)
        cells[kept] = None
        values, dtypes = cells.astype(FLOAT64), [np.dtype(dtype or FLOAT64)] * len(columns)
        result = Result(self._batch, names, columns, values, dtypes, kept)
        return self._values.from_results([result])

    def _names_and_cells(self, answer: Any) -> tuple[list[str], NDArray[np.object_]]:
        """The answer's names and cells. Features that the data lacked come last."""
        own = self._batch.names
        if own is None:
            cells = np.array(answer, object).reshape(self._batch.shape)
            return [f"x{column}" for column in range(cells.shape[-1])], cells
        if isinstance(answer, dict):
            return answer["columns"], np.empty((0, len(answer["columns"])), object)
        names = list(dict.fromkeys([*own, *answer[0]]))
        flat = [record.get(name, ABSENT) for record in answer for name in names]
        return names, _objects(flat, (len(answer), len(names)))


def _objects(cells: list[Any], shape: tuple[int, ...]) -> NDArray[np.object_]:
    return np.fromiter(cells, object, len(cells)).reshape(shape)


def _is_unchanged(sent: Any, answered: Any) -> bool:
    if answered is None:
        return sent is None or (type(sent) is float and not math.isfinite(sent))
    return type(sent) is type(answered) and bool(sent == answered)
