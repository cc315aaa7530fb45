"""One version of the function, loaded in a runner of its own, and the jobs that it can be given."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, to_builtins

from skyd_daemon.execution.runner import Ending, EndingKind, Reply, Runner
from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.problems.function.project import Project
from skyd_protocol.errors import BadProblem
from skyd_protocol.specs import Tests

# Beyond a call's processor time: for sleeping, building the input, and a busy machine.
_SLACK_SECONDS = 3
_COPYING_SECONDS = 120
EXAMPLE_SECONDS = 60

DEPTH = 2000
"""How many items of an iterator are read at first, since it may be endless."""
FULL_DEPTH = 200_000


class Fate(StrEnum):
    RETURNED = "returned"
    RAISED = "raised"
    UNBUILT = "unbuilt"
    EXHAUSTED = "exhausted"
    TIMED_OUT = "timed out"
    CRASHED = "crashed"


class Order(NamedTuple):
    """A call to make, with its limits."""

    recipe: str
    seconds: float
    depth: int = DEPTH


class Result(Struct, frozen=True):
    """What one call did; `runner.calling` writes it. `deferred` is the time that its nested iterators took."""

    status: Fate
    seen: str = ""
    error: str | None = None
    seconds: float = 0.0
    deferred: float = 0.0
    opaque: str | None = None
    depth: int = DEPTH
    cut_short: bool = False
    acts: list[str] = []
    sets: list[str] = []
    keeps_state: bool = False
    reused: bool = False

    @property
    def answered(self) -> bool:
        return self.status in (Fate.RETURNED, Fate.RAISED)


class Batch(Struct, frozen=True):
    """Calls to time together. `watched` compares their effects on globals and files too."""

    warm_up: list[str]
    inputs: list[str]
    seconds: float
    depth: int
    watched: bool = False


class Timed(NamedTuple):
    """`whole` is the job's time by the runner's clock, with all its overhead."""

    results: list[Result]
    whole: float

    @property
    def seconds(self) -> float:
        return sum(each.seconds + each.deferred for each in self.results)


class Loaded(Struct, frozen=True):
    """What importing the module showed.

    `files` are the project's, with their hashes, and `libraries` the other modules that came in. `names` and
    `defined` hold its globals and its functions. Of the packages that its text `imports`, some may be `lacking`.
    """

    files: dict[str, str]
    libraries: list[str]
    names: list[str]
    defined: list[str]
    branches: list[str]
    imports: list[str]
    lacking: list[str]
    meddling: list[str]
    seconds: float


class Description(Struct, frozen=True):
    parameters: str
    helpers: list[str]


class Recorded(Struct, frozen=True):
    recipe: str | None = None
    error: str | None = None


class Covered(Struct, frozen=True):
    """See `runner.covering`."""

    status: Fate
    features: frozenset[int] = frozenset()
    hints: list[tuple[int, str, str]] = []


class Line(Struct, frozen=True):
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


class Subject:
    def __init__(self, sandbox: Sandbox, project: Project, path: Path, name: str) -> None:
        self._runner = Runner(sandbox)
        self._where = {
            "path": str(path),
            "name": name,
            "module": project.module,
            "root": str(project.root),
            "search_path": list(map(str, project.search_path)),
        }

    async def load(
        self, text: str, line: int | None = None, original: Loaded | None = None, samples: Sequence[str] = ()
    ) -> Reply[Loaded]:
        """Import the module with this text, and what the `samples` of input need. `line` is where the function is."""
        known = {"shared": original and original.names, "defined": original and original.defined}
        params = {**self._where, **known, "text": text, "line": line, "samples": samples}
        self._runner.choose("function", params, original.libraries if original else [])
        return await self._runner.load(Loaded)

    async def describe(self, uses: Sequence[str]) -> Reply[Description]:
        return await self._runner.run("describe", {"uses": list(uses)}, EXAMPLE_SECONDS, Description)

    async def record(self, examples: Sequence[Sequence[str]], seconds: float, once: bool) -> Reply[Recorded]:
        """Run each example's statements, and catch the calls that they make, or only the first."""
        params = {"examples": [{"statements": each, "once": once} for each in examples]}
        return await self._runner.run("describe", params, seconds, Recorded)

    async def observe(self, orders: Sequence[Order], hoards: bool = False) -> list[Result]:
        """Make calls, up to the first that ends the process. With `hoards`, also search for hidden caches."""
        if not orders:
            return []
        seconds = 2 * max(each.seconds for each in orders) + _SLACK_SECONDS
        reply = await self._runner.run("observe", {"inputs": orders, "hoards": hoards}, seconds, Result)
        return _results(reply, len(orders))

    async def constant_result(self, orders: Sequence[Order]) -> str | None:
        """What it returns, if it does just the same on all these calls."""
        seconds = sum(each.seconds for each in orders) + _SLACK_SECONDS
        return _first(await self._runner.run("monotony", {"inputs": orders}, seconds, _Answer)).result

    async def cover(self, calls: Sequence[tuple[str, float]], reached: set[int], seconds: float) -> list[Covered]:
        """Stops when `seconds` are spent. A call that ends the process comes last, as crashed."""
        params = {"inputs": calls, "reached": list(reached), "seconds": seconds}
        reply = await self._runner.run("cover", params, _SLACK_SECONDS, Covered)
        return reply.items + [Covered(Fate.CRASHED)] * bool(reply.ending)

    async def time(self, batch: Batch) -> Timed:
        reply = await self._runner.run("time", to_builtins(batch), batch.seconds + _SLACK_SECONDS, Result)
        return Timed(_results(reply, len(batch.inputs)), reply.seconds)

    async def peak_memory(self, batch: Batch) -> int | None:
        reply = await self._runner.run("memory", to_builtins(batch), batch.seconds + _SLACK_SECONDS, _Answer)
        return _first(reply).bytes

    async def profile(self, batch: Batch) -> list[Line]:
        return (await self._runner.run("profile", to_builtins(batch), _SLACK_SECONDS, Line)).items

    async def find_tests(self, widely: bool) -> list[str]:
        return _first(await self._runner.run("find tests", {"widely": widely}, EXAMPLE_SECONDS, _Answer)).paths

    async def test(self, tests: Tests, seconds: float, chosen: Sequence[str] | None = None) -> TestRun:
        """Run all the tests and record the calls, or else only those that are `chosen`."""
        params = {**to_builtins(tests), "seconds": seconds, "chosen": chosen, "recording": chosen is None}
        reply = await self._runner.run("test", params, seconds + _COPYING_SECONDS, TestRun)
        return reply.items[0] if reply.items else TestRun(reply.last_words)

    async def pin(self, head: str, cases: Sequence[str]) -> list[str | None]:
        reply = await self._runner.run("pin", {"head": head, "cases": cases}, 5 * EXAMPLE_SECONDS, _Answer)
        if reply.ending:
            raise BadProblem(f"The test could not be tried on the original: {reply.last_words}.")
        return [each.behaviour for each in reply.items]

    async def close(self) -> None:
        await self._runner.close()


def _first(reply: Reply[_Answer]) -> _Answer:
    return reply.items[0] if reply.items else _Answer()


def _results(reply: Reply[Result], asked: int) -> list[Result]:
    """One result for each call that was made. If they stop short, the last says why."""
    if len(reply.items) >= asked:
        return reply.items[:asked]
    ending = reply.ending or Ending(EndingKind.CRASH, "gave no answer")
    fate = Fate.TIMED_OUT if ending.kind is EndingKind.TIMEOUT else Fate.CRASHED
    return [*reply.items, Result(fate, error=ending.detail)]
