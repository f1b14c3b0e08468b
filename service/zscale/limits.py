"""Limits on the size of one call's input. Each field is also a server setting of the same name."""

import sys
from dataclasses import dataclass, fields

from zscale.errors import TooLarge

MIB = 2**20
GIB = 2**30


@dataclass(frozen=True, slots=True)
class Limits:
    """The largest sizes that a call may have. Input past one of them raises `TooLarge`."""

    max_body_bytes: int = 16 * GIB
    max_batch_bytes: int = 2 * GIB
    max_whole_bytes: int = 128 * MIB
    max_summary_bytes: int = 256 * MIB
    max_features: int = 100_000
    max_rank: int = 8

    def check(self, limit: str, amount: int, subject: str, remedy: str = "Send less") -> None:
        """Refuse an `amount` past the field named `limit`. `subject` says what was measured."""
        allowed = getattr(self, limit)
        if amount > allowed:
            raise TooLarge(
                f"{subject} is {amount:,}, past the limit of {allowed:,}. "
                f"{remedy}, or raise ZSCALE_{limit.upper()}."
            )


# In process, the caller's own memory is the only limit.
UNLIMITED = Limits(**{field.name: sys.maxsize for field in fields(Limits)})
