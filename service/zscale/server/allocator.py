"""Tunes glibc's allocator to keep freed memory for the next request."""

import ctypes
import platform

from zscale.limits import MIB

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # see mallopt(3)


def reuse_freed_memory() -> None:
    """By default glibc hands large blocks back at once, and each new one faults page by page."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * MIB)
        mallopt(_M_TRIM_THRESHOLD, 128 * MIB)
        mallopt(_M_ARENA_MAX, 1)  # or each thread would keep that much
