"""A flag for each field of an options model, read as the same option is in a URL's query.

The models load NumPy, so a command's flags are made only once that command is chosen.
"""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin

import typer
from typer.core import TyperCommand

from zscale.errors import Unreadable, quoted

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

    from zscale.options import Options

Command = Callable[..., None]

_WITHOUT_FLAG = ("index", "warnings")  # they only let a JSON answer be sent back as it is
_ARRAY = "FILE"  # an entry for each sample, in a .npy or .json file
_PLACEHOLDERS = {
    bool: "true|false",
    int: "INTEGER",
    float: "NUMBER",
    str: "TEXT",
    list[str]: "NAME",
}


def add_command(app: typer.Typer, name: str, command: Command, *model_names: str) -> None:
    """Add a command whose `**options` are flags, from the named models in `zscale.options`."""

    class CommandWithFlags(TyperCommand):
        def make_context(self, *arguments: Any, **keywords: Any) -> Any:
            models = [pkgutil.resolve_name(f"zscale.options.{each}") for each in model_names]
            complete = typer.Typer(add_completion=False, rich_markup_mode=app.rich_markup_mode)
            complete.command(name)(_with_flags(command, models))
            return typer.main.get_command(complete).make_context(*arguments, **keywords)

    # Until it is chosen, only the command's name and help are needed.
    app.command(name, cls=CommandWithFlags, help=command.__doc__)(lambda: None)


def _with_flags(command: Command, models: Sequence[type[Options]]) -> Command:
    """Wrap a command in a function that has its arguments, and a flag for each other option."""
    from zscale.local.docstrings import ordered_fields

    parameters = inspect.signature(command, eval_str=True).parameters
    own = {name: each for name, each in parameters.items() if each.kind is not each.VAR_KEYWORD}
    flags = {
        name: _flag(name, field)
        for name, field in ordered_fields(*models).items()
        if name not in (*own, *_WITHOUT_FLAG)
    }

    def run(**given: Any) -> None:
        arguments = {name: given.pop(name) for name in own}
        for model in models:
            arguments |= _parse(model, {n: v for n, v in given.items() if n in model.model_fields})
        command(**arguments)

    every = own | flags
    run.__doc__ = command.__doc__
    run.__signature__ = inspect.Signature(list(every.values()))  # type: ignore[attr-defined]
    run.__annotations__ = {name: each.annotation for name, each in every.items()}
    return run


def _flag(name: str, field: FieldInfo) -> inspect.Parameter:
    """A switch for a boolean option. Any other flag takes text, and may be repeated."""
    from zscale.local.docstrings import allowed_types

    flag, help_text, kinds = (
        name.replace("_", "-"),
        field.description,
        allowed_types(field.annotation),
    )
    annotation: Any
    if kinds == [bool]:
        annotation = Annotated[bool | None, typer.Option(f"--{flag}/--no-{flag}", help=help_text)]
    else:
        if get_origin(kinds[0]) is list:
            help_text = f"{help_text} Repeatable."
        option = typer.Option(f"--{flag}", metavar="|".join(_placeholders(field)), help=help_text)
        annotation = Annotated[list[str] | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _placeholders(field: FieldInfo) -> list[str]:
    """The forms that a flag's value may have, as its help shows them."""
    import numpy as np
    from numpy.typing import NDArray

    from zscale.local.docstrings import allowed_types

    forms = []
    for kind in allowed_types(field.annotation):
        if get_origin(kind) is Literal:
            forms += [str(value).lower() for value in get_args(kind)]
        elif get_origin(kind) in (np.ndarray, NDArray):
            forms += [_ARRAY, "JSON"]
        else:
            forms.append(_PLACEHOLDERS.get(kind, "JSON"))
    return list(dict.fromkeys(forms))


def _parse(model: type[Options], flags: Mapping[str, list[str] | bool | None]) -> dict[str, Any]:
    """The keyword options that these flags give."""
    from zscale.options.query import parse_options

    pairs, values = [], {}
    for name, given in flags.items():
        if not isinstance(given, list):
            values[name] = given
        elif _ARRAY in _placeholders(model.model_fields[name]) and given[0].endswith(
            (".npy", ".json")
        ):
            values[name] = _read_array(Path(given[0]))
        else:
            pairs += [(name, text) for text in given]
    options = parse_options(model, pairs, values)
    return options.given(*options.model_fields_set)


def _read_array(path: Path) -> Any:
    import numpy as np

    from zscale.io.json.text import loads
    from zscale.local.files import open_input

    with open_input(path) as file:
        try:
            return np.load(file) if path.suffix == ".npy" else loads(file.read())
        except (ValueError, EOFError):
            raise Unreadable(
                f"{quoted(path.name)} does not hold an array. Write it with numpy.save or as JSON."
            ) from None
