"""One version of the function, loaded in a runner of its own, and the jobs that it can be given."""

import asyncio
import os
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple, TypeVar

from msgspec import Struct, to_builtins

from skyd_daemon.candidate import Overlay
from skyd_daemon.execution.runner import FailureKind, JobFailure, Reply, RunnerClient
from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.judge.project import Project
from skyd_daemon.runner.wire import Message
from skyd_protocol.errors import BadProblem
from skyd_protocol.specs import Tests

T = TypeVar("T")

# Beyond a call's processor time: for sleeping, building the input, and a busy machine.
_SLACK_SECONDS = 3
_COPYING_SECONDS = 120
_MOST_BORROWED = 40
EXAMPLE_SECONDS = 60

DEPTH = 2000
"""How many items of an iterator are read at first, since it may be endless."""
FULL_DEPTH = 200_000

Conditions = list[tuple[str, bool]]
"""The source of each test, outermost first, with its outcome."""


class CallStatus(StrEnum):
    RETURNED = "returned"
    RAISED = "raised"
    UNBUILT = "unbuilt"
    DENIED = "denied"
    EXHAUSTED = "exhausted"
    TIMED_OUT = "timed out"
    CRASHED = "crashed"


class CallRequest(NamedTuple):
    """A call to make, with its limits."""

    recipe: str
    seconds: float
    depth: int = DEPTH


class Observation(Struct, frozen=True):
    """What one call did. `runner.calling` writes it, with the facts from `runner.effects.watching`.

    `deferred` is the time that its nested iterators took, and `best` its time in the quickest of several passes.
    `opaque` says what it has that cannot be compared. If it is denied, `error` says what it tried to do, and
    `is_attempt` whether that was seen before the sandbox had a say. `settings` are the environment variables it read.
    """

    status: CallStatus
    seen: str = ""
    error: str | None = None
    is_attempt: bool = False
    seconds: float = 0.0
    deferred: float = 0.0
    best: float = 0.0
    opaque: str | None = None
    depth: int = DEPTH
    cut_short: bool = False
    reused: bool = False
    acts: list[str] = []
    sets: list[str] = []
    reads: list[str] = []
    stray_reads: list[str] = []
    missing: list[str] = []
    outside: list[str] = []
    settings: list[str] = []
    library_warnings: list[str] = []
    muted: bool = False
    changes_state: bool = False
    keeps_state: bool = False
    leaves_files: bool = False
    writes_text: bool = False
    has_workers: bool = False
    was_forced: bool = False
    locals: str = ""

    @property
    def leaves_traces(self) -> bool:
        """Whether a later call in its process could tell that it was made."""
        return self.keeps_state or self.reused or self.leaves_files or bool(self.acts)

    @property
    def answered(self) -> bool:
        return self.status in (CallStatus.RETURNED, CallStatus.RAISED)


class Batch(Struct, frozen=True):
    """Calls to time together. `watched` compares their effects on the project's state too."""

    warm_up: list[str]
    inputs: list[str]
    seconds: float
    depth: int
    watched: bool = False
    passes: int = 1


class Timed(NamedTuple):
    """`whole` is the job's time by the runner's clock, with all its overhead."""

    results: list[Observation]
    whole: float

    @property
    def seconds(self) -> float:
        return sum(each.seconds + each.deferred for each in self.results)

    @property
    def best_seconds(self) -> float:
        return sum(each.best + each.deferred for each in self.results)


class UnitKind(StrEnum):
    """A `PART` of an expression may be skipped. A `GUIDE` only helps the search for inputs, and need not be run.

    Nor need a `CLEANUP`, which stands for a `finally` block that is entered by an error.
    """

    BRANCH = "branch"
    STATEMENT = "statement"
    PART = "part"
    GUIDE = "guide"
    CLEANUP = "cleanup"

    @property
    def must_run(self) -> bool:
        return self not in (UnitKind.GUIDE, UnitKind.CLEANUP)


class CodeUnit(Struct, frozen=True):
    """A piece of code that a call may run or not. Two with one `key` are the same code under the same condition.

    `unreached` says what it means never to run it. A handler guards the units from `first_guarded` on, and its
    `faults` are the callees there, each with an exception that it catches. A unit runs under the `conditions` of the
    `if` statements around it, and `reads` and `binds` variables. A side of an `if` has the other as its `opposite`.
    """

    kind: UnitKind
    key: str
    line: int
    unreached: str
    faults: list[tuple[str, str]] = []
    first_guarded: int = 0
    conditions: Conditions = []
    reads: list[str] = []
    binds: list[str] = []
    opposite: int | None = None


