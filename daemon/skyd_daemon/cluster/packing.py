"""Chooses the files that travel with a problem, and takes a copy of them that later edits cannot change."""

import asyncio
import hashlib
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from skyd_daemon.execution import interpreter
from skyd_daemon.problems.function.project import Project
from skyd_daemon.problems.program import folders
from skyd_daemon.problems.remote import Assignment
from skyd_daemon.runner.testing import is_environment
from skyd_protocol.errors import BadProblem
from skyd_protocol.projects import project_root
from skyd_protocol.specs import EvaluatorSpec, FolderSpec, FunctionSpec, ProblemSpec

_MOST_FILES = 30_000
_MOST_BYTES = 500 << 20
_SMALLER = "Give the problem a folder of its own with a pyproject.toml, and read large data from the workers' disks."


class File(Struct, frozen=True):
    path: str
    hash: str
    is_executable: bool


class Manifest(Struct, frozen=True):
    """Paths are the daemon's. Those under `roots` stand for a worker's copies, and any other for its own."""

    assignment: Assignment
    roots: list[str]
    files: list[File]


@dataclass(frozen=True)
class Parcel:
    manifest: Manifest
    contents: Mapping[str, bytes]


async def pack(assignment: Assignment) -> Parcel:
    """A worker knows neither this machine's links, nor the projects that are installed here as editable."""
    spec = assignment.spec
    if isinstance(spec, FunctionSpec | FolderSpec | EvaluatorSpec) and os.path.isabs(spec.path):
        path = Path(spec.path)
        real = path.parent.resolve() / path.name if isinstance(spec, EvaluatorSpec) else path.resolve()
        spec = replace(spec, path=str(real))
    if not isinstance(spec, FunctionSpec):
        python = await interpreter.probe(spec.host.python or sys.executable)
        spec = replace(spec, host=replace(spec.host, sys_path=(*spec.host.sys_path, *python.paths)))
    return await asyncio.to_thread(_copy, replace(assignment, spec=spec))


def _copy(assignment: Assignment) -> Parcel:
    roots = _outermost(_roots(assignment.spec))
    files: list[File] = []
    contents, room = {}, _MOST_BYTES
    for root in roots:
        for path in _files(root) if root.is_dir() else [root]:
            if (room := room - path.stat().st_size) < 0 or len(files) == _MOST_FILES:
                limits = f"{_MOST_BYTES >> 20} MB and {_MOST_FILES:,} files"
                raise BadProblem(f"{root} is too large to send: it passes {limits} at {path}. {_SMALLER}")
            data = path.read_bytes()
            files.append(File(str(path), hashlib.sha256(data).hexdigest(), os.access(path, os.X_OK)))
            contents[files[-1].hash] = data
    return Parcel(Manifest(assignment, list(map(str, roots)), files), contents)


def _roots(spec: ProblemSpec) -> list[Path]:
    """The problem's project, what it names outside that, and the working folder if the problem lies in it."""
    if isinstance(spec, FunctionSpec):
        tests = [Path(path.partition("::")[0]) for each in spec.tests for path in each.paths]
        return [_own(Project.around(Path(spec.path), relative_imports=False).root, Path(spec.path).parent), *tests]
    working = Path(spec.host.folder or "/")
    if isinstance(spec, EvaluatorSpec):
        folder, named = Path(spec.path).parent, []
    elif not isinstance(spec, FolderSpec):
        return [] if _is_everything(working) else [_own(project_root(working), working)]
    elif os.path.isabs(spec.path):
        found = folders.read(spec.path)
        folder, named = found.path, found.layout.paths
    else:
        return []  # a bundled problem, which every worker has
    around = [working] * (folder.is_relative_to(working) and not _is_everything(working))
    return [_own(project_root(folder), folder), *named, *around]


def _own(root: Path, folder: Path) -> Path:
    """A home folder may be under git, which does not make it a project."""
    if _is_everything(folder):
        raise BadProblem(f"The problem lies in {folder}, all of which would go to the cluster. Move it into a folder.")
    return folder if _is_everything(root) else root


def _is_everything(folder: Path) -> bool:
    return Path.home().resolve().is_relative_to(folder.resolve())


def _outermost(paths: Sequence[Path]) -> list[Path]:
    plain = {Path(os.path.normpath(each)) for each in paths}
    return sorted(each for each in plain if plain.isdisjoint(each.parents))


def _files(root: Path) -> Iterator[Path]:
    """Hidden files stay behind, and a link travels as what it points to."""
    for parent, inside, names in os.walk(root, followlinks=True):
        inside[:] = [each for each in sorted(inside) if _travels(Path(parent, each), root)]
        paths = (Path(parent, each) for each in sorted(names))
        yield from (each for each in paths if _travels(each, root) and each.is_file() and os.access(each, os.R_OK))


def _travels(path: Path, root: Path) -> bool:
    if path.name.startswith(".") or path.name == "__pycache__" or is_environment(path):
        return False
    if not path.is_symlink():
        return True
    real = Path(os.path.realpath(path))
    is_hidden = any(part.startswith(".") for part in Path(os.path.relpath(real, root.resolve())).parts if part != "..")
    return not is_hidden and not any(each.resolve().is_relative_to(real) for each in path.parents)
