"""How much more memory this process can have."""

from contextlib import suppress
from pathlib import Path

import psutil

_GROUPS = Path("/sys/fs/cgroup")


def available_memory() -> int:
    """In bytes: what the machine has free, or less under a container's or a Slurm job's limit."""
    used = psutil.Process().memory_info().rss
    left = [max(limit - used, 0) for limit in _limits()]
    return min([psutil.virtual_memory().available, *left])


def _limits() -> list[int]:
    """Those of this process's control group on Linux, and of the groups above it."""
    limits = []
    with suppress(OSError):
        own = Path(Path("/proc/self/cgroup").read_text().rpartition(":/")[2].strip())
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):  # a group without a limit says "max"
                limits.append(int((_GROUPS / group / "memory.max").read_text()))
    return limits
