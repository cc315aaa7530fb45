"""A file that a job and the workers that it forks all append to."""

import fcntl
import json
import os
import tempfile
from typing import Any


class Spool:
    def __init__(self, folder: str) -> None:
        self.descriptor, path = tempfile.mkstemp(dir=folder)
        os.unlink(path)
        fcntl.fcntl(self.descriptor, fcntl.F_SETFL, os.O_APPEND)

    def take(self) -> bytes:
        """All that has been written since the last time."""
        size = os.lseek(self.descriptor, 0, os.SEEK_END)
        if not size:
            return b""
        data = os.pread(self.descriptor, size, 0)
        os.ftruncate(self.descriptor, 0)
        return data


class Events:
    """What hooks have seen, by kind."""

    def __init__(self, folder: str) -> None:
        self._spool = Spool(folder)

    def add(self, kind: str, event: Any) -> None:
        os.write(self._spool.descriptor, json.dumps([kind, event]).encode() + b"\n")

    def take(self) -> dict[str, list[Any]]:
        found: dict[str, list[Any]] = {}
        for line in self._spool.take().splitlines():
            kind, event = json.loads(line)
            found.setdefault(kind, []).append(event)
        return found
