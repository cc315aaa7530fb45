"""The project's own tests: a source of real calls, and a check that a faster rewrite must pass."""

import dataclasses
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from skyd_daemon.judge.pair import Version
from skyd_daemon.judge.sites import Site
from skyd_daemon.judge.version import FunctionVersion
from skyd_daemon.runner.messages.tests import RecordedCall, TestRun
from skyd_protocol.errors import BadProblem
from skyd_protocol.phrases import some_of
from skyd_protocol.specs import Tests, Workload

_NAMED_SECONDS = 300
_WIDE_SECONDS = 120
_NARROW_SECONDS = 20
_LONGEST_LINE = 300
_SERVER_ADVICE = "If the tests need a server, give --allow-connect HOST:PORT."
_MAY_NEED_SERVER = re.compile(r"connect|resolve|name resolution|not permitted", re.IGNORECASE)
_WHOLE_COMMAND = ""
"""The name of the one test that a command counts as, if it does not run pytest."""


@dataclass(frozen=True)
class RequiredTests:
    """The tests of one run that the original passes, and that a rewrite must pass too."""

    tests: Tests
    names: tuple[str, ...]
    seconds: float

    async def failures(self, version: Version) -> dict[str, str]:
        """Run them, and return why each one that fails does."""
        run = await version.test(self.tests, self.seconds, [name for name in self.names if name != _WHOLE_COMMAND])
        passed = _passed(run)
        failures = {}
        for name in self.names:
            if name not in passed:
                failures[name or str(self.tests.command)] = run.failed.get(name, _why_unfinished(run))
        return failures

    async def explain(self, version: Version, name: str) -> str | None:
        """Run a failing test alone, to learn the values on which it fails. Returns None if it now passes."""
        if name not in self.names:  # it is a whole command
            return None
        run = await version.test(self.tests, self.seconds, [name], explain=True)
        return run.failed.get(name)


@dataclass(frozen=True, eq=False)
class TestCall:
    """A call that a test made, and how to make the test run again."""

    recorded: RecordedCall
    has_passed: bool
    tests: Tests
    seconds: float
    is_from_workload: bool = False

    def site(self, number: int) -> Site:
        call = self.recorded
        return Site(
            number=number,
            tests=self.tests,
            seconds=self.seconds,
            test=call.test,
            call=call.number,
            is_in_place=call.uses_server,
        )


