"""The retry rule: whether a failed request is sent again, and after how long."""

import random
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

RETRIED_STATUSES = (408, 429, 502, 503, 504)
_FIRST_PAUSE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 60


def pause_before_retry(attempt: int, retries: int, response: httpx.Response | None) -> float | None:
    """The seconds to wait before the next attempt, or None to give up.

    `attempt` is the one that failed, counted from 0. `response` is None if none arrived.
    """
    if attempt >= retries:
        return None
    pause = _FIRST_PAUSE_SECONDS * 2.0 ** min(attempt, 6) * random.uniform(0.5, 1)
    if response is not None:
        if response.status_code not in RETRIED_STATUSES:
            return None
        pause = max(pause, _retry_after(response.headers.get("Retry-After", "")))
    return pause if pause <= _LONGEST_PAUSE_SECONDS else None


def _retry_after(header: str) -> float:
    """The seconds to wait, which the header gives as a number or as a date."""
    if header.isdecimal():
        return float(header)
    try:
        return (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return 0
