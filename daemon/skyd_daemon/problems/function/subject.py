"""One version of the function, loaded in a runner of its own, and the jobs that it can be given."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

from msgspec import Struct

from skyd_daemon.execution.runner import Ending, EndingKind, Reply, Runner
from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.problems.function.calls import Origin
from skyd_daemon.problems.function.project import Project

# Beyond a call's processor time: for sleeping, building the input, and a busy machine.
_SLACK_SECONDS = 3
_DOCTEST_SECONDS = 10
EXAMPLE_SECONDS = 60


class Fate(StrEnum):
    RETURNED = "returned"
    RAISED = "raised"
    UNBUILT = "unbuilt"
    EXHAUSTED = "exhausted"
    TIMED_OUT = "timed out"
    CRASHED = "crashed"


class Result(Struct, frozen=True):
    """What one call did; `runner.calling` writes it."""

    status: Fate
    seen: str = ""
    error: str | None = None
    seconds: float = 0.0
    opaque: str | None = None
    cut_short: bool = False
    acted: bool = False
    keeps_state: bool = False

    @property
    def answered(self) -> bool:
        return self.status in (Fate.RETURNED, Fate.RAISED)


class Loaded(Struct, frozen=True):
    """What importing the module brought in: the project's files with their hashes, other modules, and its names."""

    files: dict[str, str]
    libraries: list[str]
    names: list[str]
    seconds: float


class Description(Struct, frozen=True):
    parameters: str
    helpers: list[str]


class Recorded(Struct, frozen=True):
    recipe: str | None = None
    error: str | None = None


class _Monotony(Struct, frozen=True):
    result: str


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

    async def load(self, text: str, line: int | None = None, original: Loaded | None = None) -> Reply[Loaded]:
        """Import the module with this text. If `line` is given, the function must be the one defined there."""
        params = {**self._where, "text": text, "line": line, "shared": original and original.names}
        self._runner.choose("function", params, original.libraries if original else [])
        return await self._runner.load(Loaded)

    async def describe(self, uses: Sequence[str]) -> Reply[Description]:
        return await self._runner.run("describe", {"uses": list(uses)}, EXAMPLE_SECONDS, Description)

    async def record(self, origin: Origin, statements: Sequence[str]) -> Reply[Recorded]:
        example = {"origin": origin.value, "statements": list(statements)}
        seconds = EXAMPLE_SECONDS if origin is Origin.CALL else _DOCTEST_SECONDS
        return await self._runner.run("describe", {"example": example}, seconds, Recorded)

    async def observe(self, calls: Sequence[tuple[str, float]]) -> list[Result]:
        """Make calls, each a recipe and its time limit, up to the first that ends the process."""
        if not calls:
            return []
        longest = max(seconds for _, seconds in calls)
        return _results(
            await self._runner.run("observe", {"inputs": calls}, longest + _SLACK_SECONDS, Result), len(calls)
        )

    async def constant_result(self, calls: Sequence[tuple[str, float]]) -> str | None:
        """What it returns, if it does just the same on all these calls."""
        seconds = sum(seconds for _, seconds in calls) + _SLACK_SECONDS
        reply = await self._runner.run("monotony", {"inputs": calls}, seconds, _Monotony)
        return reply.items[0].result if reply.items else None

    async def time(self, warm_up: Sequence[str], recipes: Sequence[str], seconds: float) -> list[Result]:
        params = {"warm_up": warm_up, "inputs": recipes, "seconds": seconds}
        return _results(await self._runner.run("time", params, seconds + _SLACK_SECONDS, Result), len(recipes))

    async def close(self) -> None:
        await self._runner.close()


def _results(reply: Reply[Result], asked: int) -> list[Result]:
    """One result for each call that was made. If they stop short, the last says why."""
    if len(reply.items) >= asked:
        return reply.items[:asked]
    ending = reply.ending or Ending(EndingKind.CRASH, "gave no answer")
    fate = Fate.TIMED_OUT if ending.kind is EndingKind.TIMEOUT else Fate.CRASHED
    return [*reply.items, Result(fate, error=ending.detail)]
