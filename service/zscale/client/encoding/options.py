"""Options in a request: in its query, or in a form if they are too long for that."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import numpy as np

from zscale.client.encoding import bodies
from zscale.client.encoding.bodies import OutgoingBody
from zscale.errors import InvalidOption
from zscale.options import Options

_LONGEST_QUERY = 2000  # proxies refuse a request line of 4 or 8 KiB


def given_options(options: Options) -> dict[str, Any]:
    """The options that the caller set. Defaults are not sent, so that stored values apply."""
    return options.given(*sorted(options.model_fields_set))


def as_texts(options: Mapping[str, Any]) -> dict[str, str]:
    """Options as a query or a form spells them. One that is None is left out."""
    texts = {}
    for name, value in options.items():
        if isinstance(value, np.ndarray) and value.dtype.kind == "b":
            value = value.astype(np.uint8)  # a third of the text
        if value is not None:
            texts[name] = value if isinstance(value, str) else bodies.json_text(value)
    try:
        "".join(texts.values()).encode()
    except UnicodeError:
        raise InvalidOption("An option's text is not valid Unicode. Mend it.") from None
    return texts


def query_and_body(
    body: OutgoingBody, options: Mapping[str, Any]
) -> tuple[dict[str, str], OutgoingBody]:
    """Put the options in the query, or else wrap them and the body in a form."""
    texts = as_texts(options)
    if sum(map(len, texts.values())) <= _LONGEST_QUERY and len(urlencode(texts)) <= _LONGEST_QUERY:
        return texts, body
    return {}, bodies.as_form(body, texts)
