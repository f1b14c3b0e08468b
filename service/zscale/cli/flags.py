"""The routes' options as flags. A flag's text is read as the same option's is in a query."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from zscale.errors import Unreadable, quoted

if TYPE_CHECKING:
    from zscale.engine.options import Options

Command = TypeVar("Command", bound=Callable[..., None])
Flags = Mapping[str, tuple[str | None, str]]  # by option: its value's name, if any, and its help

_ARRAY = "FILE|JSON"  # an entry for each sample, in a .npy or .json file, or spelled out

_READ: Flags = {
    "features": ("NAME", "Work on this column. Repeatable."),
    "columns": ("NAME", "A name for each column of data that has none. Repeatable."),
    "feature_axis": ("AXIS", "The axis that holds a tensor's features."),
    "mask": (_ARRAY, "1 for real values, 0 for padding."),
    "group_by": ("NAME", "The column that holds each sample's group."),
    "groups": (_ARRAY, "The group of each sample."),
    "unseen_group": ("error|pooled", "What a sample gets if its group is unknown."),
    "delimiter": ("TEXT", "CSV: the character between cells, or 'tab' or 'whitespace'."),
    "decimal": ("MARK", "CSV: the decimal mark."),
    "thousands": ("MARK", "CSV: the mark between groups of digits."),
    "encoding": ("NAME", "CSV: the text encoding."),
    "header": ("true|false|ROWS", "CSV: whether there is a header, or its number of rows."),
    "skip_rows": ("LINES", "CSV: the lines above the table."),
    "skip_footer": ("LINES", "CSV: the lines below the table."),
}
_AFFINE: Flags = {
    "gamma": ("JSON", "The factor: a number, a list, or an object by feature."),
    "beta": ("JSON", "What is then added, in the same forms."),
    "group_gamma": ("JSON", "An object with a gamma for each group."),
    "group_beta": ("JSON", "An object with a beta for each group."),
}
_APPLY: Flags = {"absent": ("error|missing", "What it means if a feature is left out."), **_READ}

FIT: Flags = {
    "exclude": ("NAME", "A column that is not to be a feature. Repeatable."),
    "missing_values": ("VALUE", "A value that means missing (repeatable), or lists by column."),
    "method": ("NAME", "standard, robust, minmax or maxabs."),
    "ddof": ("0|1", "0 as scikit-learn; 1 as pandas and Spark."),
    "eps": ("NUMBER", "Added to the variance."),
    "with_mean": (None, "Whether to subtract the centre."),
    "with_std": (None, "Whether to divide by the scale."),
    "quantiles": (None, "Whether to keep a quantile sketch."),
    "quantile_range": ("JSON", "The two percentiles that give the scale of robust."),
    "weights": (_ARRAY, "How many times each sample counts."),
    "weight_column": ("NAME", "The column that holds each sample's weight."),
    **_AFFINE,
    **_READ,
}
INVERSE: Flags = {**_AFFINE, "dtype": ("TYPE", "The output's type, such as float32."), **_APPLY}
TRANSFORM: Flags = {"clip": ("JSON", "Bounds on the result: c, or [low, high]."), **INVERSE}
DRIFT: Flags = {"threshold": ("NUMBER", "The smallest change that counts."), **_APPLY}


def with_flags(flags: Flags) -> Callable[[Command], Command]:
    """Give a command these flags. They reach it as its `**` argument."""

    def decorate(command: Command) -> Command:
        own = inspect.signature(command, eval_str=True).parameters.values()
        kept = [parameter for parameter in own if parameter.kind is not parameter.VAR_KEYWORD]
        added = [_parameter(name, *flag) for name, flag in flags.items()]
        command.__signature__ = inspect.Signature([*kept, *added])  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in (*kept, *added)}
        return command

    return decorate


def _parameter(name: str, metavar: str | None, help_text: str) -> inspect.Parameter:
    flag = name.replace("_", "-")
    annotation: Any = Annotated[
        list[str] | None, typer.Option(f"--{flag}", metavar=metavar, help=help_text)
    ]
    if metavar is None:
        annotation = Annotated[bool | None, typer.Option(f"--{flag}/--no-{flag}", help=help_text)]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def parse(model: type[Options], flags: Mapping[str, list[str] | bool | None]) -> dict[str, Any]:
    """The keyword options that these flags give."""
    from zscale.engine.options.from_text import parse_options

    pairs, values = [], {}
    for name, given in flags.items():
        if not isinstance(given, list):
            values[name] = given
        elif FIT.get(name, ("",))[0] == _ARRAY and given[0].endswith((".npy", ".json")):
            values[name] = _array_in(Path(given[0]))
        else:
            pairs += [(name, text) for text in given]
    options = parse_options(model, pairs, values)
    return options.given(*options.model_fields_set)


def _array_in(path: Path) -> Any:
    import numpy as np

    from zscale.formats.json.text import loads
    from zscale.local.files import open_input

    with open_input(path) as file:
        try:
            return np.load(file) if path.suffix == ".npy" else loads(file.read())
        except (ValueError, EOFError):
            raise Unreadable(
                f"{quoted(path.name)} does not hold an array. Write it with numpy.save or as JSON."
            ) from None
