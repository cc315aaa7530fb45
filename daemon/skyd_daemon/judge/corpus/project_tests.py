"""The project's own tests, as a source of real calls and as a last hurdle for a faster rewrite."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from skyd_daemon.judge.version import FunctionVersion, TestRun
from skyd_protocol.errors import BadProblem
from skyd_protocol.phrases import some_of
from skyd_protocol.specs import Tests

_NAMED_SECONDS = 300
_WIDE_SECONDS = 120
_NARROW_SECONDS = 20
_COMMAND = ""
"""Stands for a command as a whole, where pytest had no part in it."""


@dataclass(frozen=True)
class _RequiredTests:
    """The tests of one run that a rewrite must pass."""

    tests: Tests
    chosen: list[str]
    seconds: float

    async def failures(self, subject: FunctionVersion) -> dict[str, str]:
        run = await subject.test(self.tests, self.seconds, [each for each in self.chosen if each != _COMMAND])
        passed = _passed(run)
        unfinished = run.error or ("it ran out of time" if run.status is None else _last_line(run))
        return {name: run.failed.get(name, unfinished) for name in self.chosen if name not in passed}


@dataclass
class ProjectTests:
    """`recipes` are the calls that they made."""

    recipes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _hurdles: list[_RequiredTests] = field(default_factory=list)

    @property
    def count(self) -> int:
        return sum(len(each.chosen) for each in self._hurdles)

    async def record(self, original: FunctionVersion, tests: Tests, name: str) -> None:
        """Tests that the user named must at least run. If they pass the function by, other inputs may still do."""
        run = await self._run(original, tests, _NAMED_SECONDS, is_named=True)
        named = f"--tests {shlex.quote(tests.command) if tests.command else shlex.join(tests.paths)}"
        if run.error or not (run.reached or run.files or run.status == 0):
            hint = "" if tests.command or run.error else " To run a script, give a command: --tests 'python script.py'."
            raise BadProblem(f"{named} did not run: {(run.error or _last_line(run)).rstrip('.')}.{hint}")
        if not run.reached:
            self.notes.append(f"{named} never calls {name}.")

    async def discover(self, original: FunctionVersion, widely: bool) -> bool:
        """Whether any that were found reach the function. A wide search replaces a narrow one."""
        if not (paths := await original.find_tests(widely)):
            return False
        self.recipes, self.notes, self._hurdles = [], [], []
        seconds = _WIDE_SECONDS if widely else _NARROW_SECONDS
        run = await self._run(original, Tests(tuple(paths)), seconds, is_named=False)
        if run.error:
            self.notes.append(f"The project's tests were not run: {run.error}.")
        return bool(run.reached)

    async def failures(self, candidate: FunctionVersion, original: FunctionVersion) -> dict[str, str]:
        """Why each fails. One that the original fails too, when run just so, is dropped for good."""
        for index, hurdle in enumerate(self._hurdles):
            if hurdle.chosen and (failed := await hurdle.failures(candidate)):
                unsound = await hurdle.failures(original)
                self._hurdles[index] = _RequiredTests(
                    hurdle.tests, [e for e in hurdle.chosen if e not in unsound], hurdle.seconds
                )
                if failed := {
                    name or str(hurdle.tests.command): why for name, why in failed.items() if name not in unsound
                }:
                    return failed
        return {}

    async def _run(self, original: FunctionVersion, tests: Tests, seconds: float, is_named: bool) -> TestRun:
        """A test may depend on the function without calling it, as through a fixture that another test set up."""
        run = await original.test(tests, seconds)
        self.recipes += run.recipes
        reaching = {run.files.get(each) for each in run.reached}
        if chosen := [
            each for each in sorted(_passed(run)) if reaching and (is_named or run.files.get(each) in reaching)
        ]:
            files = tuple(dict.fromkeys(run.files[each] for each in chosen if tests.paths and each != _COMMAND))
            self._hurdles.append(
                _RequiredTests(replace(tests, paths=files or tests.paths), chosen, 10 + 3 * run.seconds)
            )
        if left_out := _left_out(run, chosen):
            self.notes.append(f"Left out, since the original does not pass them in the sandbox: {left_out}.")
        if run.status is None and not run.error:
            self.notes.append(f"The tests were cut off after {seconds:g} s. Name the ones that matter with --tests.")
        return run


def _passed(run: TestRun) -> set[str]:
    return {*run.passed, *[_COMMAND] * (run.status == 0 and not run.files)}


def _left_out(run: TestRun, chosen: Sequence[str]) -> str:
    names = [
        each or "the command" for each in run.reached if each not in chosen and (each in run.failed or not run.files)
    ]
    return some_of(names, 3)


def _last_line(run: TestRun) -> str:
    """The last that tells of an error, if any does."""
    lines = [each.strip() for each in run.output.splitlines() if each.strip()] or ["nothing"]
    return next((each for each in reversed(lines) if "Error" in each), lines[-1])[:300]
