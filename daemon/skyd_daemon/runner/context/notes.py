"""The folder by which the subject and the running tests talk: a plan goes in, and events come out.

Events are appended as they happen, so that even a run that is cut short gives results.
"""

import json
import marshal
import os
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from .. import wire
from ..function.copy_folder import CopyFolder, Signatures
from ..messages.tests import RunTests
from ..sandbox.confinement import Confinement

NOTES_VARIABLE = "SKYD_NOTES"


@dataclass(frozen=True)
class Plan:
    """What the tests' processes are to do."""

    request: RunTests
    """Its function is the one in the copy of the project."""
    confinement: Confinement


class TestEvent(str, Enum):
    """Something that happened in a test. Some events come with a detail."""

    STARTED = "started"
    """The detail is the path of the test's file."""
    REACHED = "reached"
    """The test called the function for the first time."""
    RECORDED = "recorded"
    """The detail is a `RecordedCall`."""
    PAUSED = "paused"
    """The detail is the number of a site at which a process now waits."""
    ANSWERED = "answered"
    """The detail is the number of a site, and the reply to the job that was done there in place."""
    SIGHTED = "sighted"
    """The detail is a `Sighting`."""
    PASSED = "passed"
    FAILED = "failed"
    """The detail is the reason."""


class Notes:
    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self._events_path = os.path.join(path, "events")

    def write_plan(self, plan: Plan) -> None:
        (self.path / "plan.json").write_text(wire.to_json(plan), "utf-8")

    def read_plan(self) -> Plan:
        plan: Plan = wire.decode(Plan, json.loads((self.path / "plan.json").read_text("utf-8")))
        return plan

    def write_signatures(self, signatures: Signatures) -> None:
        """Record what the copy holds before the tests begin."""
        (self.path / "signatures").write_bytes(marshal.dumps(signatures))

    def folder_now(self, plan: Plan, private: str) -> CopyFolder:
        """Return the work folder of a call that the tests are making now."""
        folder = CopyFolder(plan.request.function, marshal.loads((self.path / "signatures").read_bytes()), os.getcwd())
        folder.private = private
        folder.save()
        return folder

    def pipes_of(self, site: int) -> tuple[Path, Path]:
        """The named pipes to a site's paused process, and back from it."""
        return self.path / f"{site}.requests", self.path / f"{site}.replies"

    def add(self, event: TestEvent, test: str, detail: Any = None) -> None:
        _append(self._events_path, _encode([event, test, detail]).encode("utf-8", "replace") + b"\n")

    def events(self) -> Iterator[tuple[TestEvent, str, Any]]:
        """Yield each event, with its test and its detail."""
        if os.path.exists(self._events_path):
            for line in Path(self._events_path).read_bytes().split(b"\n")[:-1]:
                event, test, detail = json.loads(line)
                yield TestEvent(event), test, detail


# These are bound now, since a test may put mocks in their place.
_encode = json.JSONEncoder(default=wire.encode).encode
_open, _write, _close = os.open, os.write, os.close


def _append(path: str, line: bytes) -> None:
    descriptor = _open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    _write(descriptor, line)
    _close(descriptor)