class State(Struct, frozen=True):
    """See `runner.effects.state`. `opaque` gives the type of each value in reach that cannot be compared."""

    names: list[str]
    home_names: list[str]
    reached: list[str]
    digests: dict[str, str]
    opaque: dict[str, str]


class ImportReport(Struct, frozen=True):
    """What importing the module showed.

    `files` are the project's modules, with their hashes, and `libraries` the other modules that came in. It `reads`
    other files of the project's. `defined` holds its functions. Some of the packages that it `imports` may be
    `lacking`. The original has `variables` (see `runner.effects.variables`), and a rewrite may have `overrides`.
    """

    files: dict[str, str]
    libraries: list[str]
    reads: list[str]
    defined: list[str]
    units: list[CodeUnit]
    state: State
    variables: dict[str, str]
    overrides: list[str]
    imports: list[str]
    lacking: list[str]
    side_effects: list[str]
    seconds: float


class Description(Struct, frozen=True):
    parameters: str
    helpers: list[str]


class Recorded(Struct, frozen=True):
    recipe: str | None = None
    error: str | None = None


class Covered(Struct, frozen=True):
    """See `runner.covering`."""

    status: CallStatus
    features: frozenset[int] = frozenset()
    hints: list[tuple[int, str, str]] = []


class LineProfile(Struct, frozen=True):
    text: str
    share: float


class TestRun(Struct, frozen=True):
    """Tests go by their pytest ids. `status` is the exit status, or None if time ran out."""

    error: str | None = None
    recipes: list[str] = []
    files: dict[str, str] = {}
    reached: list[str] = []
    passed: list[str] = []
    failed: dict[str, str] = {}
    status: int | None = None
    seconds: float = 0.0
    output: str = ""


class _Answer(Struct, frozen=True):
    """That of a job which finds one thing."""

    result: str | None = None
    bytes: int | None = None
    paths: list[str] = []
    behaviour: str | None = None


