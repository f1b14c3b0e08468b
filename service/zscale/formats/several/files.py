"""Several files as one source: which of a folder's files are data, and the options they bring."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from zscale.errors import InvalidInput, InvalidOption, UnsupportedFormat
from zscale.formats.media import CSV, JSON, NPZ, Format, by_extension
from zscale.formats.several.chain import ChainedSource, Part

_PER_SAMPLE = ("mask", "groups", "weights")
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


def chain_files(parts: Callable[[], Iterable[Part]]) -> ChainedSource:
    """The files as one source, with the options that JSON and npz files hold beside their data."""
    source = ChainedSource(parts)
    brought = [(part.name, _options_in(part)) for part in parts()]
    names = dict.fromkeys(name for _, options in brought for name in options)
    source.options = {name: _joined(name, brought) for name in names}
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


def _joined(option: str, brought: list[tuple[str, Mapping[str, Any]]]) -> Any:
    """The files' entries end to end, for an option that has one for each sample."""
    for name, options in brought:
        if option not in options:
            raise InvalidOption(
                f"{name}: It lacks the option {option!r}, which another file holds. Put it in "
                "every file, or give it in the call."
            )
    values = [options[option] for _, options in brought]
    if option in _PER_SAMPLE and not any(isinstance(value, str) for value in values):
        arrays = [
            each if isinstance(each, np.ndarray) else np.array(each, object) for each in values
        ]
        if all(array.ndim and array.shape[1:] == arrays[0].shape[1:] for array in arrays):
            joined = np.concatenate(arrays)
            return joined.tolist() if joined.dtype == object else joined
    elif all(np.array_equal(np.array(values[0], object), np.array(v, object)) for v in values):
        return values[0]
    raise InvalidOption(
        f"The files hold values of the option {option!r} that do not go together. Make them "
        "alike, or append the files one by one."
    )
