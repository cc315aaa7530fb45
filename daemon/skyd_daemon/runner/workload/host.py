"""The subject that runs a workload: once, in a new copy of the project."""

import compileall
import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
import tokenize
from dataclasses import replace
from pathlib import Path

from .. import bootstrap
from ..function.copy_folder import copy_project, folder_around, temporary_folder_beside
from ..function.project_copy import ProjectCopy
from ..function.work_folder import walk
from ..messages.loading import LoadFunction
from ..messages.workloads import Profiling, RunWorkload, WorkloadRun
from ..sandbox import landlock, scratch
from ..user_code import RUNNER_FOLDER
from .counters import ProfiledFile
from .names import TALLIES_FILE
from .outputs import Outputs
from .sampler import Samplers
from .stacks import Stacks

_SITECUSTOMIZE = (
    f"from {__package__} import startup\n\nstartup.begin({{setup!a}}, {{notes!a}}, {{added_path!a}}, {{profiled_by}})\n"
)
_PAUSE_SECONDS = 0.02
_ATTACHING_INTERVAL_SECONDS = 0.005


def run_workload(request: RunWorkload) -> tuple[None, WorkloadRun]:
    """Raises `LoadError` if the command cannot be started."""
    project, copy = copy_project(request.project)
    notes = Path(tempfile.mkdtemp())
    command, folder = copy.with_copied_paths(request.command), copy.with_copied_paths(request.folder)
    try:
        _hide_real_sources(request.project, copy)
        return None, _run(replace(request, project=project, command=command, folder=folder), copy, notes)
    finally:
        scratch.remove(folder_around(project))
        scratch.remove(notes)


def _hide_real_sources(project: LoadFunction, copy: ProjectCopy) -> None:
    """A Python that lacks our variables may find the project itself. It must fail, or both trees would seem alike."""
    if not project.preparation.is_project_read_only or landlock.version() < landlock.MOVING_VERSION:
        return
    root = Path(os.path.realpath(copy.root))
    copied = [
        Path(entry.path) for entry in walk(str(copy.path)) if entry.name.endswith(".py") and not entry.is_symlink()
    ]
    sources = [root / path.relative_to(copy.path) for path in copied]
    hidden = {path for source in sources for path in (source, source.parent / "__pycache__")}
    # The runner's own files are read from where they are, also if the project is skyd.
    hide = [str(path) for path in hidden if not path.is_relative_to(RUNNER_FOLDER)]
    landlock.hide_files(hide, usable=["/", "/dev", "/proc", tempfile.gettempdir(), *project.readable])


def _run(request: RunWorkload, copy: ProjectCopy, notes: Path) -> WorkloadRun:
    profiling = request.profiling
    bootstrap.link_package_into(notes)
    added_path = os.pathsep.join([str(notes), *request.project.search_path])
    sitecustomize = _SITECUSTOMIZE.format(
        setup=request.project.preparation.setup,
        notes=str(notes),
        added_path=added_path,
        profiled_by=os.getpid() if profiling else None,
    )
    (notes / "sitecustomize.py").write_text(sitecustomize)
    samplers = Samplers(profiling.profiler, notes) if profiling else None
    files = _prepare_files(profiling, copy, notes) if profiling else {}
    _compile(request.imported, copy)
    outputs = Outputs(request.project, copy)

    # The command shares this file's position, which so tells whether it has read from it.
    (notes / "in").write_text("\n")
    with open(notes / "in", "rb", 0) as stdin, open(notes / "out", "wb") as stdout, open(notes / "err", "wb") as stderr:
        began = time.perf_counter()
        process = subprocess.Popen(
            bootstrap.keeping_on_path(request.command, added_path),
            shell=True,
            cwd=request.folder,
            env=_environment(request, added_path),
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        status = _wait(process, request, samplers)
        seconds = time.perf_counter() - began - (samplers.held_seconds if samplers else 0)
        _signal(process, signal.SIGKILL)
        run = WorkloadRun(status, seconds, has_read_input=stdin.tell() > 0)

    if samplers:
        everything, running = samplers.finish()
        run = replace(run, samples=Stacks(files).samples(everything, running, notes / TALLIES_FILE, seconds))
    return replace(run, outputs=outputs.read(notes / "out", notes / "err"))


def _prepare_files(profiling: Profiling, copy: ProjectCopy, notes: Path) -> dict[str, ProfiledFile]:
    """Return the project's files, by their paths in the copy."""
    files = {}
    for name in profiling.files:
        with contextlib.suppress(OSError, SyntaxError, ValueError, RecursionError):  # then Python cannot run it either
            with tokenize.open(copy.path / name) as source:
                file = ProfiledFile(name, source.read())
            if profiling.counts_calls:
                copy.write(name, file.with_counters(str(notes)), is_source=True)
            files[str(copy.path / name)] = file
    return files


def _compile(files: list[str], copy: ProjectCopy) -> None:
    for name in files:
        compileall.compile_file(copy.path / name, quiet=2)


def _environment(request: RunWorkload, added_path: str) -> dict[str, str]:
    python_path = [added_path, *filter(None, [os.environ.get("PYTHONPATH")])]
    return {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(python_path),
        "PYTHONDONTWRITEBYTECODE": "1",
        "TMPDIR": temporary_folder_beside(request.project),
    }


def _wait(process: "subprocess.Popen[bytes]", request: RunWorkload, samplers: Samplers | None) -> int | None:
    """`Popen.wait` polls if it has a time limit, which would blur the time. So a thread waits without one."""
    waiting = threading.Thread(target=process.wait, daemon=True)
    waiting.start()
    deadline = time.monotonic() + request.seconds
    while samplers and waiting.is_alive() and time.monotonic() < deadline:
        samplers.attach_to_waiting()
        waiting.join(_ATTACHING_INTERVAL_SECONDS)
    while request.is_slowed and waiting.is_alive() and time.monotonic() < deadline:
        _signal(process, signal.SIGSTOP)
        time.sleep(2 * _PAUSE_SECONDS)
        _signal(process, signal.SIGCONT)
        waiting.join(_PAUSE_SECONDS)
    waiting.join(max(0, deadline - time.monotonic()))
    return process.returncode


def _signal(process: "subprocess.Popen[bytes]", number: int) -> None:
    with contextlib.suppress(OSError):  # all of its processes have ended
        os.killpg(process.pid, number)
