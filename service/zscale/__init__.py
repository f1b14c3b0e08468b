"""Fit feature statistics once, and get the same standardized numbers everywhere."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from zscale.errors import (
    Conflict,
    DataWarning,
    Error,
    Forbidden,
    Gone,
    InvalidData,
    InvalidInput,
    InvalidOption,
    NotAcceptable,
    NotFound,
    Stalled,
    TooLarge,
    Unauthorized,
    Unavailable,
    Unreadable,
    UnsupportedFormat,
)

__version__ = "0.3.0"  # not read from the metadata, as two distributions hold this package

__all__ = [
    "AsyncClient",
    "Client",
    "Conflict",
    "DataWarning",
    "Error",
    "Forbidden",
    "Gone",
    "InvalidData",
    "InvalidInput",
    "InvalidOption",
    "NotAcceptable",
    "NotFound",
    "Scaler",
    "Stalled",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "Unreadable",
    "UnsupportedFormat",
    "__version__",
    "denormalize",
    "fit",
    "normalize",
]

_MODULE_OF = {
    "AsyncClient": "client.async_client",
    "Client": "client.client",
    "Scaler": "local.scaler",
    "fit": "local.fitting",
    "normalize": "local.norms",
    "denormalize": "local.norms",
}

if _TYPE_CHECKING:
    from zscale import server as server
    from zscale import sklearn as sklearn
    from zscale import spark as spark
    from zscale import torch as torch
    from zscale.client.async_client import AsyncClient
    from zscale.client.client import Client
    from zscale.local.fitting import fit
    from zscale.local.norms import denormalize, normalize
    from zscale.local.scaler import Scaler
else:

    def __getattr__(name: str) -> object:
        """Load on first use, so that the command line and each module start quickly."""
        if name in _MODULE_OF:
            value = getattr(_import_module(f"zscale.{_MODULE_OF[name]}"), name)
        elif name in ("server", "sklearn", "spark", "torch"):
            value = _import_module(f"zscale.{name}")
        else:
            raise AttributeError(f"module 'zscale' has no attribute {name!r}")
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return __all__
