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
from skyd_daemon.judge.project import Project
from skyd_daemon.problems.program import folders
from skyd_daemon.problems.remote import Assignment
from skyd_daemon.runner.function.run_tests import is_environment
from skyd_protocol.errors import BadProblem
from skyd_protocol.projects import project_root
from skyd_protocol.specs import EvaluatorSpec, FolderSpec, FunctionSpec, ProblemSpec

_MOST_FILES = 30_000
_MOST_BYTES = 500 << 20
_SMALLER = "Give the problem a folder of its own with a pyproject.toml, and read large data from the workers' disks."


class BundledFile(Struct, frozen=True):
    path: str
    hash: str
    is_executable: bool


class Manifest(Struct, frozen=True):
    """Paths are the daemon's. Those under `roots` stand for a worker's copies, and any other for its own."""

    assignment: Assignment
    roots: list[str] = []
    folders: list[str] = []
    files: list[BundledFile] = []
    links: dict[str, str] = {}


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    contents: Mapping[str, bytes]


async def pack(assignment: Assignment) -> Bundle:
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


def _copy(assignment: Assignment) -> Bundle:
    """A link travels as a link, and what it points to as well, so that hiding one hides the other there too."""
    manifest, contents, room = Manifest(assignment), {}, _MOST_BYTES
    wanted = _outermost(_roots(assignment.spec))
    manifest.roots.extend(map(str, wanted))
    for path in _entries(wanted):
        if path.is_symlink():
            manifest.links[str(path)] = os.path.realpath(path)
        elif path.is_dir():
            manifest.folders.append(str(path))
        elif (room := room - path.stat().st_size) < 0 or len(manifest.files) == _MOST_FILES:
            limits = f"{_MOST_BYTES >> 20} MB and {_MOST_FILES:,} files"
            raise BadProblem(f"The project is too large to send: it passes {limits} at {path}. {_SMALLER}")
        else:
            data = path.read_bytes()
            manifest.files.append(BundledFile(str(path), hashlib.sha256(data).hexdigest(), os.access(path, os.X_OK)))
            contents[manifest.files[-1].hash] = data
    return Bundle(manifest, contents)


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
    real = {each.resolve() if each.name == ".." else each.parent.resolve() / each.name for each in paths}
    return sorted(each for each in real if real.isdisjoint(each.parents))


def _entries(roots: Sequence[Path]) -> Iterator[Path]:
    pending, seen = list(roots), set(roots)
    for path in pending:
        if path.is_symlink():
            found = [Path(os.path.realpath(path))]
        elif path.is_dir():
            found = [each for each in sorted(path.iterdir()) if _travels(each)]
        else:
            found = []
        yield path
        pending += (each for each in found if each not in seen)
        seen.update(found)


def _travels(path: Path) -> bool:
    """Nothing hidden does, nor a link to something hidden."""
    if path.name.startswith(".") or path.name == "__pycache__" or not os.access(path, os.R_OK) or is_environment(path):
        return False
    if path.is_symlink():
        way = Path(os.path.relpath(real := path.resolve(), path.parent)).parts
        if _is_everything(real) or any(part.startswith(".") for part in way if part != ".."):
            return False
    return path.is_file() or path.is_dir()
