"""How much more memory this process may take: the machine's, a container's or its own limit."""

import os
import sys
from collections.abc import Iterator
from functools import cache

_UNKNOWN = 1 << 36
_PROC, _CGROUPS = "/proc/self", "/sys/fs/cgroup"  # pathlib is slow to import.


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
        with open(f"{_PROC}/statm", "rb", buffering=0) as file:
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
    for line in _text(f"{_PROC}/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # Version 2
            top, name = _CGROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            top, name = f"{_CGROUPS}/memory", "memory.limit_in_bytes"
        else:
            continue
        folders = path.rstrip("/").split("/")
        for depth in range(len(folders)):
            if (limit := _text(f"{top}{'/'.join(folders[: depth + 1])}/{name}")).isdecimal():
                yield int(limit)


def _text(path: str) -> str:
    """Nothing, if it cannot be read."""
    if not os.access(path, os.R_OK):
        return ""
    with open(path, encoding="utf-8") as file:
        return file.read().strip()
