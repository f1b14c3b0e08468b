"""Normalize and denormalize, in process."""

from collections.abc import Callable, Mapping
from typing import Any, Unpack

import numpy as np

from zscale.io.source import notices_as_json
from zscale.limits import UNLIMITED
from zscale.local import calls
from zscale.local.data import FilePath, output_path, wrap_data
from zscale.local.docstrings import lists_options
from zscale.local.keywords import DenormalizeKeywords, NormalizeKeywords
from zscale.ops import normalize as engine
from zscale.options import DenormalizeOptions, NormalizeOptions, NormOptions


@lists_options(NormalizeOptions)
def normalize(
    data: Any, *, output: FilePath | None = None, **options: Unpack[NormalizeKeywords]
) -> dict[str, Any]:
    """Scale data by its own statistics: batch, layer, instance, group or RMS norm.

    Args:
        data: Lists or dicts, an array, a pandas, Polars or Arrow table, or a file's path.
        output: The file to write, if `data` is a file. Its extension chooses the format.
        **options: See Options below. `kind` is required.

    Returns:
        A dict with `data`, `center`, `scale` and the options, which `denormalize` takes as it is.

    Raises:
        InvalidOption: An option is unknown, has a wrong value, or contradicts another.
        InvalidData: A feature holds text or infinity.
        Unreadable: A file is absent or damaged.

    Example:
        >>> zscale.normalize([[1, 3], [10, 30]], kind="layer", eps=0)["data"]
        [[-1.0, 1.0], [-1.0, 1.0]]
    """
    return _run(engine.normalize, NormalizeOptions, data, output, options)


@lists_options(DenormalizeOptions)
def denormalize(
    data: Any, *, output: FilePath | None = None, **options: Unpack[DenormalizeKeywords]
) -> Any:
    """Undo `normalize`.

    Args:
        data: The `data` that `normalize` returned, or other data of its shape.
        output: The file to write, if `data` is a file. Its extension chooses the format.
        **options: See Options below. They are the other fields that `normalize` returned.

    Returns:
        The data in its original units, of the same kind as `data`.

    Raises:
        InvalidOption: An option is wrong, or `center` or `scale` does not fit the data.
        InvalidData: A feature holds text or infinity.
        Unreadable: A file is absent or damaged.

    Example:
        >>> answer = zscale.normalize([[1, 3], [10, 30]], kind="layer", eps=0)
        >>> zscale.denormalize(**answer)
        [[1.0, 3.0], [10.0, 30.0]]
    """
    return _run(engine.denormalize, DenormalizeOptions, data, output, options)["data"]


def _run(
    operation: Callable[..., engine.Answer],
    model: type[NormOptions],
    data: Any,
    output: FilePath | None,
    keywords: Mapping[str, Any],
) -> dict[str, Any]:
    """Run a norm operation, and return its fields with `data` in the caller's type."""
    wrapped = wrap_data(data, keywords)
    path = output_path(wrapped, output)
    with calls.open_data(wrapped) as source:
        options = model.parse(calls.with_file_options(source, keywords))
        result, fields = operation(source, options, UNLIMITED)
        notices = fields.pop("warnings")
        written = {**fields, "warnings": notices_as_json(notices)}
        scaled = calls.deliver(
            wrapped,
            source,
            [result],
            lambda: written,
            path,
            escape_formulas=options.escape_formulas,
        )
    calls.warn(notices)
    # The mask may still be the caller's own array.
    copies = {name: np.array(fields[name]) for name in fields.keys() & {"mask"}}
    return {"data": scaled, **fields, **copies}
