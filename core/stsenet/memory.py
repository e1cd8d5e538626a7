"""The memory that this process may still allocate."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
CGROUP_FILES = {  # by controller: its directory, the limit's file, and the usage without page cache
    "": ("", "memory.max", "anon"),
    "memory": ("memory", "memory.limit_in_bytes", "total_rss"),
}


def get_available_memory() -> int:
    """Return the bytes that can still be allocated, within the limits of a container or a SLURM job."""
    return min([psutil.virtual_memory().available, *_iterate_cgroup_headrooms()])


def _iterate_cgroup_headrooms() -> Iterator[int]:
    """Yield limit minus usage for this process's control group and its ancestors, in versions 1 and 2."""
    for line in CGROUP_MEMBERSHIP.read_text().splitlines() if CGROUP_MEMBERSHIP.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller in CGROUP_FILES:
            mount, limit_file, usage_key = CGROUP_FILES[controller]
            group = Path(path.lstrip("/"))
            for directory in (CGROUP_ROOT / mount / ancestor for ancestor in (group, *group.parents)):
                with suppress(OSError, ValueError, KeyError):  # the group is not mounted, or has no limit
                    statistics = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
                    yield int((directory / limit_file).read_text()) - int(statistics[usage_key])
