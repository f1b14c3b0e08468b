"""Lists a function's keyword options in its docstring, from the models that parse them."""

import inspect
import textwrap
from collections.abc import Callable, Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from zscale.options import Options
from zscale.options.sections import in_sections

Function = TypeVar("Function", bound=Callable[..., Any])

_WIDTH = 92


def lists_options(*models: type[Options]) -> Callable[[Function], Function]:
    """List the models' options in a docstring, each with its default and description.

    The OpenAPI document is made from the same fields, so the two cannot disagree.
    """

    def decorate(function: Function) -> Function:
        if function.__doc__:  # `python -OO` removes docstrings
            fields, lines = ordered_fields(*models), [inspect.cleandoc(function.__doc__)]
            for heading, names in in_sections(fields).items():
                lines += ["", f"Options ({heading.lower()}):" if heading else "Options:"]
                lines += [line for name in names for line in _option_lines(name, fields[name])]
            function.__doc__ = "\n".join(lines)
        return function

    return decorate


def ordered_fields(*models: type[Options]) -> dict[str, FieldInfo]:
    """The models' fields, with an operation's own ones ahead of those that it inherits."""
    return {
        name: model.model_fields[name]
        for model in models
        for base in model.__mro__
        for name in inspect.get_annotations(base)
        if name in model.model_fields
    }


def allowed_types(annotation: Any) -> list[Any]:
    """The members of an option's union type, without None and without `Annotated` wrappers."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return allowed_types(arguments[0])
    if origin in (Union, UnionType):
        return [kind for member in arguments for kind in allowed_types(member)]
    return [] if annotation is NoneType else [annotation]


def _option_lines(name: str, field: FieldInfo) -> Iterator[str]:
    yield f"    {name} (required)" if field.is_required() else f"    {name}={field.default!r}"
    text = field.description or ""
    literals = [kind for kind in allowed_types(field.annotation) if get_origin(kind) is Literal]
    if values := [repr(value) for literal in literals for value in get_args(literal)]:
        text += f" Accepts {', '.join(values)}."
    yield from textwrap.wrap(text, _WIDTH, initial_indent=" " * 8, subsequent_indent=" " * 8)
