"""How a summary's data was read. Summaries of data that was read differently do not merge."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from zscale.errors import Conflict, quoted


@dataclass(frozen=True, slots=True)
class Reading:
    grouped: bool = False
    group_by: str | list[str] | None = None  # where the labels were; None if they came as a list
    missing_values: object = None  # the cells that were taken as missing
    # By feature, for those that have one: the name of its pre-transform, and the power.
    pre_transforms: Mapping[str, tuple[str, float | None]] = field(default_factory=dict)

    def check_same(self, other: "Reading") -> None:
        """Raise `Conflict` if the same label or value would mean different things in the two."""
        if self.group_by and other.group_by and self.group_by != other.group_by:
            raise Conflict(
                f"One scaler has the 'group_by' {quoted(self.group_by)} and the other "
                f"{quoted(other.group_by)}, so the same label may mean different groups. If the "
                "column was only renamed, first give both one name, with "
                f"derive(group_by={quoted(self.group_by)}) or 'from_version'."
            )
        if self.missing_values != other.missing_values:
            raise different_option("missing_values", self.missing_values, other.missing_values)
        if self.pre_transforms != other.pre_transforms:
            for feature in {**self.pre_transforms, **other.pre_transforms}:
                ours, theirs = (e.pre_transforms.get(feature, (None, None)) for e in (self, other))
                for option, own, given in zip(
                    ("pre_transform", "power"), ours, theirs, strict=True
                ):
                    if own != given:
                        raise different_option(option, own, given, feature)


def different_option(name: str, own: object, given: object, feature: str | None = None) -> Conflict:
    """The error for a merge in which an option differs."""
    place = "" if feature is None else f" of {quoted(feature)}"
    is_fixed = name in ("pre_transform", "power") or (name == "quantiles" and given)
    change = "" if is_fixed else " change it first with derive() or 'from_version',"
    return Conflict(
        f"The option {name!r}{place} is {quoted(given)}, but the scaler to merge with has "
        f"{quoted(own)}. Use the same,{change} or start afresh with mode 'new'."
    )
