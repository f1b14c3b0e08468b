"""Normalize and denormalize over HTTP, with the results that the calls in process give."""

from pathlib import Path
from typing import Any, Unpack

import numpy as np

from zscale.client.encoding import needed_columns
from zscale.client.encoding.data import encode
from zscale.client.encoding.options import given_options
from zscale.client.messages import Json, Operation
from zscale.client.notices import warn
from zscale.local.data import ArrayData, FilePath, FrameData, ListData, output_path, wrap_data
from zscale.local.docstrings import lists_options
from zscale.local.keywords import DenormalizeKeywords, NormalizeKeywords
from zscale.options import DenormalizeOptions, NormalizeOptions

_ARRAY_FIELDS = {"center": float, "scale": float, "gamma": float, "beta": float, "mask": bool}


@lists_options(NormalizeOptions)
def normalize(
    data: Any, *, output: FilePath | None = None, **options: Unpack[NormalizeKeywords]
) -> Operation[Json]:
    """Scale data by its own statistics, as `zscale.normalize` does without a service.

    Args:
        data: Lists or dicts, an array, a pandas, Polars or Arrow table, or a file's path.
        output: The file to write, if `data` is a file. Its extension chooses the format.
        **options: See Options below. `kind` is required.

    Returns:
        A dict with `data`, `center`, `scale` and the options, which `denormalize` takes as it is.

    Raises:
        InvalidInput: The data or an option is wrong.

    Example:
        >>> client.normalize([[1, 3], [10, 30]], kind="layer", eps=0)["data"]
        [[-1.0, 1.0], [-1.0, 1.0]]
    """
    wrapped, sent = wrap_data(data, options), given_options(NormalizeOptions.parse(options))
    target = output_path(wrapped, output)
    with encode(wrapped, sent) as encoded:
        if isinstance(wrapped, ArrayData | ListData):
            fields = yield from encoded.post_for_fields("/normalize")
            scaled = encoded.decode_data_field(fields["data"])
        else:
            scaled = yield from encoded.post_for_data("/normalize", target)
    if isinstance(wrapped, FrameData | Path):  # a table's formats have no room for the statistics
        if isinstance(wrapped, FrameData):
            sent = {"features": wrapped.rewritten, **sent}
            needed_columns.keep(wrapped, wrapped.rewritten)
        with encode(wrapped, sent) as again:
            fields = yield from again.post_for_fields("/normalize")
    warn(encoded.notices)
    del fields["warnings"]
    arrays = {
        name: np.array(fields[name], kind) for name, kind in _ARRAY_FIELDS.items() if name in fields
    }
    echoed = {name: sent[name] for name in ("columns", "index") if name in sent}
    return fields | arrays | echoed | {"data": scaled}


@lists_options(DenormalizeOptions)
def denormalize(
    data: Any, *, output: FilePath | None = None, **options: Unpack[DenormalizeKeywords]
) -> Operation[Any]:
    """Undo `normalize`, as `zscale.denormalize` does without a service.

    Args:
        data: The `data` that `normalize` returned, or other data of its shape.
        output: The file to write, if `data` is a file. Its extension chooses the format.
        **options: See Options below. They are the other fields that `normalize` returned.

    Returns:
        The data in its original units, of the same kind as `data`.

    Raises:
        InvalidInput: The data or an option is wrong.

    Example:
        >>> answer = client.normalize([[1, 3], [10, 30]], kind="layer", eps=0)
        >>> client.denormalize(**answer)
        [[1.0, 3.0], [10.0, 30.0]]
    """
    wrapped = wrap_data(data, options)
    target = output_path(wrapped, output)
    with encode(wrapped, given_options(DenormalizeOptions.parse(options))) as encoded:
        original = yield from encoded.post_for_data("/denormalize", target)
    warn(encoded.notices)
    return original
