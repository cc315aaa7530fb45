"""Runs the project's tests, or a script, on either tree of a change."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.judge.corpus.git_status import git_status
from skyd_daemon.judge.in_tests import InTests, ServerAccess
from skyd_daemon.judge.project import Project
from skyd_daemon.judge.reproducer_api import ScriptProcess
from skyd_daemon.judge.snapshots import Snapshot
from skyd_daemon.problems.change.working_tree import TreeChange
from skyd_daemon.problems.function.sandbox import make_sandbox
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.runner.messages.calls import ScriptRun
from skyd_daemon.runner.messages.changes import Tracing
from skyd_daemon.runner.messages.loading import LoadFunction, ProbedPlaces
from skyd_daemon.runner.messages.preparation import Preparation
from skyd_daemon.runner.messages.tests import TestRun
from skyd_protocol.specs import ChangeSpec, FunctionSpec, Isolation, Tests, WorkloadSpec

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

    @classmethod
    async def open(
        cls, change: TreeChange, spec: FunctionSpec | ChangeSpec | WorkloadSpec, options: OpenOptions
    ) -> Self:
        sandbox = await make_sandbox(spec, change.root, options)
        git = await asyncio.to_thread(git_status, change.root)
        preparation = Preparation(spec.setup, git.ignored, git.databases, spec.sandbox is not Isolation.OFF)
        turn = options.machine.server_turn(None if spec.allow_connect else change.root)
        return cls(change.root, change.base, change.head, sandbox, preparation, ServerAccess(spec.allow_connect, turn))

    def project_of(self, file: str) -> Project:
        text = self.base.sources.get(file) or self.head.sources.get(file, "")
        return Project.around(self.root / file, relative_imports="\nfrom ." in f"\n{text}", within=self.root)

    async def trace(self, tests: Tests, tracing: Tracing) -> TracedRun:
        runs = (self._in_tests(tree).trace(tests, _TESTS_SECONDS, tracing) for tree in (self.base, self.head))
        return TracedRun(tests, *await asyncio.gather(*runs))

    async def run_script(self, script: str, _process: ScriptProcess = ScriptProcess.NEW) -> tuple[ScriptRun, ScriptRun]:
        """Return its runs on the base and on the head."""
        base, head = await asyncio.gather(*(self._in_tests(tree).run_script(script) for tree in (self.base, self.head)))
        return base, head

    @property
    def search_path(self) -> list[Path]:
        projects = map(self.project_of, [*sorted({*self.base.sources, *self.head.sources}), "__main__.py"])
        folders = [folder for project in projects for folder in project.search_path]
        # An editable install would lead back from the copy to the project itself.
        installed = map(Path, self.sandbox.interpreter.source_folders)
        return list(dict.fromkeys([*folders, *(folder for folder in installed if folder.is_relative_to(self.root))]))

    def _in_tests(self, tree: Snapshot) -> InTests:
        return InTests(self.sandbox, self.servers, self.as_request(tree), ProbedPlaces([], []))

    def as_request(self, tree: Snapshot) -> LoadFunction:
        """What a runner needs in order to copy the project as this tree has it. It names no function."""
        return LoadFunction(
            root=str(self.root),
            file="",
            module="",
            name="",
            line=None,
            overlay=dict(tree.sources),
            search_path=list(map(str, self.search_path)),
            readable=self.sandbox.readable,
            samples=[],
            original=None,
            allowed_reads=None,
            preparation=self.preparation,
            side=tree.side,
        )
