"""Limits what all of a runner's descendants use together.

The kernel's own limits hold for one process or for one file, so code could get around them by forking or by writing
many files. Control groups would close that gap, but a process without privileges cannot count on having one. So the
runner adds up the figures in /proc while it waits for a job.
"""

import contextlib
import os
import re
import resource
import time
from collections.abc import Sequence

_SECONDS_BETWEEN_CHECKS = 0.1
_MOST_PROCESSES = 1000
_BLOCK_BYTES = 512  # the unit of `st_blocks`
_KIB = 1 << 10
_MIB = 1 << 20
_GIB = 1 << 30


class ResourceMonitor:
    """Watches the processes, memory and disk space that this process's descendants use. Make one for each job.

    `folders` are those that they may write to, with the scratch folder first.
    """

    def __init__(self, folders: Sequence[str]) -> None:
        self._scratch = folders[0]
        self._free_bytes_at_start = {folder: _free_bytes(folder) for folder in folders}
        self._next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS

    def excess(self) -> str | None:
        """Say which limit has been exceeded, if any, in words that follow "it". It is cheap to ask often."""
        if time.monotonic() < self._next_check:
            return None
        self._next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
        pids = descendants(os.getpid())
        if len(pids) > _MOST_PROCESSES:
            return f"started over {_MOST_PROCESSES:,} processes"
        return _memory_excess(pids) or self._disk_excess(pids)

    def _disk_excess(self, pids: Sequence[int]) -> str | None:
        file_limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
        for folder, free_at_start in self._free_bytes_at_start.items():
            allowed = min(file_limit, free_at_start // 2)
            used = free_at_start - _free_bytes(folder)
            # Another program may be filling the disk, so the job is blamed only if it has written much of that itself.
            if 0 < allowed < used and self._bytes_written(pids) > allowed // 2:
                return f"wrote over {_format_size(allowed)} to disk"
        return None

    def _bytes_written(self, pids: Sequence[int]) -> int:
        """The largest of three measures, since each of them misses some ways of writing."""
        scratch_bytes = 0
        for folder, _, file_names in os.walk(self._scratch):
            for name in file_names:
                with contextlib.suppress(OSError):
                    scratch_bytes += _BLOCK_BYTES * os.lstat(os.path.join(folder, name)).st_blocks
        return max(scratch_bytes, _sum_of_field(pids, "io", "wchar"), _sum_of_field(pids, "io", "write_bytes"))


def children(pid: int) -> list[int]:
    """The children of all of a process's threads. A process that has ended has none."""
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    child_pids: list[int] = []
    for thread in threads:
        child_pids += map(int, _read_proc_file(f"/proc/{pid}/task/{thread}/children").split())
    return child_pids


def descendants(pid: int) -> list[int]:
    """The descendants of a process. Far beyond the limit the list is cut short, since a fork bomb has no end."""
    family = [pid]
    for parent in family:  # the list grows meanwhile
        family += children(parent)
        if len(family) > 2 * _MOST_PROCESSES:
            break
    return family[1:]


def _memory_excess(pids: Sequence[int]) -> str | None:
    limit, _ = resource.getrlimit(resource.RLIMIT_DATA)
    # The resident size is cheap to read, but counts a shared page once for each process that has it.
    if _KIB * _sum_of_field(pids, "status", "VmRSS") <= limit:
        return None
    # The proportional size divides a shared page among them.
    if _KIB * _sum_of_field(pids, "smaps_rollup", "Pss") <= limit:
        return None
    return f"used over {_format_size(limit)} of memory"


def _sum_of_field(pids: Sequence[int], file_name: str, field: str) -> int:
    """Add up a line such as `VmRSS: 1024 kB` from each process's file in /proc."""
    total = 0
    for pid in pids:
        match = re.search(rf"^{field}:\s*(\d+)", _read_proc_file(f"/proc/{pid}/{file_name}"), re.MULTILINE)
        if match:
            total += int(match[1])
    return total


def _read_proc_file(path: str) -> str:
    """The file's text, or nothing if its process has ended meanwhile."""
    try:
        with open(path, encoding="latin-1") as file:
            return file.read()
    except OSError:
        return ""


def _free_bytes(folder: str) -> int:
    try:
        disk = os.statvfs(folder)
    except OSError:
        return 0
    return disk.f_bavail * disk.f_frsize


def _format_size(byte_count: int) -> str:
    if byte_count >= _GIB:
        return f"{byte_count / _GIB:.1f} GiB"
    return f"{byte_count // _MIB} MiB"
