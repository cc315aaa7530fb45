"""One version of the function, loaded in a runner of its own, and the jobs that it can be given."""

import asyncio
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from skyd_daemon.candidate import Overlay
from skyd_daemon.execution.runner import RunnerClient
from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.judge.project import Project
from skyd_daemon.runner.messages.base import FailureKind, Item, Job, JobFailure, Reply
from skyd_daemon.runner.messages.calls import (
    Batch,
    CallCoverage,
    CallRequest,
    CallStatus,
    Cover,
    Describe,
    Description,
    ExampleInput,
    FindConstantResult,
    LineProfile,
    MeasureMemory,
    Observation,
    Observe,
    Profile,
    RecordExamples,
    TimeBatch,
)
from skyd_daemon.runner.messages.guesses import GuessCalls
from skyd_daemon.runner.messages.loading import ImportReport, LoadFunction, OriginalNames
from skyd_daemon.runner.messages.preparation import Preparation
from skyd_daemon.runner.messages.tests import FindTests, RecordExpected, RunTests, TestRun
from skyd_protocol.errors import BadProblem
from skyd_protocol.specs import Tests

EXAMPLE_SECONDS = 60
_SLACK_SECONDS = 3
"""Allowed on top of a call's processor time: for sleeping, for building the input, and for a busy machine."""
_COPYING_SECONDS = 120
"""Allowed for copying the project before its tests are run."""
_EXPORT_SECONDS = 300
_MOST_BORROWED_FILES = 40


@dataclass(frozen=True)
class BatchTiming:
    """The outcome of timing one batch on one version."""

    results: list[Observation]
    whole: float
    """The whole job's seconds, with all its overhead, by a clock that the code under test cannot reach."""

    @property
    def seconds(self) -> float:
        return sum(result.seconds + result.deferred for result in self.results)

    @property
    def best_seconds(self) -> float:
        return sum(result.best + result.deferred for result in self.results)


@dataclass(frozen=True)
class FileAccess:
    """The project's data files that the original needs, by their paths from the project's root."""

    reads: frozenset[str] = frozenset()
    """Those that it reads. A rewrite may read no others."""
    borrowed: frozenset[str] = frozenset()
    """Those that it looks for in its working folder, into which both versions get a copy."""

    def joined(self, other: "FileAccess") -> "FileAccess":
        return FileAccess(self.reads | other.reads, self.borrowed | other.borrowed)


