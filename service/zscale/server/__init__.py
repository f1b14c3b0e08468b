"""The HTTP service. `create_app` gives it as a FastAPI app."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

__all__ = ["create_app"]

if _TYPE_CHECKING:
    from zscale.server.app import create_app
else:

    def __getattr__(name: str) -> object:
        """Load FastAPI on first use, so that importing one module of the server stays quick."""
        if name != "create_app":
            raise AttributeError(f"module 'zscale.server' has no attribute {name!r}")
        from zscale.server.app import create_app

        return create_app

    def __dir__() -> list[str]:
        return __all__
