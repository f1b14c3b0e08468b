"""Which columns the options `features` and `exclude` leave to be features."""

from collections.abc import Collection, Mapping, Sequence

from zscale.engine.inputs.names import find_names
from zscale.errors import InvalidOption, listed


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
        barred = {*index_columns, *(place for places in roles.values() for place in places)}
        return [place for place in range(len(names)) if place not in barred]
    chosen = find_names("features", features, names, what)
    for option, places in roles.items():
        if both := sorted({*chosen} & {*places}):
            raise InvalidOption(
                f"Both 'features' and {option!r} name {listed([names[i] for i in both])}. "
                "Choose one role for each column."
            )
    return chosen
