"""Importing the modules that need pyarrow, which `zscale-lite` has only with its extra `arrow`."""

import importlib
from types import ModuleType

from zscale.errors import UnsupportedFormat


def import_for(kind_of_data: str, module_name: str) -> ModuleType:
    """Import a module. If it lacks pyarrow, say how to get that."""
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if error.name != "pyarrow":
            raise
        raise UnsupportedFormat(
            f"{kind_of_data} needs the package pyarrow. Install zscale-lite's extra 'arrow', "
            "or pass a NumPy array or lists."
        ) from None
