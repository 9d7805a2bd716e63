"""How many CPU cores this process may really use, and keeping them for the models."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from threadpoolctl import ThreadpoolController

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def usable_cores() -> int:
    """Those of its affinity mask (`taskset`), cut to its cgroup's quota (`docker run --cpus`)."""
    if not MEMBERSHIP.exists():  # not Linux
        return os.cpu_count() or 1
    quota = cpu_quota(MEMBERSHIP.read_text(), CGROUPS)
    return max(1, int(min(len(os.sched_getaffinity(0)), quota)))


def cpu_quota(membership: str, root: Path) -> float:
    """In cores: the least of the process's cgroup and those above it. Infinite without any."""
    quotas = [math.inf]
    for line in membership.splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:  # cgroup v2
            mount = root
            files = ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount = root / "cpu"
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        own = Path(group.lstrip("/"))
        for level in (own, *own.parents):
            with suppress(OSError, ValueError):  # a container sees no levels; "max" is no limit
                text = " ".join((mount / level / name).read_text() for name in files)
                microseconds, period = map(int, text.split())
                if microseconds > 0:
                    quotas.append(microseconds / period)
    return min(quotas)


@contextmanager
def serial_blas() -> Iterator[None]:
    """OpenBLAS's threads spin for 100 ms after a product, and beside a busy core wait for it."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
