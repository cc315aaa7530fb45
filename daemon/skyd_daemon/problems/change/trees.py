"""Runs the project's tests, or a script, on either tree of a change."""

import asyncio
import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.judge.in_tests import InTests, ServerAccess
from skyd_daemon.judge.project import Project
from skyd_daemon.judge.snapshots import Snapshot
from skyd_daemon.runner.messages.changes import Tracing
from skyd_daemon.runner.messages.loading import LoadFunction, ProbedPlaces
from skyd_daemon.runner.messages.preparation import Preparation
from skyd_daemon.runner.messages.tests import TestRun
from skyd_protocol.specs import Tests

_SCRIPT = "skyd_reproducer.py"
_SCRIPT_SECONDS = 120
_TESTS_SECONDS = 300


@dataclass(frozen=True)
class TracedRun:
    """One run of some tests on each tree."""

    tests: Tests
    base: TestRun
    head: TestRun

    @property
    def broken(self) -> list[str]:
        """The tests that pass on the base and fail on the head. A command without pytest counts as one."""
        if not self.base.files:
            return [""] if self.base.status == 0 and self.head.status not in (0, None) else []
        uncollected = [test for test in self.base.passed if test.partition("::")[0] in self.head.failed]
        return [test for test in self.base.passed if test in self.head.failed] + uncollected


@dataclass(frozen=True)
class Trees:
    """Each run is in a new copy of the project, in the sandbox."""

    root: Path
    base: Snapshot
    head: Snapshot
    sandbox: Sandbox
    preparation: Preparation
    servers: ServerAccess = field(default_factory=ServerAccess)

    def project_of(self, file: str) -> Project:
        text = self.base.sources.get(file) or self.head.sources.get(file, "")
        return Project.around(self.root / file, relative_imports="\nfrom ." in f"\n{text}", within=self.root)

    async def trace(self, tests: Tests, tracing: Tracing) -> TracedRun:
        runs = (self._in_tests(tree).trace(tests, _TESTS_SECONDS, tracing) for tree in (self.base, self.head))
        return TracedRun(tests, *await asyncio.gather(*runs))

    async def run_script(self, script: str) -> tuple[TestRun, TestRun]:
        """Return its runs on the base and on the head."""
        command = Tests(command=f"{shlex.quote(self.sandbox.interpreter.executable)} {_SCRIPT}")
        trees = [replace(tree, sources={**tree.sources, _SCRIPT: script}) for tree in (self.base, self.head)]
        base, head = [self._in_tests(tree).run(command, _SCRIPT_SECONDS, chosen=(), explain=True) for tree in trees]
        return await asyncio.gather(base, head)

    def _in_tests(self, tree: Snapshot) -> InTests:
        projects = map(self.project_of, [*sorted({*self.base.sources, *self.head.sources}), _SCRIPT])
        search_path = dict.fromkeys(str(folder) for project in projects for folder in project.search_path)
        code = LoadFunction(
            root=str(self.root),
            file="",
            module="",
            name="",
            line=None,
            overlay=dict(tree.sources),
            search_path=list(search_path),
            readable=list(self.sandbox.read),
            samples=[],
            original=None,
            allowed_reads=None,
            preparation=self.preparation,
            side=tree.side,
        )
        return InTests(self.sandbox, self.servers, code, ProbedPlaces([], []))
