"""Makes an operation a method of a client, with the operation's arguments and docstring."""

import inspect
import re
from collections.abc import Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, get_args

from zscale.client.messages import Operation

if TYPE_CHECKING:
    from zscale.client.async_client import AsyncClient
    from zscale.client.client import Client

Arguments = ParamSpec("Arguments")
T = TypeVar("T")

_EXAMPLE = re.compile(r"\n\n *Example:\n.*?(?=\n\n|\Z)", re.DOTALL)


def blocking(
    operation: Callable[Arguments, Operation[T]],
) -> Callable[Concatenate["Client", Arguments], T]:
    """The operation as a method of `Client`."""

    def method(self: "Client", /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> T:
        return self._connection.run(partial(operation, *arguments, **keywords))

    _describe(method, operation, "Client", operation.__doc__)
    return method


def awaitable(
    operation: Callable[Arguments, Operation[T]],
) -> Callable[Concatenate["AsyncClient", Arguments], Coroutine[Any, Any, T]]:
    """The operation as a method of `AsyncClient`. Its example, which blocks, is left out."""

    async def method(
        self: "AsyncClient", /, *arguments: Arguments.args, **keywords: Arguments.kwargs
    ) -> T:
        return await self._connection.run(partial(operation, *arguments, **keywords))

    _describe(method, operation, "AsyncClient", _EXAMPLE.sub("", operation.__doc__ or ""))
    return method


def _describe(method: Any, operation: Callable[..., Any], owner: str, doc: str | None) -> None:
    signature = inspect.signature(operation)
    instance = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    *_, result = get_args(signature.return_annotation)
    method.__name__, method.__qualname__ = operation.__name__, f"{owner}.{operation.__name__}"
    method.__doc__ = doc
    method.__signature__ = inspect.Signature(
        [instance, *signature.parameters.values()], return_annotation=result
    )
