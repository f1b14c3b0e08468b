"""Normalize and denormalize, in process."""

from collections.abc import Callable, Mapping
from typing import Any, Unpack

import numpy as np

from zscale.engine.normalize import normalize as engine
from zscale.engine.options import DenormalizeOptions, NormalizeOptions, Options
from zscale.formats.source import notices_as_json
from zscale.limits import UNLIMITED
from zscale.local import calls
from zscale.local.data import FilePath, destination, take
from zscale.local.keywords import DenormalizeKeywords, NormalizeKeywords


def normalize(
    data: Any, *, output: FilePath | None = None, **options: Unpack[NormalizeKeywords]
) -> dict[str, Any]:
    """Scale data by its own statistics: batch, layer, instance, group or RMS norm.

    The answer has `data`, `center`, `scale` and the options: `denormalize(**answer)` undoes it.
    """
    return _run(engine.normalize, NormalizeOptions, data, output, options)


def denormalize(
    data: Any, *, output: FilePath | None = None, **options: Unpack[DenormalizeKeywords]
) -> Any:
    """The data that `normalize` was given."""
    return _run(engine.denormalize, DenormalizeOptions, data, output, options)["data"]


def _run(
    operation: Callable[..., engine.Answer],
    model: type[Options],
    data: Any,
    output: FilePath | None,
    keywords: Mapping[str, Any],
) -> dict[str, Any]:
    taken = take(data, keywords)
    path = destination(taken, output)
    with calls.opened(taken) as source:
        options = model.parse(calls.with_own_options(source, keywords))
        result, fields = operation(source, options, UNLIMITED)
        notices = fields.pop("warnings")
        written = {**fields, "warnings": notices_as_json(notices)}
        scaled = calls.answer(taken, source, [result], lambda: written, path)
    calls.warn(notices)
    # The mask may still be the caller's own array.
    copies = {name: np.array(fields[name]) for name in fields.keys() & {"mask"}}
    return {"data": scaled, **fields, **copies}
