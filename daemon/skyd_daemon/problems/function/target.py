"""The function that a spec names: where it is, and what its project's files become with a rewrite in its place."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from skyd_daemon.candidate import CandidateCode, FunctionRef, Overlay
from skyd_daemon.execution.service import Service
from skyd_daemon.judge.project import Project
from skyd_daemon.source_api import Extract, FunctionInfo, FunctionLocation, Inspect, Splice
from skyd_protocol.errors import BadProblem, InvalidParams
from skyd_protocol.specs import ChangeSpec, FunctionSpec


@dataclass(frozen=True)
class Target:
    """Everything here is worked out from the text. None of the user's code runs."""

    spec: FunctionSpec
    function: FunctionInfo
    project: Project
    _worker: Service

    @classmethod
    async def find(cls, spec: FunctionSpec, worker: Service, within: Path | None = None) -> Self:
        _validate(spec)
        function = await worker.call(Inspect(Path(spec.path).name, spec.text, spec.name, spec.line))
        project = Project.around(Path(spec.path).resolve(), function.relative_imports, within)
        return cls(spec, function, project, worker)

    @property
    def location(self) -> FunctionLocation:
        return FunctionLocation(self.spec.text, self.function.name, self.function.occurrence)

    @property
    def files(self) -> Overlay:
        """The files that a rewrite changes, as they are without it."""
        return {self.project.file: self.spec.text}

    async def candidate(self, source: str, fingerprint: str = "", notes: tuple[str, ...] = ()) -> CandidateCode:
        """The candidate that puts this source in the function's place."""
        text = await self._worker.call(Splice(self.location, source))
        changed = FunctionRef(self.project.file, self.function.name, self.function.occurrence)
        return CandidateCode({self.project.file: text}, source, (changed,), fingerprint, notes)

    async def extract(self, code: str, any_name: bool = False, whole: bool = False) -> CandidateCode:
        """The candidate in a piece of code from anywhere. `source_api.Extract` explains the options."""
        rewrite = await self._worker.call(Extract(self.location, code, any_name, whole))
        return await self.candidate(rewrite.source, rewrite.fingerprint, rewrite.notes)


def named_test_files(spec: FunctionSpec | ChangeSpec) -> list[Path]:
    """The files and folders of the tests that the user named, which may lie outside the project."""
    return [Path(test_id.partition("::")[0]) for tests in spec.tests for test_id in tests.paths]


def _validate(spec: FunctionSpec) -> None:
    if (spec.name is None) == (spec.line is None):
        raise InvalidParams("Pick the function by its name or by a line, and not by both.")
    if spec.path.lower().endswith(".ipynb"):
        raise BadProblem(
            f"{Path(spec.path).name} is a notebook, and skyd rewrites functions in Python files. "
            "Move the function into a .py file that the notebook imports."
        )
    paths = [spec.path, spec.python]
    for tests in spec.tests:
        paths += tests.paths
        if tests.folder:
            paths.append(tests.folder)
    if not all(Path(path).is_absolute() for path in paths):
        raise InvalidParams("Paths and python must be absolute, as the daemon has a working folder of its own.")
    if any(bool(tests.paths) == bool(tests.command) for tests in spec.tests):
        raise InvalidParams("Give tests as paths or as a command, and not as both.")
