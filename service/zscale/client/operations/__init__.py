"""The requests that each client method sends, and how it reads the responses.

An operation is a generator, as an auth flow of httpx is: it yields each request, is sent the
response, and returns the method's result. It never touches the network, so a blocking client and
an asynchronous one can run the same operation. Its signature and docstring become the method's.
"""

import inspect
from collections.abc import Callable
from typing import Any, get_args


def document_method(
    method: Any, operation: Callable[..., Any], owner: str, doc: str | None
) -> None:
    """Give a client's method the name and signature of its operation, and a docstring."""
    signature = inspect.signature(operation)
    instance = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    *_, result = get_args(signature.return_annotation)
    method.__name__, method.__qualname__ = operation.__name__, f"{owner}.{operation.__name__}"
    method.__doc__ = doc
    method.__signature__ = inspect.Signature(
        [instance, *signature.parameters.values()], return_annotation=result
    )
