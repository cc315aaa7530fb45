"""A whole program under an evaluator, as a kind of problem. Its result is a new file, not an edit."""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from skyd_daemon.candidate import Overlay
from skyd_daemon.execution.machine import Machine
from skyd_daemon.problems.base import Form, OpenProblem
from skyd_daemon.problems.files import changed_files, scoring_changed
from skyd_daemon.problems.kind import AcceptRequest, OpenOptions
from skyd_daemon.problems.portable import PathMap
from skyd_daemon.problems.program import portable
from skyd_daemon.problems.program.problem import solution_files
from skyd_daemon.problems.program.setup import open_program
from skyd_daemon.problems.remote import Assignment
from skyd_daemon.secrets.project import SecretSources
from skyd_protocol.errors import InvalidParams, Refused
from skyd_protocol.records import Edit, ProblemInfo
from skyd_protocol.specs import AnyProgramSpec, EvaluatorSpec, FolderSpec, Isolation, ProblemSpec, SearchSpec


@dataclass(frozen=True)
class ProgramKind:
    spec: AnyProgramSpec

    form: ClassVar[Form] = Form.PROGRAM
    cost_metrics: ClassVar[tuple[str, ...]] = ()

    @staticmethod
    def edited_file(info: ProblemInfo) -> str | None:
        return None

    @property
    def isolation(self) -> Isolation:
        return self.spec.host.sandbox

    @property
    def secret_sources(self) -> SecretSources:
        spec, folders = self.spec, []
        if isinstance(spec, EvaluatorSpec):
            folders.append(Path(spec.path).parent)
        if isinstance(spec, FolderSpec):
            folders.append(Path(spec.path))
        if spec.seed_folder:
            folders.append(Path(spec.seed_folder.path))
        if spec.host.folder:
            folders.append(Path(spec.host.folder))
        return SecretSources(tuple(folders), passed_variables=spec.host.passed)

    @property
    def kept_variables(self) -> tuple[str, ...]:
        """An evaluator gets the whole environment of whichever client resumes it."""
        return ()

    def without_sandbox(self) -> ProblemSpec:
        return replace(self.spec, host=replace(self.spec.host, sandbox=Isolation.OFF))

    def for_search(self, search: SearchSpec) -> ProblemSpec:
        return replace(self.spec, features=self.spec.features or search.features)

    def moved_to(self, path: str) -> ProblemSpec:
        return self.spec

    async def open(self, options: OpenOptions) -> OpenProblem:
        if options.added_calls:
            raise InvalidParams("Only a search on a function takes --call. This one is scored by its evaluator.")
        return await open_program(self.spec, options.machine, options.variables, options.call_back, options.cluster)

    async def require_comparable(self, files: Mapping[str, str]) -> None:
        if changed := await asyncio.to_thread(changed_files, files):
            raise scoring_changed(changed[0])

    def stale_reason(self, info: ProblemInfo) -> str | None:
        return None

    def is_unchanged_in(self, info: ProblemInfo, path: str) -> bool:
        return False

    async def diff(self, original: str, source: str, machine: Machine) -> tuple[Overlay, Overlay]:
        return solution_files(self.spec, original), solution_files(self.spec, source)

    async def accept(self, request: AcceptRequest, options: OpenOptions) -> Edit:
        raise Refused(
            f"{request.ref} is not about a function in a file. Its result is in {request.results_folder}/best."
        )

    async def export_test(self, ref: str, options: OpenOptions, secret_variables: Collection[str]) -> str:
        raise Refused(f"{ref} is not about a function, so it has no behaviour to pin. Its evaluator is its test.")

    async def for_cluster(self) -> ProblemSpec:
        return await portable.resolved(self.spec)

    def paths_to_send(self) -> list[Path]:
        return portable.paths_to_send(self.spec)

    def on_worker(self, assignment: Assignment, paths: PathMap) -> Assignment:
        return portable.on_worker(self.spec, assignment, paths)
