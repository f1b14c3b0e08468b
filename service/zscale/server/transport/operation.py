"""What a route declares. The pipeline, access rules and the OpenAPI document all read this."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from zscale.options import Options
from zscale.server.access import Permission
from zscale.server.transport.call import Call
from zscale.server.transport.response import Response

Handler = Callable[[Call, Any], Awaitable[Response]]
"""Gets the call and its parsed options."""


class BodyKind(Enum):
    """What a request's body holds."""

    NONE = auto()
    OPTIONS = auto()  # a JSON object
    DATA = auto()  # in any format, perhaps with options
    IN_MEMORY_DATA = auto()  # the same, but the handler needs all of it at once


@dataclass(frozen=True, slots=True)
class Operation:
    """One method on one path. The handler's name and docstring are its id and description."""

    method: str
    path: str
    handler: Handler
    permission: Permission
    options: type[Options] | None = None  # None ignores the query
    body_kind: BodyKind = BodyKind.NONE
    json_response: Any = None  # the type of a JSON answer; None for a 204
    media_types: tuple[str, ...] = ()  # of the other answers
    example: Mapping[str, Any] = field(default_factory=dict)  # options and data that work
    tag: str | None = None  # its section in the docs; None leaves it out

    def __call__(self, call: Call, options: Any) -> Awaitable[Response]:
        return self.handler(call, options)
