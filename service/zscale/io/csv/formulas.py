"""Escapes text that a spreadsheet would run as a formula, and removes the escape on reading.

The escape is a `'` before the cell. A formula that already follows some `'` gets one more, so
reading restores every cell exactly. Other text, such as `'tis`, is never changed.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from zscale.errors import InvalidData, quoted
from zscale.io.arrow.buffers import (
    Mask,
    from_numpy,
    matches,
    may_start_with,
    select,
    text_scalar,
    to_texts,
)
from zscale.io.csv.tokenize import Records
from zscale.io.notation import ANY_NUMBER
from zscale.io.source import ReadHints

_FORMULA = r"(?s:[=+@\t\r-].*)"
_HARMLESS = rf"(?:{ANY_NUMBER}) *|[+-][0-9 :.]*"  # as -1e3, -05:00 and +44 20 7946
_JOINED_PART = re.compile(r"(?:\\.|[^/])+", re.DOTALL)


def escape_formulas(cells: pa.Array) -> pa.Array:
    """Put `'` before the cells that a spreadsheet would run, or that would read as escaped."""
    formulas = _find_formulas(cells, b"'=+@\t\r-", "'*")
    if not formulas.any():
        return cells
    escaped = pc.binary_join_element_wise(
        text_scalar("'"), select(cells, formulas), text_scalar("")
    )
    return pc.replace_with_mask(cells, from_numpy(formulas), escaped)


def _find_formulas(cells: pa.Array, initials: bytes, prefix: str) -> Mask:
    """Which cells are a formula after the pattern `prefix`. They start with one of `initials`."""
    is_formula = may_start_with(cells, initials)
    if is_formula.any():
        is_formula[is_formula] = matches(select(cells, is_formula), prefix + _FORMULA)
    if is_formula.any():
        is_formula[is_formula] = ~matches(select(cells, is_formula), f"{prefix}(?:{_HARMLESS})")
    return is_formula


class Unescaper:
    """Removes the escapes from one file's cells, unless the call has `escape_formulas=false`.

    A version may have a name or label such as `'=a`, from a fit that read its cells as they were.
    Such a cell keeps its `'`, so that it still matches.
    """

    def __init__(self, hints: ReadHints) -> None:
        self._hints, self._option = hints, hints.dialect.get("escape_formulas")
        self.found_escapes = False

    def unescape(self, chunks: Iterable[Records]) -> Iterator[Records]:
        for records in chunks:
            if self._option is False or b"'" not in records.text:
                yield records
            else:
                yield replace(records, cells=self._unescape_cells(records.cells))

    def _unescape_cells(self, cells: pa.Array) -> pa.Array:
        escaped = _find_formulas(cells, b"'", "'+")
        if escaped.any() and self._fitted_texts:
            texts = to_texts(select(cells, escaped))
            escaped[escaped] = np.array([self._is_escape(text.strip()) for text in texts])
        if not escaped.any():
            return cells
        self.found_escapes = True
        restored = pc.utf8_slice_codeunits(select(cells, escaped), 1)
        return pc.replace_with_mask(cells, from_numpy(escaped), restored)

    def _is_escape(self, text: str) -> bool:
        """Whether the first `'` is an escape, and not part of one of the version's texts."""
        if text not in self._fitted_texts:
            return True
        if text[1:] not in self._fitted_texts:
            return False
        source = self._hints.fitted_source
        if self._option is None and source and not source.get("escape_formulas"):
            raise InvalidData(
                f"The cell {quoted(text)} may be that text or an escaped {quoted(text[1:])}, and "
                "the version has both. Set `escape_formulas` to false to read it as it is, or to "
                "true if the file is an answer with escapes."
            )
        return True

    @cached_property
    def _fitted_texts(self) -> set[str]:
        """The version's names and labels, and the cells that were joined by `/` to make them."""
        texts = {*self._hints.fitted_names, *self._hints.fitted_labels}
        parts = {part for text in texts if "/" in text for part in _JOINED_PART.findall(text)}
        return texts | {re.sub(r"\\([\\/])", r"\1", part) for part in parts}
