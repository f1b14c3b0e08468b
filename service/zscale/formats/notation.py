"""How numbers are written as text: their decimal and thousands marks."""

from dataclasses import dataclass
from typing import Final

SPACES: Final = " \u00a0\u2009\u202f"
UNAMBIGUOUS_GROUPING: Final = SPACES + "'\u2019"  # never a decimal mark
SIGN: Final = "[+\u2212-]?"
AMBIGUOUS_NUMBER: Final = SIGN + "[1-9][0-9]{0,2}[.,][0-9]{3}"  # as 1,064
MISSING: Final = r"(?i:|na|n/a|#n/a|<na>|null|[+-]?nan)|\?|\*{3,}|[" + "\u2013\u2014-]"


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
