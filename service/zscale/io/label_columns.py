"""Labels back in the type that they were fitted in, as a column of an answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import date, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from zscale.io.answers import BuiltColumn, object_array
from zscale.io.batch import ColumnType
from zscale.io.labels import canonical_label, label_text

if TYPE_CHECKING:
    import pyarrow as pa


def _int64(text: str) -> int:
    return int(np.int64(int(text)))


# A later append may have brought fractions, so whole numbers have a second choice.
_PARSERS: dict[ColumnType | None, tuple[Callable[[str], Any], ...]] = {
    "integer": (_int64, float),
    "float": (float,),
    "boolean": ({"true": True, "false": False}.__getitem__,),
    "date": (date.fromisoformat,),
    "timestamp": (datetime.fromisoformat,),
}


class TypedLabels:
    """A feature's labels as values of their type, or as text if that type cannot hold them all."""

    def __init__(
        self, labels: Sequence[str], label_type: ColumnType | None, *, is_category: bool
    ) -> None:
        """With `is_category`, Arrow and data frames get a categorical type."""
        self.values, self.is_category = _typed(labels, label_type), is_category
        self.with_null = object_array([*self.values, None])

    @cached_property
    def in_arrow(self) -> pa.Array:
        import pyarrow as pa

        from zscale.io.arrow.buffers import from_numpy, from_texts

        if not self.values or isinstance(self.values[0], str):
            return from_texts(self.values)
        is_date = isinstance(self.values[0], date)
        return pa.array(self.values) if is_date else from_numpy(np.array(self.values))


class RestoredLabels(BuiltColumn):
    """A column of labels. The code -1 is null."""

    def __init__(self, labels: TypedLabels, codes: NDArray[np.intp]) -> None:
        self._labels, self._codes = labels, codes

    def cells(self) -> list[Any]:
        cells: list[Any] = self._labels.with_null[self._codes].tolist()
        return cells

    def arrow(self) -> pa.Array:
        import pyarrow as pa

        from zscale.io.arrow.buffers import from_numpy

        codes = from_numpy(self._codes.clip(0).astype(np.int32), self._codes < 0)
        if self._labels.is_category:
            return pa.DictionaryArray.from_arrays(codes, self._labels.in_arrow)
        return self._labels.in_arrow.take(codes)


def _typed(labels: Sequence[str], label_type: ColumnType | None) -> list[Any]:
    for parse in _PARSERS.get(label_type, ()):
        try:
            values = list(map(parse, labels))
            texts = [canonical_label(label_text(value) or "") for value in values]
        except (ValueError, KeyError, OverflowError):
            continue
        zones = {getattr(value, "tzinfo", None) for value in values}
        if texts == list(labels) and len(zones) < 2:
            return values
    return list(labels)
