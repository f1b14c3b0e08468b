"""Finding columns by name: exactly, or else by a unique match that forgives case and spaces."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import ArrayLike

from zscale.errors import InvalidData, InvalidOption, listed, quoted
from zscale.formats.batch import normalized_name


def match_names(
    wanted: Sequence[str], names: Sequence[str], reserved: Collection[str] = ()
) -> list[int | None]:
    """The position in `names` of each wanted name, or None.

    A name that is wanted or `reserved` as it stands is never taken for another one.
    """
    exact = {name: position for position, name in enumerate(names)}
    found = [exact.get(name) for name in wanted]
    if None not in found:
        return found
    taken = {*wanted, *reserved}
    loose = defaultdict(list)
    for position, name in enumerate(names):
        if name not in taken:
            loose[normalized_name(name)].append(position)
    rivals = Counter(normalized_name(name) for name in taken if name not in exact)
    for place, name in enumerate(wanted):
        if found[place] is None and (candidates := loose.get(key := normalized_name(name))):
            if len(candidates) > 1 or rivals[key] > 1:
                raise InvalidData(
                    f"No column is named exactly {quoted(name)}, and ignoring case and spaces "
                    f"leaves more than one reading of {listed([names[c] for c in candidates])}. "
                    "Use the exact names."
                )
            found[place] = candidates[0]
    return found


def find_names(option: str, wanted: Sequence[str], names: Sequence[str], what: str) -> list[int]:
    """The positions of the names that an option gives, all of which must be among `what`."""
    found = match_names(wanted, names)
    if unknown := [name for name, place in zip(wanted, found, strict=True) if place is None]:
        raise InvalidOption(
            f"The option {option!r} names {listed(unknown)}, but the {what} are {listed(names)}."
        )
    return [place for place in found if place is not None]


def flagged(names: Sequence[str], flags: ArrayLike) -> str:
    """The names whose flag is true, for a message."""
    return listed([names[place] for place in np.flatnonzero(flags).tolist()])


def numbered_names(prefix: str, width: int) -> tuple[str, ...]:
    """The names of columns that have none: `x0` in an array, and `0` in pandas."""
    return tuple(f"{prefix}{column}" for column in range(width))
