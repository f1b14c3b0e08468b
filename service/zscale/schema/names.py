"""Finds columns by name, ignoring case and spaces if need be, and selects the features."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from zscale.errors import InvalidData, InvalidOption, listed, quoted
from zscale.io.batch import normalized_name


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
    with_unit: dict[str, list[int]] = defaultdict(list)
    for key, positions in loose.items():
        if "/" in key:
            with_unit[key.partition("/")[0]] += positions
    rivals = Counter(normalized_name(name) for name in taken if name not in exact)
    for index, name in enumerate(wanted):
        if found[index] is not None:
            continue
        key = normalized_name(name)
        if candidates := loose.get(key) or _differing_by_unit(key, loose, with_unit, rivals):
            if len(candidates) > 1 or rivals[key] > 1:
                raise InvalidData(
                    f"No column is named exactly {quoted(name)}, and ignoring case and spaces "
                    f"leaves more than one reading of {listed([names[c] for c in candidates])}. "
                    "Use the exact names."
                )
            found[index] = candidates[0]
    return found


def _differing_by_unit(
    key: str,
    loose: Mapping[str, list[int]],
    with_unit: Mapping[str, list[int]],
    unmatched: Collection[str],
) -> list[int]:
    """The column `mass/kg` for the name `mass`, or the reverse, if nothing else could claim it.

    A header with a row of units gives such names.
    """
    base = key.partition("/")[0]
    positions = with_unit.get(key, []) if key == base else loose.get(base, [])
    claims = (other for other in unmatched if other.partition("/")[0] == base)
    return positions if len(positions) == 1 and sum(1 for _ in claims) == 1 else []


def find_names(option: str, wanted: Sequence[str], names: Sequence[str], what: str) -> list[int]:
    """The positions of the names that an option gives, all of which must be among `what`."""
    found = match_names(wanted, names)
    if unknown := [name for name, index in zip(wanted, found, strict=True) if index is None]:
        raise InvalidOption(
            f"The option {option!r} names {listed(unknown)}, but the {what} are {listed(names)}."
        )
    return [index for index in found if index is not None]


def flagged(names: Sequence[str], flags: ArrayLike) -> str:
    """The names whose flag is true, for a message."""
    return listed([names[index] for index in np.flatnonzero(flags).tolist()])


def numbered_names(prefix: str, width: int) -> tuple[str, ...]:
    """The names of columns that have none: `x0` in an array, and `0` in pandas."""
    return tuple(f"{prefix}{column}" for column in range(width))


def select_features(
    names: Sequence[str],
    features: Sequence[str] | None,
    exclude: Sequence[str] | None,
    *,
    roles: Mapping[str, Sequence[int]] = {},
    index_columns: Collection[int] = (),
    what: str = "columns",
) -> list[int]:
    """The positions in `names` of the chosen columns, in the order in which they were chosen.

    `roles` gives the columns that other options, such as `group_by`, have taken. Those, and
    `index_columns`, are never chosen by default. `what` says what `names` are, for messages.
    """
    roles = {"exclude": find_names("exclude", exclude or [], names, what), **roles}
    if features is None:
        barred = {*index_columns, *(index for indices in roles.values() for index in indices)}
        return [index for index in range(len(names)) if index not in barred]
    chosen = find_names("features", features, names, what)
    for option, indices in roles.items():
        if both := sorted({*chosen} & {*indices}):
            raise InvalidOption(
                f"Both 'features' and {option!r} name {listed([names[i] for i in both])}. "
                "Choose one role for each column."
            )
    return chosen
