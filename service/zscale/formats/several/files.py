"""Several files as one source: which of a folder's files are data, and the options they bring."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zscale.errors import InvalidInput, InvalidOption, UnsupportedFormat
from zscale.formats.media import CSV, JSON, NPZ, Format, by_extension
from zscale.formats.several.chain import ChainedSource, Part
from zscale.formats.source import PER_SAMPLE_OPTIONS
from zscale.limits import UNLIMITED, Limits

_OF_ONE_FILE = ("columns", "index", "warnings")


def named_format(path: PurePath) -> Format | None:
    """The format that a file's extension stands for, if any."""
    try:
        return by_extension(path)
    except UnsupportedFormat:
        return None


def media_type(path: PurePath) -> str:
    """The media type of a file's extension, or a generic one if the content must decide."""
    named = named_format(path)
    # JSON lines are often saved as .json, and anything at all as .txt.
    is_vague = named is JSON or (named is CSV and ".txt" in path.name.lower())
    return "application/octet-stream" if named is None or is_vague else named.media_type


def is_hidden(name: str) -> bool:
    """Whether a file or folder is a writer's own, such as `_SUCCESS` or `.part-0.crc`."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def chain_files(parts: Callable[[], Iterable[Part]], limits: Limits = UNLIMITED) -> ChainedSource:
    """The files as one source, with the options that JSON and npz files hold beside their data."""
    first: tuple[str, Mapping[str, Any]] | None = None
    entries: dict[str, list[NDArray[Any]]] = {}  # of the options that have one for each sample
    size = 0
    for part in parts():
        options = _options_in(part)
        first = first or (part.name, options)
        for name in sorted(options.keys() ^ first[1].keys()):
            raise InvalidOption(
                f"{first[0] if name in options else part.name}: It lacks the option {name!r}, "
                "which another file holds. Put it in every file, or give it in the call."
            )
        for name, value in options.items():
            array = value if isinstance(value, np.ndarray) else np.array(value, object)
            if (
                name in PER_SAMPLE_OPTIONS
                and array.ndim
                and (name in entries or options is first[1])
            ):
                (own := entries.setdefault(name, [])).append(array)
                size += array.nbytes
                limits.check("max_whole_bytes", size, "The size in bytes of the files' options")
                is_alike = array.shape[1:] == own[0].shape[1:]
            else:
                is_alike = np.array_equal(array, np.array(first[1][name], object))
            if not is_alike:
                raise InvalidOption(
                    f"{part.name}: Its option {name!r} does not go with that of the first file. "
                    "Make them alike, or append the files one by one."
                )
    source = ChainedSource(parts, limits=limits)
    joined = {name: _joined(arrays) for name, arrays in entries.items()}
    source.options = {**(first[1] if first else {}), **joined}
    return source


def _options_in(part: Part) -> Mapping[str, Any]:
    if named_format(PurePath(part.name)) not in (JSON, NPZ):
        return {}
    try:
        with part.open() as source:
            given = source.options.items()
            return {name: v for name, v in given if v is not None and name not in _OF_ONE_FILE}
    except InvalidInput as refusal:
        raise type(refusal)(f"{part.name}: {refusal}") from None


def _joined(arrays: list[NDArray[Any]]) -> Any:
    """The files' entries end to end. Labels of different types keep their own, as in one list."""
    if len({array.dtype.kind for array in arrays}) == 1 and arrays[0].dtype != object:
        return np.concatenate(arrays)
    return [entry for array in arrays for entry in array.tolist()]
