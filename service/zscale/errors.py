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

from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

_NAMES_SHOWN = 8


class Error(Exception):
    """The base of zscale's exceptions. The message names the cause, the place and the remedy.

    Attributes:
        code: A stable name for the kind of error, the same as in an HTTP answer.

    Example:
        >>> try:
        ...     zscale.fit([1, 3], method="best")
        ... except zscale.Error as error:
        ...     print(error.code)
        invalid_option
    """

    code: ClassVar[str] = "internal_error"


class InvalidInput(Error, ValueError):
    """The base of the errors that only a change to the call can mend. Also a `ValueError`.

    Example:
        >>> try:
        ...     zscale.fit([])
        ... except zscale.InvalidInput as error:
        ...     print(error.code)
        invalid_data
    """

    code = "invalid_input"


class InvalidOption(InvalidInput):
    """An option is unknown, has a wrong value, or contradicts another.

    Example:
        >>> zscale.fit([1, 3], gama=2)
        Traceback (most recent call last):
        zscale.errors.InvalidOption: Unknown option 'gama'. Did you mean 'gamma'?
    """

    code = "invalid_option"


class InvalidData(InvalidInput):
    """The data was read, but no right answer can be made from it.

    Example:
        >>> zscale.fit([1, float("inf")])
        Traceback (most recent call last):
        zscale.errors.InvalidData: ...
    """

    code = "invalid_data"

    def __init__(self, *message: object, faulty_values: Mapping[str, int] | None = None) -> None:
        super().__init__(*message)
        self.faulty_values = faulty_values or {}  # how many were found in each feature, if known


class Unreadable(InvalidInput):
    """The bytes are damaged, cut off, or not in the format that they claim.

    Example:
        >>> zscale.Scaler.from_json("{cut off")
        Traceback (most recent call last):
        zscale.errors.Unreadable: ...
    """

    code = "unreadable"


class UnsupportedFormat(InvalidInput):
    """The data is in a format that zscale does not read.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("in.csv").write_text("1")
        >>> zscale.fit([1, 3]).transform("in.csv", output="out.xlsx")
        Traceback (most recent call last):
        zscale.errors.UnsupportedFormat: ...
    """

    code = "unsupported_format"


class NotAcceptable(InvalidInput):
    """The answer cannot be written in the format that was asked for.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("in.json").write_text('[{"age": 3, "city": "Oslo"}]')
        >>> zscale.fit({"age": [1, 3]}).transform("in.json", output="out.npy")
        Traceback (most recent call last):
        zscale.errors.NotAcceptable: ...
    """

    code = "not_acceptable"


class TooLarge(InvalidInput):
    """The input is past one of the service's limits. The message names the setting.

    Example:
        >>> import numpy as np
        >>> client.fit("too.wide", np.ones((1, 200_000)))
        Traceback (most recent call last):
        zscale.errors.TooLarge: ...
    """

    code = "too_large"


class Unauthorized(Error):
    """The service wants a key, and got none that it knows.

    Example:
        >>> try:
        ...     datasets = client.datasets()
        ... except zscale.Unauthorized:
        ...     print("Set ZSCALE_API_KEY.")
    """

    code = "unauthorized"


class Forbidden(Error):
    """The service knows the key, but the key lacks the right to do this.

    Example:
        >>> try:
        ...     stored = client.fit("team.heights", [170, 180])
        ... except zscale.Forbidden:
        ...     print("Ask for a key that may write team.heights.")
    """

    code = "forbidden"


class NotFound(Error):
    """There is no such dataset, version, alias or route.

    Example:
        >>> client.describe("no.such.dataset")
        Traceback (most recent call last):
        zscale.errors.NotFound: ...
    """

    code = "not_found"


class Gone(NotFound):
    """The version existed, and was deleted.

    Example:
        >>> for _ in range(2):
        ...     stored = client.fit("short.lived", [1, 3])
        >>> client.delete_version("short.lived", 1)
        >>> client.describe("short.lived", 1)
        Traceback (most recent call last):
        zscale.errors.Gone: ...
    """

    code = "gone"


class Conflict(Error):
    """The write does not fit what is stored, or two scalers cannot be merged.

    Example:
        >>> zscale.fit([1, 3]) + zscale.fit([1, 3], ddof=1)
        Traceback (most recent call last):
        zscale.errors.Conflict: ...
    """

    code = "conflict"


class Stalled(Error):
    """The upload stopped arriving.

    Example:
        >>> try:
        ...     stored = client.fit("slow.link", [1, 3])
        ... except zscale.Stalled:
        ...     print("Nothing was stored. Check the network, and send it again.")
    """

    code = "stalled"


class Unavailable(Error):
    """The service is busy, out of reach, or without its database. Trying again may help.

    Example:
        >>> try:
        ...     status = client.readiness()
        ... except zscale.Unavailable:
        ...     print("Try again later.")
    """

    code = "unavailable"


class DataWarning(UserWarning):
    """The result is right, but the data looks as if it may not be.

    The text starts with a stable code, by which `warnings` can filter.

    Example:
        >>> import warnings
        >>> with warnings.catch_warnings(action="error", category=zscale.DataWarning):
        ...     zscale.fit([5, 5, 5])
        Traceback (most recent call last):
        zscale.errors.DataWarning: constant_feature: ...
    """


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
