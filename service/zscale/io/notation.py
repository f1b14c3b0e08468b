"""How numbers are written as text: decimal and thousands marks, signs, currencies and units."""

import re
from dataclasses import dataclass
from typing import Final, NamedTuple

SPACES: Final = " \u00a0\u2009\u202f"
UNAMBIGUOUS_GROUPING: Final = SPACES + "'\u2019"  # never a decimal mark
SIGN: Final = "[+\u2212-]?"
AMBIGUOUS_NUMBER: Final = SIGN + "[1-9][0-9]{0,2}[.,][0-9]{3}"  # as 1,064
# How programs write a missing cell of any type in CSV.
MISSING_LABEL: Final = r"(?i:|na|n/a|#n/a|<na>|null|[+-]?nan)|\?|\*{3,}|[" + "\u2013\u2014-]"
# These are translated, as in #WERT! and #¡DIV/0!, and LibreOffice has numbered ones.
_SPREADSHEET_ERROR = "#[¡¿]?[A-Z/0]{3,12}[!?]|#NV|#N/D|Err:5[0-9][0-9]"
# Among numbers, these are missing too. As labels they are ordinary: ND is North Dakota.
MISSING: Final = rf"{MISSING_LABEL}|None|\\N|\.|ND|{_SPREADSHEET_ERROR}"