class FileAccess(Struct, frozen=True):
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
        self._runner = RunnerClient(sandbox)
        self._original = original
        self._project = project
        self._file_access = FileAccess()
        self._loaded_borrowed: frozenset[str] = frozenset()
        self._params: dict[str, object] = {
            "path": str(project.root / project.file),
            "name": name,
            "module": project.module,
            "root": str(project.root),
            "search_path": list(map(str, project.search_path)),
            "readable": sandbox.read,
        }

    @property
    def file_access(self) -> FileAccess:
        return self._original.file_access if self._original else self._file_access

    def reset_file_access(self, access: FileAccess) -> None:
        self._file_access = access

    @property
    def _allowed(self) -> list[str] | None:
        return sorted(self.file_access.reads) if self._original else None

    async def load(
        self, files: Overlay, line: int | None = None, original: ImportReport | None = None, samples: Sequence[str] = ()
    ) -> Reply[ImportReport]:
        """Import the module with these files, and what the `samples` of input need. `line` is where the function is."""
        known = None
        if original:
            state = {name: getattr(original.state, name) for name in ("names", "home_names", "reached")}
            known = {"defined": original.defined, "state": state}
        text = files[self._project.file]
        self._params |= {"original": known, "allowed": self._allowed, "text": text, "line": line, "samples": samples}
        while True:
            reply = await self._load(original.libraries if original else [])
            is_missing = reply.ending and reply.ending.kind is FailureKind.MISSING_FILE
            if not (reply.ending and is_missing and self._borrow([reply.ending.detail])):
                break
        self._note_reads(name for report in reply.items for name in report.reads)
        return reply

    async def _load(self, libraries: Sequence[str]) -> Reply[ImportReport]:
        self._choose_code(libraries)
        return await self._runner.load(ImportReport)

    def _choose_code(self, libraries: Sequence[str]) -> None:
        self._loaded_borrowed = self.file_access.borrowed
        self._runner.choose("function", {**self._params, "borrowed": sorted(self._loaded_borrowed)}, libraries)

    async def _run(self, job: str, params: Message, seconds: float, item: type[T]) -> Reply[T]:
        """Borrowed files are copied in on import, so the module is imported again if they have changed."""
        if self._loaded_borrowed != self.file_access.borrowed:
            self._choose_code([])
        return await self._runner.run(job, params, seconds, item)

    def _borrow(self, names: Iterable[str]) -> bool:
        """Returns whether any is new. Only the original may borrow."""
        borrowed = self._file_access.borrowed.union(names)
        if self._original or borrowed == self._file_access.borrowed or len(borrowed) > _MOST_BORROWED:
            return False
        self._file_access = FileAccess(self._file_access.reads, borrowed)
        return True

    def _note_reads(self, names: Iterable[str]) -> None:
        self._file_access = self._file_access.joined(FileAccess(reads=frozenset(names)))

    async def restart(self, libraries: Sequence[str]) -> None:
        await self._runner.close()
        await self._load(libraries)

    async def describe(self, uses: Sequence[str]) -> Reply[Description]:
        return await self._run("describe", {"uses": list(uses)}, EXAMPLE_SECONDS, Description)

    async def record(self, examples: Sequence[Sequence[str]], seconds: float, once: bool) -> Reply[Recorded]:
        """Run each example's statements, and catch the calls that they make, or only the first."""
        params = {"examples": [{"statements": each, "once": once} for each in examples]}
        return await self._run("describe", params, seconds, Recorded)

    async def observe(self, requests: Sequence[CallRequest]) -> list[Observation]:
        """Make calls, up to the first that ends the process."""
        if not requests:
            return []
        seconds = 2 * max(each.seconds for each in requests) + _SLACK_SECONDS
        reply = await self._run("observe", {"inputs": requests, "allowed": self._allowed}, seconds, Observation)
        results = _results(reply, len(requests))
        if self._borrow(name for each in results for name in each.missing):
            return await self.observe(requests)
        self._note_reads(name for each in results for name in each.reads)
        if any(each.outside or each.missing for each in results):
            return await asyncio.to_thread(lambda: list(map(_denied_if_hidden, results)))
        return results

    async def constant_result(self, requests: Sequence[CallRequest]) -> str | None:
        """What it returns, if it does just the same on all these calls."""
        seconds = sum(each.seconds for each in requests) + _SLACK_SECONDS
        return _first(await self._run("monotony", {"inputs": requests}, seconds, _Answer)).result

    async def cover(self, calls: Sequence[tuple[str, float]], reached: set[int], seconds: float) -> list[Covered]:
        """Stops when `seconds` are spent. A call that ends the process comes last, as crashed."""
        params = {"inputs": calls, "reached": list(reached), "seconds": seconds, "allowed": self._allowed}
        limit = 2 * max(seconds for _, seconds in calls) + _SLACK_SECONDS
        reply = await self._run("cover", params, limit, Covered)
        return reply.items + [Covered(CallStatus.CRASHED)] * bool(reply.ending)

    async def time(self, batch: Batch) -> Timed:
        reply = await self._run("time", to_builtins(batch), 2 * batch.seconds + _SLACK_SECONDS, Observation)
        return Timed(_results(reply, len(batch.inputs)), reply.seconds)

    async def peak_memory(self, batch: Batch) -> int | None:
        reply = await self._run("memory", to_builtins(batch), batch.seconds + _SLACK_SECONDS, _Answer)
        return _first(reply).bytes

    async def profile(self, batch: Batch) -> list[LineProfile]:
        return (await self._run("profile", to_builtins(batch), _SLACK_SECONDS, LineProfile)).items

    async def find_tests(self, widely: bool) -> list[str]:
        return _first(await self._run("find tests", {"widely": widely}, EXAMPLE_SECONDS, _Answer)).paths

    async def test(self, tests: Tests, seconds: float, chosen: Sequence[str] | None = None) -> TestRun:
        """Run all the tests and record the calls, or else only those that are `chosen`."""
        params = {**to_builtins(tests), "seconds": seconds, "chosen": chosen, "recording": chosen is None}
        reply = await self._run("test", params, seconds + _COPYING_SECONDS, TestRun)
        return reply.items[0] if reply.items else TestRun(reply.last_words)

    async def pin(self, head: str, cases: Sequence[str]) -> list[str | None]:
        reply = await self._run("pin", {"head": head, "cases": cases}, 5 * EXAMPLE_SECONDS, _Answer)
        if reply.ending:
            raise BadProblem(f"The test could not be tried on the original: {reply.last_words}.")
        return [each.behaviour for each in reply.items]

    async def close(self) -> None:
        await self._runner.close()


def _denied_if_hidden(result: Observation) -> Observation:
    """A path that is missing outside the sandbox too is simply missing."""
    hidden = next(iter([*result.missing, *filter(os.path.lexists, result.outside)]), None)
    if hidden is None or not result.answered:
        return result
    return Observation(CallStatus.DENIED, error=f"read {hidden}", is_attempt=True, stray_reads=result.stray_reads)


def _first(reply: Reply[_Answer]) -> _Answer:
    return reply.items[0] if reply.items else _Answer()


def _results(reply: Reply[Observation], asked: int) -> list[Observation]:
    """One result for each call that was made. If they stop short, the last says why."""
    if len(reply.items) >= asked:
        return reply.items[:asked]
    ending = reply.ending or JobFailure(FailureKind.CRASH, "gave no answer")
    fate = CallStatus.TIMED_OUT if ending.kind is FailureKind.TIMEOUT else CallStatus.CRASHED
    return [*reply.items, Observation(fate, error=ending.detail)]
