"""Lists a function's keyword options in its docstring, from the models that parse them."""

import inspect
import textwrap
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic.fields import FieldInfo

from zscale.engine.options import Options

Function = TypeVar("Function", bound=Callable[..., Any])

_WIDTH = 92


def lists_options(*models: type[Options]) -> Callable[[Function], Function]:
    """Add the section "Options" to a docstring, with each field's default and description.

    The OpenAPI document is made from the same fields, so the two cannot disagree.
    """

    def decorate(function: Function) -> Function:
        if function.__doc__:  # `python -OO` removes docstrings
            fields = {name: field for model in models for name, field in model.model_fields.items()}
            lines = (line for name in sorted(fields) for line in _entry(name, fields[name]))
            section = "\n".join(["Options:", *lines])
            function.__doc__ = f"{inspect.cleandoc(function.__doc__)}\n\n{section}"
        return function

    return decorate


def choices(annotation: Any) -> list[Any]:
    """The literal values that a type allows, in their declared order."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices(part)]


def _entry(name: str, field: FieldInfo) -> Iterator[str]:
    yield f"    {name} (required)" if field.is_required() else f"    {name}={field.default!r}"
    text = field.description or ""
    if values := choices(field.annotation):
        text += f" Choices: {', '.join(map(repr, values))}."
    yield from textwrap.wrap(text, _WIDTH, initial_indent=" " * 8, subsequent_indent=" " * 8)
