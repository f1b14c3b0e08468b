"""How a summary's data was read. Summaries of data that was read differently do not merge."""

from dataclasses import dataclass

from zscale.errors import Conflict, quoted


@dataclass(frozen=True, slots=True)
class Reading:
    grouped: bool = False
    group_by: str | None = None  # the column of the labels; None if they came as a list
    missing_values: object = None  # the cells that were taken as missing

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


def different_option(name: str, own: object, given: object) -> Conflict:
    """The error for a merge in which an option differs."""
    return Conflict(
        f"The option {name!r} is {quoted(given)}, but the scaler to merge with has "
        f"{quoted(own)}. Use the same, or start afresh with mode 'new'."
    )
