"""Collects output and events in files, so that those of a job's own forks are not lost."""

import fcntl
import json
import os
import tempfile
from enum import Enum
from typing import Any


class Spool:
    """A nameless file that a job and its forks all append to."""

    def __init__(self, folder: str) -> None:
        self.descriptor, path = tempfile.mkstemp(dir=folder)
        os.unlink(path)
        fcntl.fcntl(self.descriptor, fcntl.F_SETFL, os.O_APPEND)

    def take(self) -> bytes:
        """Return all that has been written since the last `take`, and empty the file."""
        size = os.lseek(self.descriptor, 0, os.SEEK_END)
        if not size:
            return b""
        data = os.pread(self.descriptor, size, 0)
        os.ftruncate(self.descriptor, 0)
        return data


class EventKind(str, Enum):
    """What a hook can see a call do. Each member's docstring says what is recorded with it."""

    ACT = "act"
    """Something that both versions must try alike, such as running a program. The words that follow "it tries to"."""
    DENIED = "denied"
    """Something whose outcome lies outside the work folder, where it is refused or cannot be seen. Worded likewise."""
    READ = "read"
    """It read one of the project's files. The path, relative to the project's root."""
    MISSING = "missing"
    """It looked in the work folder for a file that only the project has. The path, relative to the work folder."""
    WRITES_PROJECT = "writes project"
    """It tried to write into the project, for which it needs a copy of that. Nothing more is recorded."""
    OUTSIDE = "outside"
    """It looked at a path that the sandbox does not show. The absolute path."""
    SETTING = "setting"
    """The project's own code read an environment variable. The variable's name."""
    THREAD_OR_FORK = "thread or fork"
    """It started a thread or a fork. Nothing more is recorded."""
    LOGGED = "logged"
    """The project's own code logged a message. The logger's name, the level's name and the text."""
    WARNED = "warned"
    """The project's own code issued a warning. The category's name and the text."""
    LIBRARY_WARNING = "library warning"
    """A library issued or logged a warning. One line of text."""


class Events:
    """A list of the events that hooks have seen, in a job or in any of its forks."""

    def __init__(self, folder: str) -> None:
        self._spool = Spool(folder)

    def add(self, kind: EventKind, detail: Any) -> None:
        os.write(self._spool.descriptor, json.dumps([kind, detail]).encode() + b"\n")

    def take(self) -> dict[str, list[Any]]:
        """Return the details of the events since the last `take`, by kind and in order."""
        details_by_kind: dict[str, list[Any]] = {}
        for line in self._spool.take().splitlines():
            kind, detail = json.loads(line)
            details_by_kind.setdefault(kind, []).append(detail)
        return details_by_kind
