"""Caps what all of a runner's descendants use together. The kernel's own limits hold for one process, or one file."""

import contextlib
import os
import re
import resource
import time
from collections.abc import Sequence

_PERIOD_SECONDS = 0.1
_MOST_PROCESSES = 1000


class ResourceMonitor:
    """Make one for each job. `folders` are those that may be written, the scratch folder first."""

    def __init__(self, folders: Sequence[str]) -> None:
        self._free = {each: _free_bytes(each) for each in folders}
        self._due = time.monotonic() + _PERIOD_SECONDS

    def excess(self) -> str | None:
        """What they have done too much of, as the rest of a sentence."""
        if time.monotonic() < self._due:
            return None
        self._due = time.monotonic() + _PERIOD_SECONDS
        family, memory = descendants(os.getpid()), resource.getrlimit(resource.RLIMIT_DATA)[0]
        if len(family) > _MOST_PROCESSES:
            return f"started over {_MOST_PROCESSES:,} processes"
        # The first sum is cheap, but counts shared pages once for each process that has them.
        if all(1024 * _total(family, *each) > memory for each in (("status", "VmRSS"), ("smaps_rollup", "Pss"))):
            return f"used over {_size(memory)} of memory"
        for folder, free in self._free.items():
            allowed = min(resource.getrlimit(resource.RLIMIT_FSIZE)[0], free // 2)
            if free - _free_bytes(folder) > allowed > 0 and self._written(family) > allowed // 2:
                return f"wrote over {_size(allowed)} to disk"
        return None

    def _written(self, family: Sequence[int]) -> int:
        """Others may be filling the disk, so the blame needs a measure of its own."""
        kept = 0
        for folder, _, names in os.walk(next(iter(self._free))):
            for name in names:
                with contextlib.suppress(OSError):
                    kept += 512 * os.lstat(os.path.join(folder, name)).st_blocks
        return max(kept, _total(family, "io", "wchar"), _total(family, "io", "write_bytes"))


def children(pid: int) -> list[int]:
    """Those of all its threads, and none if it has ended meanwhile."""
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    return [int(child) for each in threads for child in _text(f"/proc/{pid}/task/{each}/children").split()]


def descendants(pid: int) -> list[int]:
    found = [pid]
    for parent in found:
        found += children(parent)
        if len(found) > 2 * _MOST_PROCESSES:
            break
    return found[1:]


def _total(family: Sequence[int], file: str, field: str) -> int:
    matches = (re.search(rf"^{field}:\s*(\d+)", _text(f"/proc/{pid}/{file}"), re.MULTILINE) for pid in family)
    return sum(int(each[1]) for each in matches if each)


def _text(path: str) -> str:
    """Empty if the process has ended meanwhile."""
    try:
        with open(path, encoding="latin-1") as file:
            return file.read()
    except OSError:
        return ""


def _free_bytes(folder: str) -> int:
    try:
        found = os.statvfs(folder)
    except OSError:
        return 0
    return found.f_bavail * found.f_frsize


def _size(count: int) -> str:
    return f"{count / 2**30:.1f} GiB" if count >= 2**30 else f"{count >> 20} MiB"
