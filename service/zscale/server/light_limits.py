"""How a request that looks small, and turns out to be large, comes to wait for the bulk lane.

A small body may unpack to a large one, or ask for a large summary. Whatever takes much memory
first checks a limit, so a request outside the bulk lane gets limits that also check for that.
"""

from zscale.limits import MIB, Limits

LIGHT_BODY_BYTES = MIB
LIGHT_MEMORY_BYTES = 8 * MIB

_LIGHT = {
    "max_body_bytes": LIGHT_BODY_BYTES,
    "max_batch_bytes": LIGHT_MEMORY_BYTES,
    "max_whole_bytes": LIGHT_MEMORY_BYTES,
    "max_summary_bytes": LIGHT_MEMORY_BYTES,
}


class NeedsBulkLane(BaseException):
    """Stops a request, to begin it again in the bulk lane. No `except Exception` may catch it."""


class LightLimits(Limits):
    """The same limits, but an amount that is allowed and large raises `NeedsBulkLane`."""

    def check(self, limit: str, amount: int, subject: str, remedy: str = "Send less") -> None:
        if amount > getattr(self, limit):
            super().check(limit, amount, subject, remedy)
        if amount > _LIGHT.get(limit, amount):
            raise NeedsBulkLane