@dataclass
class ProjectTests:
    """What running the project's tests on the original has shown."""

    calls: list[TestCall] = field(default_factory=list)
    """The calls that they made."""
    required: list[RequiredTests] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    were_cut_off: bool = False

    @property
    def count(self) -> int:
        return sum(len(required.names) for required in self.required)

    async def run_named(self, original: Version, tests: Tests, function_name: str) -> None:
        """Run tests that the user named. They must at least start, but need not call the function."""
        run = await self._run(original, tests, _NAMED_SECONDS, is_named=True)
        flag = f"--tests {shlex.quote(tests.command) if tests.command else shlex.join(tests.paths)}"
        if run.error:
            raise BadProblem(f"{flag} did not run: {run.error.rstrip('.')}.")
        if not run.reached and not run.files and run.status != 0:
            message = f"{flag} did not run: {_telling_line(run).rstrip('.')}."
            if tests.paths:
                message += " To run a script, give a command: --tests 'python script.py'."
            elif _MAY_NEED_SERVER.search(message):
                message += f" {_SERVER_ADVICE}"
            raise BadProblem(message)
        if not run.reached:
            self.notes.append(f"{flag} never calls {function_name}.")

    async def run_workload(self, original: Version, workload: Workload, function_name: str) -> None:
        """It only supplies calls here. What it puts out is compared end to end."""
        run = await original.test(workload.as_tests, workload.timeout)
        if run.status != 0:
            raise BadProblem(f"{workload.name} fails: {_why_unfinished(run).rstrip('.')}.")
        if not run.reached:
            raise BadProblem(f"{workload.name} never calls {function_name}. `skyd profile` shows what it does call.")
        self.calls += [dataclasses.replace(call, is_from_workload=True) for call in _calls_in(run, workload.as_tests)]

    async def discover(self, original: FunctionVersion, widely: bool) -> bool:
        """Find tests and run them, in place of any found before. Returns whether one of them calls the function."""
        paths = await original.find_tests(widely)
        if not paths:
            return False
        self.calls, self.required, self.notes = [], [], []
        seconds = _WIDE_SECONDS if widely else _NARROW_SECONDS
        run = await self._run(original, Tests(tuple(paths)), seconds, is_named=False)
        if run.error:
            self.notes.append(f"The project's tests were not run: {run.error}.")
        return bool(run.reached)

    async def _run(self, original: Version, tests: Tests, seconds: float, is_named: bool) -> TestRun:
        run = await original.test(tests, seconds)
        self.calls += _calls_in(run, tests)
        names = _required_names(run, is_named)
        if names:
            self.required.append(RequiredTests(_narrowed(tests, run, names), names, _time_to_run_again(run)))
        if left_out := _left_out(run, names):
            self.notes.append(
                f"Left out, since the original does not pass them in the sandbox: {some_of(left_out, 3)}."
            )
        if not run.reached and run.failed:
            name, why = next(iter(run.failed.items()))
            self.notes.append(f"In the sandbox, {name} fails: {' '.join(why.split())[:_LONGEST_LINE].rstrip('.')}.")
        if any(map(_MAY_NEED_SERVER.search, run.failed.values())):
            self.notes.append(_SERVER_ADVICE)
        if run.status is None and not run.error:
            self.were_cut_off = True
            self.notes.append(
                f"The tests were cut off after {seconds:g} s. "
                "Name the ones that matter with --tests, or the tests setting."
            )
        return run


def _calls_in(run: TestRun, tests: Tests) -> list[TestCall]:
    """A call that is made before any test starts, as when a module is imported, belongs to no test that could fail."""
    passed = _passed(run)
    narrowed = _narrowed(tests, run, [name for name in run.reached if name in run.files])
    seconds = _time_to_run_again(run)
    return [TestCall(call, call.test in passed or not call.test, narrowed, seconds) for call in run.calls]


def _time_to_run_again(run: TestRun) -> float:
    return 10 + 3 * run.seconds


def _required_names(run: TestRun, is_named: bool) -> tuple[str, ...]:
    """All the passing tests that the user named, or else those in a file where some test calls the function.

    A test may depend on the function without calling it, as through a fixture that another test set up.
    """
    if not run.reached:
        return ()
    passed = sorted(_passed(run))
    if is_named:
        return tuple(passed)
    files_that_call_it = {run.files.get(name) for name in run.reached}
    return tuple(name for name in passed if run.files.get(name) in files_that_call_it)


def _narrowed(tests: Tests, run: TestRun, names: Sequence[str]) -> Tests:
    """The tests with only the files that hold these names, so that pytest need not collect the others again."""
    files = tuple(dict.fromkeys(run.files[name] for name in names if name != _WHOLE_COMMAND))
    if tests.paths and files:
        return replace(tests, paths=files)
    return tests


def _passed(run: TestRun) -> set[str]:
    passed = set(run.passed)
    if run.status == 0 and not run.files:
        passed.add(_WHOLE_COMMAND)
    return passed


def _left_out(run: TestRun, required_names: Sequence[str]) -> list[str]:
    """The tests that call the function, but fail on the original."""
    names = [name for name in run.reached if name not in required_names]
    if run.files:
        names = [name for name in names if name in run.failed]
    return [name or "the command" for name in names]


def _why_unfinished(run: TestRun) -> str:
    if run.error:
        return run.error
    if run.status is None:
        return "it ran out of time"
    return _telling_line(run)


def _telling_line(run: TestRun) -> str:
    """The last line of its output that names an error, or else the very last."""
    lines = [line.strip() for line in run.output.splitlines() if line.strip()] or ["nothing"]
    error_lines = [line for line in lines if "Error" in line]
    return (error_lines or lines)[-1][:_LONGEST_LINE]
