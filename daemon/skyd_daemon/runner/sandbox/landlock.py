"""Limits which files a process and its children may read and write, and whom they may signal."""

import os
import struct
from collections.abc import Iterator, Sequence
from functools import cache

from . import kernel

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_TRUNCATE = 1 << 14
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 3

# Before this version the kernel answers EXDEV to a rename or link into another folder, and no rule can allow one.
MOVING_VERSION = 2
TRUNCATE_VERSION = 3
SIGNALS_VERSION = 6


@cache
def version() -> int:
    """The kernel's Landlock version; 0 where it has none."""
    try:
        return kernel.syscall(_CREATE_RULESET, None, 0, 1) if kernel.LINUX else 0
    except OSError:
        return 0


def restrict(write: Sequence[str], read: Sequence[str] | None = None, hide: Sequence[str] = ()) -> None:
    """Add a layer of limits, which can only narrow earlier ones. Without `read`, reading stays as it is."""
    known = (1 << {1: 13, 2: 14}.get(version(), 15)) - 1
    handled = known & ~_READ if read is None else known
    scope = _SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS if version() >= SIGNALS_VERSION else 0
    attributes = struct.pack("QQQ", handled, 0, scope)
    ruleset = kernel.syscall(_CREATE_RULESET, attributes, len(attributes), 0)
    for path in read or ():
        _allow(ruleset, path, _READ_DIR)
        for part in _without(os.path.realpath(path), hide):
            _allow(ruleset, part, _READ)
    for path in write:
        for part in _without(os.path.realpath(path), hide):
            _allow(ruleset, part, handled)
    kernel.syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _without(path: str, hide: Sequence[str]) -> Iterator[str]:
    """Landlock can only allow, so a folder with something hidden in it is allowed piece by piece."""
    if path in hide:
        return
    if not any(hidden.startswith(path.rstrip("/") + "/") for hidden in hide):
        yield path
    elif os.access(path, os.R_OK):
        for entry in os.scandir(path):
            if not entry.is_symlink():
                yield from _without(entry.path, hide)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return
    if not os.path.isdir(path):
        rights &= _FILE_RIGHTS
    if rights:
        kernel.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
    os.close(descriptor)
