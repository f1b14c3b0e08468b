"""What can go wrong, the same in process and over HTTP.

Error
├── InvalidInput
│   ├── InvalidOption
│   ├── InvalidData
│   ├── Unreadable
│   ├── UnsupportedFormat
│   ├── NotAcceptable
│   └── TooLarge
├── Unauthorized
├── Forbidden
├── NotFound
│   └── Gone
├── Conflict
├── Stalled
└── Unavailable
"""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

_NAMES_SHOWN = 8


class Error(Exception):
    """The root of zscale's exceptions. The message names the cause, the place and the remedy."""

    code: ClassVar[str] = "internal_error"


class InvalidInput(Error, ValueError):
    """The call cannot succeed as it stands."""

    code = "invalid_input"


class InvalidOption(InvalidInput):
    """An option is unknown, has a wrong value, or contradicts another."""

    code = "invalid_option"


class InvalidData(InvalidInput):
    """The data was read, but no right answer can be made from it."""

    code = "invalid_data"


class Unreadable(InvalidInput):
    """The bytes are damaged, cut off, or not in the format that they claim."""

    code = "unreadable"


class UnsupportedFormat(InvalidInput):
    """The data is in a format that zscale does not read."""

    code = "unsupported_format"


class NotAcceptable(InvalidInput):
    """The answer cannot be written in the format that was asked for."""

    code = "not_acceptable"


class TooLarge(InvalidInput):
    """The input is past a limit."""

    code = "too_large"


class Unauthorized(Error):
    """The service wants a key, and got none that it knows."""

    code = "unauthorized"


class Forbidden(Error):
    """The caller may not do this."""

    code = "forbidden"


class NotFound(Error):
    """There is no such dataset, version, alias or route."""

    code = "not_found"


class Gone(NotFound):
    """The version existed, and was deleted."""

    code = "gone"


class Conflict(Error):
    """The write does not fit what is stored."""

    code = "conflict"


class Stalled(Error):
    """The upload stopped arriving."""

    code = "stalled"


class Unavailable(Error):
    """The service is busy, out of reach, or without its database. Trying again may help."""

    code = "unavailable"


class DataWarning(UserWarning):
    """The result is right, but the data looks as if it may not be."""


class Notice(NamedTuple):
    """A warning as a value: it travels with a result, and becomes a `DataWarning` in Python."""

    code: str
    message: str


def quoted(value: object, limit: int = 60) -> str:
    """A caller's value, made short and printable for a message."""
    text = repr(value)
    closing = text[-1:] if isinstance(value, str | list | dict) else ""
    return text if len(text) <= limit else f"{text[: limit - 4]}...{closing}"


def listed(names: Sequence[str]) -> str:
    """Names for a message: the first few, and how many more there are."""
    shown = ", ".join(map(quoted, names[:_NAMES_SHOWN])) or "none"
    more = len(names) - _NAMES_SHOWN
    return f"{shown} and {more:,} more" if more > 0 else shown
