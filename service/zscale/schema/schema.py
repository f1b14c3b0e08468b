"""The columns of the table that a scaler was fitted on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Schema:
    """Later data is matched with this, by name or by position."""

    features: tuple[str, ...]
    columns: tuple[str, ...]  # the features and all the rest, in the table's order
    rank: int | None = 2  # None if any rank from 3 inherits the feature axis
    masked: bool = False
    source: Mapping[str, Any] | None = field(default=None, compare=False)  # the CSV dialect
    # The widths that unnamed data could have before features were added. Exports do not keep them.
    earlier_widths: tuple[int, ...] = ()

    @cached_property
    def ignored(self) -> list[str]:
        features = set(self.features)
        return [name for name in self.columns if name not in features]
