"""The live side of judging: the two versions of a function, each in its own runner."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from skyd_daemon.candidate import Overlay
from skyd_daemon.execution.service import Service
from skyd_daemon.judge.reproducer_api import ScriptProcess
from skyd_daemon.judge.version import BatchTiming, FileAccess
from skyd_daemon.runner.messages.base import Reply
from skyd_daemon.runner.messages.calls import (
    Batch,
    CallCoverage,
    CallRequest,
    ExampleInput,
    FindSteps,
    Observation,
    PossibleSteps,
    ScriptRun,
)
from skyd_daemon.runner.messages.loading import ImportReport
from skyd_daemon.runner.messages.tests import TestRun
from skyd_protocol.specs import Tests


class Version(Protocol):
    """One version of the function, ready to be called.

    This is the only way in which the stages reach a call. They name it by its recipe, and it is up to the version how
    to get there. `FunctionVersion` imports the module and builds the arguments, or goes to a site in a test.
    """

    @property
    def file_access(self) -> FileAccess:
        """The project's data files that it has needed so far."""

    def reset_file_access(self, access: FileAccess) -> None:
        """Forget any files that it has needed besides these."""

    async def load(
        self, files: Overlay, line: int | None = None, original: ImportReport | None = None, samples: Sequence[str] = ()
    ) -> Reply[ImportReport]:
        """Import the module, with these files in place of those on disk."""

    async def restart(self, libraries: Sequence[str], batch: Batch) -> None:
        """Start anew the processes that will time this batch, so that they have another layout in memory."""

    async def restart_tests(self) -> None:
        """Have the tests run anew, as they are on disk now, for the next call at a site."""

    async def close(self) -> None:
        """End its processes. The next `load` starts new ones."""

    async def record(self, examples: Sequence[Sequence[str]], seconds: float, once: bool) -> Reply[ExampleInput]:
        """Run each example's statements, and return recipes for the calls that they make."""

    async def observe(self, requests: Sequence[CallRequest]) -> list[Observation]:
        """Make the calls in order in one process, up to the first that ends it."""

    async def cover(self, requests: Sequence[CallRequest], reached: set[int], seconds: float) -> list[CallCoverage]:
        """Make the calls, and say which code each one ran."""

    async def conditions_met(self, recipes: Sequence[str], conditions: Sequence[str]) -> list[set[str]]:
        """Say which of the conditions each input meets."""

    async def find_steps(self, job: FindSteps) -> PossibleSteps | None: ...

    async def run_script(self, source: str, process: ScriptProcess) -> ScriptRun: ...

    async def time(self, batch: Batch) -> BatchTiming: ...

    async def peak_memory(self, batch: Batch) -> int | None: ...

    async def test(
        self, tests: Tests, seconds: float, chosen: Sequence[str] | None = None, explain: bool = False
    ) -> TestRun:
        """Run the project's own tests on this version. With `explain`, a failed `assert` shows its values."""


@dataclass(frozen=True)
class VersionPair:
    """Everything that the stages use which is a process or a lock. The data that they use is in the corpus."""

    original: Version
    rewrite: Version
    """Each rewrite is loaded into this one in its turn."""
    worker: Service
    stopwatch: asyncio.Lock
    """Held while timing. All searches share it, so that two timings never overlap."""
