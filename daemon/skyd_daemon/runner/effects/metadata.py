"""Records the modes and times that code gives its files, which a sandbox may not let it set."""

import os
import stat
from collections.abc import Callable
from typing import Any

from ..sandbox import file_metadata
from .timestamps import is_recent, real_time

requested_metadata: dict[int, dict[str, str]] = {}
"""For each inode, the "mode" and the "times" that code has tried to give it."""


def record_metadata() -> None:
    """Patch `os.chmod`, `os.fchmod` and `os.utime` to record what they are asked to set, and to ignore a refusal.

    Comparing what was asked for gives the same verdict under every sandbox.
    """
    file_metadata.ignore_refusals()
    for function_name, label in file_metadata.SETTERS.items():
        setattr(os, function_name, _with_recording(getattr(os, function_name), label))


def _with_recording(real: Callable[..., None], label: str) -> Callable[..., None]:
    """Wrap a function that sets metadata. `label` is the name of its second parameter."""

    def set_metadata(path: Any, *arguments: Any, **options: Any) -> None:
        inode = os.stat(path, dir_fd=options.get("dir_fd")).st_ino
        real(path, *arguments, **options)
        value: Any = arguments[0] if arguments else options.get(label)
        text = oct(stat.S_IMODE(value)) if label == "mode" else _modification_time(value, options.get("ns"))
        requested_metadata.setdefault(inode, {})[label] = text

    return set_metadata


def _modification_time(seconds: tuple[float, float] | None, nanoseconds: tuple[int, int] | None) -> str:
    """The modification time that these arguments of `os.utime` set, as text that is the same in every run."""
    now = real_time()
    if nanoseconds:
        modified = nanoseconds[1] / 1e9
    elif seconds:
        modified = seconds[1]
    else:
        modified = now
    return "now" if is_recent(now - modified) else f"{modified:.0f}"
