"""A client's URL, key and timeout: checked, and turned into an httpx client."""

import math
import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import httpx

from zscale.errors import InvalidOption

HttpClient = TypeVar("HttpClient")

_DEFAULT_URL = "http://localhost:8000"
_CONNECT_SECONDS = 10
_NEVER_PROXIED = ("localhost", "127.0.0.1", "::1")
_HEADER_VALUE = re.compile(r"[!-~]([ -~]*[!-~])?")


def service_address(url: str | None) -> httpx.URL:
    """The URL that was given, or else the environment's, or else the default."""
    with suppress(httpx.InvalidURL, UnicodeError):
        address = httpx.URL(url or os.environ.get("ZSCALE_URL") or _DEFAULT_URL)
        is_bare = not address.query and not address.fragment and (address.port or 0) < 2**16
        if address.scheme in ("http", "https") and address.host and is_bare:
            return address
    # It is not shown, as it may hold a password, or be a key in the wrong place.
    raise InvalidOption(f"The service's URL is not valid. Give one such as {_DEFAULT_URL}.")


def printable_url(address: httpx.URL) -> str:
    """The address without its user and password."""
    return str(address.copy_with(userinfo=b"")).rstrip("/")


def open_http_client(
    client_class: Callable[..., HttpClient],
    transport_class: Callable[[], Any],
    address: httpx.URL,
    api_key: str | None,
    timeout: float | None,
    transport: object | None,
) -> HttpClient:
    """An httpx client for the service, made of httpx's blocking classes or its async ones."""
    headers = {"Accept-Encoding": "identity"}  # compressing would take longer than sending
    if key := (os.environ.get("ZSCALE_API_KEY", "") if api_key is None else api_key).strip():
        headers["Authorization"] = f"Bearer {checked_header_value('API key', key)}"
    if timeout is not None and not 0 < timeout < math.inf:
        raise InvalidOption("The timeout must be a positive number of seconds, or None.")
    connect = min(timeout or _CONNECT_SECONDS, _CONNECT_SECONDS)
    # Given a transport, httpx does not read the environment's proxies.
    if transport is None and address.host in _NEVER_PROXIED:
        transport = transport_class()
    try:
        return client_class(
            base_url=address,
            headers=headers,
            timeout=httpx.Timeout(timeout, connect=connect),
            transport=transport,
        )
    except (ImportError, ValueError, httpx.InvalidURL):  # their text may hold a password
        raise InvalidOption(
            "The environment's proxy settings cannot be used. Check HTTP_PROXY, HTTPS_PROXY, "
            "ALL_PROXY and NO_PROXY; a SOCKS proxy needs the package socksio."
        ) from None


def checked_header_value(what: str, text: str) -> str:
    """Refuse text that cannot be a header. httpx's own refusal would show the secret."""
    if not isinstance(text, str) or not _HEADER_VALUE.fullmatch(text):
        raise InvalidOption(f"The {what} must be one line of printable ASCII. Copy it again.")
    return text
