"""The arguments that commands share, and the flags generated from options models.

The models load NumPy, so a command's flags are built only once that command is chosen.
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

Dataset = Annotated[str, typer.Argument(help="The dataset's id.")]
Files = Annotated[list[Path], typer.Argument(help="Files or folders, taken together.")]
Url = Annotated[
    str | None,
    typer.Option(
        "--url",
        metavar="URL",
        help="The service. By default ZSCALE_URL, or http://localhost:8000. "
        "A key is read from ZSCALE_API_KEY.",
    ),
]
Version = Annotated[
    str | None,
    typer.Option(
        "--version",
        metavar="VERSION",
        help="A number, a digest, an alias or 'latest'. By default the alias 'default', or else "
        "'latest'.",
    ),
]
Limit = Annotated[int | None, typer.Option(min=1, metavar="NUMBER", help="The most to list.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]

# Declared by hand, so that a wrong value is a wrong command line, with exit status 2.
Mode = Annotated[
    Literal["new", "append", "refit"] | None,
    typer.Option(
        help="'append' merges into the latest version. 'refit' fits the data alone, with the "
        "latest version's options. By default 'append' with --partition, and 'new' without."
    ),
]


def _number_or_digest(text: str) -> int | str:
    return text if text.startswith("sha256:") else int(text)


ExpectedVersion = Annotated[
    Any,  # a number, a digest or None, but Typer takes no unions
    typer.Option(
        parser=_number_or_digest,
        metavar="NUMBER|DIGEST",
        help="Refuse, unless this is the version now. 0 is for none.",
    ),
]
Description = Annotated[str | None, typer.Option(metavar="TEXT", help="Kept with the version.")]
IdempotencyKey = Annotated[
    str | None,
    typer.Option(
        metavar="TEXT", help="For 24 hours, the same command with this key counts only once."
    ),
]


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


class _CommandWithSections(TyperCommand):
    """A command whose help groups its flags by purpose."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        from zscale.options.sections import in_sections

        records: dict[str, dict[str, Any]] = {"argument": {}, "option": {}}
        for parameter in self.get_params(ctx):
            records[parameter.param_type_name][str(parameter.name)] = parameter.get_help_record(ctx)
        with formatter.section("Arguments"):
            formatter.write_dl(records["argument"].values())
        for heading, names in in_sections(records["option"]).items():
            with formatter.section(heading or "Options"):
                formatter.write_dl([records["option"][name] for name in names])


def add_command(app: typer.Typer, name: str, command: Command, *model_names: str) -> None:
    """Add a command whose `**options` are flags, from the named models in `zscale.options`."""

    class CommandWithFlags(TyperCommand):
        def make_context(self, *arguments: Any, **keywords: Any) -> Any:
            models = [pkgutil.resolve_name(f"zscale.options.{path}") for path in model_names]
            app_with_flags = typer.Typer(
                add_completion=False, rich_markup_mode=app.rich_markup_mode
            )
            app_with_flags.command(name, cls=_CommandWithSections)(_with_flags(command, models))
            return typer.main.get_command(app_with_flags).make_context(*arguments, **keywords)

    # Until it is chosen, only the command's name and help are needed.
    app.command(name, cls=CommandWithFlags, help=command.__doc__)(lambda: None)


def _with_flags(command: Command, models: Sequence[type[Options]]) -> Command:
    """Wrap a command in a function that has its arguments, and a flag for each other option."""
    from zscale.local.docstrings import ordered_fields

    parameters = inspect.signature(command, eval_str=True).parameters
    declared = {
        name: parameter
        for name, parameter in parameters.items()
        if parameter.kind is not parameter.VAR_KEYWORD
    }
    flags = {
        name: _flag_parameter(name, field)
        for name, field in ordered_fields(*models).items()
        if name not in (*declared, *_WITHOUT_FLAG)
    }

    def run(**values: Any) -> None:
        arguments = {name: values.pop(name) for name in declared}
        for model in models:
            arguments |= _parse_flags(
                model, {n: v for n, v in values.items() if n in model.model_fields}
            )
        command(**arguments)

    all_parameters = declared | flags
    run.__doc__ = command.__doc__
    run.__signature__ = inspect.Signature(list(all_parameters.values()))  # type: ignore[attr-defined]
    run.__annotations__ = {name: parameter.annotation for name, parameter in all_parameters.items()}
    return run


def _flag_parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    """Build an option's flag: a switch for a boolean, and otherwise repeatable text."""
    from zscale.local.docstrings import allowed_types

    flag, help_text, types = (
        name.replace("_", "-"),
        field.description,
        allowed_types(field.annotation),
    )
    annotation: Any
    if types == [bool]:
        annotation = Annotated[bool | None, typer.Option(f"--{flag}/--no-{flag}", help=help_text)]
    else:
        if get_origin(types[0]) is list:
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


def _parse_flags(
    model: type[Options], flags: Mapping[str, list[str] | bool | None]
) -> dict[str, Any]:
    """Parse flag values with an options model, and return the options that were set."""
    from zscale.options.query import parse_options

    pairs, values = [], {}
    for name, flag_value in flags.items():
        if not isinstance(flag_value, list):
            values[name] = flag_value
        elif _ARRAY in _placeholders(model.model_fields[name]) and flag_value[0].endswith(
            (".npy", ".json")
        ):
            values[name] = _read_array(Path(flag_value[0]))
        else:
            pairs += [(name, text) for text in flag_value]
    options = parse_options(model, pairs, values)
    return options.given(*options.model_fields_set)


def _read_array(path: Path) -> Any:
    """Read an option's array from a .npy or .json file."""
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
