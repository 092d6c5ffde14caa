"""The memory that this process may still take, under every limit that is set on it."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

MEMBERSHIPS = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
_SLURM_SHARES = {
    "SLURM_MEM_PER_CPU": "SLURM_CPUS_ON_NODE",
    "SLURM_MEM_PER_GPU": "SLURM_GPUS_ON_NODE",
}


class _Cgroup(NamedTuple):
    """The names of a version's folder and files, and of its counts of cached files."""

    folder: str
    limit: str
    usage: str
    cached: tuple[str, ...]


_VERSION_1 = _Cgroup(
    "memory",
    "memory.limit_in_bytes",
    "memory.usage_in_bytes",
    ("total_active_file", "total_inactive_file"),
)
_VERSION_2 = _Cgroup("", "memory.max", "memory.current", ("active_file", "inactive_file"))


def free_memory() -> int:
    """In bytes: the least that the host, a container, `ulimit` and a SLURM job have left."""
    left = [psutil.virtual_memory().available, *_in_cgroups(), *_in_ulimits(), *_in_slurm_job()]
    return max(min(left), 0)


def _in_cgroups() -> Iterator[int]:
    for line in _text(MEMBERSHIPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        version = _VERSION_1 if controllers else _VERSION_2
        group = Path(path.lstrip("/"))
        # Any ancestor may set the limit, and a container sees its own group as the root.
        for level in (group, *group.parents):
            folder = CGROUPS / version.folder / level
            if (limit := _text(folder / version.limit)).isdecimal():
                yield int(limit) - _used(folder, version)


def _used(folder: Path, version: _Cgroup) -> int:
    """Cached files do not count, since the kernel drops them when memory is needed."""
    counts = dict(line.split() for line in _text(folder / "memory.stat").splitlines())
    cached = sum(int(counts.get(name, 0)) for name in version.cached)
    return max(int(_text(folder / version.usage) or 0) - cached, 0)


def _in_ulimits() -> Iterator[int]:
    if sys.platform == "linux":
        import resource

        for kind, usage in ((resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield limit - getattr(psutil.Process().memory_info(), usage)


def _in_slurm_job() -> Iterator[int]:
    """Some clusters enforce a job's memory without a cgroup. A request of 0 is for all of it."""
    requests = [_number("SLURM_MEM_PER_NODE")]
    requests += [_number(share) * _number(count) for share, count in _SLURM_SHARES.items()]
    for mebibytes in filter(None, requests):
        yield mebibytes * 2**20 - psutil.Process().memory_info().rss


def _number(variable: str) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else 0


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
