"""Takes a program's problem to a cluster: which files travel, and what its spec becomes on a worker."""

import os
import sys
from pathlib import Path

from msgspec.structs import replace

from skyd_daemon.execution import interpreter
from skyd_daemon.problems.portable import PathMap, contains_home, folder_to_send, python_on_worker
from skyd_daemon.problems.program import benchmarks, folders
from skyd_daemon.problems.remote import Assignment
from skyd_protocol import secrets
from skyd_protocol.projects import project_root
from skyd_protocol.specs import AnyProgramSpec, EvaluatorSpec, FolderSpec, Host

_MACHINE_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "LD_LIBRARY_PATH", "XDG_CACHE_HOME")


async def resolved(spec: AnyProgramSpec) -> AnyProgramSpec:
    """The spec without what only this machine knows: its links, and the projects that are installed as editable."""
    if isinstance(spec, EvaluatorSpec) and os.path.isabs(spec.path):
        path = Path(spec.path)
        spec = replace(spec, path=str(path.parent.resolve() / path.name))
    elif isinstance(spec, FolderSpec) and os.path.isabs(spec.path):
        spec = replace(spec, path=str(Path(spec.path).resolve()))
    python = await interpreter.probe(spec.host.python or sys.executable)
    return replace(spec, host=replace(spec.host, sys_path=(*spec.host.sys_path, *python.paths)))


def paths_to_send(spec: AnyProgramSpec) -> list[Path]:
    """The problem's project, what it names outside that, and the working folder if the problem lies in it."""
    working_folder = Path(spec.host.folder or "/")
    if isinstance(spec, EvaluatorSpec):
        return _around(Path(spec.path).parent, working_folder)
    if isinstance(spec, FolderSpec):
        if not os.path.isabs(spec.path):
            return []  # a bundled problem, which every worker has
        if benchmarks.is_one(spec.path):
            return _around(Path(spec.path), working_folder)
        folder = folders.read(spec.path)
        return [*_around(folder.path, working_folder), *folder.layout.paths]
    if contains_home(working_folder):
        return []
    return [folder_to_send(project_root(working_folder), working_folder)]


def _around(folder: Path, working_folder: Path) -> list[Path]:
    paths = [folder_to_send(project_root(folder), folder)]
    if folder.is_relative_to(working_folder) and not contains_home(working_folder):
        paths.append(working_folder)
    return paths


def on_worker(spec: AnyProgramSpec, assignment: Assignment, paths: PathMap) -> Assignment:
    copied_folders = [paths.copied_folder(folder) for folder in spec.host.sys_path]
    host = replace(
        spec.host,
        python=python_on_worker(spec.host.python),
        folder=paths.copied_folder(spec.host.folder),
        sys_path=tuple(dict.fromkeys(folder for folder in copied_folders if folder)),
        allow_write=tuple(map(paths.to_worker, spec.host.allow_write)),
    )
    spec = replace(spec, host=host)
    if isinstance(spec, EvaluatorSpec | FolderSpec):
        spec = replace(spec, path=paths.to_worker(spec.path))
    client_variables = {name: paths.to_worker(value) for name, value in assignment.variables.items()}
    return replace(assignment, spec=spec, variables=_merge_variables(client_variables, host))


def _merge_variables(client_variables: dict[str, str], host: Host) -> dict[str, str]:
    """The worker knows where its own programs and devices are, but a variable passed by name is the user's."""
    worker_secrets = secrets.among(os.environ)
    worker_variables = {name: value for name, value in os.environ.items() if name not in worker_secrets}
    merged = {name: value for name, value in client_variables.items() if name not in _MACHINE_VARIABLES}
    merged |= worker_variables
    search_path = [*host.sys_path, worker_variables.get("PYTHONPATH", "")]
    merged["PYTHONPATH"] = os.pathsep.join(folder for folder in search_path if folder)
    return merged | {name: client_variables[name] for name in host.passed if name in client_variables}
