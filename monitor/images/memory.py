"""How much memory this process may take before it is refused more, or killed."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath


@cache
def usable_memory() -> int:
    """In bytes: the least of the machine's memory, the rlimits and the cgroups' limits."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    rlimits = (resource.getrlimit(each)[0] for each in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    finite = (each for each in rlimits if each != resource.RLIM_INFINITY)
    return min([machine, *finite, *cgroup_limits()])


def cgroup_limits(root: Path = Path("/")) -> Iterator[int]:
    """Of the process's group and all above it. In a container, only the top one may be there."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            name = "memory.limit_in_bytes" if controllers else "memory.max"  # Version 1, or 2.
            own = PurePosixPath(group.lstrip("/"))
            for folder in (own, *own.parents):
                with suppress(OSError, ValueError):  # "max" stands for no limit.
                    yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())