class FunctionVersion:
    """A `pair.Version` that imports the function's module and builds each call's arguments from a recipe.

    The one for rewrites is given the `original`, whose file access it shares.
    """

    def __init__(
        self, sandbox: Sandbox, project: Project, name: str, original: "FunctionVersion | None" = None
    ) -> None:
        self.preparation = Preparation()
        """Set this on the original before it is loaded. Rewrites get the original's."""
        self._runner = RunnerClient(sandbox)
        self._readable = sandbox.read
        self._project = project
        self._name = name
        self._original = original
        self._file_access = FileAccess()
        self._code: LoadFunction | None = None

    @property
    def file_access(self) -> FileAccess:
        return self._original.file_access if self._original else self._file_access

    def reset_file_access(self, access: FileAccess) -> None:
        self._file_access = access

    async def load(
        self, files: Overlay, line: int | None = None, original: ImportReport | None = None, samples: Sequence[str] = ()
    ) -> Reply[ImportReport]:
        """Import the module with these files in place. `LoadFunction` explains the other arguments."""
        project = self._project
        self._code = LoadFunction(
            root=str(project.root),
            file=project.file,
            module=project.module,
            name=self._name,
            line=line,
            overlay=dict(files),
            search_path=[str(folder) for folder in project.search_path],
            readable=list(self._readable),
            samples=list(samples),
            original=_names_in(original) if original else None,
            allowed_reads=self._allowed_reads(),
            preparation=(self._original or self).preparation,
        )
        libraries = original.libraries if original else []
        while True:
            reply = await self._runner.load(self._code_with_borrowed_files(), libraries)
            failure = reply.failure
            if not (failure and failure.kind is FailureKind.MISSING_FILE and self._borrow([failure.name])):
                break
        self._note_reads(name for report in reply.items for name in report.reads)
        return reply

    async def restart(self, libraries: Sequence[str]) -> None:
        await self._runner.close()
        await self._runner.load(self._code_with_borrowed_files(), libraries)

    async def describe(self, uses: Sequence[str]) -> Reply[Description]:
        return await self._run(Describe(list(uses)), EXAMPLE_SECONDS)

    async def record(self, examples: Sequence[Sequence[str]], seconds: float, once: bool) -> Reply[ExampleInput]:
        """Run each example's statements, and return the calls that they make, or with `once` only the first."""
        job = RecordExamples([list(statements) for statements in examples], first_call_only=once)
        return await self._run(job, seconds)

    async def observe(self, requests: Sequence[CallRequest]) -> list[Observation]:
        """Make the calls in order, up to the first that ends the process."""
        if not requests:
            return []
        job = Observe(list(requests), self._allowed_reads())
        reply = await self._run(job, _wall_clock_limit(max(request.seconds for request in requests)))
        results = _observations(reply, len(requests))
        if self._borrow(name for result in results for name in result.missing):
            return await self.observe(requests)
        self._note_reads(name for result in results for name in result.reads)
        if any(result.outside or result.missing for result in results):
            return await asyncio.to_thread(lambda: [_denied_if_hidden(result) for result in results])
        return results

    async def constant_result(self, requests: Sequence[CallRequest]) -> str | None:
        """Return a description of the function's result, if it does exactly the same on all these calls."""
        seconds = sum(request.seconds for request in requests) + _SLACK_SECONDS
        reply = await self._run(FindConstantResult(list(requests)), seconds)
        return reply.items[0] if reply.items else None

    async def cover(self, requests: Sequence[CallRequest], reached: set[int], seconds: float) -> list[CallCoverage]:
        """Make the calls until `seconds` are spent. A call that ends the process comes last, as crashed."""
        job = Cover(list(requests), list(reached), seconds, self._allowed_reads())
        reply = await self._run(job, _wall_clock_limit(max(request.seconds for request in requests)))
        results = list(reply.items)
        if reply.failure:
            results.append(CallCoverage(CallStatus.CRASHED))
        return results

    async def time(self, batch: Batch) -> BatchTiming:
        reply = await self._run(TimeBatch(batch), _wall_clock_limit(batch.seconds))
        return BatchTiming(_observations(reply, len(batch.inputs)), reply.seconds)

    async def peak_memory(self, batch: Batch) -> int | None:
        reply = await self._run(MeasureMemory(batch), batch.seconds + _SLACK_SECONDS)
        return reply.items[0] if reply.items else None

    async def profile(self, batch: Batch) -> list[LineProfile]:
        return (await self._run(Profile(batch), _SLACK_SECONDS)).items

    async def find_tests(self, widely: bool) -> list[str]:
        return (await self._run(FindTests(widely), EXAMPLE_SECONDS)).items

    async def test(self, tests: Tests, seconds: float, chosen: Sequence[str] | None = None) -> TestRun:
        """Run all the tests and record their calls of the function, or else run only those that are `chosen`."""
        job = RunTests(
            paths=list(tests.paths),
            command=tests.command,
            folder=tests.folder,
            seconds=seconds,
            chosen=list(chosen or ()),
            record_calls=chosen is None,
        )
        reply = await self._run(job, seconds + _COPYING_SECONDS)
        return reply.items[0] if reply.items else TestRun(error=reply.explain_failure())

    async def guess_calls(self) -> list[str]:
        return (await self._run(GuessCalls(), EXAMPLE_SECONDS)).items

    async def record_expected(self, head: str, cases: Sequence[str]) -> list[str | None]:
        """Run the draft of an exported test, and return what each case should expect, or None if that varies."""
        reply = await self._run(RecordExpected(head, list(cases)), _EXPORT_SECONDS)
        if reply.failure:
            raise BadProblem(f"The test could not be tried on the original: {reply.explain_failure()}.")
        return reply.items

    async def close(self) -> None:
        await self._runner.close()

    async def _run(self, job: Job[Item], seconds: float) -> Reply[Item]:
        assert self._code, "a version is loaded before any job"
        # Borrowed files are copied in on import, so the module is imported again if there are others to copy.
        if set(self._code.borrowed) != self.file_access.borrowed:
            self._runner.choose(self._code_with_borrowed_files())
        return await self._runner.run(job, seconds)

    def _code_with_borrowed_files(self) -> LoadFunction:
        """Bring the load request up to date with the files that are borrowed, and return it."""
        assert self._code
        self._code = replace(self._code, borrowed=sorted(self.file_access.borrowed))
        return self._code

    def _allowed_reads(self) -> list[str] | None:
        return sorted(self.file_access.reads) if self._original else None

    def _borrow(self, names: Iterable[str]) -> bool:
        """Add files to those that are borrowed, and return whether any is new. Only the original may add any."""
        borrowed = self._file_access.borrowed.union(names)
        if self._original or borrowed == self._file_access.borrowed or len(borrowed) > _MOST_BORROWED_FILES:
            return False
        self._file_access = FileAccess(self._file_access.reads, borrowed)
        return True

    def _note_reads(self, names: Iterable[str]) -> None:
        self._file_access = self._file_access.joined(FileAccess(reads=frozenset(names)))


def _names_in(original: ImportReport) -> OriginalNames:
    state = original.state
    return OriginalNames(original.defined, state.names, state.home_names, state.reached)


def _wall_clock_limit(processor_seconds: float) -> float:
    return 2 * processor_seconds + _SLACK_SECONDS


def _observations(reply: Reply[Observation], calls_requested: int) -> list[Observation]:
    """Return one observation for each call that was made. If the job stopped short, the last one says why."""
    if len(reply.items) >= calls_requested:
        return reply.items[:calls_requested]
    failure = reply.failure or JobFailure(FailureKind.CRASH, "gave no answer")
    status = CallStatus.TIMED_OUT if failure.kind is FailureKind.TIMEOUT else CallStatus.CRASHED
    return [*reply.items, Observation(status, error=failure.detail)]


def _denied_if_hidden(result: Observation) -> Observation:
    """Count a call as denied if it looked for a file that exists, but that it could not see from the sandbox.

    A path that does not exist outside the sandbox either is simply missing, and the call's answer stands.
    """
    hidden = [*result.missing, *filter(os.path.lexists, result.outside)]
    if not hidden or not result.answered:
        return result
    return Observation(CallStatus.DENIED, error=f"read {hidden[0]}", is_attempt=True, stray_reads=result.stray_reads)
