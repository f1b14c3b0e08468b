"""Labels of groups and categories. They are stored as text, and are the same in every format."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, time
from decimal import Decimal
from functools import cached_property

import numpy as np

from zscale.errors import InvalidData, listed, quoted
from zscale.io.array_batch import NUMBER_PATTERN, is_pandas_null
from zscale.io.notation import MISSING_LABEL

_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]*)\.0+")
_ARE_PLAIN_INTEGERS = re.compile(r"(?:(?:0|-?[1-9][0-9]*+)(?:,|\Z))*+").fullmatch
_IS_NUMBER = re.compile(NUMBER_PATTERN).fullmatch
_IS_MISSING_LABEL = re.compile(MISSING_LABEL).fullmatch
_LONGEST_NUMBER = 64  # characters
_WIDENED_DIGITS = 11  # with fewer, a number that float32 holds may well be meant as it stands
_INSTANT = re.compile(
    r"(\d{4})([-/])(\d\d?)\2(\d\d?)"
    r"(?:[T ](\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?",
    re.ASCII,
)
_LABEL_PART = re.compile(r"(?:[^\\/]|\\.)+", re.DOTALL)


def label_text(cell: object) -> str | None:
    """A cell as text, or None if it is missing. Raises ValueError if it cannot be a label."""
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


def canonical_label(text: str) -> str:
    """The one spelling of a date, an instant or a truth value. Any other text stays as it is."""
    if text in ("True", "TRUE", "False", "FALSE"):
        return text.lower()
    if (parts := _INSTANT.fullmatch(text)) is None:
        return text
    year, _, month, day, hour, minute, second, fraction, zone = parts.groups("")
    clock = f"{hour:0>2}:{minute:0>2}:{second:0>2}{'Z' if zone == 'UTC' else zone}"
    try:
        instant = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{clock}")
        instant = instant.astimezone(UTC).replace(tzinfo=None) if zone else instant
    except (ValueError, OverflowError):
        return text
    fraction = f".{fraction}".rstrip("0").removesuffix(".")
    if not (zone or fraction) and instant.time() == time():
        return instant.date().isoformat()
    return f"{instant.isoformat()}{fraction}{'Z' if zone else ''}"


def is_missing_label(text: str | None) -> bool:
    """Whether a CSV cell is a word such as `NA`, with which programs write a missing label."""
    return text is None or _IS_MISSING_LABEL(text) is not None


def is_typed_number(cell: object) -> bool:
    return isinstance(cell, int | float | Decimal) and not isinstance(cell, bool)


def number_in_label(text: str) -> Decimal | None:
    """The number that a label spells, if it spells one."""
    return Decimal(text) if len(text) <= _LONGEST_NUMBER and _IS_NUMBER(text) else None


class LabelIndex:
    """Finds the stored label that a cell means, however the cell spells it."""

    def __init__(self, labels: Iterable[str], were_numbers: Callable[[str], bool]) -> None:
        """`were_numbers` tells whether a text may match by value, as the labels were numbers."""
        self._labels, self._were_numbers = dict.fromkeys(labels), were_numbers

    def resolve(self, cell: object) -> str | None:
        """The stored label of a cell, else the label that it would get. None if it is missing.

        Raises ValueError if it cannot be a label, or is a number that several labels spell.
        """
        if type(cell) is int and not self._labels:  # a first fit may have very many of these
            return str(cell)
        text = label_text(cell)
        is_typed = is_typed_number(cell)
        if is_typed and text in self.shared_values:
            raise ValueError(
                f"the number {text} fits the labels {listed(self.shared_values[text])}, so send "
                "the column as text"
            )
        if text is None or text in self._labels:
            return text
        canonical = canonical_label(text)
        if self._labels and canonical in self._by_spelling:
            return self._by_spelling[canonical]
        if self._labels and (is_typed or self._were_numbers(text)):
            fitting = self._by_value.get(number := number_in_label(text), ())
            if len(fitting) == 1 and (is_typed or fitting[0] == _number_text(Decimal(text))):
                return fitting[0]
            if number and not fitting and len(alike := self._in_other_precision(number)) == 1:
                return alike[0]
        return canonical

    def _in_other_precision(self, number: Decimal) -> Sequence[str]:
        """The labels that are this number, if one of the two has been a float32."""
        if (written := _before_float32(number)) is not None:
            return self._by_value.get(written, ())
        return self._by_value_before_float32.get(number, ())

    @cached_property
    def _by_value_before_float32(self) -> dict[Decimal | None, list[str]]:
        return {_before_float32(n): labels for n, labels in self._by_value.items() if n}

    @cached_property
    def _by_spelling(self) -> dict[str, str]:
        return {canonical_label(label): label for label in self._labels}

    @cached_property
    def _by_value(self) -> dict[Decimal | None, list[str]]:
        by_value: dict[Decimal | None, list[str]] = defaultdict(list)
        for label in self._labels:
            if (number := number_in_label(label)) is not None:
                by_value[number].append(label)
        return by_value

    @cached_property
    def shared_values(self) -> dict[str | None, list[str]]:
        """By a number's own text, the labels that spell it, if there are several: `1` and `01`."""
        if _ARE_PLAIN_INTEGERS(",".join(self._labels)):  # the usual case, in a tenth of the time
            return {}
        return {
            _number_text(number): labels
            for number, labels in self._by_value.items()
            if len(labels) > 1 and number is not None and abs(number.adjusted()) < _LONGEST_NUMBER
        }


def check_distinct_numbers(labels: Iterable[str]) -> None:
    """Refuse labels such as `1` and `01`, for data in which some labels were typed numbers."""
    if shared := LabelIndex(labels, lambda _: False).shared_values:
        alike = next(iter(shared.values()))
        raise InvalidData(
            f"The labels {listed(alike)} are one number, and part of the data has numbers where "
            "the rest has text. Give the column the same type everywhere."
        )


def joined_label(labels: Sequence[str | None]) -> str | None:
    """The label of a group of several columns. It is missing if any of theirs is."""
    escaped = [label.replace("\\", "\\\\").replace("/", "\\/") for label in labels if label]
    return "/".join(escaped) if len(escaped) == len(labels) else None


def split_label(label: str) -> list[str]:
    """Undo `joined_label`."""
    return [re.sub(r"\\(.)", r"\1", part) for part in _LABEL_PART.findall(label)]


def _number_text(number: float | Decimal) -> str | None:
    if number != number:
        return None
    if abs(number) == float("inf"):
        raise ValueError("infinity is no label")
    return str(int(number)) if number == int(number) else repr(float(number))


def _before_float32(number: Decimal) -> Decimal | None:
    """0.1 for 0.10000000149011612, which is how a float32 arrives. None for any other number."""
    if len(number.as_tuple().digits) < _WIDENED_DIGITS or not abs(number) < 2**24:
        return None
    narrow = np.float32(value := float(number))
    return Decimal(np.format_float_scientific(narrow)) if float(narrow) == value else None
