"""How much more memory this process may take: the machine's, a container's or its own limit."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_UNKNOWN = 1 << 36
_PROC, _CGROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")


def room() -> int:
    """In bytes. What the process holds already is taken off, where the system tells it."""
    if sys.platform == "win32":
        return _UNKNOWN
    import resource

    mapped, resident, writable = _in_use()
    rooms = [_capacity() - resident]
    for kind, used in ((resource.RLIMIT_AS, mapped), (resource.RLIMIT_DATA, writable)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            rooms.append(limit - used)
    return max(min(rooms), 0)


def _in_use() -> tuple[int, int, int]:
    """The address space, the resident memory that no file backs, and the writable mappings."""
    try:
        with open(_PROC / "statm", "rb", buffering=0) as file:
            mapped, resident, shared, _, _, writable, _ = map(int, file.read(256).split())
    except OSError:  # Only Linux has it.
        return 0, 0, 0
    page = os.sysconf("SC_PAGE_SIZE")
    return mapped * page, (resident - shared) * page, writable * page


@cache
def _capacity() -> int:
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *_container_limits()])


def _container_limits() -> Iterator[int]:
    """Those of the process's control group and of each group above it."""
    if not (_PROC / "cgroup").exists():
        return
    for line in (_PROC / "cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # Version 2
            top, name = _CGROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            top, name = _CGROUPS / "memory", "memory.limit_in_bytes"
        else:
            continue
        group = Path(path.lstrip("/"))
        for file in (top / folder / name for folder in (group, *group.parents)):
            if os.access(file, os.R_OK) and (limit := file.read_text().strip()).isdecimal():
                yield int(limit)
