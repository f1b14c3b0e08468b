"""The options that only a service has: how a new version is stored, and which one is used."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from zscale.engine.options.base import Options
from zscale.engine.options.types import Text, Verbatim


def _number_or_name(value: Any) -> Any:
    if type(value) not in (int, str):
        raise ValueError("it should be a version's number, an alias or 'latest'")
    return value


# The registry checks the range of a number and the spelling of an alias.
VersionReference = Annotated[int | str, BeforeValidator(_number_or_name), Verbatim()]


class PublishOptions(Options):
    """The options of every call that stores a new version."""

    mode: Literal["new", "append"] = "new"
    """`append` merges into the latest version, and inherits its features and options."""
    expected_version: Annotated[int, Field(ge=0, le=2**63 - 1)] | None = None
    """Refuse, unless this is the latest version. 0 stands for none."""
    description: Text | None = None
    """Free text. A version that builds on another inherits it."""


class VersionOptions(Options):
    """The options of every call that uses a stored version."""

    version: VersionReference | None = None
    """A number, an alias or `latest`. By default the alias `default` if set, else `latest`."""
