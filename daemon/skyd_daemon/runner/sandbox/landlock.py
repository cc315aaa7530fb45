"""Limits which files a process and its children may read and write, and which processes they may signal.

Landlock is the part of Linux by which a process without privileges confines itself. The process makes a *ruleset*
that names the rights it *handles*, adds rules that grant some of those rights beneath certain paths, and then applies
the ruleset to itself. From then on, a handled right is refused wherever no rule grants it. A right that is not handled
stays as it was.

Each version of Landlock knows more rights, and rejects a ruleset that names one it does not know. So we ask for the
version, and `seccomp.py` makes up for what an old one lacks.
"""

import contextlib
import os
import struct
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import PurePath

from . import kernel

MOVING_VERSION = 2
"""Before this version, a rename or a link into another folder fails with EXDEV, and no rule can allow it."""
TRUNCATE_VERSION = 3
"""Before this version, Landlock does not stop a file from being truncated."""
SIGNALS_VERSION = 6
"""Before this version, Landlock does not stop signals to processes outside the sandbox."""

# System calls and their flags, from <linux/landlock.h>.
_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446
_ASK_FOR_VERSION = 1
_RULE_PATH_BENEATH = 1
_SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11

# Rights. The bits that are not named here are for making and removing each kind of file.
_EXECUTE = 1 << 0
_WRITE_FILE = 1 << 1
_READ_FILE = 1 << 2
_LIST_FOLDER = 1 << 3
_MOVE = 1 << 13
_TRUNCATE = 1 << 14

_FIRST_VERSION_RIGHTS = (1 << 13) - 1
_READ_RIGHTS = _EXECUTE | _READ_FILE | _LIST_FOLDER
# The kernel rejects a rule that grants any other right on something that is not a folder.
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE


@cache
def version() -> int:
    """The kernel's version of Landlock, or 0 if it has none."""
    if not kernel.LINUX:
        return 0
    try:
        return kernel.syscall(_CREATE_RULESET, None, 0, _ASK_FOR_VERSION)
    except OSError:
        return 0


def restrict(write: Sequence[str], read: Sequence[str] | None = None, hide: Sequence[str] = ()) -> None:
    """Let this process use only these paths, less those in `hide`. Without `read`, reading stays as it is.

    Each call adds a layer, which can only narrow the earlier ones.
    """
    handled_rights = _known_rights()
    if read is None:
        handled_rights &= ~_READ_RIGHTS
    ruleset = _create_ruleset(handled_rights)

    hidden = _Hidden(hide)
    for path in read or ():
        _grant(ruleset, path, _LIST_FOLDER)  # on the whole, or a folder with something hidden could not be listed
        for part in hidden.visible_parts(path):
            _grant(ruleset, part, _READ_RIGHTS)
    for path in write:
        for part in hidden.visible_parts(path):
            _grant(ruleset, part, handled_rights)

    kernel.syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def hide_files(hide: Sequence[str], usable: Sequence[str]) -> None:
    """Keep this process from reading the files in `hide`, or beneath it. `usable` must cover all else that it reads."""
    rights = _READ_FILE | _MOVE  # a layer that does not grant moving refuses it
    ruleset = _create_ruleset(rights)
    hidden = _Hidden(hide)
    for path in usable:
        with contextlib.suppress(PermissionError):  # an earlier layer keeps it out
            for part in hidden.visible_parts(path):
                _grant(ruleset, part, rights)
    kernel.syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _known_rights() -> int:
    rights = _FIRST_VERSION_RIGHTS
    if version() >= MOVING_VERSION:
        rights |= _MOVE
    if version() >= TRUNCATE_VERSION:
        rights |= _TRUNCATE
    return rights


def _create_ruleset(handled_rights: int) -> int:
    """Return the descriptor of a new ruleset."""
    handled_network_rights = 0  # sockets are left to seccomp
    scope = _SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS if version() >= SIGNALS_VERSION else 0
    attributes = struct.pack("QQQ", handled_rights, handled_network_rights, scope)
    return kernel.syscall(_CREATE_RULESET, attributes, len(attributes), 0)


class _Hidden:
    """Paths to leave out of the rules. There may be one for each Python file of a project."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = set(paths)
        self._folders_around = {str(folder) for path in paths for folder in PurePath(path).parents}

    def visible_parts(self, path: str) -> Iterator[str]:
        """Yield the fewest paths that cover all of `path` but what is hidden.

        A rule can only grant, and it covers everything beneath its path. So a folder with something hidden in it has
        to be granted entry by entry. Links are left out, since a rule would follow one to wherever it leads.
        """
        waiting = [os.path.realpath(path)]
        while waiting:
            part = waiting.pop()
            if part in self._paths:
                continue
            if part not in self._folders_around:
                yield part
            elif os.access(part, os.R_OK):
                waiting += [entry.path for entry in os.scandir(part) if not entry.is_symlink()]


def _grant(ruleset: int, path: str, rights: int) -> None:
    """Add a rule that grants these rights beneath a path. A path that cannot be opened is skipped."""
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return
    if not os.path.isdir(path):
        rights &= _FILE_RIGHTS
    if rights:
        rule = struct.pack("=Qi", rights, descriptor)
        kernel.syscall(_ADD_RULE, ruleset, _RULE_PATH_BENEATH, rule, 0)
    os.close(descriptor)
