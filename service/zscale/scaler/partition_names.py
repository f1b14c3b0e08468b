"""The order of partition names, and which names sort by time."""

import re
from collections.abc import Sequence

from zscale.errors import Conflict, InvalidOption

_DIGITS = re.compile("[0-9]+")

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_YEAR_FIRST_DATE = re.compile(
    rf"(?<!\d)({_YEAR})(?:([-._])(0?[1-9]|1[0-2])\2(\d\d?)(?!\d)|({_MONTH})({_DAY}))"
)
_MONTH_NAME = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|nov(ember)?|dec(ember)?"
)
_WEEKDAY_FIRST_OR_12_HOURS = re.compile(
    r"(^(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?|\d[ap]m)(?![a-z])", re.IGNORECASE
)
# These apply only to a name without a whole year-first date.
_DATE_OUT_OF_ORDER = re.compile(
    rf"""
      (?<![a-z])({_MONTH_NAME})(?![a-z])                        # 2026-Jan
    | (?<!\d)\d\d?[-._]\d\d?[-._]{_YEAR}(?!\d)                  # 31-12-2025
    | (?<![a-z\d])([qwh]|week|month)?\d\d?[-._]{_YEAR}(?![-._]?\d)  # 12-2025, Q4-2025
    | (?<![a-z])(day|week|month)=\d\d?\D.*year=                  # day=31_month=12_year=2025
    | (?<!\d)({_DAY}{_MONTH}|{_MONTH}{_DAY}){_YEAR}(?!\d)       # 31122025
    | (?<!\d)0[1-9]20[0-4]\d(?!\d)                              # 012026; 122025 may be a count
    | ^{_MONTH}-{_DAY}$                                         # 12-31
    | (?<![\d.])(?<!\d[-_])(\d\d?-\d\d?-|\d\d[._]\d\d[._])\d\d(?!\d)  # 31-12-25
    | (?<!\d){_YEAR}[-._](1[3-9]|2\d|3[01])[-._]{_MONTH}(?!\d)  # 2025-31-12
    """,
    re.IGNORECASE | re.VERBOSE,
)


def sort_key(name: str) -> str:
    """Text whose plain order is that of the names, with runs of digits compared as numbers.

    The name itself follows its rank, because stored versions may have both `day01` and `day1`.
    The space before it sorts below any character of a name.
    """
    return f"{rank(name)} {name}"


def name_of(key: str) -> str:
    """The name that has this `sort_key`."""
    return key.partition(" ")[2]


def rank(name: str) -> str:
    """The name with each number led by its length, so that `day9` comes before `day10`."""

    def with_length(run: re.Match[str]) -> str:
        digits = run[0].lstrip("0")
        return f"{len(digits):03}{digits}"

    return _DIGITS.sub(with_length, name)


def equivalent_ranks(name: str) -> set[str]:
    """The ranks of this name, with its date spelled in each of the year-first forms."""
    date_match = _YEAR_FIRST_DATE.search(name)
    if date_match is None:
        return {rank(name)}
    year, month, day = _parts(date_match)
    before, after = name[: date_match.start()], name[date_match.end() :]
    dates = (f"{year}{mark}{month:02}{mark}{day:02}" for mark in ("", "-", ".", "_"))
    return {rank(name), *(rank(before + date + after) for date in dates)}


def check_sorts_by_time(name: str) -> None:
    """Refuse a name that holds a date whose order as a name is not its order in time."""
    if _WEEKDAY_FIRST_OR_12_HOURS.search(name) or (
        _DATE_OUT_OF_ORDER.search(name) and not _YEAR_FIRST_DATE.search(name)
    ):
        raise InvalidOption(
            f"The 'partition' {name!r} looks like a date that does not sort by time, and a window "
            "or half-life goes by the order of the names. Write dates in numbers with the year "
            "first, in the form 2025-12-31, and hours from 0 to 23. If stored partitions have such "
            "names, send them again under new ones, the first with mode='new'."
        )


def check_same_order(name: str, stored: str) -> None:
    """Refuse two dates whose spellings put them in the wrong order: 20260301 and 2026-03-02."""
    dates = [
        _parts(date_match)
        for date_match in map(_YEAR_FIRST_DATE.search, (name, stored))
        if date_match
    ]
    if len(set(dates)) == 2 and (dates[0] < dates[1]) != (rank(name) < rank(stored)):
        raise Conflict(
            f"The 'partition' {name!r} does not sort by time beside the stored {stored!r}, and a "
            "window or half-life goes by the order of the names. Spell all names alike, and put "
            "the date first, in the form 2025-12-31."
        )


def check_same_form(name: str, stored: Sequence[str]) -> None:
    """Refuse a name that is spelled unlike the stored dates: `2026-W09` among days, or `today`."""
    form, are_dates = _DIGITS.sub("0", name), all(map(_YEAR_FIRST_DATE.search, stored))
    if are_dates and not any(_DIGITS.sub("0", each).startswith(form) for each in stored):
        raise Conflict(f"{name!r} is not spelled like the dates of the partitions.")


def _parts(date: re.Match[str]) -> tuple[int, ...]:
    """The year, month and day of a match of `_YEAR_FIRST_DATE`."""
    return tuple(int(part) for part in date.groups() if part and part.isdigit())
