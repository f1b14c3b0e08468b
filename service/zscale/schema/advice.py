"""What cells that were not read as numbers look like, and which option would read them."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from zscale.io.notation import (
    ANY_NUMBER,
    CURRENCY,
    LONGEST_CELL,
    MISSING,
    UNAMBIGUOUS_GROUPING,
    NumberStyle,
)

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
_HAS_CURRENCY = re.compile(
    rf"{CURRENCY}|^(?:USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|kr|Rs|Rp)\.?$"
).search
# As (1999), 00123B and 1012 AB.
_IS_YEAR_OR_CODE = re.compile(r"\D*(?:(?:1[89]|20)\d\d|0\d+)\D*|\d{4,} ?[A-Z]+").fullmatch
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
_TEXT_BESIDE_NUMBERS = ColumnAdvice(
    "text_beside_numbers",
    "the numbers have text beside them",
    "To fit them, write them as plain numbers in one unit.",
)


def advice_for_cell(cell: Any, *, has_notation: bool) -> str:
    """A sentence on the option that reads this cell as a number, or nothing.

    `has_notation` is true for CSV, which reads thousands marks without an option.
    """
    if not isinstance(cell, str):
        return ""
    if _is_formatted(cell, has_notation):
        return " To read its number, give the fit 'formatted_numbers'."
    parts = _parts(cell)
    if parts is None or not _IS_NUMBER(parts["number"]):
        return ""
    if bool(parts["before"]) == bool(parts["after"]):  # both, as in #DIV/0!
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
    if has_sign and len(formatted) >= len(cells) / 2:
        return _FORMATTED_NUMBERS
    parts = [each for each in map(_parts, texts) if each]
    if sum(map(_is_money, parts)) >= needed:
        return _advice_for_units(parts)
    if all(map(_IS_YEAR_OR_CODE, texts)):
        return None
    if len(formatted) >= needed:
        return _FORMATTED_NUMBERS
    # Identifiers have text beside their digits too, but before them, or of many kinds.
    parts = [each for each in parts if each["after"] and not each["before"]]
    if len(parts) < needed or len({each["number"] for each in parts}) < 2:
        return None
    units = {each["after"] for each in parts}
    are_words = all(each["after"].islower() and " " in each[0] for each in parts)  # 5 kg, 300 g
    return _advice_for_units(parts) if len(units) == 1 or are_words else None


def _is_money(parts: re.Match[str]) -> bool:
    return any(map(_HAS_CURRENCY, filter(None, parts.group("before", "after"))))


def _advice_for_units(parts: Sequence[re.Match[str]]) -> ColumnAdvice:
    """`strip` converts nothing, so it is advised only if all cells have the same unit."""
    unit, *others = {each.group("before", "after") for each in parts}
    if others or not all(_IS_NUMBER(each["number"]) for each in parts):
        return _TEXT_BESIDE_NUMBERS
    return _TEXT_BESIDE_NUMBERS._replace(
        remedy=f"Set {_strip_option(*filter(None, unit))} to fit them."
    )


def _is_formatted(text: str, has_notation: bool) -> bool:
    if (bare := _FORMATTED.bare(text)) is None:
        return False
    return bare.text != text.strip() or (not has_notation and "," in text)


def _parts(text: str) -> re.Match[str] | None:
    """The digits of a cell, and the short texts before and after them, if that is all it has."""
    return _AROUND_A_NUMBER.fullmatch(text.strip()) if len(text) <= LONGEST_CELL else None


def _strip_option(*texts: str) -> str:
    return f"'strip': {json.dumps(texts, ensure_ascii=False)}"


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
