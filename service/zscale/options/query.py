"""Options that arrive as text: in a path, a query or a form."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, TypeVar, get_args
from urllib.parse import parse_qsl

import numpy as np

from zscale.errors import InvalidOption, Unreadable
from zscale.io.json.text import loads
from zscale.options import Options
from zscale.options.types import Verbatim

Model = TypeVar("Model", bound=Options)
Pairs = Sequence[tuple[str, str]]

_LONGEST_NAME = 128


def split_query(query: bytes) -> list[tuple[str, str]]:
    try:
        return parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise InvalidOption("The query is not UTF-8. Encode it as that.") from None


def parse_options(model: type[Model], pairs: Pairs, in_body: Mapping[str, Any]) -> Model:
    """The options from both places, which must agree where they overlap."""
    if not pairs:
        is_plain = len(in_body) < 4 and all(map(_is_short_name_or_number, in_body.values()))
        return _parse_plain(model, *in_body.items()) if is_plain else model.parse(in_body)
    texts = defaultdict(list)
    for name, text in pairs:
        texts[name].append(text)
    verbatim = _verbatim_options(model)
    in_query = {name: _value(values, verbatim.get(name)) for name, values in texts.items()}
    options = model.parse({**in_body, **in_query})
    for name in in_query.keys() & in_body.keys():
        if in_body[name] is not None:
            other = model.parse({**in_body, **in_query, name: in_body[name]})
            if not _same(getattr(options, name), getattr(other, name)):
                raise InvalidOption(
                    f"The option {name!r} has one value in the URL and another in the body. "
                    "Give it once."
                )
    return options


def _is_short_name_or_number(value: Any) -> bool:
    return type(value) is int or (type(value) is str and len(value) <= _LONGEST_NAME)


@lru_cache(maxsize=1024)
def _parse_plain(model: type[Options], *options: tuple[str, str | int]) -> Any:
    """Serving sends the same dataset and version again and again, and options are immutable."""
    return model.parse(dict(options))


def _value(texts: list[str], verbatim: Verbatim | None) -> Any:
    """A list is a repeated key or JSON text. Text that is no JSON stays text."""
    if verbatim is None:
        values = [_json_or_text(text) for text in texts]
        return values if len(values) > 1 else values[0]
    if not verbatim.many:
        return texts if len(set(texts)) > 1 else texts[0]
    if len(texts) > 1:
        return texts
    value = _json_or_text(texts[0])
    # Text that would read as a list, such as the label `[0, 10]`, is given as a JSON string.
    is_quoted_list = isinstance(value, str) and isinstance(_json_or_text(value), list)
    return value if isinstance(value, list) or is_quoted_list else texts[0]


def _json_or_text(text: str) -> Any:
    if text in ("True", "False"):  # as requests spells them
        return text == "True"
    try:
        return loads(text.encode())
    except Unreadable:
        return text


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        one, other = np.atleast_1d(one, other)
        return np.array_equal(one.astype(str), other.astype(str)) or np.array_equal(one, other)
    return bool(one == other)


@cache
def _verbatim_options(model: type[Options]) -> dict[str, Verbatim]:
    def marks(annotation: Any) -> Iterator[Any]:
        for part in get_args(annotation):
            yield part
            yield from marks(part)

    return {
        name: mark
        for name, field in model.model_fields.items()
        for mark in (*field.metadata, *marks(field.annotation))
        if isinstance(mark, Verbatim)
    }
