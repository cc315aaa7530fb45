"""A command in a project, as a kind of problem."""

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
from skyd_daemon.problems.remote import Assignment
from skyd_daemon.problems.workload import accept, profiling
from skyd_daemon.problems.workload.problem import WorkloadProblem
from skyd_daemon.problems.workload.steps import applied, steps_in, texts_of
from skyd_daemon.secrets.project import SecretSources
from skyd_protocol.errors import InvalidParams, Refused
from skyd_protocol.records import Edit, ProblemInfo
from skyd_protocol.specs import Isolation, ProblemSpec, SearchSpec, WorkloadSpec

_NO_CLUSTER = "A workload is timed on this machine, so it cannot be searched on a cluster. Leave the cluster out."


@dataclass(frozen=True)
class WorkloadKind:
    spec: WorkloadSpec

    form: ClassVar[Form] = Form.FUNCTION
    cost_metrics: ClassVar[tuple[str, ...]] = ()

    @staticmethod
    def edited_file(info: ProblemInfo) -> str | None:
        """It is about no one file."""
        return None

    @property
    def isolation(self) -> Isolation:
        return self.spec.sandbox

    @property
    def secret_sources(self) -> SecretSources:
        return profiling.secret_sources(self.spec)

    @property
    def kept_variables(self) -> tuple[str, ...]:
        return self.spec.passed

    def without_sandbox(self) -> ProblemSpec:
        return replace(self.spec, sandbox=Isolation.OFF)

    def for_search(self, search: SearchSpec) -> ProblemSpec:
        if search.parallel > 1 or search.search != "greedy":
            raise InvalidParams(
                "Each change to a workload builds on the best so far, so its search is greedy, and makes one attempt "
                "at a time. Leave --search and --parallel out."
            )
        seconds = min(self.spec.workload.timeout, search.budget.seconds or self.spec.workload.timeout)
        return replace(self.spec, workload=replace(self.spec.workload, timeout=seconds))

    def moved_to(self, path: str) -> ProblemSpec:
        return self.spec

    async def open(self, options: OpenOptions) -> OpenProblem:
        if options.cluster:
            raise InvalidParams(_NO_CLUSTER)
        return await WorkloadProblem.open(self.spec, options)

    async def require_comparable(self, files: Mapping[str, str]) -> None:
        if changed := await asyncio.to_thread(changed_files, files):
            raise scoring_changed(changed[0])

    def stale_reason(self, info: ProblemInfo) -> str | None:
        return None

    def is_unchanged_in(self, info: ProblemInfo, path: str) -> bool:
        return False

    async def diff(self, original: str, source: str, machine: Machine) -> tuple[Overlay, Overlay]:
        steps = steps_in(source)
        try:
            before = await texts_of(steps, Path(self.spec.root))
            return before, await applied(steps, before, machine.worker)
        except Refused:  # the files have changed since, so only the functions themselves can be shown
            return {step.target: step.old for step in steps}, {step.target: step.new for step in steps}

    async def accept(self, request: AcceptRequest, options: OpenOptions) -> Edit:
        return await accept.accept(self.spec, request, options)

    async def export_test(self, ref: str, options: OpenOptions, secret_variables: Collection[str]) -> str:
        raise Refused(f"{ref} is about a whole command. A test can be exported from a search on one function.")

    async def for_cluster(self) -> ProblemSpec:
        raise InvalidParams(_NO_CLUSTER)

    def paths_to_send(self) -> list[Path]:
        raise InvalidParams(_NO_CLUSTER)

    def on_worker(self, assignment: Assignment, paths: PathMap) -> Assignment:
        raise InvalidParams(_NO_CLUSTER)
