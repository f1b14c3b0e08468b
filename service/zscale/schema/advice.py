"""Names the option that would read a refused cell as a number."""

import json
import re
from typing import Any

from zscale.io.notation import ANY_NUMBER, LONGEST_CELL, UNAMBIGUOUS_GROUPING, NumberStyle

_FORMATTED = NumberStyle(formatted=True)
_IS_NUMBER = re.compile(ANY_NUMBER).fullmatch
_BESIDE = r"[^\s0-9()+\u2212-]{1,8}"  # without what may be a sign, which `strip` would lose
_AROUND_A_NUMBER = re.compile(
    rf"(?P<before>{_BESIDE})??\s*"
    rf"(?P<number>[+\u2212-]?[0-9](?:[0-9.,{UNAMBIGUOUS_GROUPING}]*[0-9])?)"
    rf"\s*(?P<after>{_BESIDE}(?:(?<=m)[23])?)?"
)


def advice_for_cell(cell: Any) -> str:
    """A sentence on the option that reads this cell as a number, or nothing."""
    if not isinstance(cell, str) or len(cell) > LONGEST_CELL:
        return ""
    if (number := _FORMATTED.bare(cell)) is not None and number.text != cell.strip():
        return " 'formatted_numbers' reads its number."
    parts = _AROUND_A_NUMBER.fullmatch(cell.strip())
    if (
        parts is None
        or not _IS_NUMBER(parts["number"])
        or bool(parts["before"]) == bool(parts["after"])
        or (parts["after"] or "").isdigit()  # an exponent, as in 10²
    ):
        return ""
    texts = json.dumps([parts["before"] or parts["after"]], ensure_ascii=False)
    return f" To read its number, give the fit 'strip': {texts}."
