"""A route as a value. Dispatch, access and the OpenAPI document all read the same table."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, TypeVar

from zscale.engine.options import Options
from zscale.server.access import Need
from zscale.server.call import Call
from zscale.server.responses import Response

Handler = Callable[[Call, Any], Awaitable[Response]]
H = TypeVar("H", bound=Handler)


class Takes(Enum):
    """What a route's body holds."""

    NOTHING = auto()
    OPTIONS = auto()  # a JSON object
    DATA = auto()  # in any format, perhaps with options
    WHOLE_DATA = auto()  # the same, but it is held in memory


@dataclass(frozen=True, slots=True)
class Route:
    """The handler's name and docstring are the operation's id and description."""

    method: str
    path: str
    handler: Handler  # gets the call, and its options
    need: Need
    options: type[Options] | None = None  # None ignores the query
    takes: Takes = Takes.NOTHING
    answers: Any = None  # the type of a JSON answer; None for a 204
    other_answers: tuple[str, ...] = ()  # media types
    example: Mapping[str, Any] = field(default_factory=dict)  # options and data that work
    tag: str | None = None  # its section in the docs; None leaves it out


class Routes(list[Route]):
    """One module's routes, in one section of the docs."""

    def __init__(self, tag: str | None) -> None:
        super().__init__()
        self._tag = tag

    def add(
        self,
        operation: str,
        need: Need,
        options: type[Options] | None = None,
        takes: Takes = Takes.NOTHING,
        *,
        answers: Any = None,
        other_answers: tuple[str, ...] = (),
        example: Mapping[str, Any] | None = None,
    ) -> Callable[[H], H]:
        """Declare the decorated handler's route. `operation` is a method and a path."""
        method, path = operation.split()

        def register(handler: H) -> H:
            described = answers, other_answers, example or {}, self._tag
            self.append(Route(method, path, handler, need, options, takes, *described))
            return handler

        return register
