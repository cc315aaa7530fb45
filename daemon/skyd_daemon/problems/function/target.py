"""The function that a spec names: where it is, and what its project's files become with a rewrite in its place."""

import asyncio
import io
import os
import tokenize
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from skyd_daemon.candidate import CandidateCode, FunctionRef, Overlay
from skyd_daemon.execution.service import Service
from skyd_daemon.judge.project import Project
from skyd_daemon.source_api import ApplySection, Extract, FunctionInfo, FunctionLocation, Inspect, Merge, Splice
from skyd_protocol import rewrites
from skyd_protocol.errors import BadProblem, InvalidParams, Refused
from skyd_protocol.records import hash_of
from skyd_protocol.rewrites import Section
from skyd_protocol.specs import ChangeSpec, FunctionSpec, WorkloadSpec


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

    async def texts_of(self, files: Iterable[str]) -> Overlay:
        """These files of the project as they are without a rewrite. The function's own is always among them."""
        texts = {self.project.file: self.spec.text}
        for file in files:
            if file not in texts:
                texts[file] = await asyncio.to_thread(read_source, self.project.root, file)
        return texts

    async def with_sections(self, sections: Sequence[Section]) -> Overlay:
        """Raises `Refused` if a file no longer has what a section replaces."""
        files = dict(await self.texts_of(section.file for section in sections))
        for section in sections:
            files[section.file] = await self._worker.call(ApplySection(files[section.file], section))
        return files

    async def candidate(self, source: str, fingerprint: str = "", notes: tuple[str, ...] = ()) -> CandidateCode:
        """The candidate that puts this source in the function's place, and its sections in theirs."""
        function, sections = rewrites.split(source)
        files, own_file = dict(await self.with_sections(sections)), self.project.file
        if not sections or function != self.function.original.source:
            files[own_file] = await self._worker.call(Splice(replace(self.location, text=files[own_file]), function))
        changed = FunctionRef(own_file, self.function.name, self.function.occurrence)
        return CandidateCode(files, source, (changed,), fingerprint, notes)

    async def extract(
        self, code: str, any_name: bool = False, sections: Sequence[Section] = (), editable: tuple[str, ...] = ()
    ) -> CandidateCode:
        """The candidate in a piece of code from an agent. `source_api.Extract` explains the options."""
        text = (await self.with_sections(sections))[self.project.file]
        rewrite = await self._worker.call(Extract(replace(self.location, text=text), code, any_name, editable=editable))
        if rewrites.split(rewrite.source)[1]:
            raise BadProblem("The rewrite has a line that starts with `# skyd:`. Leave that out.")
        source = rewrites.joined(rewrite.source, sections)
        return await self.candidate(source, hash_of(source) if sections else rewrite.fingerprint, rewrite.notes)

    async def as_given(self, code: str) -> CandidateCode | Overlay:
        """A user's rewrite, with nothing left out. If it changes more than the function's body, its file's new text."""
        rewrite = await self._worker.call(Extract(self.location, code, any_name=False, whole=True))
        if rewrite.is_part_of_more or rewrites.split(rewrite.source)[1]:
            return {self.project.file: await self._worker.call(Merge(self.location, code))}
        return await self.candidate(rewrite.source, rewrite.fingerprint)


def read_source(root: Path, file: str) -> str:
    """As a client reads it: in its own encoding, and with its own line ends."""
    path = root / file
    if path.suffix != ".py" or not Path(os.path.normpath(path)).is_relative_to(root):
        raise Refused(f"{file} is no Python file of the project.")
    try:
        data = path.read_bytes()
        return data.decode(tokenize.detect_encoding(io.BytesIO(data).readline)[0])
    except (OSError, SyntaxError, UnicodeError) as error:
        raise Refused(f"{file}, which the candidate changes, cannot be read: {error}.") from None


def named_test_files(spec: FunctionSpec | ChangeSpec | WorkloadSpec) -> list[Path]:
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
    if spec.workload:
        paths.append(spec.workload.folder)
    if not all(Path(path).is_absolute() for path in paths):
        raise InvalidParams("Paths and python must be absolute, as the daemon has a working folder of its own.")
    if any(bool(tests.paths) == bool(tests.command) for tests in spec.tests):
        raise InvalidParams("Give tests as paths or as a command, and not as both.")
