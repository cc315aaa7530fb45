"""A function in a project, as a kind of problem."""

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from skyd_daemon.candidate import Overlay
from skyd_daemon.execution.machine import Machine
from skyd_daemon.judge.project import Project
from skyd_daemon.problems.base import Form, OpenProblem
from skyd_daemon.problems.function import accept, export_test, staleness
from skyd_daemon.problems.function.problem import FunctionProblem
from skyd_daemon.problems.function.target import Target, named_test_files
from skyd_daemon.problems.kind import AcceptRequest, OpenOptions
from skyd_daemon.problems.portable import PathMap, folder_to_send, python_on_worker
from skyd_daemon.problems.remote import Assignment
from skyd_daemon.secrets.project import SecretSources
from skyd_protocol import rewrites
from skyd_protocol.errors import Refused
from skyd_protocol.records import Edit, ProblemInfo
from skyd_protocol.specs import FunctionSpec, Isolation, ProblemSpec, SearchSpec, Tests


@dataclass(frozen=True)
class FunctionKind:
    spec: FunctionSpec

    form: ClassVar[Form] = Form.FUNCTION
    cost_metrics: ClassVar[tuple[str, ...]] = ("lines", "memory")

    @staticmethod
    def edited_file(info: ProblemInfo) -> str | None:
        return info.path

    @property
    def isolation(self) -> Isolation:
        return self.spec.sandbox

    @property
    def secret_sources(self) -> SecretSources:
        return SecretSources((Path(self.spec.path).parent,), unsaved_module=self.spec.text, has_chosen_variables=True)

    @property
    def kept_variables(self) -> tuple[str, ...]:
        return self.spec.passed

    def without_sandbox(self) -> ProblemSpec:
        return replace(self.spec, sandbox=Isolation.OFF)

    def for_search(self, search: SearchSpec) -> ProblemSpec:
        return self.spec

    def moved_to(self, path: str) -> ProblemSpec:
        return replace(self.spec, path=path)

    async def open(self, options: OpenOptions) -> OpenProblem:
        return await FunctionProblem.open(self.spec, options)

    async def require_comparable(self, files: Mapping[str, str]) -> None:
        """A speed-up is measured against the original as it is now, so it always compares."""

    def stale_reason(self, info: ProblemInfo) -> str | None:
        return staleness.why_stale(self.spec, info.name)

    def is_unchanged_in(self, info: ProblemInfo, path: str) -> bool:
        return staleness.is_unchanged_in(path, self.spec, info.name)

    async def diff(self, original: str, source: str, machine: Machine) -> tuple[Overlay, Overlay]:
        target = await Target.find(self.spec, machine.worker)
        function, sections = rewrites.split(source)
        try:
            after = (await target.candidate(source)).files
        except Refused:  # another file has changed since, so only the definitions themselves can be shown
            own_sections = [section for section in sections if section.file == target.project.file]
            own_file = (await target.candidate(rewrites.joined(function, own_sections))).files
            olds, news = (
                {section.file: section.old for section in sections},
                {section.file: section.new for section in sections},
            )
            return {**olds, **await target.texts_of(())}, {**news, **own_file}
        return await target.texts_of(after), after

    async def accept(self, request: AcceptRequest, options: OpenOptions) -> Edit:
        return await accept.accept(self.spec, request, options)

    async def export_test(self, ref: str, options: OpenOptions, secret_variables: Collection[str]) -> str:
        """The search's own seed gives the inputs that it had."""
        async with contextlib.aclosing(await FunctionProblem.open(self.spec, options)) as problem:
            variables = {name: options.variables[name] for name in self.spec.passed}
            return await export_test.write_test(problem.opened, variables, secret_variables)

    async def for_cluster(self) -> ProblemSpec:
        return replace(self.spec, path=str(Path(self.spec.path).resolve()))

    def paths_to_send(self) -> list[Path]:
        path = Path(self.spec.path)
        project = Project.around(path, relative_imports=False)
        return [folder_to_send(project.root, path.parent), *named_test_files(self.spec)]

    def on_worker(self, assignment: Assignment, paths: PathMap) -> Assignment:
        spec = replace(
            self.spec,
            path=paths.to_worker(self.spec.path),
            python=python_on_worker(self.spec.python),
            tests=tuple(_tests_on_worker(tests, paths) for tests in self.spec.tests),
            setup=self.spec.setup and paths.to_worker(self.spec.setup),
        )
        variables = {name: paths.to_worker(value) for name, value in assignment.variables.items()}
        return replace(assignment, spec=spec, variables=variables)


def _tests_on_worker(tests: Tests, paths: PathMap) -> Tests:
    return Tests(
        paths=tuple(map(paths.to_worker, tests.paths)),
        command=paths.to_worker(tests.command) if tests.command else None,
        folder=paths.copied_folder(tests.folder),
    )
