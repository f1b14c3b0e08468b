"""What cells that were not read as numbers look like, and which option would read them."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from zscale.formats.notation import ANY_NUMBER, MISSING, UNAMBIGUOUS_GROUPING
from zscale.formats.number_style import LONGEST_CELL, NumberStyle

_FORMATTED = NumberStyle(formatted=True)
_IS_MISSING = re.compile(MISSING).fullmatch
_IS_NUMBER = re.compile(ANY_NUMBER).fullmatch
_IS_LIST = re.compile(r"\[\s*+(?:(?:[-+.0-9][-+.0-9eE]*+|nan|None|null)[\s,]*+)+\]").fullmatch
_BESIDE = r"[^\s0-9()+\u2212-]{1,8}"  # without what may be a sign, which `strip` would lose
_AROUND_A_NUMBER = re.compile(
    rf"(?P<before>{_BESIDE})??\s*"
    rf"(?P<number>[+\u2212-]?[0-9](?:[0-9.,{UNAMBIGUOUS_GROUPING}]*[0-9])?)"
    rf"\s*(?P<after>{_BESIDE}(?:(?<=m)[23])?)?"
)
_IS_YEAR_OR_CODE = re.compile(r"[0-9]{4,5}|0[0-9]+").fullmatch
_SHARE_NEEDED = 0.75


class ColumnAdvice(NamedTuple):
    """The parts of a warning about ignored columns."""

    code: str
    reason: str
    remedy: str


_LISTS = ColumnAdvice(
    "list_column",
    "the cells are lists",
    "Give each entry a column, or send them as an array with 'feature_axis'.",
)
_FORMATTED_NUMBERS = ColumnAdvice(
    "formatted_numbers", "the numbers are formatted", "Set 'formatted_numbers' to fit them."
)


def advice_for_cell(cell: Any, *, has_notation: bool) -> str:
    """A sentence on the option that reads this cell as a number, or nothing.

    `has_notation` is true for CSV, which reads thousands marks without an option.
    """
    if not isinstance(cell, str):
        return ""
    if _is_formatted(cell, has_notation):
        return " To read its number, give the fit 'formatted_numbers'."
    if (parts := _split(cell)) is None:
        return ""
    return f" To read its number, give the fit {_strip_option(parts['before'] or parts['after'])}."


def advice_for_column(cells: Sequence[Any], *, has_notation: bool) -> ColumnAdvice | None:
    """What to say of a column from which these cells were drawn, or None if it is just text."""
    cells = [cell for cell in cells if not (isinstance(cell, str) and _IS_MISSING(cell.strip()))]
    texts = [cell for cell in cells if isinstance(cell, str)]
    needed = max(_SHARE_NEEDED * len(cells), 1)
    if any(map(_is_list_of_numbers, cells)):
        return _LISTS
    formatted = [text for text in texts if _is_formatted(text, has_notation)]
    # A sign such as $ is better evidence than a letter: 12B may be a seat.
    has_sign = any(bare.unit for bare in map(_FORMATTED.bare, formatted) if bare)
    if len(formatted) >= (len(cells) / 2 if has_sign else needed):
        return _FORMATTED_NUMBERS
    parts = [each for each in map(_split, texts) if each and not each["before"]]
    units, numbers = ({each[name] for each in parts} for name in ("after", "number"))
    # Identifiers, postcodes and years have text beside their digits too, but seldom just one.
    if len(parts) < needed or len(units) > 1 or len(numbers) < 2:
        return None
    if all(map(_IS_YEAR_OR_CODE, numbers)):
        return None
    remedy = f"Set {_strip_option(*units)} to fit them."
    return ColumnAdvice("text_beside_numbers", "each number has a text after it", remedy)


def _is_formatted(text: str, has_notation: bool) -> bool:
    if (bare := _FORMATTED.bare(text)) is None:
        return False
    return bare.text != text.strip() or (not has_notation and "," in text)


def _split(text: str) -> re.Match[str] | None:
    """The parts of a cell that is a number with a short text before or after it."""
    parts = _AROUND_A_NUMBER.fullmatch(text.strip()) if len(text) <= LONGEST_CELL else None
    if parts is None or bool(parts["before"]) == bool(parts["after"]):  # both, as in #DIV/0!
        return None
    return parts if _IS_NUMBER(parts["number"]) else None


def _strip_option(text: str) -> str:
    return f"'strip': {json.dumps([text], ensure_ascii=False)}"


def _is_list_of_numbers(cell: Any) -> bool:
    """Also for nested lists, and for the text of a list, as pandas writes it to CSV."""
    if isinstance(cell, str):
        return _IS_LIST(cell.strip()) is not None
    if isinstance(cell, np.ndarray):
        return cell.dtype.kind in "fiu" and cell.ndim > 0
    if not isinstance(cell, list | tuple):
        return False
    first = next((item for item in cell if item is not None), None)
    is_number = isinstance(first, int | float | np.number) and not isinstance(first, bool)
    return is_number or (isinstance(first, list) and _is_list_of_numbers(first))
