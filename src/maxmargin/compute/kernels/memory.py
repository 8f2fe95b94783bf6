"""The memory that this process may really use, and the share of it for kernel values."""

import math
from contextlib import suppress
from pathlib import Path

# `cache_size="auto"`. The rest is for the data, its packed copies, and other programs.
AUTOMATIC_SHARE = 0.25

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# The controller's name and its file, in versions 2 and 1 of Linux's control groups.
_QUOTA_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def automatic_cache_bytes() -> int:
    return int(AUTOMATIC_SHARE * usable_memory())


def usable_memory() -> float:
    """The least of the machine's memory, a container's or a batch job's quota, and `ulimit -v`."""
    import psutil

    least = min(psutil.virtual_memory().total, _memory_quota())
    if hasattr(psutil, "RLIMIT_AS") and (limit := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        least = min(least, limit)
    return float(least)


def _memory_quota() -> float:
    """The least limit on this process's control group and on those above it.

    Dask reads the topmost alone, which misses a batch job's, and it is an optional extra.
    """
    groups, least = {}, math.inf
    with suppress(OSError):
        groups = dict(line.split(":", 2)[1:] for line in OWN_CGROUPS.read_text().splitlines())
    for controller, name in _QUOTA_FILES.items():
        group = Path(groups.get(controller, "").lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # no such file, or it says "max"
                least = min(least, int((CGROUPS / controller / folder / name).read_text()))
    return least
