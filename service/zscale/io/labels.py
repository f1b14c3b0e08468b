"""Group labels. They compare as text, so that a group is the same group in every format."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime, time
from decimal import Decimal

from zscale.errors import quoted
from zscale.io.array_batch import is_pandas_null

_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]*)\.0+")


def label_text(cell: object) -> str | None:
    """The label that a cell stands for, or None if it is missing. Raises ValueError if invalid."""
    match cell:
        case None:
            return None
        case bool():
            return "true" if cell else "false"
        case int():
            return str(cell)
        case float() | Decimal():
            return _number_text(cell)
        case _ if is_pandas_null(cell):
            return None
        case datetime() if cell.time() == time() and cell.tzinfo is None:
            return cell.date().isoformat()
        case list() | tuple() | dict() | set():
            raise ValueError(f"{quoted(cell)} is no label; a label is text or a number")
    text = cell.decode() if isinstance(cell, bytes) else str(cell)
    text.encode()  # a lone surrogate could never be stored
    text = unicodedata.normalize("NFC", text.strip())
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text or None


def joined_label(labels: Sequence[str | None]) -> str | None:
    """The label of a group of several columns. It is missing if any of theirs is."""
    escaped = [label.replace("\\", "\\\\").replace("/", "\\/") for label in labels if label]
    return "/".join(escaped) if len(escaped) == len(labels) else None


def _number_text(number: float | Decimal) -> str | None:
    if number != number:
        return None
    if abs(number) == float("inf"):
        raise ValueError("infinity is no label")
    return str(int(number)) if number == int(number) else repr(float(number))
