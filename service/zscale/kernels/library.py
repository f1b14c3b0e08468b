"""Loads the fastest build of the kernel that this processor can run.

It is a plain shared library, so one wheel serves every Python, and each call releases the GIL.
"""

import ctypes
import sys
from ctypes import c_double, c_int64, c_void_p
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent
_SUFFIX = ".dll" if sys.platform == "win32" else ".so"

# For each function, its result and its arguments: a pointer, an integer or a double.
_TYPES: dict[str, Any] = {"p": c_void_p, "i": c_int64, "d": c_double, "": None}
_SIGNATURES = {
    "supports_avx2": ("i", ""),
    "copy_rows": ("", "pip"),
    "count_true": ("", "pp"),
    "accumulate": ("", "ppiiiipp"),
    "scan_columns": ("", "pp"),
    "accumulate_groups": ("", "pppiip"),
    "finish_groups": ("", "piip"),
    "merge": ("", "ppip"),
    "variance": ("", "pidp"),
    "transform": ("i", "pii"),
    "table_deviations": ("", "pppdp"),
    "sample_deviations": ("", "piippdp"),
}


def load(build: str) -> ctypes.CDLL:
    """Load the build `baseline` or `avx2`."""
    path = _FOLDER / f"kernel-{build}{_SUFFIX}"
    if not path.exists():
        raise ImportError(
            f"zscale's kernel is not compiled: {path} is missing. Install zscale with pip, or "
            f"run: python {_FOLDER / 'build.py'}"
        )
    library = ctypes.CDLL(str(path))
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = _TYPES[result], [_TYPES[code] for code in arguments]
    return library


kernel = load("baseline")
if kernel.supports_avx2():
    kernel = load("avx2")
