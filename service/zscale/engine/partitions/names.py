"""The order of partitions' names."""

import re

_DIGITS = re.compile("[0-9]+")


def sort_key(name: str) -> str:
    """Text whose plain order is that of the names, with runs of digits compared as numbers.

    Each number is led by its length, so `day9` comes before `day10`. The name itself follows, to
    tell `day01` from `day1`; the space before it sorts below any character of a name.
    """

    def with_length(run: re.Match[str]) -> str:
        digits = run[0].lstrip("0")
        return f"{len(digits):03}{digits}"

    return f"{_DIGITS.sub(with_length, name)} {name}"
