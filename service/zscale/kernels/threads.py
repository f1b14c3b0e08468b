"""Spreading a large call over the cores that this process may use.

The threads last for one call. So none is running when a process forks, or while it is idle.
"""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

_Result = TypeVar("_Result")

VALUES_PER_THREAD = 2**22  # more than a stream's batch has, so that only whole arrays get threads
_MAX_THREADS = 8  # more would only wait for the memory


def in_parts(
    work: Callable[[int, int], _Result], length: int, values: int, multiple: int = 1
) -> list[_Result]:
    """Call `work(start, stop)` on parts of `range(length)`, which stands for this many values.

    Each part starts at a multiple of `multiple`.
    """
    if values < 2 * VALUES_PER_THREAD:
        return [work(0, length)]
    threads = min(values // VALUES_PER_THREAD, available_cores(), _MAX_THREADS)
    size = -(-length // (threads * multiple)) * multiple
    if size >= length:
        return [work(0, length)]
    starts = range(size, length, size)
    with ThreadPoolExecutor(len(starts), "zscale-kernel") as pool:
        others = [pool.submit(work, start, min(start + size, length)) for start in starts]
        return [work(0, size), *(other.result() for other in others)]


def available_cores() -> int:
    """The cores that the process may run on, or fewer if its container has a CPU quota."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    return min([len(os.sched_getaffinity(0)), *cpu_quotas()])


@cache
def cpu_quotas(root: Path = Path("/")) -> list[int]:
    """The quota, in whole cores, of the process's control group and of each one above it."""
    mount, quotas = root / "sys/fs/cgroup", []
    files = [[mount / "cpu/cpu.cfs_quota_us", mount / "cpu/cpu.cfs_period_us"]]  # version 1
    with suppress(OSError):
        group = Path((root / "proc/self/cgroup").read_text().rpartition("0::/")[2].strip())
        files += ([mount / folder / "cpu.max"] for folder in (group, *group.parents))
    for paths in files:
        with suppress(OSError, ValueError):  # "max" and -1 stand for no quota
            quota, period = map(int, " ".join(path.read_text() for path in paths).split())
            if quota > 0:
                quotas.append(max(quota // period, 1))
    return quotas