PERCENT: Final = "%"
LONGEST_CELL: Final = 100  # a longer one is prose
CURRENCY: Final = r"[A-Z]{0,3}\$|[¢£¥฿\u20a0-\u20c0\uffe0\uffe1\uffe5\uffe6]"
_CURRENCY_CODE = r"USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|kr\.?|Rs\.?|Rp\.?"
# A unit has no digits. A single letter counts only after a space, since 3B may be a seat.
_UNIT = (
    r"(?:(?<=\s)|(?![^\W\d_]\s*$))(?!(?<=\d)(?:st|nd|rd|th)$)"
    r"(?!(?i:[ap]\.?m\.?|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)$)"
    r"(?:[^\W\d_]|[°/])(?:[^\W\d_]|[°/·]){0,15}(?:\ [a-z]{1,8})?\.?"
)
_IS_MULTIPLIER = re.compile(
    r"[%‰¢]|\W*(?:hundred|thousand|[mb]illion|trillion|lakh|crore|cent|mio|mrd|tsd|[mb]l?n)s?\b.*",
    re.IGNORECASE,
).fullmatch
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF1A)}  # signs and digits
_IS_YEAR = re.compile(r"(?:1[89]|20)\d\d").fullmatch
_EXPONENTS = {None: "", "k": "e3", "K": "e3", "M": "e6", "B": "e9"}
_FORMATTED = re.compile(
    rf"""
    (?P<outer>[(+\u2212-])? \s*+
    (?P<before>{CURRENCY}|%|{_CURRENCY_CODE})? \s*+
    (?P<inner>[(+\u2212-])?? \s*+
    (?: (?P<digits>[.,]?[0-9](?:[0-9.,{UNAMBIGUOUS_GROUPING}]*[0-9])?)
        (?: (?(before)\s*) (?P<multiplier>[kKMB]) (?![^\W\d_]|/) )? \s*+ (?P<minus>-)?
      | [\u2013\u2014-] ) \s*+
    (?P<inner_end>\))? \s*+
    (?: (?P<after>{CURRENCY}|%) | (?P<unit>{_UNIT}) )? \s*+
    (?P<outer_end>\))?
    """,
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Notation:
    """How a column writes its numbers: the decimal mark, and the thousands marks."""

    decimal: str | None  # None if unknown
    grouping: str = UNAMBIGUOUS_GROUPING  # every character that may separate thousands
    is_given: bool = False  # set by the caller, so a number in another notation counts as text

    @property
    def pattern(self) -> str:
        """A regular expression for a number in this notation."""
        grouped = [f"[1-9][0-9]{{0,2}}(?:[{_escaped(mark)}][0-9]{{3}})+" for mark in self.grouping]
        integer = "(?:" + "|".join(["[0-9]+", *grouped]) + ")"
        digits = {
            None: integer,
            ".": rf"{integer}(?:\.[0-9]*)?|\.[0-9]+",
            ",": f"{integer}(?:,[0-9]+)?|,[0-9]+",
        }[self.decimal]
        return f"{SIGN}(?:(?:{digits})(?:[eE]{SIGN}[0-9]+)?|(?i:inf|infinity))"

    @property
    def replacements(self) -> dict[str, str]:
        """What to replace, in this order, so that a number has a point and no thousands marks."""
        changes = {**dict.fromkeys(self.grouping, ""), "\u2212": "-"}
        return changes | {",": "."} if self.decimal == "," else changes


def _escaped(mark: str) -> str:
    return "\\" + mark if mark in "\\[]^" else mark


POINT: Final = Notation(".", "," + UNAMBIGUOUS_GROUPING)
COMMA: Final = Notation(",", "." + UNAMBIGUOUS_GROUPING)
ANY_NUMBER: Final = f"{POINT.pattern}|{COMMA.pattern}"


def notation_with(
    decimal: str | None, thousands: str | None, grouping: str | None = None, is_given: bool = False
) -> Notation:
    """A notation that groups by `thousands` if given, else by `grouping`, else in any usual way."""
    if thousands is not None:
        grouping = SPACES if thousands and thousands in SPACES else thousands
    elif grouping is None:
        usual = {".": POINT.grouping, ",": COMMA.grouping}
        grouping = usual.get(decimal or "", UNAMBIGUOUS_GROUPING)
    return Notation(decimal, grouping, is_given)


def given_decimal(decimal: str | None, thousands: str | None) -> str | None:
    """The decimal mark that these two options set. Either of `.` and `,` implies the other."""
    return decimal or {",": ".", ".": ","}.get(thousands or "")


def is_multiplier(unit: str) -> bool:
    """Whether a unit changes a number's size, as `%` and `million` do: 5% may be 5 or 0.05."""
    return _IS_MULTIPLIER(unit) is not None


_NUMBER = re.compile(ANY_NUMBER)


class BareNumber(NamedTuple):
    """A number stripped of its affixes, with its decimal and thousands marks still unparsed."""

    text: str
    unit: str = ""  # such as $, % or kg
    is_doubtful: bool = False  # by itself it may as well be a code or a year: 3B, (1999)


@dataclass(frozen=True, slots=True)
class NumberStyle:
    """The prefixes and suffixes allowed on numbers: the options `formatted_numbers` and `strip`."""

    formatted: bool = False
    strip: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.formatted or bool(self.strip)

    def bare(self, cell: str) -> BareNumber | None:
        """The number in a cell, or None if the cell is no number in this style."""
        if len(text := cell.strip()) > LONGEST_CELL:
            return None
        if self.formatted and not text.isascii():
            text = text.translate(_FULL_WIDTH)
        while not _NUMBER.fullmatch(text):
            if (shorter := self._stripped_once(text)) is None:
                return _parse_formatted(text) if self.formatted else None
            text = shorter.strip()
        return BareNumber(text)

    def _stripped_once(self, text: str) -> str | None:
        """The text without the longest entry of `strip` that is at one of its ends, if any is."""
        for entry in sorted(self.strip, key=len, reverse=True):
            if text.endswith(entry):
                return text.removesuffix(entry)
            # The point in `Rs.50` belongs to the word, and makes no 0.5.
            is_abbreviation = entry[-1].isalpha() and text.startswith(".", len(entry))
            if text.startswith(entry) and not is_abbreviation:
                return text.removeprefix(entry)
        return None


def _parse_formatted(text: str) -> BareNumber | None:
    """Read a unit, accounting's negatives and dash, and K, M or B."""
    if (parts := _FORMATTED.fullmatch(text)) is None:
        return None
    sign = (parts["outer"] or "") + (parts["inner"] or "") + (parts["minus"] or "")
    end = (parts["inner_end"] or "") + (parts["outer_end"] or "")
    if len(sign) > 1 or end != (")" if sign == "(" else "") or (parts["before"] and parts["after"]):
        return None
    unit = (parts["before"] or parts["after"] or "") + (parts["unit"] or "")
    if parts["digits"] is None:  # a dash is 0 beside a currency, and elsewhere stands for missing
        return BareNumber("0", unit) if unit not in ("", PERCENT) and not parts["unit"] else None
    # An exponent keeps the result correctly rounded, which 1.1 * 1000 is not.
    number = sign.replace("(", "-") + parts["digits"] + _EXPONENTS[parts["multiplier"]]
    is_code_like = parts["multiplier"] or (sign in ("(", "-") and _IS_YEAR(parts["digits"]))
    is_doubtful = bool(is_code_like and not unit and parts["digits"].isdigit())
    return BareNumber(number, unit, is_doubtful) if _NUMBER.fullmatch(number) else None
